"""Scan reStructuredText. docutils is hundreds of times slower, and would follow `include` out of the root."""

import re
from typing import NamedTuple

from context_mcp.tree.outline import Heading, Link, Outline, Verbatim

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+\s*")
_PUNCTUATION = frozenset(r"""!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~""")
_LABEL = re.compile(r"\s*\.\. _`?([^:`]+)`?:\s*")
_DIRECTIVE = re.compile(r"\s*\.\. ([\w:-]+)::\s*(.*)")
_ROLE = re.compile(r":(ref|doc):`([^`<>]{0,300}+)(?:<([^`<>]+)>)?`|`([^`<>]{1,300})<([^`<>\s]+)>`_")
_INLINE_MARKUP = re.compile(r":[\w:]{1,40}:(?=`)|\s<[^<>]+>(?=`)|`_{1,2}|[`*]")
_TOCTREE_ENTRY = re.compile(r"(?:(.*?)\s*<([^<>]+)>|([^:\s].*))")
_CODE = frozenset({"code", "code-block", "sourcecode", "testcode", "testoutput", "doctest", "raw", "math"})


class _TitleStyle(NamedTuple):
    character: str
    has_overline: bool


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of a reStructuredText text whose body starts at the offset `body_start`."""
    lines = text.split("\n")
    outline = Outline()
    styles: list[_TitleStyle] = []  # A title's level is the order in which its style first appears.
    number = text.count("\n", 0, body_start)  # The last line that has been read, counting from 1.
    taken = number  # The last line of the front matter or the latest title. It cannot be the next one's overline.
    while number < len(lines):
        line = lines[number]
        number += 1
        if not line.strip():
            continue
        may_be_title = number < len(lines) and lines[number][:1] in _PUNCTUATION
        style = _title_style(lines, number - 1, taken) if may_be_title else None
        if style:
            if style not in styles:
                styles.append(style)
            title = _INLINE_MARKUP.sub("", line.strip()[:1000])
            first_line = number - 1 if style.has_overline else number
            outline.headings.append(Heading(first_line, styles.index(style) + 1, title))
            number = taken = number + 1
            continue
        if ".. " in line:
            if label := _LABEL.fullmatch(line):
                outline.labels[label[1].lower()] = number
                continue
            if directive := _DIRECTIVE.match(line):
                number = _directive(outline, lines, number, directive[1], directive[2].strip())
                continue
        if "`" in line:
            outline.links += _links(line, number)
        if line.rstrip().endswith("::"):  # A literal block may follow.
            end = _block_end(lines, number)
            if end > number:
                outline.verbatim.append(Verbatim(number + 1, end, ""))
                number = end
    return outline


def _title_style(lines: list[str], index: int, taken: int) -> _TitleStyle | None:
    """Return the style of the title at `lines[index]`, or None if that line is no title."""
    under = _ADORNMENT.fullmatch(lines[index + 1])
    if under is None or _ADORNMENT.fullmatch(lines[index]):
        return None
    above = lines[index - 1].rstrip() if index > taken else ""
    if above == under[0].rstrip():
        return _TitleStyle(under[1], has_overline=True)
    long_enough = len(under[0].rstrip()) >= min(len(lines[index].rstrip()), 4)
    stands_alone = not above or above[0].isspace() or above.startswith("..")
    if long_enough and stands_alone and not lines[index][0].isspace():
        return _TitleStyle(under[1], has_overline=False)
    return None


def _directive(outline: Outline, lines: list[str], number: int, name: str, argument: str) -> int:
    """Note what a directive holds, and return the last line that it used up."""
    if name in ("include", "literalinclude", "image", "figure") and argument:
        outline.links.append(Link(number, argument, "", "document" if name == "include" else "image"))
    if name != "toctree" and name not in _CODE:
        return number
    end = _block_end(lines, number)
    if name in _CODE:
        outline.verbatim.append(Verbatim(number, end, argument))
        return end
    for index in range(number, end):
        entry = _TOCTREE_ENTRY.fullmatch(lines[index].strip()[:500])
        if entry and entry[0] != "self":
            outline.links.append(Link(index + 1, entry[2] or entry[3], entry[1] or "", "document"))
    return end


def _block_end(lines: list[str], number: int) -> int:
    """The last line of the indented block that follows line `number`."""
    indent = len(lines[number - 1]) - len(lines[number - 1].lstrip())
    end = number
    for index in range(number, len(lines)):
        if lines[index].strip():
            if len(lines[index]) - len(lines[index].lstrip()) <= indent:
                break
            end = index + 1
    return end


def _links(line: str, number: int) -> list[Link]:
    """Return the `:ref:` and `:doc:` roles and the hyperlinks in one line."""
    links = []
    for role, text, target, caption, address in _ROLE.findall(line):
        form = "label" if role == "ref" else "document"
        if not role:
            links.append(Link(number, address, caption.strip(), "link"))
        elif target:
            links.append(Link(number, target.strip(), text.strip(), form))
        else:
            links.append(Link(number, text.strip(), "", form))
    return links
