"""Scan Org, line by line. Its reference parser needs Emacs, and `orgparse` gives no positions for links or blocks."""

import re
from itertools import takewhile

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline, Verbatim
from context_mcp.tree.parsing.blocks import ORG, Block
from context_mcp.tree.parsing.sections import slug

_LONGEST_LINE = 4000
_PLANNING = ("SCHEDULED:", "DEADLINE:", "CLOSED:", "CLOCK:")
_HEADING = re.compile(r"(\*+)[ \t]+(\S.*)")
_KEYWORD = re.compile(r"[ \t]*#\+(\w+):[ \t]*(.*)")
_PROPERTY = re.compile(r"[ \t]*:(CUSTOM_ID|ID):[ \t]+(\S+)", re.I)
_TAGS = re.compile(r"(?<=\s):[\w@#%:]+:$")
_COOKIE = re.compile(r"\[(?:#\w|\d*/\d*|\d*%)\]")  # A priority, or a count of finished tasks.
_LINK = re.compile(r"\[\[([^\[\]]{1,500})\](?:\[([^\[\]]{0,500})\])?\]")
_TARGET = re.compile(r"<<<?([^<>\s][^<>]{0,200})>>")
_CODE_SPAN = re.compile(r"(?<![^\s({'\"])([=~])(\S.{0,300}?)(?<=\S)\1(?!\w)")
_EMPHASIS = re.compile(r"(?<![^\s({'\"])([*/_+])(\S.*?)(?<=\S)\1(?!\w)")
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp)$", re.I)
_SCHEME = re.compile(r"[\w+-]+:")


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of an Org text whose body starts at the offset `body_start`."""
    return _Scan(text.split("\n")).run(text.count("\n", 0, body_start))


class _Scan:
    """One pass over the lines, which fills an outline."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._outline = Outline()
        self._states = {"TODO", "DONE"}  # The words that mark a heading as a task, and are no part of its title.
        self._unclosed: set[str] = set()  # Closing lines that are known not to come before the next heading.

    def run(self, index: int) -> Outline:
        outline = self._outline
        while index < len(self._lines):
            if len(outline.headings) + len(outline.links) > MOST_MARKS:
                outline.is_cut = True
                break
            index = self._read(index)
        return outline

    def _read(self, index: int) -> int:
        """Read what starts at `lines[index]`, and return the index of the next line to read."""
        line, number = self._lines[index][:_LONGEST_LINE].rstrip(), index + 1
        if heading := _HEADING.match(line):
            self._unclosed.clear()
            self._outline.headings.append(Heading(number, len(heading[1]), self._title(heading[2])))
            self._read_text(line, index)
        elif (block := ORG.opens(line, "")) and block.content != "wrapper":
            return self._skip_verbatim(index, block)
        elif keyword := _KEYWORD.match(line):
            self._read_keyword(keyword[1].lower(), keyword[2], number)
        elif line.lstrip().startswith(("# ", ": ")):
            self._outline.verbatim.append(Verbatim(number, number, "comment" if line.lstrip()[0] == "#" else "literal"))
        else:
            self._read_text(line, index)
            if not self._outline.opening and line[:1].isalpha() and not line.startswith(_PLANNING):
                self._outline.opening = _plain(" ".join(takewhile(str.strip, self._lines[index : index + 5]))[:500])
        return number

    def _title(self, written: str) -> str:
        """Return a heading's words, without its state, priority, tags and markup."""
        state, _, rest = written.partition(" ")
        if state in self._states and rest:
            written = rest
        return _plain(_COOKIE.sub("", _TAGS.sub("", written[:1000])))

    def _skip_verbatim(self, index: int, block: Block) -> int:
        """Note a block or a drawer, and return the index of the line after it. One that is not closed is prose."""
        if block.closing not in self._unclosed:
            for end in range(index + 1, len(self._lines)):
                if _HEADING.match(self._lines[end]):  # Org reads headings first, so one ends any block.
                    break
                if block.is_closed_by(self._lines[end]):
                    if block.closing == ":end:":
                        self._read_properties(index, end)
                    language = "comment" if block.content == "comment" else block.language
                    self._outline.verbatim.append(Verbatim(index + 1, end + 1, language))
                    return end + 1
        self._unclosed.add(block.closing)
        return index + 1

    def _read_properties(self, first: int, end: int) -> None:
        headings = self._outline.headings
        for found in filter(None, map(_PROPERTY.match, self._lines[first:end])):
            if found[1].upper() == "ID":
                self._outline.labels[found[2].lower()] = headings[-1].line if headings else 1
            elif headings:
                self._outline.anchors.setdefault(slug(headings[-1].title), headings[-1].line)
                headings[-1] = headings[-1]._replace(explicit_id=found[2])

    def _read_keyword(self, name: str, value: str, number: int) -> None:
        outline = self._outline
        if name == "title":
            outline.title = f"{outline.title} {_plain(value[:300])}".strip()[:300]
        elif name == "description":
            outline.description = _plain(value[:500])
        elif name in ("todo", "seq_todo", "typ_todo"):
            self._states.update(word.partition("(")[0] for word in value.split())
        elif name == "name":
            outline.anchors.setdefault(slug(value), number)
        elif name in ("include", "setupfile") and value:
            path = (value.split('"')[1] if value.startswith('"') else value.split()[0]).partition("::")[0]
            if path and not path.startswith(("/", "~")):
                outline.links.append(Link(number, path, "", "document"))

    def _read_text(self, line: str, index: int) -> None:
        if "[[" not in line and "<<" not in line:
            return
        line = _CODE_SPAN.sub(lambda span: "" if "[[" in span[0] or "<<" in span[0] else span[0], line)
        for name in _TARGET.findall(line):
            self._outline.anchors.setdefault(slug(name), index + 1)
        # A link may be wrapped onto the next line.
        below = self._lines[index + 1][:1000].strip() if index + 1 < len(self._lines) else ""
        for found in _LINK.finditer(f"{line} {below}"):
            if found.start() < len(line) and (link := _link(found[1], found[2] or "", index + 1)):
                self._outline.links.append(link)


def _link(target: str, label: str, number: int) -> Link | None:
    """Return a link with its target spelt as in Markdown, or None if it cannot lead to a file of the repository."""
    label = _plain(label)
    if target.startswith("id:"):
        return Link(number, target[3:].partition("::")[0], label, "label")
    if not target.startswith(("file:", "./", "../", "/", "~")):
        if _SCHEME.match(target):
            return Link(number, target, label, "link")
        if target.startswith("("):  # A line of a code block.
            return None
        if not re.fullmatch(r"[\w./-]+\.[A-Za-z]\w{1,4}", target):
            return Link(number, _anchor(target), label, "link")
    path, _, search = target.removeprefix("file:").partition("::")
    if path.startswith(("/", "~")):  # In Org these start from the disk's root, or from a home folder.
        return None
    if "/" not in path and path.endswith(".org"):  # Bare, it would be taken for the name of a site.
        path = f"./{path}"
    anchor = _anchor(search) if search.startswith(("*", "#")) else ""
    return Link(number, path + anchor, label, "image" if _IMAGE.search(path) and not label else "link")


def _anchor(search: str) -> str:
    """Return the `#anchor` for a custom id, a `*Heading` or the name of a target."""
    return search if search.startswith("#") else f"#{slug(_plain(_COOKIE.sub('', search.lstrip('*'))))}"


def _plain(text: str) -> str:
    """Return a short text without link targets, code marks and emphasis."""
    text = _TARGET.sub("", _LINK.sub(lambda link: link[2] or link[1], text))
    return " ".join(_EMPHASIS.sub(r"\2", _CODE_SPAN.sub(r"\2", text)).split())
