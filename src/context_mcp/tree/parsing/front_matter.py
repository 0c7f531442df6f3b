"""Read front matter as people write it: as YAML or TOML where it parses, and line by line where it does not."""

import re
from dataclasses import dataclass, field
from typing import Any

from context_mcp.base.hidden_characters import one_line, without_hidden

Value = str | list[str]

_BLOCK = r"(?ms)\A\s{0,20}?^(---+|\+\+\+)[ \t]*\n(.*?)^(?:\1|---+|\.\.\.)[ \t]*(?:\n|\Z)"
_KEY = r"""["']?([\w][\w .-]{0,60}?)["']?[ \t]*[:=][ \t]*(.*)"""
_FLOW_ITEM = r""""([^"]*)"|'([^']*)'|((?:\{[^{}]*\}|[^,\s"'])(?:\{[^{}]*\}|[^,\n])*)"""
_DEEPEST_NESTING = 200


@dataclass(frozen=True)
class FrontMatter:
    """A document's front matter. `problem` says why it did not parse, if it did not.

    Keys are in lower case, and a nested key is `outer.inner`. Values are strings or flat lists of strings.
    """

    values: dict[str, Value] = field(default_factory=dict)
    end: int = 0  # Where the body starts.
    problem: str = ""
    problem_line: int = 0

    def text(self, *keys: str) -> str:
        """Return the value of the first of `keys` that has one, on one line, or ""."""
        for key in keys:
            if value := self.values.get(key):
                return one_line(value if isinstance(value, str) else ", ".join(value))
        return ""

    def items(self, *keys: str) -> list[str]:
        """Return the values of all `keys` as one list. A string counts as one item."""
        items: list[str] = []
        for key in keys:
            value = self.values.get(key, [])
            items += [value] if isinstance(value, str) else value
        return [without_hidden(item) for item in items if item]


def parse(text: str, max_bytes: int) -> FrontMatter:
    """Return the front matter at the start of `text`, which is empty if there is none. This never raises."""
    block = re.match(_BLOCK, text)
    if block is None or not _has_keys(block[2]):
        return FrontMatter()
    first_line = text.count("\n", 0, block.start(2)) + 1
    if len(block[2].encode()) > max_bytes:
        return FrontMatter({}, block.end(), f"over the limit of {max_bytes:,} bytes (limits.front_matter_bytes)", 1)
    try:
        data = _load_toml(block[2]) if block[1] == "+++" else _load_yaml(block[2])
    except _Invalid as error:
        return FrontMatter(_by_line(block[2]), block.end(), error.reason, first_line + error.line)
    if isinstance(data, dict):
        return FrontMatter(_flatten(_with_requires(data)), block.end())
    return FrontMatter(_by_line(block[2]), block.end())


def without(text: str) -> str:
    """Return `text` without the front matter at its start, if it has any."""
    return text[parse(text, 0).end :]  # With no room for values, it finds the end and parses nothing.


class _Invalid(Exception):
    """The block does not parse. `line` counts from 0 within the block."""

    def __init__(self, reason: str, line: int = 0) -> None:
        self.reason, self.line = reason, line


def _has_keys(block: str) -> bool:
    """Return whether a block looks like front matter, and not like prose between two horizontal rules."""
    lines = [line.strip() for line in block.split("\n", 40) if line.strip()]
    first = next((line for line in lines if not line.startswith("#")), None)
    if first is None:
        return not block.startswith("\n") or not lines
    return re.match(_KEY, first) is not None or first.startswith(("{", "["))


def _load_yaml(block: str) -> Any:
    import yaml  # Hooks on tool events import this module, and must not load a parser.

    if max(block.count("["), block.count("{")) > _DEEPEST_NESTING * 10 or "- " * _DEEPEST_NESTING in block:
        raise _Invalid("nested too deeply")
    try:
        # The base loader builds only strings, lists and mappings: `no` stays a word, and no date can be invalid.
        return yaml.load(block, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise _Invalid(f"{error.problem} {error.context or ''}".strip(), mark.line if mark else 0) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise _Invalid(str(error).split("\n")[0]) from None


def _load_toml(block: str) -> Any:
    import tomllib  # As with YAML, hooks on tool events should not pay for a parser.

    try:
        data = tomllib.loads(block)
        str(data)  # A number of thousands of digits may parse, and then refuse to be spelt.
        return data
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise _Invalid(str(error), int(line[1]) - 1 if line else 0) from None


def _with_requires(data: dict[Any, Any]) -> dict[Any, Any]:
    """Lift `requires` to the top. Skills keep it under `metadata`, where it lies too deep for `_flatten`."""
    metadata = data.get("metadata")
    tables = [metadata, *metadata.values()] if isinstance(metadata, dict) else []
    nested = next((table["requires"] for table in tables if isinstance(table, dict) and "requires" in table), None)
    return data if nested is None else {"requires": nested, **data}


def _flatten(data: dict[Any, Any], prefix: str = "") -> dict[str, Value]:
    """Return `data` with dotted keys. Only two levels and flat lists are kept, so YAML aliases cannot multiply."""
    values: dict[str, Value] = {}
    for name, value in list(data.items())[:200]:
        key = prefix + str(name).lower().strip()
        if isinstance(value, dict) and _is_brace_glob(value):
            values[key] = f"{{{','.join(value)}}}"
        elif isinstance(value, dict):
            if not prefix:
                values.update(_flatten(value, f"{key}."))
        elif isinstance(value, list):
            values[key] = [text for text in map(_item, value[:500]) if text]
        else:
            values[key] = _item(value)
    return values


def _is_brace_glob(value: dict[Any, Any]) -> bool:
    """Return whether a mapping is really a glob such as `{a.py,b.py}`, which YAML reads as keys without values."""
    return bool(value) and all(inner == "" and re.search(r"[./*]", name) for name, inner in value.items())


def _item(value: Any) -> str:
    """Return a single value as text, or "" if it is a list or a mapping."""
    if isinstance(value, dict) and len(value) == 1:  # `- note: this` is a mapping to YAML, and a phrase to its author.
        ((key, inner),) = value.items()
        return f"{key}: {inner}" if isinstance(inner, str) else ""
    return "" if isinstance(value, dict | list) else str(value).strip()


def _by_line(block: str) -> dict[str, Value]:
    """Read a block that does not parse: each key takes the rest of its line, and the lines up to the next key."""
    groups: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in block.split("\n"):
        if key := re.match(_KEY, line):
            lines = groups[key[1].lower()] = [key[2].strip()]
        elif line.strip() and not line.lstrip().startswith("#"):
            lines.append(line.strip())
    return {key: _loose_value(first, rest) for key, (first, *rest) in groups.items()}


def _loose_value(first: str, rest: list[str]) -> Value:
    """Return the list or string that a key's `first` line and the `rest` most likely mean."""
    if first.startswith("["):
        joined = "\n".join(re.sub(r"\s#\s.*", "", line) for line in (first, *rest)).strip()
        if joined.endswith("]"):
            return ["".join(groups).strip() for groups in re.findall(_FLOW_ITEM, joined[1:-1])]
        first = first[1:]
    if not first and rest and all(line.startswith("-") for line in rest):
        return [_unquote(line[1:].strip()) for line in rest]
    opens_block = re.fullmatch(r"[|>][+-]?", first)
    lines = rest if opens_block else [first, *rest]
    return _unquote(" ".join(lines).strip())


def _unquote(value: str) -> str:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" and value.count(value[0]) == 2
    return value[1:-1] if quoted else value
