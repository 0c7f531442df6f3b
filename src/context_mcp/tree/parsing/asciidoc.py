"""Scan AsciiDoc, line by line. Its reference parser needs Ruby, and gives no positions for links.

Includes are not followed and conditions are not evaluated, so the outline is that of the file as it is written.
"""

import posixpath
import re
from collections import Counter
from itertools import takewhile

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline, Verbatim
from context_mcp.tree.parsing.blocks import ASCIIDOC, Block
from context_mcp.tree.parsing.sections import slug

_LONGEST_LINE = 4000
_LONGEST_VALUE = 500  # Of an attribute. Values may be built from one another, and so could double on each line.
_ID = r"[^\W\d][\w:.-]{0,200}"
_HEADING = re.compile(r"(={1,6}|#{1,6})[ \t]+(\S.*)")
_UNDERLINE_LEVELS = {"=": 1, "-": 2, "~": 3, "^": 4, "+": 5}
_ATTRIBUTE = re.compile(r":(\w[\w-]*):(?:[ \t]+(.*))?")
_ATTRIBUTE_USE = re.compile(r"\{(\w[\w-]*)\}")
_BLOCK_ID = re.compile(rf"\[\[({_ID})|\[[\w.%-]*#([\w:-]+)|\[(?:.*[, ])?id=[\"']?({_ID})")
_INLINE_ID = re.compile(rf"\[\[\[?({_ID})(?:,[^\]]{{0,200}})?\]\]|\[#([\w:-]+)[^\]]{{0,200}}\]|\banchor:({_ID})\[")
_MACRO = re.compile(r"(?<![\w\\])(xref|link|image|include)::?([^\s\[:][^\[]{0,300})\[([^\]]{0,300})")
_ADDRESS = re.compile(r"(?<![\w:\\])(https?://[^\s\[]{1,500})\[([^\]]{0,300})")
_CROSS_REFERENCE = re.compile(r"(?<![\\<])<<([\w#/.{][^<>,]{0,300})(?:,([^<>]{0,300}))?>>")
_PASSED_THROUGH = re.compile(r"\+\+\+.{1,300}?\+\+\+|(?<!\w)\+\S.{0,300}?\+(?!\w)|pass:\w*\[[^\]]{0,300}\]")
_CODE_SPAN = re.compile(r"`[^`]{1,300}`")
_LINK_IN_TITLE = re.compile(r"(?:xref:|link:|https?://|pass:|kbd:|btn:)[^\s\[]*\[([^\]]*)\]|image:[^\s\[]+\[[^\]]*\]")
_EMPHASIS = re.compile(r"(?:\[\.[\w.-]+\])?(?<!\w)([*_#+]{1,2})(\S.*?)\1(?!\w)")
_PAGE_SUFFIXES = (".adoc", ".asciidoc", ".asc")
_BUILT_IN_ATTRIBUTES = {"nbsp": " ", "sp": " ", "empty": "", "plus": "+", "cpp": "C++", "amp": "&", "apos": "'"}


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of an AsciiDoc text whose body starts at the offset `body_start`."""
    return _Scan(text.split("\n")).run(text.count("\n", 0, body_start))


class _Scan:
    """One pass over the lines, which fills an outline."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._outline = Outline()
        self._attributes = dict(_BUILT_IN_ATTRIBUTES)
        self._open: list[Block] = []  # The tables and wrappers that the current line is in.
        self._block_attributes = ""  # The last line in square brackets, until the block that it belongs to.
        self._block_id = ""
        self._title_counts: Counter[tuple[str, ...]] = Counter()  # A build numbers the ids of repeated titles.
        self._in_paragraph = False
        self._is_literal = False  # Whether the current paragraph is code.

    def run(self, index: int) -> Outline:
        outline = self._outline
        while index < len(self._lines):
            if len(outline.headings) + len(outline.links) > MOST_MARKS:
                outline.is_cut = True
                break
            index = self._read(index)
        self._settle_cross_references()
        outline.description = self._attributes.get("description", "").removesuffix(" \\")
        return outline

    def _read(self, index: int) -> int:
        """Read what starts at `lines[index]`, and return the index of the next line to read."""
        line, number = self._lines[index][:_LONGEST_LINE].rstrip(), index + 1
        if not line:
            self._in_paragraph = False
        elif self._open and line == self._open[-1].closing:
            self._open.pop()
            self._start_afresh()
        elif block := ASCIIDOC.opens(line, self._block_attributes):
            self._start_afresh()
            if block.content in ("code", "comment"):
                return self._skip_verbatim(index, block)
            self._open.append(block)
        elif ASCIIDOC.silent.fullmatch(line):
            self._read_markup(line, number)
        elif not self._in_paragraph and (used := self._read_heading(line, index)):
            self._start_afresh()
            return index + used
        else:
            self._read_text(line, number)
        return number

    def _start_afresh(self) -> None:
        self._block_attributes = self._block_id = ""
        self._in_paragraph = False

    def _skip_verbatim(self, index: int, block: Block) -> int:
        """Note a block of code or a comment, and return the index of the line after it."""
        end = index + 1
        while end < len(self._lines) and self._lines[end].rstrip() != block.closing:
            # Includes are resolved before blocks are, so they count in code too.
            if block.content == "code" and self._lines[end].startswith("include::"):
                self._read_links(self._lines[end][:_LONGEST_LINE], end + 1)
            end += 1
        language = "comment" if block.content == "comment" else block.language
        self._outline.verbatim.append(Verbatim(index + 1, min(end + 1, len(self._lines)), language))
        return end + 1

    def _read_markup(self, line: str, number: int) -> None:
        if line.startswith("//"):
            self._outline.verbatim.append(Verbatim(number, number, "comment"))
        elif attribute := _ATTRIBUTE.fullmatch(line):
            self._attributes[attribute[1].lower()] = self._substituted(attribute[2] or "")[:_LONGEST_VALUE]
        elif line.startswith("["):
            self._in_paragraph = False
            if not line.startswith("[["):
                self._block_attributes = line
            if named := _BLOCK_ID.match(self._substituted(line)):
                self._block_id = named[1] or named[2] or named[3]
                self._add_id(self._block_id, number)
        else:
            self._in_paragraph = False
            if not line.startswith(("if", "endif")):  # A block of one line, such as an image, takes the id above it.
                self._start_afresh()
            self._read_links(line, number)

    def _read_heading(self, line: str, index: int) -> int:
        """Note the heading at `lines[index]`, and return how many lines it takes: 0 if there is none."""
        if self._open:
            return 0
        if marked := _HEADING.match(line):
            level, written, used = len(marked[1]), marked[2].removesuffix(f" {marked[1]}"), 1
        elif level := self._underlined_level(line, index):
            written, used = line, 2
        else:
            return 0
        number = index + 1
        written = self._substituted(written[:1000])
        inline_ids = self._read_ids(written, number)
        self._read_links(written, number)
        title = _plain(written)
        explicit_id = self._block_id or next(iter(inline_ids), "")
        if level == 1 and not self._outline.headings:
            self._outline.title = title
        self._outline.headings.append(Heading(number, level, title, explicit_id))
        if explicit_id:
            self._outline.anchors[explicit_id] = self._outline.labels[explicit_id.lower()] = number
        else:
            self._add_generated_ids(title, number)
        return used

    def _underlined_level(self, line: str, index: int) -> int:
        """Return the level of a title in the older style of two lines, or 0. The lengths tell it from a block."""
        below = self._lines[index + 1].rstrip() if index + 1 < len(self._lines) else ""
        is_underlined = len(below) > 1 and abs(len(below) - len(line)) < 2 and not below.strip(below[0])
        return _UNDERLINE_LEVELS.get(below[0], 0) if is_underlined and line[0].isalnum() else 0

    def _add_generated_ids(self, title: str, number: int) -> None:
        """Note the ids that a build may give a section. Their prefix and separator are often set outside the file."""
        words = re.split(r"[ .-]+", re.sub(r"[^\w .-]", "", title.lower()).strip(" .-"))
        self._title_counts[tuple(words)] += 1
        repeats = self._title_counts[tuple(words)]
        own_style = self._attributes.get("idprefix", "_"), self._attributes.get("idseparator", "_")
        for prefix, separator in dict.fromkeys([own_style, ("_", "_"), ("", "-"), ("", "_"), ("_", "-")]):
            name = prefix + separator.join(words)
            if repeats > 1:
                name += f"{separator}{repeats}"
            self._outline.anchors.setdefault(name, number)
            if (prefix, separator) == own_style:
                self._outline.labels.setdefault(name, number)

    def _read_text(self, line: str, number: int) -> None:
        if not self._in_paragraph:
            if re.match(r"\.[^\s.]", line):  # A block's title, which stands between its attributes and itself.
                self._read_links(line, number)
                return
            is_indented = line[0] in " \t" and not ASCIIDOC.item.match(line) and not self._is_in_table()
            self._is_literal = is_indented or self._block_attributes.startswith(("[source", "[literal", "[listing"))
            self._start_afresh()
            self._in_paragraph = True
            self._note_opening(number - 1)
        if self._is_literal:
            self._outline.verbatim.append(Verbatim(number, number, "literal"))
            return
        if "+" in line or "pass:" in line:
            line = _PASSED_THROUGH.sub("", line)
        if "[" in line:
            self._read_ids(line, number)
        if "[" in line or "<<" in line:
            self._read_links(line, number)

    def _note_opening(self, index: int) -> None:
        """Keep the paragraph at `lines[index]` if it is the first of prose. The authors under the title are not."""
        line = self._lines[index]
        is_apart = index == 0 or not self._lines[index - 1].strip()
        if self._outline.opening or self._is_literal or self._open or not is_apart:
            return
        if not line.startswith("image:") and not ASCIIDOC.item.match(line):
            paragraph = " ".join(takewhile(str.strip, self._lines[index : index + 5]))[:1000]
            self._outline.opening = _plain(self._substituted(paragraph))

    def _is_in_table(self) -> bool:
        return bool(self._open) and self._open[-1].content == "table"

    def _read_ids(self, line: str, number: int) -> list[str]:
        names = ["".join(groups) for groups in _INLINE_ID.findall(line)]
        for name in names:
            self._add_id(name, number)
        return names

    def _add_id(self, name: str, number: int) -> None:
        self._outline.anchors.setdefault(name, number)
        self._outline.labels.setdefault(name.lower(), number)

    def _read_links(self, line: str, number: int) -> None:
        line = _CODE_SPAN.sub(lambda span: span[0].strip("`") if "[" not in span[0] else "", self._substituted(line))
        found = [(name, target, label) for name, target, label in _MACRO.findall(line)]
        found += [("link", address, label) for address, label in _ADDRESS.findall(line)]
        found += [("<<", target.strip(), label) for target, label in _CROSS_REFERENCE.findall(line)]
        for name, target, label in found:
            if "{" not in target and not (name == "link" and " " in target):  # The build sets other attributes.
                self._outline.links.append(self._link(name, target, label.strip(' "^'), number))

    def _link(self, macro: str, target: str, label: str, number: int) -> Link:
        if macro == "include":
            return Link(number, target, "", "document")
        if macro == "image":
            folder = "" if ":" in target else self._attributes.get("imagesdir", "")
            return Link(number, target if "{" in folder else posixpath.join(folder, target), "", "image")
        if macro == "link":
            return Link(number, target, label, "link")
        path, mark, anchor = target.partition("#")
        names_file = "." in path if macro == "xref" else path.endswith(_PAGE_SUFFIXES)  # An id may hold a full stop.
        if not path or not (mark or names_file):
            return Link(number, anchor or path, label, "label")
        if "." not in posixpath.basename(path):
            if anchor:  # So a book names its chapters, from wherever in the book, and whatever their suffix.
                return Link(number, anchor, label, "label")
            path += ".adoc"
        return Link(number, f"{path}#{anchor}" if anchor else path, label, "link")

    def _substituted(self, text: str) -> str:
        """Return `text` with the values of the attributes that this file has set so far."""
        if "{" not in text:
            return text
        return _ATTRIBUTE_USE.sub(lambda use: self._attributes.get(use[1].lower(), use[0]), text)[:_LONGEST_LINE]

    def _settle_cross_references(self) -> None:
        """Turn each reference to an id or a title in this file into a link. Others may be in the rest of a book."""
        outline = self._outline
        own = {heading.title: heading.explicit_id or slug(heading.title) for heading in reversed(outline.headings)}
        own.update((name, name) for name in outline.anchors)
        for position, link in enumerate(outline.links):
            if link.form == "label" and (anchor := own.get(link.target) or own.get(_plain(link.target))):
                outline.links[position] = link._replace(target=f"#{anchor}", form="link")


def _plain(written: str) -> str:
    """Return the start of a text without its anchors, link targets and emphasis."""
    title = _LINK_IN_TITLE.sub(lambda link: (link[1] or "").rstrip("^"), _INLINE_ID.sub("", written[:500]))
    return _EMPHASIS.sub(r"\2", title.replace("`", "")).strip()
