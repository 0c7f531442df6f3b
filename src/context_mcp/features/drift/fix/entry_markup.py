"""Name a file the way that a sibling entry names its own, and keep borrowed words as plain text."""

import html
import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from context_mcp.features.drift.check_context import NOT_UTF8, CheckContext
from context_mcp.tree.conventions import folder_of, is_guide, is_manifest, is_rule, name_of, stem_of
from context_mcp.tree.parsing.document import parse
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.resolver import written

_DESCRIPTION_CHARACTERS = 200
_MARKDOWN = re.compile(r"[\\*\[\]<|~{}]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\w)@|^[#>+-]")
_RST = re.compile(r"[\\*|]|_(?!\w)|:(?=:)")
# A bare path would be read as one more thing that the entry lists.
_PATH_DOT = re.compile(r"\.(?=(?i:md[xc]?|markdown|rst)\b)|^(\d+)[.)](?= )")
_UNSAFE_IN_ADDRESS = re.compile(r"[\s()<>\[\]#?%&|\"`]")
_LABEL = r"(?P<label>(?:[^\[\]]|\[[^\[\]]*\])*)"

_CELL_WALL = re.compile(r"(?<!\\)\|(?![^\[\]|]*+\]\])")
_SEPARATOR = r"(?:[:—–→⇒|·]|-{1,2}>|=>|(?<=\s)-{1,2}(?=\s))"
_LEADING = re.compile(rf"(?P<open>(?:<\w+>|[*_\"“])*).*?\w.*?(?P<close>[*_\"”]*\s*{_SEPARATOR}[*_\s]*|[*_\"”]*\s\()")
_TRAILING = re.compile(r"(?P<close>(?:</\w+>|[*_):])*)(?P<gap>\s*(?:[-:—–→⇒|·,(]|=>|(?<=-)>|\s)*)(?P<words>.*)")
_COMMENT = re.compile(r"\s*(?:<!--.*?-->|\{/\*.*?\*/\})")
_ABOUT_COLUMN = re.compile(r"(?i)descri|purpose|about|summary|what|content|cover|when|trigger|task|need|use|scope")
_FILE_COLUMN = re.compile(r"(?i)\W*(?:file|doc|document|page|path|link|read)s?\W*")
_TITLE_COLUMN = re.compile(r"(?i)title|name|topic|subject|decision")


class Subject(NamedTuple):
    """A file to be listed."""

    path: str
    title: str
    description: str
    opening: str

    def about(self, *, beside_title: bool) -> str:
        return self.description or (beside_title and self.opening) or self.title


class Sibling(NamedTuple):
    reference: Reference
    path: str


def subject_of(context: CheckContext, path: str) -> Subject:
    tree = context.tree
    described = next(iter(tree.guides(path)), path)
    if described not in tree.files or tree.files[described].private:
        return Subject(path, name_of(path), "", "")
    document = context.document(described)
    texts = (document.title, document.description, document.summary)
    if tree.files[described].problem.startswith(NOT_UTF8):  # Its words may have been misread.
        title, description, summary = (text if text.isascii() else "" for text in texts)
        texts = (title or stem_of(path), description, summary)
    # Backticks go, since a code span in an entry is read as a reference.
    cleaned = (" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).replace("`", "").split()) for text in texts)
    return Subject(path, *(shorten(text, _DESCRIPTION_CHARACTERS) for text in cleaned))


def locate(text: str, reference: Reference) -> re.Match[str] | None:
    """A reference's whole markup, with its `label` where it has one."""
    target = r"\\?".join(map(re.escape, reference.target.rstrip("\\")))
    spellings = {
        "wikilink": [rf"!?\[\[{target}(?:\\?\|(?P<label>[^\]]*))?\]\]"],
        "code": [rf"(`+)\s*{target}\s*\1"],
        "import": [f"@{target}"],
        "name": [rf"(`?)\b{target}\b\1"],
        "document": [rf":doc:`(?:(?P<label>[^`<>]*?)\s*<)?{target}>?`", rf"(?P<label>\S.*?)\s*<{target}>"],
        "link": [
            rf"\[{_LABEL}\]\(\s*<?{target}>?(?:\s+\"[^\"]*\")?\s*\)",
            rf"<a\s[^<>]*{target}[^<>]*>(?P<label>.*?)</a>",
            rf"`(?P<label>[^`<>]*?)\s*<{target}>`_+",
            rf"\[(?P<label>[*`]*{re.escape(reference.label)}[*`]*)\](?:\[[^\[\]]*\])?",
        ],
    }
    patterns = (*spellings.get(reference.form, ()), rf"(?<![\w./-]){target}")
    return next((match for pattern in patterns if (match := re.search(pattern, text))), None)


def as_html(escaped: str) -> str:
    """Backslashes escape nothing inside an HTML element."""
    return re.sub(r"\\(.)", lambda match: html.escape(match[1]), escaped)


class Markup:
    """Writes for one index, in its format and within what its encoding can hold."""

    def __init__(self, context: CheckContext, index: str, can_hold: Callable[[str], bool]) -> None:
        self._tree, self._index, self._can_hold = context.tree, index, can_hold
        self.is_rst = index.lower().endswith(".rst")

    def text(self, words: str) -> str:
        if self.is_rst:
            return self.encodable(_RST.sub(r"\\\g<0>", words))
        escaped = _PATH_DOT.sub(lambda match: f"{match[1] or ''}\\{match[0][-1]}", _MARKDOWN.sub(r"\\\g<0>", words))
        return "".join(one if self._can_hold(one) else f"&#{ord(one)};" for one in escaped)

    def encodable(self, words: str) -> str:
        return "".join(one if self._can_hold(one) else "?" for one in words)

    def mention(self, subject: Subject, sibling: Sibling, model: re.Match[str], *, in_row: bool) -> tuple[str, bool]:
        """Markup like `model` that leads to the subject, or a link where none does; and whether it shows the title."""
        for spelling in self._spellings(subject.path, sibling):
            label = self._label(subject, spelling, sibling, model.groupdict().get("label"))
            styled = self._styled(sibling.reference.form, model[0], spelling, label, in_row=in_row)
            spans = [f"`{spelling}`"] if sibling.reference.form in ("plain", "name") and not self.is_rst else []
            for markup in (styled, *spans):
                if self._leads_to(subject.path, markup, sibling.reference):
                    return markup, self.text(subject.title) in label
        return self.link(subject), True

    def link(self, subject: Subject) -> str:
        model = "`_" if self.is_rst else "[]"
        return self._styled("link", model, self.relative(subject.path), self.text(subject.title), in_row=False)

    def relative(self, path: str, folder: str | None = None) -> str:
        start = folder_of(self._index) if folder is None else folder
        return posixpath.relpath(f"/{path}", f"/{start}") + ("/" if path in self._tree.listing.folders else "")

    def _spellings(self, path: str, sibling: Sibling) -> list[str]:
        """The path from the sibling's base, then from the index, then from the root."""
        if sibling.reference.form == "name":
            return [name_of(folder_of(path)) if is_manifest(path) else stem_of(path), self.relative(path)]
        spelled = (written(sibling.reference) or (sibling.reference.target.partition("#")[0],))[0].rstrip("/")
        theirs, found = sibling.path, [self.relative(path), self.relative(path, "")]
        stem, suffix = posixpath.splitext(theirs)
        if is_bare := bool(suffix) and name_of(spelled).lower() == name_of(stem).lower():
            theirs = stem
        tail = spelled.removeprefix("./").lstrip("/")
        if spelled.endswith(f"/{theirs}") and not spelled.startswith("."):
            found.insert(0, spelled.removesuffix(theirs) + found[1])
        elif f"/{theirs}".lower().endswith(f"/{tail}".lower()):
            found.insert(0, spelled.removesuffix(tail) + self.relative(path, theirs[: len(theirs) - len(tail)]))
        return [*(one.removesuffix(suffix) for one in found), *found] if is_bare else found

    def _label(self, subject: Subject, spelling: str, sibling: Sibling, model: str | None) -> str:
        if model is None:
            return ""
        words = model.strip("*_`")
        opening, _, closing = model.partition(words) if words else ("", "", "")
        theirs = _names(sibling.path, (written(sibling.reference) or ("",))[0])
        label = dict(zip(theirs, _names(subject.path, spelling), strict=True)).get(words.replace("\\", ""))
        numbered, number = re.fullmatch(r"([A-Z]*[- ]?)\d+", words), re.search(r"\d+", name_of(subject.path))
        if label is None:
            label = numbered[1] + number[0] if numbered and number else subject.title
        return opening + (label if "`" in opening else self.text(label).replace("\\.", ".")) + closing

    def _styled(self, form: str, model: str, spelling: str, label: str, *, in_row: bool) -> str:
        if form == "wikilink":
            label = re.sub(r"[\\\[\]|]", "", label)
            bar = "\\|" if in_row else "|"
            return f"{model.partition('[')[0]}[[{spelling}{bar + label if label else ''}]]"
        if form == "document":
            entry = f"{re.sub('[<>]', '', label)} <{spelling}>" if label else spelling
            return f":doc:`{entry}`" if model.startswith(":doc:") else entry
        if form != "link":
            marks = re.match("`*", model)
            ticks = marks[0] if marks else ""
            return f"{'@' if form == 'import' else ''}{ticks}{spelling}{ticks}"
        address = self._address(spelling)
        if self.is_rst:
            return f"`{re.sub('[<>]', '', label)} <{address}>`__"
        if model.startswith("<a"):
            return f'<a href="{address}">{as_html(label)}</a>'
        if "](<" in model:
            return f"[{label}](<{address.replace('%20', ' ')}>)"
        return f"[{label}](mdc:{address.lstrip('/')})" if "](mdc:" in model else f"[{label}]({address})"

    def _address(self, spelling: str) -> str:
        safe = _UNSAFE_IN_ADDRESS.sub(lambda match: quote(match[0]), spelling)
        return "".join(one if self._can_hold(one) else quote(one, errors="replace") for one in safe)

    def _leads_to(self, path: str, markup: str, like: Reference) -> bool:
        if not self._can_hold(markup):
            return False
        is_toctree = like.form == "document" and not markup.startswith(":doc:")
        text = f".. toctree::\n\n   {markup}\n" if is_toctree else f"- {markup}\n"
        if like.form == "name":
            text = f"- need → {markup}\n"
        return path in self.listed_in(text, like.under)

    def listed_in(self, text: str, under: str = "") -> set[str]:
        """The files that the index would name, if this were its text."""
        document = parse(self._index, text, self._tree.listing.scope.front_matter_bytes)
        found = references(document, thorough=is_guide(self._index) or is_rule(self._index))
        targets = (self._tree.resolve(self._index, one._replace(under=one.under or under)) for one in found)
        return {target.path for target in targets if target}


def _names(path: str, spelling: str) -> list[str]:
    """The ways that a label can repeat a path. Of two that are equal, the later is taken."""
    folder = name_of(folder_of(path)) if is_guide(path) else stem_of(path)
    return [path, spelling, spelling.removeprefix("./"), f"{folder}/", folder, stem_of(path), name_of(path)]


def item_text(markup: Markup, subject: Subject, sibling: Sibling, model: str, *, in_row: bool = False) -> str:
    """What follows a list marker or fills a cell: the mention, with words on whichever side the model has them."""
    model = _COMMENT.sub("", model).strip()
    if (found := locate(model, sibling.reference)) is None:
        return markup.link(subject)
    mention, has_title = markup.mention(subject, sibling, found, in_row=in_row)
    before, after = model[: found.start()], _TRAILING.match(model[found.end() :])
    assert after is not None  # Every group may be empty.
    ending = re.search(r"(?:</\w+>)*$", after["words"])
    tags = ending[0] if ending else ""
    words, closing = after["words"].removesuffix(tags), after["close"]
    has_words = re.search(r"\w", words) is not None
    if leading := _LEADING.fullmatch(before[-400:]):
        said = subject.title if has_words or "**" in leading["open"] else subject.about(beside_title=has_title)
        before = leading["open"] + markup.text(said.removesuffix(".")) + leading["close"]
        has_title = has_title or said == subject.title
    elif re.search(r"\w", re.sub(r"<\w+>", "", before)):  # A sentence about the sibling is no pattern to follow.
        return f"{mention} — {markup.text(subject.about(beside_title=has_title))}"
    if not has_words:
        return before + mention + closing + ("." if words == "." else "") + tags
    about = markup.text(subject.about(beside_title=has_title))
    if "(" in after["gap"]:
        about = about.removesuffix(".") + ")"
    elif words.endswith(".") and about[-1:] not in ".!?…":
        about += "."
    return before + mention + closing + (after["gap"] or " ") + (as_html(about) if tags else about) + tags


def row(markup: Markup, subject: Subject, sibling: Sibling, model: str, header: str, ordinal: int) -> str:
    """Cells that only a person can fill, such as an owner or a status, stay empty."""
    opening, cells, closing = _cells(_COMMENT.sub("", model))
    headings = [*_cells(header)[1], *[""] * len(cells)]
    place = next((at for at, cell in enumerate(cells) if locate(cell, sibling.reference)), 0)
    others = [at for at in range(len(cells)) if at != place]
    titled = next((at for at in others if _TITLE_COLUMN.search(headings[at])), None)
    others = [at for at in others if at != titled]
    wordy = [at for at in others if len(cells[at].split()) > 1 or (len(cells) == 2 and not cells[at].strip().isdigit())]
    longest = max(wordy, key=lambda at: len(cells[at].strip()), default=None)
    about = next((at for at in others if _ABOUT_COLUMN.search(headings[at])), longest)
    texts = {at: str(ordinal) for at in others if headings[at].strip() == "#"}
    texts[place] = item_text(markup, subject, sibling, cells[place], in_row=True)
    if titled is not None:
        texts[titled] = markup.text(subject.title if about is not None or others else subject.about(beside_title=False))
    if about is not None:
        has_title = any(markup.text(subject.title) in text for text in texts.values())
        texts[about] = markup.text(subject.about(beside_title=has_title))
    widths = zip(map(len, cells), map(len, headings), strict=False)
    is_aligned = "  " in model + header and all(ours == theirs for ours, theirs in widths)
    pad = " " if " |" in model or "| " in model else ""
    filled = (f"{pad}{texts.get(at, '')}{pad}".ljust(len(cell) * is_aligned) for at, cell in enumerate(cells))
    line = "|".join(filled)
    return (opening + (line if "|" in opening else line.lstrip()) + closing).rstrip()


def lists_files(header: str) -> bool:
    return "|" in header and any(map(_FILE_COLUMN.fullmatch, _cells(header)[1]))


def first_row(markup: Markup, subject: Subject, header: str) -> str:
    """A row of a table that has only its header to follow."""
    opening, headings, closing = _cells(header)
    place = next(at for at, heading in enumerate(headings) if _FILE_COLUMN.fullmatch(heading))
    about = next((at for at, heading in enumerate(headings) if at != place and _ABOUT_COLUMN.search(heading)), None)
    texts = {place: markup.link(subject), about: markup.text(subject.about(beside_title=True))}
    pad = " " if " |" in header or "| " in header else ""
    line = "|".join(f"{pad}{texts.get(at, '')}{pad}" for at in range(len(headings)))
    return (opening + line + closing).strip()


def branch(markup: Markup, subject: Subject, sibling: Sibling, model: str) -> str:
    """A line of a drawn tree, which is in a code block and so needs no escaping."""
    found = re.search(rf"([\w.@+/-]*{re.escape(name_of(sibling.path))})/?(?:(\s+)([#←<—–/-]*\s*)\S)?", model)
    if found is None:
        return ""
    name = markup.relative(subject.path, folder_of(sibling.path.removesuffix(found[1]) + "x"))
    line = model[: found.start()].replace("└", "├").replace("`--", "|--") + name
    if found[2]:
        line = f"{line} ".ljust(found.end(2)) + ("" if found[3] else " ") + found[3] + subject.about(beside_title=False)
    return markup.encodable(line)


def _cells(line: str) -> tuple[str, list[str], str]:
    """What stands before a row's cells, the cells, and what stands after them."""
    body = line.strip(" \t>") if line.rstrip().endswith("|") else line.lstrip(" \t>").rstrip()
    opening = line[: line.index(body)] + ("|" if body.startswith("|") else "")
    closing = "|" if body.endswith("|") and not body.endswith("\\|") else ""
    return opening, _CELL_WALL.split(body.removeprefix("|").removesuffix(closing)), closing
