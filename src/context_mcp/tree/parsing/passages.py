"""Cut the text of a section into passages: pieces that make sense alone.

A passage is a paragraph, a list item, a table row, a piece of code, or a record of a data file. Each carries its
frame: the other lines that a reader needs in order to understand it, such as a table's header or a code block's fence.

This goes by lines and indentation, which the formats use much alike, so it needs no parser.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from context_mcp.tree import conventions, tables
from context_mcp.tree.formats import PLAIN_TEXT, format_in
from context_mcp.tree.parsing import blocks
from context_mcp.tree.parsing.prose import SENTENCE_END
from context_mcp.tree.parsing.ranges import Range

Kind = Literal["prose", "item", "row", "code", "markup"]  # Markup, such as a comment, says nothing to a reader.

_LONGEST_PROSE = 360  # Characters. Anything longer is cut at a sentence, or else at a line.
_LONGEST_CODE = 400
_LONGEST_RECORD = 300
_LONGEST_FRAME = 240
_MOST_PADDING = 2000
_MOST_ROW_LINES = 20
_MOST_KEYS_ABOVE = 6

_FENCE = re.compile(r"^[ \t>]*(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.M)
_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)]|#\.)[ \t]+\S")
_TABLE_RULE = re.compile(r"[ \t>]*+(?=.*\|)[|: \t]*+-[-|: \t]*+$")
_DRAWN_RULE = re.compile(r"[ \t]*(?:\+[-=+]{3,}\+|=+(?: +=+)+)[ \t]*$")  # Of a table in reStructuredText.
_DIRECTIVE = re.compile(r"[ \t]*(?:\.\. ([\w:-]+)::|!!! |\?\?\?\+? )")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "testcode", "testoutput", "doctest", "ipython", "math")
_SILENT_DIRECTIVES = ("image", "toctree", "raw", "meta", "include", "contents", "index", "currentmodule")
_PROSE_FENCE = re.compile(r"\{(?:note|tip|warning|important|caution|attention|admonition|hint|seealso|tab|drop|eval)")
_SILENT_FENCE = re.compile(r"\{(?:literalinclude|include|image|figure|toctree|raw|contents)\}")
_MARKUP = re.compile(
    r"\s*+(?:(?:<!--(?:(?!-->).)*+(?:-->)?\s*+)++|\.\. (?![\w:-]+::).*|\([\w.-]+\)=|:{3,}.*"
    r"|(?::[\w-]+:(?: [^\n]{0,30})?(?:\n\s*+|$))++|(?:</?[A-Za-z][^<>]*>\s*+)++"
    r"|(?:\[?!\[[^\]]*\]\([^)]*\)(?:\]\([^)]*\))?\s*+)++|(?:\[[^\]]+\]:\s+\S++\s*+)++"
    r"|([-=*_~^`])\1{2,}|import .*? from ['\"].*)\s*",
    re.S,
)
_SETTINGS_TABLE = re.compile(r"\[\[?[^\[\]]+\]\]?\s*$")


class Passage(NamedTuple):
    kind: Kind
    range: Range
    frame: tuple[Range, ...] = ()


class _Line(NamedTuple):
    start: int
    text: str

    @property
    def range(self) -> Range:
        return Range(self.start, self.start + len(self.text))

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def passages_in(path: str, text: str, start: int, end: int) -> list[Passage]:
    """Return the passages between two offsets of the text of the file at `path`, in order."""
    lines = list(_lines(text, start, end))
    if tables.is_table(path):
        header = open_frame(path, text, max(start, lines[0].range.end + 1)) if lines else ()
        return [passage for row in _table_rows(text, lines) for passage in _pieces("row", row, header)]
    syntax = _syntax(path, text)
    if syntax == "openapi":  # The section's title says what the keys above would, and closing brackets say nothing.
        return list(_records([line for line in lines if line.text.strip(" \t}],")], (), with_names=True))
    if not syntax:
        lines = [line for line in lines if line.text.strip()]
        return list(_records(lines, (), _keys_above(text, lines[0]))) if lines else []
    frame = open_frame(path, text, start)
    if syntax in blocks.BY_SYNTAX:
        return _BlockScanner(lines, blocks.BY_SYNTAX[syntax]).scan(text, frame)
    return _ProseScanner(lines, has_fences=syntax in ("markdown", "text")).scan(text, frame)


def _syntax(path: str, text: str) -> str:
    """Return a file's family of markup, or "" for data. A text file that is not among documents counts as data."""
    known = format_in(path, text)
    return "" if known is None or (known is PLAIN_TEXT and not conventions.is_document(path)) else known.syntax


def open_frame(path: str, text: str, offset: int) -> tuple[Range, ...]:
    """Return the opening fence or the header of the code block or table that `offset` lies within; else nothing.

    A Markdown table's header is two ranges, since a rule stands under it.
    """
    if tables.is_table(path):
        table = tables.read_table(text)
        lines = list(_lines(text, 0, min(len(text), 100_000)))[: table.header.last_line] if table else []
        if not table or not lines or lines[-1].range.end >= offset:
            return ()
        return (Range(lines[table.header.first_line - 1].start, lines[-1].range.end),)
    syntax = _syntax(path, text)
    if syntax in ("", "openapi"):
        return ()
    if syntax in blocks.BY_SYNTAX and (frame := _open_block(blocks.BY_SYNTAX[syntax], text, offset)):
        return frame
    opening = None
    for fence in _FENCE.finditer(text, 0, offset) if syntax == "markdown" else ():
        if opening is None:
            opening = fence
        elif _closes(fence[0], opening[1]):
            opening = None
    if opening:
        return (Range(*opening.span()),)
    if "|" not in text[offset : offset + 2000].partition("\n")[0]:
        return ()
    blank = text.rfind("\n\n", 0, offset)
    above = list(_lines(text, blank + 2 if blank >= 0 else 0, offset))
    for header, rule in pairwise(above[:10]):
        if _TABLE_RULE.match(rule.text.replace("-+-", "-|-")):  # Org joins the columns of a rule with a plus.
            return header.range, rule.range
    return ()


def _open_block(markup: blocks.BlockMarkup, text: str, offset: int) -> tuple[Range, ...]:
    """Return the line that opens the block which `offset` lies within, and for a table its first row; else nothing."""
    block = None
    frame: tuple[Range, ...] = ()
    above = ""
    for line in _lines(text, 0, offset):
        if block is None:
            block = markup.opens(line.text, above)
            if block and block.content == "wrapper":
                block = None
            frame = (line.range,) if block else ()
        elif block.is_closed_by(line.text):
            block, frame = None, ()
        elif block.content == "table" and len(frame) == 1 and line.text.strip():
            frame = (*frame, line.range)
        above = line.text
    return frame


def _lines(text: str, start: int, end: int) -> Iterator[_Line]:
    for line in text[start:end].split("\n"):
        if start < end:
            yield _Line(start, line)
        start += len(line) + 1


def _closes(line: str, marks: str) -> bool:
    """Return whether `line` ends the code block that was opened with these backticks or tildes."""
    line = line.strip(" \t>")
    return line.startswith(marks) and not line.strip(marks[0])


def _range_of(lines: list[_Line]) -> Range:
    return Range(lines[0].start, lines[-1].range.end)


def _pieces(kind: Kind, lines: list[_Line], frame: tuple[Range, ...]) -> Iterator[Passage]:
    """Yield these lines as one passage, or as several if they are long."""
    text = "\n".join(line.text for line in lines)
    longest = _LONGEST_CODE if kind in ("code", "row") else _LONGEST_PROSE
    if not text.isascii():  # Unspaced scripts say as much in a third of the characters, and cost as much.
        longest = longest * len(text) // len(text.encode("utf-8", "replace"))
    if kind == "row":  # The spaces that align a table's columns say nothing, and cost next to nothing.
        longest += min(len(text) - len(" ".join(text.split())), _MOST_PADDING)
    start, position = lines[0].start, 0
    while position < len(text):
        end = len(text) if len(text) - position <= longest * 5 // 4 else _cut(kind, text, position, position + longest)
        if text[position:end].strip():
            yield Passage(kind, Range(start + position, start + end), frame)
        if kind in ("item", "row") and position == 0:  # The rest means little without the name that it starts with.
            frame = (*frame, _opening(lines[0]))
        position = end


def _cut(kind: Kind, text: str, start: int, most: int) -> int:
    """Return the best offset up to `most` at which to end a piece."""
    least = start + (most - start) // 4
    if kind != "code":
        ends = [match.end() for match in SENTENCE_END.finditer(text, least, most)]
        at_line_ends = [end for end in ends if "\n" in text[end - 5 : end]]
        if ends:
            return (at_line_ends or ends)[-1]
    for mark in ("\n\n", "\n", ", ", " "):
        found = text.rfind(mark, least, most)
        if found >= 0:
            return found + len(mark)
    return most


def _opening(line: _Line) -> Range:
    """Return a line, or its first words if it is long."""
    if len(line.text) <= _LONGEST_FRAME // 2:
        return line.range
    return Range(line.start, line.start + (line.text.rfind(" ", 0, _LONGEST_FRAME // 3) + 1 or _LONGEST_FRAME // 3))


def _table_rows(text: str, lines: list[_Line]) -> Iterator[list[_Line]]:
    """Group the lines of a CSV file by row, since a quoted cell may hold line breaks."""
    table = tables.read_table(text)
    read_to = 0
    for row in tables.rows("\n".join(line.text for line in lines), table.delimiter) if table else ():
        read_to = row.last_line
        if row.last_line - row.first_line < _MOST_ROW_LINES:
            yield lines[row.first_line - 1 : row.last_line]
        else:  # More likely a stray quotation mark.
            yield from ([line] for line in lines[row.first_line - 1 : row.last_line])
    yield from ([line] for line in lines[read_to:])


def _depth(line: _Line) -> int:
    """Return how deeply a line of a data file is nested. YAML lets a list stand level with its key."""
    return 2 * line.indent + line.text.lstrip().startswith("- ")


def _keys_above(text: str, line: _Line) -> list[_Line]:
    """Return the lines that a line of a data file is nested under, the outermost first."""
    keys: list[_Line] = []
    while _depth(line) and len(keys) < _MOST_KEYS_ABOVE:
        depth = _depth(line)
        shallower = rf"^ {{0,{(depth - 1) // 2}}}[^\s#-].*"
        if depth > 1:
            shallower += rf"|^ {{0,{depth // 2 - 1}}}- .*"
        last = deque(re.compile(shallower, re.M).finditer(text, 0, line.start), maxlen=1)
        if not last:
            break
        line = _Line(last[0].start(), last[0][0])
        keys.insert(0, line)
    return keys


def _records(
    lines: list[_Line], outer: tuple[Range, ...], keys_above: Sequence[_Line] = (), *, with_names: bool = False
) -> Iterator[Passage]:
    """Yield the records of a data file: a line with all that is indented under it, framed by the keys above it.

    `outer` frames them all. `keys_above` are those that are still open where a later part of the file starts. With
    `with_names`, the pieces of a long record are also framed by its `name`, which says what a parameter is called.
    """
    first = 0
    while first < len(lines):
        line = lines[first]
        keys_above = [key for key in keys_above if _depth(key) < _depth(line)]
        frame = (*outer, *(_opening(key) for key in keys_above if key.text.strip() not in ("{", "[")))
        is_table = _SETTINGS_TABLE.match(line.text) is not None
        end = first + 1
        while end < len(lines) and _belongs_to(line, lines[end], is_table):
            end += 1
        whole = _range_of(lines[first:end])
        if whole.end - whole.start <= _LONGEST_RECORD:
            yield Passage("row", whole, frame)
        else:
            if not (with_names and line.text.strip() == "{"):
                yield from _pieces("code", [line], frame)
            if len(frame) < 20:  # Deeper than that, the keys above would cost more than the record.
                names = _name_of_record(lines[first:end]) if with_names else ()
                yield from _records(lines[first + 1 : end], (*frame, _opening(line), *names), with_names=with_names)
            else:
                yield from (piece for inner in lines[first + 1 : end] for piece in _pieces("code", [inner], frame))
        first = end


def _name_of_record(lines: list[_Line]) -> tuple[Range, ...]:
    """Return the line that gives a record's own `name`, if it has one below its first line."""
    own = (line for line in lines[1:] if line.indent == lines[1].indent)
    return next(((_opening(line),) for line in own if re.match(r"""\s*"?name"?: *[^\s{]""", line.text)), ())


def _belongs_to(key: _Line, line: _Line, is_table: bool) -> bool:
    if is_table:
        return not _SETTINGS_TABLE.match(line.text)
    is_unindented_item = line.indent == key.indent and key.text.rstrip().endswith(":") and _ITEM.match(line.text)
    return line.indent > key.indent or bool(is_unindented_item and not _ITEM.match(key.text))


class _ProseScanner:
    """Reads the lines of a document's section from top to bottom, and collects its passages."""

    def __init__(self, lines: list[_Line], *, has_fences: bool) -> None:
        self._lines = lines
        self._has_fences = has_fences
        self._at = 0
        self._found: list[Passage] = []
        self._parents: list[_Line] = []  # The list items and directives that the current line is indented under.
        self._term: tuple[Range, ...] = ()  # A few words in bold, which the next paragraph defines.
        self._introduction: tuple[Range, ...] = ()  # The sentence above the current list, table or code.

    def scan(self, text: str, frame: tuple[Range, ...]) -> list[Passage]:
        """Return the passages. `frame` is the fence or the header that is still open where the lines start."""
        if len(frame) == 2:
            self._rows(frame[:1])
        elif frame and (fence := _FENCE.match(text[frame[0].start : frame[0].end])):
            self._fenced_code(frame[0], fence[1])
        while self._at < len(self._lines):
            line = self._lines[self._at]
            if not line.text.strip():
                self._at += 1
                continue
            while self._parents and self._parents[-1].indent >= line.indent:
                self._parents.pop()
            self._read_block(line)
        return self._found

    def _read_block(self, line: _Line) -> None:
        fence = _FENCE.match(line.text) if self._has_fences else None
        directive = _DIRECTIVE.match(line.text)
        if fence and _PROSE_FENCE.match(fence[2]):
            self._admonition(line, fence[1])
        elif fence and _SILENT_FENCE.match(fence[2]):
            self._at += 1
            self._take_while(lambda inner: not _closes(inner.text, fence[1]))
            self._at += 1
        elif fence:
            self._at += 1
            self._fenced_code(line.range, fence[1])
        elif self._starts_table(self._at):
            self._add("markup", self._lines[self._at : self._at + 2], ())
            self._at += 2
            self._rows((line.range,))
        elif _DRAWN_RULE.match(line.text):
            self._drawn_table()
        elif directive:
            self._directive(line, directive[1] or "")
        else:
            self._paragraph(line)

    def _frame(self) -> tuple[Range, ...]:
        return *self._introduction, *map(_opening, self._parents[-3:])

    def _add(self, kind: Kind, lines: list[_Line], frame: tuple[Range, ...]) -> None:
        if lines:
            self._found += _pieces(kind, lines, frame)

    def _take_while(self, condition: Callable[[_Line], object]) -> list[_Line]:
        first = self._at
        while self._at < len(self._lines) and condition(self._lines[self._at]):
            self._at += 1
        return self._lines[first : self._at]

    def _take_indented(self, indent: int) -> list[_Line]:
        return self._take_while(lambda line: line.indent > indent or not line.text.strip())

    def _starts_table(self, at: int) -> bool:
        return (
            at + 1 < len(self._lines)
            and "|" in self._lines[at].text
            and bool(_TABLE_RULE.match(self._lines[at + 1].text))
        )

    def _fenced_code(self, opening: Range, marks: str) -> None:
        code = self._take_while(lambda line: not _closes(line.text, marks))
        closing = [line.range for line in self._lines[self._at : self._at + 1]]
        self._at += 1
        self._add("code", code, (*self._frame(), opening, *closing))

    def _admonition(self, opening: _Line, marks: str) -> None:
        """MyST fences prose as if it were code."""
        self._at += 1
        inner = self._take_while(lambda line: not _closes(line.text, marks))
        self._add("markup", [opening], ())
        self._found += _ProseScanner(inner, has_fences=True).scan("", ())
        self._add("markup", self._lines[self._at : self._at + 1], ())
        self._at += 1

    def _rows(self, header: tuple[Range, ...]) -> None:
        for row in self._take_while(lambda line: "|" in line.text):
            self._add("row", [row], header)

    def _drawn_table(self) -> None:
        header: tuple[Range, ...] = ()
        for is_rule, group in groupby(self._take_while(lambda line: line.text.strip()), key=_is_drawn_rule):
            lines = list(group)
            if is_rule or not header:
                self._add("markup" if is_rule else "row", lines, ())
                header = header if is_rule else (lines[0].range,)
            elif lines[0].text.lstrip().startswith("|"):  # In a grid, a row may take several lines.
                self._add("row", lines, header)
            else:
                for line in lines:
                    self._add("row", [line], header)

    def _directive(self, line: _Line, name: str) -> None:
        self._at += 1
        options = self._take_while(lambda option: option.indent > line.indent and option.text.lstrip().startswith(":"))
        is_hidden = any(option.text.strip() == ":hide:" for option in options)
        if name in _SILENT_DIRECTIVES or is_hidden:
            self._add("markup", [line, *options, *self._take_indented(line.indent)], ())
        elif name in _CODE_DIRECTIVES:
            self._add("markup", [line, *options], ())
            self._add("code", self._take_indented(line.indent), (*self._frame(), line.range))
        elif name == "list-table":
            self._add("markup", [line, *options], ())
            self._list_table(self._take_indented(line.indent))
        else:
            has_text = len(line.text.partition("::")[2].split()) > 3
            self._add("prose" if has_text else "markup", [line, *options], ())
            self._parents.append(line)

    def _list_table(self, lines: list[_Line]) -> None:
        rows: list[list[_Line]] = []
        for line in lines:
            if not rows or line.text.lstrip().startswith("* "):
                rows.append([])
            rows[-1].append(line)
        header: tuple[Range, ...] = ()
        for row in rows:
            self._add("row", row, header)
            whole = _range_of(row)
            if not header and any(line.text.strip() for line in row) and whole.end - whole.start <= _LONGEST_FRAME:
                header = (whole,)

    def _paragraph(self, first: _Line) -> None:
        self._at += 1
        lines = [first, *self._take_while(self._continues_paragraph)]
        text = "\n".join(line.text for line in lines)
        if _ITEM.match(first.text):
            self._add("item", lines, self._frame())
            self._parents.append(first)
        elif len(text) < 2000 and _MARKUP.fullmatch(text):
            self._add("markup", lines, ())
        else:
            self._add("prose", lines, (*map(_opening, self._parents[-1:]), *self._term))
            self._term = (first.range,) if re.fullmatch(r"\*\*[^*\n]{1,36}\*\*", text) else ()
            if not self._parents or _DIRECTIVE.match(self._parents[-1].text):
                self._introduction = _last_sentence(text, first.start)
        if text.endswith("::") and not self._has_fences:  # reStructuredText's short way to open a code block.
            self._add("code", self._take_indented(lines[-1].indent), self._frame())

    def _continues_paragraph(self, line: _Line) -> bool:
        if (
            not line.text.strip()
            or _ITEM.match(line.text)
            or _DIRECTIVE.match(line.text)
            or line.text.startswith(":::")
        ):
            return False
        if self._lines[self._at - 1].text.startswith(":::"):
            return False
        return not (self._has_fences and _FENCE.match(line.text)) and not self._starts_table(self._at)


class _BlockScanner(_ProseScanner):
    """Does the same for AsciiDoc and Org, whose blocks lie between two lines of marks."""

    def __init__(self, lines: list[_Line], markup: blocks.BlockMarkup) -> None:
        super().__init__(lines, has_fences=False)
        self._markup = markup

    def scan(self, text: str, frame: tuple[Range, ...]) -> list[Passage]:
        """Return the passages. `frame` is the opening of the block or table that the lines start within."""
        block = self._markup.opens(text[frame[0].start : frame[0].end], "") if frame else None
        if block:
            self._block(block, frame[0], frame[1:])
        return super().scan(text, () if block else frame)

    def _read_block(self, line: _Line) -> None:
        above = self._lines[self._at - 1].text if self._at else ""
        if block := self._markup.opens(line.text, above):
            self._at += 1
            self._block(block, line.range, ())
        elif self._markup.silent.fullmatch(line.text):
            self._at += 1
            self._add("markup", [line], ())
        elif line.text.lstrip().startswith("|"):
            first, *rows = self._take_while(lambda row: row.text.lstrip().startswith("|"))
            self._add("row", [first], ())
            for row in rows:
                self._add("markup" if self._markup.silent.fullmatch(row.text) else "row", [row], (first.range,))
        else:
            self._paragraph(line)

    def _block(self, block: blocks.Block, opening: Range, header: tuple[Range, ...]) -> None:
        if block.content == "wrapper":
            return
        inner = self._take_while(lambda line: not block.is_closed_by(line.text))
        closing = [line.range for line in self._lines[self._at : self._at + 1]]
        self._at += 1
        if block.content == "comment":
            self._add("markup", inner, ())
        elif block.content == "code":
            self._add("code", inner, (*self._frame(), opening, *closing))
        else:
            for row in _delimited_rows(inner):
                self._add("row", row, header)
                whole = _range_of(row)
                header = header or (whole if whole.end - whole.start <= _LONGEST_FRAME else _opening(row[0]),)

    def _paragraph(self, first: _Line) -> None:
        self._at += 1
        lines = [first, *self._take_while(self._continues_paragraph)]
        text = "\n".join(line.text for line in lines)
        if self._markup.item.match(first.text):
            self._add("item", lines, self._frame())
            self._parents.append(first)
        elif first.text.lstrip().startswith(": ") or (first.indent and self._markup is blocks.ASCIIDOC):
            self._add("code", lines, self._frame())
        else:
            self._add("prose", lines, tuple(map(_opening, self._parents[-1:])))
            if not self._parents:
                self._introduction = _last_sentence(text, first.start)

    def _continues_paragraph(self, line: _Line) -> bool:
        markup, text = self._markup, line.text
        starts_another = markup.item.match(text) or markup.silent.fullmatch(text) or markup.opens(text, "")
        return text.lstrip()[:1] not in ("", "|") and not starts_another


def _delimited_rows(lines: list[_Line]) -> list[list[_Line]]:
    """Group the lines of an AsciiDoc table by row. A row is one line of several cells, or ends at a blank line."""
    rows: list[list[_Line]] = []
    has_ended = True
    for line in lines:
        if not line.text.strip():
            has_ended = True
            continue
        starts_cell = "|" in line.text[:8]
        is_whole_row = starts_cell and line.text.count("|") > 1 and bool(rows) and rows[-1][0].text.count("|") > 1
        is_delimited_data = bool(rows) and "|" not in rows[0][0].text
        if not rows or (has_ended and starts_cell) or is_whole_row or is_delimited_data:
            rows.append([line])
        else:  # A cell may hold several paragraphs, and a passage's lines must be contiguous.
            gap = line.start - rows[-1][-1].range.end - 1
            rows[-1] += [_Line(line.start - gap, " " * (gap - 1)), line] if gap else [line]
        has_ended = False
    return rows


def _is_drawn_rule(line: _Line) -> bool:
    return _DRAWN_RULE.match(line.text) is not None


def _last_sentence(paragraph: str, start: int) -> tuple[Range, ...]:
    """Return the last sentence of a paragraph that starts at offset `start`, with the rest of its first line."""
    begin = max((match.end() for match in SENTENCE_END.finditer(paragraph.rstrip("。！？"))), default=0)
    line_start = paragraph.rfind("\n", 0, begin) + 1
    if len(paragraph) - line_start <= _LONGEST_FRAME:
        begin = line_start
    if len(paragraph) - begin > _LONGEST_FRAME:
        begin = paragraph.find(" ", len(paragraph) - _LONGEST_FRAME) + 1 or len(paragraph) - _LONGEST_FRAME
    return (Range(start + begin, start + len(paragraph)),)
