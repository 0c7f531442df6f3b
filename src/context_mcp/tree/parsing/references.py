"""Find where a document names other files, in every form that routers and indexes use."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.outline import Link
from context_mcp.tree.parsing.prose import plain

_LONGEST_LINE = 4000
_MOST_COLUMNS = 8
_JOINERS = " :—–-→,"
_DOCUMENT_MENTION = re.compile(r"\.(?i:md[xc]?|markdown|rst)\b")
_ANY_MENTION = re.compile(r"[`|@/]|\w\.\w|\*\*|→|[-=]>")
_ITEM = re.compile(r"([ \t>]*)(?:[-*+]|\d+[.)])[ \t]+")
_ARROW = re.compile(r"→|⇒|⟶|➜|➔|(?<![<-])-{1,2}>|=>")
_CELL_WALL = re.compile(r"(?<!\\)\|(?![^\[\]|]*+\]\])")
_TABLE_RULE = re.compile(r"[ \t>|:]*-[-|: \t]*")
_CODE_SPAN = re.compile(r"(?<!`)(`++)([^`]++)\1")
_LINKED = re.compile(r"!?\[\[[^\[\]]*\]\]|!?\[(?:[^\[\]]|\[[^\[\]]*\])*\]\([^()]*\)|\w{2,10}://\S+|<[^<>]*>")
_CODE_OR_LINKED = re.compile(f"(?<!`)(?P<code>`++)[^`]++(?P=code)|{_LINKED.pattern}")
_IMPORT = re.compile(r"(?<![^\s(])@([\w.~/-]*[\w-]\.[A-Za-z]\w{0,8})(?![\w/(])")
_PLAIN = re.compile(r"(?<![^\s(*|:,\"'])(?:[\w.-]+/)*(?:[\w.-]*\w\.[A-Za-z]\w{0,8}(?:#[\w-]+)?|[\w.-]+/)(?![\w/(<{-])")
_PATH_LIKE = re.compile(r"[^\s=\"'|;,]*(?:/|\w\.[A-Za-z])[^\s=\"'|;,]*|[\w./-][\w &./'-]*\.(?:md|mdx|rst)(?:#\S+)?")
_NAME = re.compile(r"\s*(\*\*|`)?([\w][\w.-]{1,60})(?(1)\1)\s*")
_LEADING_NAME = re.compile(r"(?:\*\*|`)([\w][\w.-]{1,60}):?(?:\*\*|`)\s*[:—–-]?\s")
_QUOTED = re.compile(r"[\"“「«]([^\"“”「」«»]{2,200})[\"”」»]")
_ROUTING_COLUMN = re.compile(
    r"\b(?:triggers?|when|tasks?|topics?|intents?|keywords?|if|needs?|requests?|questions?|situations?|signals?"
    r"|scenarios?|domains?|experts?|routes?|working on|looking for|want)\b",
    re.I,
)


_NODE = re.compile(r"[\[(\"]([\w./-]+\.[A-Za-z]\w{0,8})[\])\"]")
_BRANCH = re.compile(r"((?:[\s│├└─┬┣┗━┃|`+\\]|-(?=[-\s]))*)(.*)")
_COMMENT = re.compile(r"\s+(?:#|←|<-+|//|—|–|--?\s|→|\()\s*|\s{2,}(?=\S)")
_DRAWN_NAME = re.compile(r"[\w.@+\[\]-][\w.@+\[\]/-]*")


class Reference(NamedTuple):
    target: str  # As written.
    form: str  # link, image, wikilink, import, code, plain, name, tree, diagram; in reST also document, label
    line: int
    label: str = ""  # A link's own text.
    entry: str = ""  # row, item, arrow or tree, where the line is an entry of an index; empty in prose.
    about: str = ""  # What the entry says of its target.
    under: str = ""  # The folder that an outer list item names.
    routing: bool = False  # Whether the entry says when to go there, as a routing table's rows do.


def phrases(about: str) -> list[str]:
    """The trigger phrases of a routing entry: those in quotes, or else each of its clauses."""
    clauses = re.split(r"[,;|、，]|\s/\s|\.\s", _QUOTED.sub(",", about))
    found = (*_QUOTED.findall(about), *clauses)
    return [phrase for item in found if re.search(r"\w", phrase := item.strip(" ?.:-—–()"))]


def references(
    document: Document, *, thorough: bool, keep: Callable[[Link | Reference], bool] = lambda _: True
) -> list[Reference]:
    """Links and mentions of documents; if `thorough`, also whatever else looks like a path or names an expert."""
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
    for block in document.outline.verbatim:
        mentioning.difference_update(range(block.first_line, block.last_line + 1))
        if thorough and block.language in ("", "text", "txt", "plain", "plaintext", "tree", "mermaid", "indented"):
            found += _from_block(lines[block.first_line - 1 : block.last_line], block.first_line, block.language)
    scanner = _Scanner(lines, thorough)
    for number in sorted(linking | mentioning):
        found += scanner.scan(number, links.get(number, []))
    return sorted(filter(keep, found), key=lambda reference: reference.line)


def _lines_matching(pattern: re.Pattern[str], text: str, start: int) -> set[int]:
    numbers, number, counted = set(), 1, 0
    while match := pattern.search(text, start):
        number, counted = number + text.count("\n", counted, match.start()), match.start()
        numbers.add(number)
        start = text.find("\n", match.end()) + 1 or len(text)
    return numbers


def _from_block(lines: list[str], first_line: int, language: str) -> Iterator[Reference]:
    for offset, target, about, form in _names_in_block(lines, language):
        yield Reference(target, form, first_line + offset, entry="tree" if form == "tree" else "", about=about)
    for number, line in enumerate(lines if language != "mermaid" else (), first_line):
        if len(sides := _ARROW.split(line[:_LONGEST_LINE], maxsplit=1)) == 2:
            for target in filter(_DOCUMENT_MENTION.search, _PLAIN.findall(sides[1])):
                yield Reference(target, "plain", number, entry="arrow", about=plain(sides[0]), routing=True)


class _Scanner:
    """Reads the lines that mention something, in order, knowing the table or list that each is in."""

    def __init__(self, lines: list[str], thorough: bool) -> None:
        self._lines = lines
        self._thorough = thorough
        self._last_row, self._header = 0, ""
        self._folders: list[tuple[int, str]] = []  # The open list items that name folders, with their indents.
        self._last_item = 0

    def scan(self, number: int, links: list[Link]) -> list[Reference]:
        line = self._lines[number - 1][:_LONGEST_LINE]
        found = [Reference(link.target, link.form, number, link.label.strip()) for link in links]
        found = [item for item in found if item.target] + self._mentions(line, number)
        if "|" in line and (header := self._table_header(number)):
            return self._row(line, number, header, found)
        item = _ITEM.match(line)
        text = self._continued(number, line[item.end() :]) if item else line
        if sides := _arrow_sides(text, found, is_item=item is not None):
            found = [one for one in found if one.target not in sides[0]] or self._names(sides[1], number)
            need = plain(sides[0])
            return [one._replace(entry="arrow", about=need, routing=True) for one in found]
        if item is None:
            return [one._replace(entry="item") if one.form == "document" and "`" not in line else one for one in found]
        if not found and self._thorough and (name := _LEADING_NAME.match(text)):
            return [Reference(name[1], "name", number, entry="item", about=plain(text[name.end() :]), routing=True)]
        under, about = self._under(number, len(item[1]), found), _about(text, found) if found else ""
        return [one._replace(entry="item", about=about, under=under) for one in found]

    def _mentions(self, line: str, number: int) -> list[Reference]:
        if not self._thorough and not _DOCUMENT_MENTION.search(line):
            return []
        line = _LINKED.sub(" ", line) if "`" not in line else _outside_links(line)
        if not self._thorough and not _DOCUMENT_MENTION.search(line):  # It was a link's target.
            return []
        spans = [span.strip() for _, span in _CODE_SPAN.findall(line)]
        found = [(span, "code") for span in spans if len(span) < 300 and _PATH_LIKE.fullmatch(span)]
        line = _CODE_SPAN.sub(" ", line)
        found += [(target, "import") for target in _IMPORT.findall(line)]
        found += [(target, "plain") for target in _PLAIN.findall(line)]
        wanted = (pair for pair in dict.fromkeys(found) if self._thorough or _DOCUMENT_MENTION.search(pair[0]))
        return [Reference(target, form, number) for target, form in wanted]

    def _table_header(self, number: int) -> str:
        """The header of the table that this line is a row of."""
        for index in range(number - 2, 0, -1):
            if "|" not in self._lines[index] or _TABLE_RULE.fullmatch(self._lines[index][:_LONGEST_LINE]):
                self._header = self._lines[index - 1][:_LONGEST_LINE] if "|" in self._lines[index] else ""
                break
            if index + 1 == self._last_row:
                break
        else:
            self._header = ""
        self._last_row = number
        return self._header

    def _row(self, line: str, number: int, header: str, found: list[Reference]) -> list[Reference]:
        cells = [cell.strip() for cell in _CELL_WALL.split(line.strip(" \t>").strip("|"))]
        routing = _ROUTING_COLUMN.search(header) is not None or _QUOTED.match(cells[0]) is not None
        if routing and not found:
            return self._named_in_row(cells, number)
        if not found:
            return []
        found = sorted(found, key=_is_passing)
        column = next((at for at, cell in enumerate(cells) if _shows(cell, found[0])), len(cells))
        # In a routing table, whatever stands beside the destination is an instruction, and no trigger.
        told = (cell for at, cell in enumerate(cells) if at != column or not routing)
        about = " | ".join(text for cell in told if re.search(r"\w", text := _about(cell, found)))
        if column < len(cells) and not about:
            about = _about(cells[column], found)
        return [one._replace(entry="row", about=about, routing=routing) for one in found]

    def _named_in_row(self, cells: list[str], number: int) -> list[Reference]:
        """Any cell of one word may be the expert's name, and then the other cells are its triggers."""
        return [
            name._replace(entry="row", about=plain(" | ".join(cells[:at] + cells[at + 1 :])), routing=True)
            for at, cell in enumerate(cells[:_MOST_COLUMNS])
            for name in self._names(cell, number)
        ]

    def _names(self, text: str, number: int) -> list[Reference]:
        name = _NAME.fullmatch(text) if self._thorough else None
        return [Reference(name[2], "name", number)] if name else []

    def _continued(self, number: int, text: str) -> str:
        """A list item's text with the lines that it wraps onto."""
        for line in self._lines[number : number + 3]:
            if not line.startswith("  ") or not line.strip() or _ITEM.match(line):
                break
            text += " " + line[:_LONGEST_LINE].strip()
        return text

    def _under(self, number: int, indent: int, found: list[Reference]) -> str:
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
    return _CODE_OR_LINKED.sub(lambda match: match[0] if match["code"] else " ", line)


def _arrow_sides(text: str, found: list[Reference], *, is_item: bool) -> tuple[str, str] | None:
    """The need and the destination, if the line is a route and not prose that happens to hold an arrow."""
    need, *rest = _ARROW.split(text)
    if not rest or not need.strip() or any(one.target in need for one in found if not _is_passing(one)):
        return None
    is_enclosed = need.count("(") > need.count(")") or need.count("**") % 2 or need.count("`") % 2
    if is_enclosed or (len(rest) > 1 and not is_item) or (found and all(one.target in need for one in found)):
        return None
    return need, " ".join(rest)


def _is_passing(reference: Reference) -> bool:
    """Whether a mention, such as `package.json`, is less likely than a link or a document to be an entry's subject."""
    is_place = reference.target.endswith("/") or _DOCUMENT_MENTION.search(reference.target)
    return reference.form in ("code", "plain") and not is_place


def _shows(cell: str, reference: Reference) -> bool:
    return reference.target in cell or bool(reference.label and f"[{reference.label}]" in cell)


def _about(text: str, found: list[Reference]) -> str:
    """An entry's words without the references that it starts or ends with. Those within a sentence stay."""
    label, is_link_here, text = found[0].label, f"{found[0].label}]" in text, plain(text)
    if is_link_here or not text[len(label) :][:1].isalnum():  # The label `pay` is no part of `payments`.
        text = text.removeprefix(label)
    paths = [one.target for one in found[:20] if one.form in ("code", "plain", "import") or one.label == one.target]
    for path in (*paths, *reversed(paths)):
        text = text.replace(f"({path})", "").strip(_JOINERS).removeprefix(f"@{path}").removeprefix(path)
        before = text.removesuffix(path).removesuffix("@").rstrip()
        if text.endswith(path) and before[-1:] in _JOINERS:
            text = before
    return " ".join(text.split()).strip(_JOINERS)


def _names_in_block(lines: list[str], language: str) -> Iterator[tuple[int, str, str, str]]:
    """Each name's line within the block, its path, its comment, and its form."""
    if language == "mermaid":
        for offset, line in enumerate(lines):
            yield from ((offset, name, "", "diagram") for name in _NODE.findall(line))
        return
    rows = [(offset, *_drawn_row(line[:500])) for offset, line in enumerate(lines) if line.strip(" \t│|`~")]
    named = [row for row in rows if row[2]]
    drawn = any(mark in line for line in lines for mark in ("├", "└", "|--", "`--"))
    if len(named) * 2 < len(rows) or not (drawn or any(names[0].endswith("/") for _, _, names, _ in named)):
        return
    above: list[tuple[int, str]] = []
    for offset, indent, names, comment in named:
        above = [outer for outer in above if outer[0] < indent][:40]
        folder = above[-1][1] if above else ""
        yield from ((offset, folder + name, comment, "tree") for name in names if name.strip("./"))
        above.append((indent, folder + names[0].rstrip("/") + "/" if names[0].strip("./") else folder))


def _drawn_row(line: str) -> tuple[int, list[str], str]:
    branch = _BRANCH.match(line)
    assert branch is not None  # Both groups may be empty.
    text, *comment = _COMMENT.split(branch[2].rstrip(), maxsplit=1)
    names = [name for name in re.split(r",\s*|\s+", text) if name and name not in ("...", "…")]
    is_names = all(_DRAWN_NAME.fullmatch(name) and (len(names) == 1 or re.search(r"\w\.\w|/", name)) for name in names)
    return len(branch[1]), names if is_names else [], "".join(comment).strip("#←) ")
