"""Turn the configuration's text into checked values, or into an error that names the key and the line."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import get_args

from pydantic import BaseModel, ValidationError

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import CONFIG
from context_mcp.config.schema import Config

Location = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\\n])*"|' + r"'''.*?'{3,5}|'[^'\n]*'|#[^\n]*", re.S
)


def validate(text: str) -> str:
    """Every key's value, defaults included, as JSON."""
    return json.dumps(parse(text).model_dump(mode="json"))


def parse(text: str) -> Config:
    """The checked configuration. Raises ConfigError."""
    try:
        return Config.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = [_describe(text, item["loc"], item["type"], item["msg"]) for item in error.errors()]
        raise ConfigError("\n".join(problems)) from None
    except (ValueError, RecursionError) as error:  # A number of thousands of digits is a plain ValueError.
        line = re.search(r"at line (\d+)", str(error))
        last = text.rstrip().count("\n") + 1  # tomllib names no line for an error at the end.
        raise ConfigError(f"{CONFIG}:{line[1] if line else last}: not valid TOML: {error}") from None


def _describe(text: str, location: Location, kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        key = str(location[-1])
        known = dict(_keys(Config))
        near = [path for path, name in known.items() if name == key] or difflib.get_close_matches(
            ".".join(part for part in location if isinstance(part, str)), known, n=1
        )
        message = "unknown key" + (f"; did you mean {near[0]}?" if near else "")
    elif kind == "model_type":
        message = "should be a table"
    elif kind == "list_type" and re.search(rf"^\s*\[{re.escape('.'.join(map(str, location)))}\]", text, re.M):
        message = "should be a list of tables; write its header with double brackets"
    elif kind == "value_error":
        message = message.removeprefix("Value error, ")
    return f"{CONFIG}:{line_of(text, location)}: {'.'.join(map(str, location))}: {message.removeprefix('Input ')}"


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, field in model.model_fields.items():
        yield prefix + name, name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from _keys(inner, f"{prefix}{name}.")


def line_of(text: str, location: Location) -> int:
    """The line that sets `location`, or its nearest enclosing table. tomllib keeps no positions."""
    best, best_depth = 1, 0
    table: list[str | int] = []
    repeats: dict[str, int] = {}
    # A string of several lines may hold what looks like a key or a header.
    text = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n") or found[0], text)
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*(\[\[?)([^\]=,]+)\]\]?\s*(?:#.*)?$", line):
            table = [*_split_key(header[2])]
            if header[1] == "[[":
                repeats[header[2]] = repeats.get(header[2], -1) + 1
                table.append(repeats[header[2]])
            path = table
        elif key := re.match(r"""\s*([\w"'. -]+)=""", line):
            path = [*table, *_split_key(key[1])]
        else:
            continue
        depth = min(len(path), len(location))
        if depth > best_depth and path[:depth] == list(location[:depth]):
            best, best_depth = number, depth
    return best


def _split_key(key: str) -> list[str]:
    return [part.strip(" \"'") for part in key.split(".")]
