"""Find where a document names other files, in every form that routers and index files use.

That covers links, bare paths, imports, tables, lists, arrows, and the folder trees and diagrams drawn in code blocks.
`tree.resolver` then finds what each reference means.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from context_mcp.tree.formats import DOCUMENT_SUFFIXES
from context_mcp.tree.outline import Link
from context_mcp.tree.parsing.declared_reading import occasions
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.prose import plain

_LONGEST_LINE = 4000
_MOST_COLUMNS = 8
_JOINERS = " :—–-→,"
_DOCUMENT_MENTION = re.compile(rf"\.(?i:{'|'.join(suffix[1:] for suffix in DOCUMENT_SUFFIXES)})\b")
_ANY_MENTION = re.compile(r"[`|@/]|\w\.\w|\*\*|→|[-=]>")
_ITEM = r"([ \t>]*)(?:[-*+]|\d+[.)])[ \t]+"
# Each begins with a literal character, which the search skips to.
_ARROW = r"→|⇒|⟶|➜|➔|-(?<![<-]-)-?>|=>"
_CELL_WALL = r"(?<!\\)\|(?![^\[\]|]*+\]\])"
_TABLE_RULE = r"[ \t>|:]*-[-|: \t]*"
_CODE_SPAN = r"(`(?<!``)`*+)([^`]++)\1"
_LINKED = re.compile(
    r"!?\[\[[^\[\]]*\]\]|!?\[(?:[^\[\]]|\[[^\[\]]*\])*\]\([^()]*\)|\w{2,10}://\S+|<[^<>]*>"
    r"|\b(?:xref|link|image|include)::?[^\s\[]{1,300}+\[|\[\[[^\[\]]*+\]\[[^\[\]]*+\]\]"  # AsciiDoc and Org.
    r"|\]\([^()\s]*+\)"  # The end of a link whose text began on an earlier line.
)
_MAY_BE_LINKED = r"[\[\]<]|://"  # Whatever `_LINKED` matches has one of these.
# A link's definition, `[name]: target "Title"`. Its target is checked where the link is used.
_DEFINITION = re.compile(r"[ \t>]*+\[(?!\^)[^\[\]]++\]:[ \t]*+(?:<[^<>]*+>|\S++)(?:[ \t]++[\"'(].*)?\s*")
_CODE_OR_LINKED = f"(?<!`)(?P<code>`++)[^`]++(?P=code)|{_LINKED.pattern}"
_IMPORT = r"(?<![^\s(])@([\w.~/-]*[\w-]\.[A-Za-z]\w{0,8})(?![\w/(])"
_PLAIN = (
    r"(?<![^\s(*|:,\"'])(?:[\w.-]+/)*"
    r"(?:[\w.-]*\w\.[A-Za-z]\w{0,8}(?:#[\w-]++(?:[.:][\w-]++)*+)?|[\w.-]+/)(?![\w/(<{-])"
)
_DOT_OR_SLASH = r"/|\.[A-Za-z]"  # Whatever `_PLAIN` matches has one, and this is far quicker to search for.
_PATH_LIKE = r"[^\s=\"'|;,]*(?:/|\w\.[A-Za-z])[^\s=\"'|;,]*|[\w./-][\w &./'-]*\.(?:md|mdx|rst)(?:#\S+)?"
_NAME = r"\s*(\*\*|`)?([\w][\w.-]{1,60})(?(1)\1)\s*"
_LEADING_NAME = r"(?:\*\*|`)([\w][\w.-]{1,60}):?(?:\*\*|`)\s*[:—–-]?\s"
_QUOTED = r"[\"“「«]([^\"“”「」«»]{2,200})[\"”」»]"
_ROUTING_COLUMN = (
    r"(?i)\b(?:triggers?|when|tasks?|topics?|intents?|keywords?|if|needs?|requests?|questions?|situations?|signals?"
    r"|scenarios?|domains?|experts?|routes?|working on|looking for|want)\b"
)


# For drawings in code blocks:
_NODE = r"[\[(\"]([\w./-]+\.[A-Za-z]\w{0,8})[\])\"]"
_BRANCH = r"((?:[\s│├└─┬┣┗━┃|`+\\]|-(?=[-\s]))*)(.*)"
_COMMENT = r"\s+(?:#|←|<-+|//|—|–|--?\s|→|\()\s*|\s{2,}(?=\S)"
_DRAWN_NAME = r"[\w.@+\[\]-][\w.@+\[\]/-]*"


class Reference(NamedTuple):
    """One place where a document names a file, a folder or an expert. Its fields are the catalog's columns."""

    target: str  # As written.
    form: str  # link, image, wikilink, import, code, plain, name, tree, diagram; in reST also document, label
    line: int
    label: str = ""  # A link's own text.
    entry: str = ""  # row, item, arrow or tree, where the line is an entry of an index; empty in prose.
    about: str = ""  # What the entry says of its target.
    under: str = ""  # The folder that an outer list item names.
    routing: bool = False  # Whether the entry says when to go there, as a routing table's rows do.
    occasion: str = ""  # When to read it, if it is in a list headed like "Read before changing a tool".


def phrases(about: str) -> list[str]:
    """Return the triggers in what a routing entry says: the phrases in quotes, and each clause outside them."""
    clauses = re.split(r"[,;|、，]|\s/\s|\.\s", re.sub(_QUOTED, ",", about))
    found = (item.strip(" ?.:-—–()") for item in (*re.findall(_QUOTED, about), *clauses))
    return [phrase for phrase in found if re.search(r"\w", phrase)]


def references(
    document: Document, *, thorough: bool, keep: Callable[[Link | Reference], bool] = lambda _: True
) -> list[Reference]:
    """Return a document's references in order of line, without those that `keep` rejects.

    Links and mentions of documents always count. With `thorough`, which suits guides, so does whatever else looks like
    a path or names an expert.
    """
    text = document.text
    links: dict[int, list[Link]] = defaultdict(list)
    for link in document.outline.links:
        links[link.line].append(link)
    mentioning = _lines_matching(_ANY_MENTION if thorough else _DOCUMENT_MENTION, text, document.front.end)
    linking = {number for number, on_line in links.items() if any(map(keep, on_line))}
    if not thorough and not linking and not mentioning:
        return []
    lines = text.split("\n")
    found: list[Reference] = []
    verbatim: set[int] = set()
    for block in document.outline.verbatim:
        verbatim.update(range(block.first_line, block.last_line + 1))
        if thorough and block.language in ("", "text", "txt", "plain", "plaintext", "tree", "mermaid", "indented"):
            found += _from_block(lines[block.first_line - 1 : block.last_line], block.first_line, block.language)
    scanner = _Scanner(lines, thorough)
    for number in sorted(linking | (mentioning - verbatim)):
        found += scanner.scan(number, links.get(number, []))
    if thorough and (declared := occasions(lines, verbatim)):
        found = [one if _is_incidental(one) else one._replace(occasion=declared.get(one.line, "")) for one in found]
    return sorted(filter(keep, found), key=lambda reference: reference.line)


def _lines_matching(pattern: re.Pattern[str], text: str, start: int) -> set[int]:
    """Return the numbers of the lines that hold a match, from the offset `start` on."""
    numbers = set()
    number = 1
    counted_to = 0
    while match := pattern.search(text, start):
        number += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        numbers.add(number)
        line_end = text.find("\n", match.end())
        if line_end < 0:
            break
        start = line_end + 1
    return numbers


def _from_block(lines: list[str], first_line: int, language: str) -> Iterator[Reference]:
    """Yield the references in a code block: a diagram's nodes, a drawn folder tree, and routes written with arrows."""
    if language == "mermaid":
        for number, line in enumerate(lines, first_line):
            yield from (Reference(name, "diagram", number) for name in re.findall(_NODE, line))
        return
    yield from _from_drawn_tree(lines, first_line)
    for number, line in enumerate(lines, first_line):
        sides = re.split(_ARROW, line[:_LONGEST_LINE], maxsplit=1)
        if len(sides) == 2:
            need, destination = sides
            for target in filter(_DOCUMENT_MENTION.search, re.findall(_PLAIN, destination)):
                yield Reference(target, "plain", number, entry="arrow", about=plain(need), routing=True)


class _Scanner:
    """Reads the lines that mention something, in order, knowing the table or list that each is in."""

    def __init__(self, lines: list[str], thorough: bool) -> None:
        self._lines = lines
        self._thorough = thorough
        self._last_row = 0
        self._header = ""
        self._folders: list[tuple[int, str]] = []  # The open list items that name folders, with their indents.
        self._last_item = 0

    def scan(self, number: int, links: list[Link]) -> list[Reference]:
        """Return the references of line `number`, given its links, with what a row, arrow or item says of them."""
        line = self._lines[number - 1][:_LONGEST_LINE]
        found = [Reference(link.target, link.form, number, link.label.strip()) for link in links if link.target]
        # A format's own markup for a link, such as `xref:a.adoc[]`, must not count as a mention too.
        linked = {spelling for link in links for spelling in (link.target, link.target.partition("#")[0])}
        mentions = self._mentions(line, number)
        found += (mention for mention in mentions if mention.form != "plain" or mention.target not in linked)
        header = self._table_header(number) if "|" in line else ""
        if header:
            return self._row(line, number, header, found)
        item = re.match(_ITEM, line)
        text = self._continued(number, line[item.end() :]) if item else line
        if sides := _arrow_sides(text, found, is_item=item is not None):
            return self._arrow(number, *sides, found)
        if item:
            return self._item(number, len(item[1]), text, found)
        if "`" in line:
            return found
        # A reST document that is named without a role is an entry of a toctree, or is included.
        return [reference._replace(entry="item") if reference.form == "document" else reference for reference in found]

    def _arrow(self, number: int, need: str, destination: str, found: list[Reference]) -> list[Reference]:
        targets = [reference for reference in found if reference.target not in need] or self._names(destination, number)
        about = plain(need)
        return [reference._replace(entry="arrow", about=about, routing=True) for reference in targets]

    def _item(self, number: int, indent: int, text: str, found: list[Reference]) -> list[Reference]:
        if not found and self._thorough:
            name = re.match(_LEADING_NAME, text)
            if name:
                return [Reference(name[1], "name", number, entry="item", about=plain(text[name.end() :]), routing=True)]
        under = self._under(number, indent, found)
        about = _about(text, found) if found else ""
        return [reference._replace(entry="item", about=about, under=under) for reference in found]

    def _mentions(self, line: str, number: int) -> list[Reference]:
        """Return the paths that a line names outside links: in code spans, as imports, or bare."""
        if not self._thorough and not _DOCUMENT_MENTION.search(line):
            return []
        if _DEFINITION.fullmatch(line) or line.startswith(":page-aliases:"):  # Those are an Antora page's former names.
            return []
        if re.search(_MAY_BE_LINKED, line):
            line = _LINKED.sub(" ", line) if "`" not in line else _outside_links(line)
        if not self._thorough and not _DOCUMENT_MENTION.search(line):  # It was a link's target.
            return []
        found = []
        if "`" in line:
            spans = [span.strip() for _, span in re.findall(_CODE_SPAN, line)]
            found = [(span, "code") for span in spans if len(span) < 300 and re.fullmatch(_PATH_LIKE, span)]
            line = re.sub(_CODE_SPAN, " ", line)
        if "@" in line:
            found += [(target, "import") for target in re.findall(_IMPORT, line)]
        if re.search(_DOT_OR_SLASH, line):
            found += [(target, "plain") for target in re.findall(_PLAIN, line)]
        wanted = (pair for pair in dict.fromkeys(found) if self._thorough or _DOCUMENT_MENTION.search(pair[0]))
        return [Reference(target, form, number) for target, form in wanted]

    def _table_header(self, number: int) -> str:
        """Return the header of the table that line `number` is a row of, or "" if it is in none."""
        for index in range(number - 2, 0, -1):
            if "|" not in self._lines[index] or re.fullmatch(_TABLE_RULE, self._lines[index][:_LONGEST_LINE]):
                self._header = self._lines[index - 1][:_LONGEST_LINE] if "|" in self._lines[index] else ""
                break
            if index + 1 == self._last_row:
                break
        else:
            self._header = ""
        self._last_row = number
        return self._header

    def _row(self, line: str, number: int, header: str, found: list[Reference]) -> list[Reference]:
        """Return a table row's references, each described by the row's other words."""
        cells = [cell.strip() for cell in re.split(_CELL_WALL, line.strip(" \t>").strip("|"))]
        routing = re.search(_ROUTING_COLUMN, header) is not None or re.match(_QUOTED, cells[0]) is not None
        if routing and not found:
            return self._named_in_row(cells, number)
        if not found:
            return []
        found = sorted(found, key=_is_incidental)
        column = next((at for at, cell in enumerate(cells) if _shows(cell, found[0])), len(cells))
        # In a routing table, whatever stands beside the destination is an instruction, and no trigger.
        texts = (_about(cell, found) for at, cell in enumerate(cells) if at != column or not routing)
        about = " | ".join(text for text in texts if re.search(r"\w", text))
        if column < len(cells) and not about:
            about = _about(cells[column], found)
        return [reference._replace(entry="row", about=about, routing=routing) for reference in found]

    def _named_in_row(self, cells: list[str], number: int) -> list[Reference]:
        """Read a routing row without paths: any cell of one word may be an expert's name, and the rest its triggers."""
        return [
            name._replace(entry="row", about=plain(" | ".join(cells[:at] + cells[at + 1 :])), routing=True)
            for at, cell in enumerate(cells[:_MOST_COLUMNS])
            for name in self._names(cell, number)
        ]

    def _names(self, text: str, number: int) -> list[Reference]:
        """Return `text` as a reference to an expert, if it is a single name."""
        name = re.fullmatch(_NAME, text) if self._thorough else None
        return [Reference(name[2], "name", number)] if name else []

    def _continued(self, number: int, text: str) -> str:
        """A list item's text with the lines that it wraps onto."""
        for line in self._lines[number : number + 3]:
            if not line.startswith("  ") or not line.strip() or re.match(_ITEM, line):
                break
            text += " " + line[:_LONGEST_LINE].strip()
        return text

    def _under(self, number: int, indent: int, found: list[Reference]) -> str:
        """Return the folder that an outer list item names, and note this item if it names one too."""
        if self._folders and any(line[:1].strip() for line in self._lines[self._last_item : number - 1]):
            self._folders = []
        self._folders = [outer for outer in self._folders if outer[0] < indent]
        self._last_item = number
        under = self._folders[-1][1] if self._folders else ""
        if found and found[0].target.endswith("/"):
            target = found[0].target
            self._folders.append((indent, target if target.startswith(under) else under + target))
        return under


def _outside_links(line: str) -> str:
    """The line without its links. A code span keeps whatever it holds, such as `<area>/x.md`."""
    return re.sub(_CODE_OR_LINKED, lambda match: match[0] if match["code"] else " ", line)


def _arrow_sides(text: str, found: list[Reference], *, is_item: bool) -> tuple[str, str] | None:
    """The need and the destination, if the line is a route and not prose that happens to hold an arrow."""
    need, *rest = re.split(_ARROW, text)
    if (
        not rest
        or not need.strip()
        or any(reference.target in need for reference in found if not _is_incidental(reference))
    ):
        return None
    is_enclosed = need.count("(") > need.count(")") or need.count("**") % 2 or need.count("`") % 2
    if (
        is_enclosed
        or (len(rest) > 1 and not is_item)
        or (found and all(reference.target in need for reference in found))
    ):
        return None
    return need, " ".join(rest)


def _is_incidental(reference: Reference) -> bool:
    """Whether a mention, such as `package.json`, is less likely than a link or a document to be an entry's subject."""
    is_document_or_folder = reference.target.endswith("/") or _DOCUMENT_MENTION.search(reference.target)
    return reference.form in ("code", "plain") and not is_document_or_folder


def _shows(cell: str, reference: Reference) -> bool:
    """Return whether a table cell holds the reference."""
    return reference.target in cell or bool(reference.label and f"[{reference.label}]" in cell)


def _about(text: str, found: list[Reference]) -> str:
    """An entry's words without the references that it starts or ends with. Those within a sentence stay."""
    label = found[0].label
    is_link_here = f"{label}]" in text
    text = plain(text)
    if is_link_here or not text[len(label) :][:1].isalnum():  # The label `pay` is no part of `payments`.
        text = text.removeprefix(label)
    paths = [
        reference.target
        for reference in found[:20]
        if reference.form in ("code", "plain", "import") or reference.label == reference.target
    ]
    for path in (*paths, *reversed(paths)):
        text = text.replace(f"({path})", "").strip(_JOINERS).removeprefix(f"@{path}").removeprefix(path)
        before = text.removesuffix(path).removesuffix("@").rstrip()
        if text.endswith(path) and before[-1:] in _JOINERS:
            text = before
    return " ".join(text.split()).strip(_JOINERS)


class _DrawnRow(NamedTuple):
    """One line of a drawn folder tree."""

    number: int
    indent: int
    names: list[str]  # Empty if the line is not a list of names.
    comment: str


def _from_drawn_tree(lines: list[str], first_line: int) -> Iterator[Reference]:
    """Yield each name in a code block with the folders above it, if the block looks like a folder tree."""
    rows = [_drawn_row(number, line[:500]) for number, line in enumerate(lines, first_line) if line.strip(" \t│|`~")]
    named = [row for row in rows if row.names]
    has_branches = any(mark in line for line in lines for mark in ("├", "└", "|--", "`--"))
    has_folders = any(row.names[0].endswith("/") for row in named)
    if len(named) * 2 < len(rows) or not (has_branches or has_folders):
        return
    above: list[tuple[int, str]] = []  # The open folders, with their indents.
    for row in named:
        above = [(indent, path) for indent, path in above if indent < row.indent][:40]
        folder = above[-1][1] if above else ""
        for name in row.names:
            if name.strip("./"):
                yield Reference(folder + name, "tree", row.number, entry="tree", about=row.comment)
        if row.names[0].strip("./"):
            folder += row.names[0].rstrip("/") + "/"
        above.append((row.indent, folder))


def _drawn_row(number: int, line: str) -> _DrawnRow:
    branch = re.match(_BRANCH, line)
    assert branch is not None  # Both groups may be empty.
    text, *comment = re.split(_COMMENT, branch[2].rstrip(), maxsplit=1)
    names = [name for name in re.split(r",\s*|\s+", text) if name and name not in ("...", "…")]
    is_names = all(
        re.fullmatch(_DRAWN_NAME, name) and (len(names) == 1 or re.search(r"\w\.\w|/", name)) for name in names
    )
    return _DrawnRow(number, len(branch[1]), names if is_names else [], "".join(comment).strip("#←) "))
