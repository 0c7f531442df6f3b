"""Check the configuration's text, and turn each problem into an error that names the key and the line.

`ConfigModel` is a pydantic model derived from `Config`. Importing this module is slow, so `loading.py` does it only
when the file has changed.
"""

import ast
import difflib
import inspect
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from context_mcp.base import source_ids
from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import CONFIG
from context_mcp.config import tables
from context_mcp.config.git_addresses import without_credentials

KeyPath = Sequence[str | int]  # Such as ("actions", 0, "on").

_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\\n])*"|' + r"'''.*?'{3,5}|'[^'\n]*'|#[^\n]*", re.S
)


# The bundle's own parts. `rules` and `plan` are kept free, so that no configuration comes to clash with them.
_BOOT_PARTS = "self-test usage devices problems routing tasks feedback failures summary facts events parts rules plan"
_MODEL_SETTINGS = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def _check_tool_condition(value: object, info: ValidationInfo) -> object:
    if value and info.data.get("on", "before_tool") != "before_tool":
        raise ValueError('this condition needs on = "before_tool"')
    return value


def _check_pattern_can_match(pattern: str, info: ValidationInfo) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if pattern and info.data.get("files"):
        raise ValueError("a shell command names no files, so this never matches; write two actions")
    return pattern


def _check_event_can_be_blocked(block: bool, info: ValidationInfo) -> bool:
    if block and info.data.get("on") in ("start", "before_compaction"):
        raise ValueError("a start or a compaction cannot be blocked; only before_tool and turn_end can")
    return block


def _check_wording_suits_action(value: str, info: ValidationInfo) -> str:
    is_reason = info.field_name == "reason"
    if value and info.data.get("block", is_reason) != is_reason:
        raise ValueError("`reason` goes with block = true, and `text` with an action that does not block")
    return value


def _check_action_does_something(action: Any) -> Any:
    if not (action.reason + action.text + action.section + action.command).strip():
        wording = "reason" if action.block else "text"
        raise ValueError(f"needs a `{wording}`, a `section` or a `command`")
    has_condition = action.tools or action.files or action.pattern or action.command
    if action.block and action.on == "before_tool" and not has_condition:
        raise ValueError("this would block every tool; add `tools`, `files`, `pattern` or a `command`")
    return action


def _check_private_entry_names_file(entry: Any) -> Any:
    """A private file is hidden during the walk of the tree, before any heading is known."""
    if entry.private and not re.match(r"\s*(?:\./|[^#].*\.\w+(?:[#:]|\s*$))", entry.section):
        raise ValueError(
            "a private entry must start with its file's path, since a heading alone would hide nothing; "
            'write "notes/me.md#heading", or "./NOTES" for a file with no suffix'
        )
    return entry


def _check_boot_command_names(sources: list[Any]) -> list[Any]:
    taken = set(_BOOT_PARTS.split())
    for source in sources:
        if source.name in taken:
            raise ValueError(f"another part of the bundle is named {source.name!r}; choose another name")
        taken.add(source.name)
    return sources


def _check_source_names(sources: dict[str, Any]) -> dict[str, Any]:
    for name in sources:
        if not re.fullmatch(source_ids.NAME, name):
            raise ValueError(f"{name!r} cannot name a source; use up to 40 letters, digits, hyphens and underscores")
        if name.lower() in source_ids.RESERVED:
            raise ValueError(f"the name {name!r} is reserved, since `page` takes {name.lower()}:; choose another")
    return sources


def _check_source_has_one_place(source: Any) -> Any:
    if sum(bool(place.strip()) for place in (source.path, source.git, source.package)) != 1:
        raise ValueError("give exactly one of `path`, `git` and `package`")
    if source.ref and not source.git:
        raise ValueError("`ref` goes only with `git`")
    if not "".join((source.path, source.git, source.ref, source.folder, source.package)).isprintable():
        raise ValueError("holds a character that is not printable")
    return source


def _drop_credentials(address: str) -> str:
    """A password that was written by hand goes no further: not to the cache of validated values, nor to any report."""
    return without_credentials(address)


def _check_snippet_has_one_source(snippet: Any) -> Any:
    if bool(snippet.text.strip()) == bool(snippet.section.strip()):
        raise ValueError("give either text or section")
    return snippet


def _check_snippet_names(snippets: list[Any]) -> list[Any]:
    names = [snippet.name for snippet in snippets]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two snippets are named {name!r}; rename one")
    return snippets


def _check_one_line(text: str) -> str:
    if len(text.strip().splitlines()) > 1:
        raise ValueError("should be one line; the detail belongs in the section")
    return text.strip()


def _check_facet_names(facets: list[Any]) -> list[Any]:
    taken: set[str] = set()
    for facet in facets:
        if facet.name in taken:
            raise ValueError(f"two facets are named {facet.name!r}; give one another name")
        taken.add(facet.name)
    return facets


# The checks that a key's type cannot express, by table. Each gets pydantic's model of a table, not the named tuple.
_VALIDATORS: dict[type, list[Any]] = {
    tables.Action: [
        field_validator("tools", "files", "pattern")(_check_tool_condition),
        field_validator("pattern")(_check_pattern_can_match),
        field_validator("block")(_check_event_can_be_blocked),
        field_validator("reason", "text")(_check_wording_suits_action),
        model_validator(mode="after")(_check_action_does_something),
    ],
    tables.BootEntry: [model_validator(mode="after")(_check_private_entry_names_file)],
    tables.Boot: [field_validator("sources")(_check_boot_command_names)],
    tables.Snippet: [model_validator(mode="after")(_check_snippet_has_one_source)],
    tables.Facet: [field_validator("text")(_check_one_line)],
    tables.Nudges: [field_validator("facets")(_check_facet_names)],
    tables.Source: [
        field_validator("git")(_drop_credentials),
        model_validator(mode="after")(_check_source_has_one_place),
    ],
    tables.Config: [field_validator("snippets")(_check_snippet_names), field_validator("sources")(_check_source_names)],
    tables.UserConfig: [field_validator("sources")(_check_source_names)],
}


def _read_descriptions() -> dict[tuple[str, str], str]:
    """Return the string under each key in the tables' source, by table and key. Python does not keep these."""
    descriptions = {}
    for table in ast.parse(inspect.getsource(tables)).body:
        if not isinstance(table, ast.ClassDef):
            continue
        for statements in pairwise(table.body):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    descriptions[table.name, key] = inspect.cleandoc(text)
    return descriptions


_DESCRIPTIONS = _read_descriptions()


def _model_of(table: Any) -> type[BaseModel]:
    """Return a pydantic model with the keys, defaults and checks of one of the named tuples in `tables`."""
    fields: dict[str, Any] = {}
    for key, annotation in table.__annotations__.items():
        field_type = _pydantic_type(annotation)
        default = table._field_defaults.get(key, ...)
        if tables.is_table(annotation):
            default = field_type()
        fields[key] = (field_type, Field(default, description=_DESCRIPTIONS.get((table.__name__, key))))
    validators = {f"check_{number}": check for number, check in enumerate(_VALIDATORS.get(table, []))}
    return create_model(table.__name__, __config__=_MODEL_SETTINGS, __validators__=validators, **fields)


def _pydantic_type(annotation: Any) -> Any:
    """Return `annotation` with each table in it replaced by its model, and each `Constraint` by a `Field`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        base, *constraints = arguments
        return Annotated[base, *(Field(**constraint.arguments) for constraint in constraints)]
    if origin in (list, dict):
        return origin[*map(_pydantic_type, arguments)]
    if tables.is_table(annotation):
        return _model_of(annotation)
    return annotation


ConfigModel = _model_of(tables.Config)
UserConfigModel = _model_of(tables.UserConfig)


def validate(text: str) -> str:
    """Check `text`, and return every key's value, defaults included, as JSON. Raises ConfigError."""
    return json.dumps(parse(text).model_dump(mode="json"))


def parse(text: str, user_file: str = "") -> BaseModel:
    """Check `text`, and return it as a `ConfigModel`. Raises ConfigError, with one line for each problem.

    With `user_file`, the text is that of the user's own configuration, at that path, and gives a `UserConfigModel`.
    """
    model, file = (UserConfigModel, user_file) if user_file else (ConfigModel, CONFIG)
    try:
        return model.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = [_describe(model, text, item["loc"], item["type"], item["msg"]) for item in error.errors()]
        raise ConfigError("\n".join(f"{file}:{problem}" for problem in problems)) from None
    except (ValueError, RecursionError) as error:  # A number of thousands of digits is a plain ValueError.
        named = re.search(r"at line (\d+)", str(error))
        last = text.rstrip().count("\n") + 1  # tomllib names no line for an error at the end.
        line = named[1] if named else last
        raise ConfigError(f"{file}:{line}: not valid TOML: {error}") from None


def _describe(model: type[BaseModel], text: str, location: KeyPath, kind: str, message: str) -> str:
    """Reword one of pydantic's errors for someone who is editing the TOML file."""
    key = ".".join(map(str, location))
    if kind == "extra_forbidden":
        message = _unknown_key(model, location)
    elif kind == "model_type":
        message = "should be a table"
    elif kind == "list_type" and re.search(rf"^\s*\[{re.escape(key)}\]", text, re.M):
        message = "should be a list of tables; write its header with double brackets"
    elif kind == "value_error":
        message = message.removeprefix("Value error, ")
    return f"{line_of(text, location)}: {key}: {message.removeprefix('Input ')}"


def _unknown_key(model: type[BaseModel], location: KeyPath) -> str:
    """Say that a key is unknown, and suggest one of the same name in another table, or one with a similar name."""
    known = dict(_keys(model))
    suggestions = [path for path, name in known.items() if name == str(location[-1])]
    if not suggestions:
        written = ".".join(part for part in location if isinstance(part, str))
        suggestions = difflib.get_close_matches(written, known, n=1)
    if suggestions:
        return f"unknown key; did you mean {suggestions[0]}?"
    return "unknown key"


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted path and the bare name of every key under `model`."""
    for name, field in model.model_fields.items():
        yield prefix + name, name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                is_by_name = get_origin(field.annotation) is dict
                yield from _keys(inner, f"{prefix}{name}.NAME." if is_by_name else f"{prefix}{name}.")


def line_of(text: str, location: KeyPath) -> int:
    """Return the number of the line that sets `location`, or else that of its nearest enclosing table.

    tomllib keeps no positions, so this scans the text for headers and keys.
    """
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
