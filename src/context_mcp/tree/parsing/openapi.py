"""Scan an OpenAPI or Swagger specification: a section for each operation, and for each schema or other component.

YAML's parser reads JSON too, and gives lines. Only its events are used, so an alias is never expanded.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline
from context_mcp.tree.parsing.prose import opening_sentence
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.secret_rules import mask_by_look
from context_mcp.tree.secret_values import show_masks
from context_mcp.tree.specifications import is_json

_METHODS = frozenset("get put post delete options head patch trace query".split())
_OPERATION_GROUPS = ("paths", "webhooks", "x-webhooks")
_SWAGGER_COMPONENTS = ("definitions", "parameters", "responses", "securityDefinitions")
_KEPT_DEPTH = 4  # As in paths > /pets > get > summary.
_DEEPEST_NESTING = 200
_LONGEST_SUMMARY = 120
_COMPACT_LINE_CHARACTERS = 500  # JSON with longer lines than this, on average, was not written to be read.
# JSON allows these, and YAML does not: escaped halves of a character, tabs as indentation, and control characters.
_ONLY_IN_JSON = re.compile(r"(?<=\\u)[dD](?=[89a-fA-F])|\t")
# YAML's parser refuses some of these, and counts the others as line breaks.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")


@dataclass
class _Key:
    """A key of a mapping: its line, and either its text or the keys under it."""

    line: int
    text: str = ""
    keys: dict[str, "_Key"] = field(default_factory=dict)

    def text_of(self, name: str) -> str:
        """Return the start of the text under a key, on one line and without secrets, since titles are quoted."""
        text = " ".join(self.keys[name].text[:1000].split()) if name in self.keys else ""
        return show_masks(mask_by_look(text))


@dataclass
class _Open:
    """A mapping or a list that the parser is within."""

    owner: _Key | None  # None where keys are not kept: in a list, or too deep.
    is_mapping: bool
    name: str | None = None  # The key whose value comes next.


def indented(text: str) -> str:
    """Return a specification with a line for each key, if it is JSON on one line or a few. Any other is unchanged."""
    if not is_json(text) or (text.count("\n") > 2 and len(text) < _COMPACT_LINE_CHARACTERS * text.count("\n")):
        return text
    try:
        return json.dumps(json.loads(text), indent=1, ensure_ascii=False) + "\n"
    except (ValueError, RecursionError):  # `scan` names the cause.
        return text


def scan(text: str, _body_start: int) -> Outline:
    """Return the outline of a specification. If it is broken, that holds the problem and whatever comes before it."""
    outline = Outline()
    top = _Key(1)
    readable = _UNPRINTABLE.sub(" ", text)
    if is_json(text):
        readable = _ONLY_IN_JSON.sub(lambda found: " " if found[0] == "\t" else "e", readable)
    try:
        _read_keys(readable, top, outline.links)
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n")) + 1
        outline.problem = f"the specification does not parse at line {line} ({error.problem})"
    except (yaml.YAMLError, ValueError) as error:
        outline.problem = f"the specification does not parse ({str(error).splitlines()[0]})"
    if outline.problem:
        outline.problem += ", so the rest has no sections"
    elif "paths" in top.keys and top.keys["paths"].text:
        outline.problem = f"`paths` at line {top.keys['paths'].line} is not a mapping, so there are no operations"
    if info := top.keys.get("info"):
        outline.title = info.text_of("title")
        outline.description = opening_sentence(info.text_of("summary") or info.text_of("description"))
    outline.headings = sorted(_headings(top, outline), key=lambda heading: heading.line)
    outline.is_cut = len(outline.headings) > MOST_MARKS
    del outline.headings[MOST_MARKS:]
    return outline


def _read_keys(text: str, top: _Key, links: list[Link]) -> None:
    """Fill `top` with the outer keys of the first document in `text`, and `links` with each `$ref` to another file."""
    stack: list[_Open] = []
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
            if not stack:
                return
        elif isinstance(event, yaml.NodeEvent):
            value = event.value if isinstance(event, yaml.ScalarEvent) else ""
            line = event.start_mark.line + 1 if event.start_mark else 1
            if stack and stack[-1].name == "$ref" and re.match(r"[^#{]+\.(?:json|ya?ml)(?:#|$)", value):
                links.append(Link(line, value.partition("#")[0], "", "document"))
            owner = _place(stack[-1], value, line) if stack else top
            if isinstance(event, yaml.CollectionStartEvent):
                if len(stack) == _DEEPEST_NESTING:
                    raise ValueError(f"nested too deeply at line {line}")
                is_mapping = isinstance(event, yaml.MappingStartEvent)
                stack.append(_Open(owner if is_mapping and len(stack) < _KEPT_DEPTH else None, is_mapping))


def _place(within: _Open, value: str, line: int) -> _Key | None:
    """Take a node as the next key or value of a mapping. For a value, return its key if that is kept."""
    if not within.is_mapping:
        return None
    if within.name is None:
        within.name = value
        if within.owner:
            within.owner.keys[value] = _Key(line)
        return None
    key = within.owner.keys[within.name] if within.owner else None
    within.name = None
    if key:
        key.text = value
    return key


def _headings(top: _Key, outline: Outline) -> Iterator[Heading]:
    """Yield the headings. Keys of the top level before the first operation or component are the opening section."""
    has_begun = False
    for name, key in top.keys.items():
        if name in _OPERATION_GROUPS:
            found = list(_operations(key, outline))
        elif name == "components":
            found = [heading for kind, group in key.keys.items() for heading in _components(kind, group)]
        elif name in _SWAGGER_COMPONENTS:
            found = list(_components(name, key))
        else:
            found = []
            if has_begun and name not in ("openapi", "swagger"):
                yield Heading(key.line, 2, name)
        has_begun = has_begun or bool(found)
        yield from found


def _operations(group: _Key, outline: Outline) -> Iterator[Heading]:
    """Yield a heading for each operation. A path's first one starts at the path, so as to hold what they all share."""
    for path, item in group.keys.items():
        operations = [(method, key) for method, key in item.keys.items() if method in _METHODS]
        if not operations:  # It is kept in another file.
            yield Heading(item.line, 2, path, _anchor(path))
        for position, (method, operation) in enumerate(operations):
            line = operation.line if position else item.line
            name = f"{method.upper()} {path}"
            summary = re.split(r"(?<=\.) ", operation.text_of("summary"), maxsplit=1)[0].rstrip(".")
            title = f"{name}: {summary}" if 0 < len(summary) <= _LONGEST_SUMMARY else name
            if operation_id := operation.text_of("operationId"):
                outline.anchors.setdefault(operation_id, line)
            yield Heading(line, 2, title, _anchor(name))


def _components(kind: str, group: _Key) -> Iterator[Heading]:
    for name, key in group.keys.items():
        yield Heading(key.line, 2, f"{name} ({kind})", _anchor(f"{kind} {name}"))


def _anchor(name: str) -> str:
    """Return an anchor such as `get-pets-id`. It leaves out the summary, so that rewording one changes no id."""
    return slug(" ".join(re.findall(r"\w+", name[:300])))
