"""Read the links and anchors that an HTML tag or a JSX component declares in its attributes."""

import re

from context_mcp.tree.outline import Link, Outline
from context_mcp.tree.parsing.sections import slug

_STRING = r""""[^"]*+"|'[^']*+'"""
# An expression in braces. A regular expression cannot count them, so they may nest only this deep.
_EXPRESSION = r"\{(?:[^{}]++|" * 5 + r"\{[^{}]*+\}" + r")*+\}" * 5
TAG = re.compile(
    rf"<(?P<closes>/?)(?P<name>[A-Za-z][\w.-]*+)(?=[\s/>])(?P<attributes>(?:[^<>\"'{{}}]++|{_STRING}|{_EXPRESSION})*+)>"
)
_ATTRIBUTE = re.compile(
    rf"(?<![\w:@.-])([\w-]++)\s*+=\s*+(?:\{{?\s*+({_STRING})(?!\s*\+)|{_EXPRESSION}|([^\s\"'<>{{}}]++))"
)

# The components that are given an anchor: what it starts with, and the attributes that it may be made from.
_ANCHORED = {
    "Accordion": ("", ("title",)),
    "Step": ("", ("title",)),
    "Tab": ("", ("title",)),
    "Update": ("", ("label",)),
    "ParamField": ("param-", ("path", "query", "body", "header")),
    "ResponseField": ("param-", ("name",)),
}


def read_tag(tag: re.Match[str], line: int, outline: Outline) -> None:
    """Add to `outline` the links and anchors of a match of TAG that starts on `line`."""
    name, attributes = tag["name"], tag["attributes"]
    if "=" not in attributes:
        return
    found = {match[1].lower(): match for match in _ATTRIBUTE.finditer(attributes)}
    values = {key: match[2][1:-1] if match[2] else match[3] or "" for key, match in found.items()}
    is_anchor_tag = name.lower() == "a"
    is_component = not (name.islower() or name.isupper())
    forms = {
        "href": "link" if is_anchor_tag or is_component else "",
        "to": "link" if name.endswith("Link") else "",
        "src": "image" if name.lower().endswith(("img", "image")) else "",
    }
    for key, form in forms.items():
        if form and values.get(key) and found[key][2] and "\n" not in values[key]:
            own_line = line + attributes.count("\n", 0, found[key].start(2))
            outline.links.append(Link(own_line, values[key], values.get("title", "") if is_component else "", form))
    prefix, sources = _ANCHORED.get(name, ("", ()))
    anchors = [values.get("id"), values.get("name") if is_anchor_tag else ""]
    anchors += (prefix + slug(values[source]) for source in sources if values.get(source))
    for anchor in filter(None, anchors):
        outline.anchors.setdefault(anchor, line)
