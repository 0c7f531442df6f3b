"""Write a new index entry in the style of a sibling: as a list item, a table row or a branch of a drawn tree.

`Markup` spells the reference and escapes the words that are borrowed from the listed file. The functions after it build
whole lines. A `model` is the sibling's text, which the new entry imitates.
"""

import html
import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from context_mcp.base.redaction import redact
from context_mcp.features.drift.check_context import NOT_UTF8, CheckContext
from context_mcp.features.drift.checks.wording import repeats_name
from context_mcp.tree.conventions import folder_of, is_document, is_guide, is_manifest, is_rule, name_of, stem_of
from context_mcp.tree.formats import DOCUMENT_SUFFIXES, syntax_of
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.prose import plain, shorten
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.resolver import written

_DESCRIPTION_CHARACTERS = 200
_MARKDOWN = re.compile(r"[\\*\[\]<|~{}]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\w)@|^[#>+-]")
_RST = re.compile(r"[\\*|]|_(?!\w)|:(?=:)")
# A bare path would be read as one more thing that the entry lists.
_EXTENSIONS = "|".join(suffix.removeprefix(".") for suffix in DOCUMENT_SUFFIXES)
_PATH_DOT = re.compile(rf"\.(?=(?i:{_EXTENSIONS})\b)|^(\d+)[.)](?= )")
_UNSAFE_IN_ADDRESS = re.compile(r"[\s()<>\[\]#?%&|\"`]")
_LABEL = r"(?P<label>(?:[^\[\]]|\[[^\[\]]*\])*)"

_CELL_WALL = re.compile(r"(?<!\\)\|(?![^\[\]|]*+\]\])")
_SEPARATOR = r"(?:[:—–→⇒|·]|-{1,2}>|=>|(?<=\s)-{1,2}(?=\s))"
_LEADING = re.compile(rf"(?P<open>(?:<\w+>|[*_\"“])*).*?\w.*?(?P<close>[*_\"”]*\s*{_SEPARATOR}[*_\s]*|[*_\"”]*\s\()")
_TRAILING = re.compile(r"(?P<close>(?:</\w+>|[*_):])*)(?P<gap>\s*(?:[-:—–→⇒|·,(]|=>|(?<=-)>|\s)*)(?P<words>.*)")
_COMMENT = re.compile(r"\s*(?:<!--.*?-->|\{/\*.*?\*/\})")
_ICON = re.compile(r"^:[\w+-]+:(?:\{[^{}]*\})?(?:\s|&nbsp;)+")  # Such as `:rocket:`, which suits only its own entry.
_CONTENTS_CHARACTERS = 100
_HEAD_CHARACTERS = 20_000
_COLUMN_NAME = re.compile(r"[^\W\d][\w %-]{0,30}")
# A key of YAML, TOML or JSON, after its indentation.
_KEY = re.compile(r"(?:^|(?<=[{,])(?=[ ]?\"))([ \t-]{0,12})\"?([^\W\d][\w-]{0,30})\"?[ ]?(?::(?!/)|=)", re.M)
_ABOUT_COLUMN = re.compile(r"(?i)descri|purpose|about|summary|what|content|cover|when|trigger|task|need|use|scope")
_FILE_COLUMN = re.compile(r"(?i)\W*(?:file|doc|document|page|path|link|read)s?\W*")
_TITLE_COLUMN = re.compile(r"(?i)title|name|topic|subject|decision")


class Subject(NamedTuple):
    """A file to be listed, with the words that its entry may use.

    `opening` is its first sentence, and `contents` lists its headings or keys.
    """

    path: str
    title: str
    description: str
    opening: str
    contents: str = ""

    def about(self, *, beside_title: bool) -> str:
        """Return the words that describe the file. `beside_title` is whether the entry already shows its title."""
        choices = [self.description, self.opening if beside_title else self.title, self.contents, self.opening]
        return next((text for text in choices if text and not repeats_name(text, self.path)), self.title)


class Sibling(NamedTuple):
    """An existing entry's reference, and the path that it names."""

    reference: Reference
    path: str


def subject_of(context: CheckContext, path: str) -> Subject:
    """Return the words to list `path` with. A folder gives those of its guide, and a private file only its name."""
    tree = context.tree
    described = next(iter(tree.guides(path)), path)
    if described not in tree.files or tree.files[described].private:
        return Subject(path, name_of(path), "", "")
    document = context.document(described)
    texts = (document.title, document.description, document.summary, _contents(document))
    if tree.files[described].problem.startswith(NOT_UTF8):  # Its words may have been misread.
        title, description, summary, contents = (text if text.isascii() else "" for text in texts)
        texts = (title or stem_of(path), description, summary, contents)
    # Backticks go, since a code span in an entry is read as a reference.
    cleaned = (" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).replace("`", "").split()) for text in texts)
    return Subject(path, *(shorten(text, _DESCRIPTION_CHARACTERS) for text in cleaned))


def _contents(document: Document) -> str:
    """List a document's headings below its title, or a data file's outer keys or column names. Values are left out."""
    if is_document(document.path):
        names = [plain(section.trail[-1]) for section in document.sections if section.level > 1]
    elif document.path.lower().endswith((".csv", ".tsv")):
        names = re.split(r"[,;\t]", document.text[:_HEAD_CHARACTERS].partition("\n")[0].replace('"', ""))
        names = names if all(_COLUMN_NAME.fullmatch(name.strip()) for name in names) else []
    else:
        names = [
            name for _, name in sorted(_KEY.findall(document.text[:_HEAD_CHARACTERS]), key=lambda key: len(key[0]))
        ]
    chosen: list[str] = []
    for name in dict.fromkeys(map(str.strip, names)):
        if redact(name) == name and len(", ".join([*chosen, name])) <= _CONTENTS_CHARACTERS:
            chosen.append(name)
    return ", ".join(chosen)


def locate(text: str, reference: Reference) -> re.Match[str] | None:
    """Find a reference's whole markup in `text`. The match has a group `label` if that markup can have one."""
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
    for pattern in patterns:
        if match := re.search(pattern, text):
            return match
    return None


def as_html(escaped: str) -> str:
    """Turn backslash escapes into HTML's, since a backslash escapes nothing inside an HTML element."""
    return re.sub(r"\\(.)", lambda match: html.escape(match[1]), escaped)


class Markup:
    """Writes references and text for one index, in its format and within what its encoding can hold."""

    def __init__(self, context: CheckContext, index: str, can_hold: Callable[[str], bool]) -> None:
        self._tree = context.tree
        self._index = index
        self._can_hold = can_hold
        self.is_rst = syntax_of(index) == "rst"

    def text(self, words: str) -> str:
        """Escape words so that none is read as markup or as a path."""
        if self.is_rst:
            return self.encodable(_RST.sub(r"\\\g<0>", words))
        escaped = _PATH_DOT.sub(lambda match: f"{match[1] or ''}\\{match[0][-1]}", _MARKDOWN.sub(r"\\\g<0>", words))
        return "".join(character if self._can_hold(character) else f"&#{ord(character)};" for character in escaped)

    def encodable(self, words: str) -> str:
        """Replace each character that the index's encoding lacks with a question mark."""
        return "".join(character if self._can_hold(character) else "?" for character in words)

    def mention(self, subject: Subject, sibling: Sibling, model: re.Match[str], *, in_row: bool) -> tuple[str, bool]:
        """Return a reference to the subject in the style of `model`, and whether it shows the subject's title.

        Where that style cannot lead to the subject, the reference is an ordinary link.
        """
        for spelling in self._spellings(subject.path, sibling):
            label = self._label(subject, spelling, sibling, model.groupdict().get("label"))
            styled = self._styled(sibling.reference.form, model[0], spelling, label, in_row=in_row)
            options = [styled]
            if sibling.reference.form in ("plain", "name") and not self.is_rst:
                options.append(f"`{spelling}`")
            for markup in options:
                if self._leads_to(subject.path, markup, sibling.reference):
                    return markup, self.text(subject.title) in label
        return self.link(subject), True

    def link(self, subject: Subject) -> str:
        """Return an ordinary link to the subject, labelled with its title."""
        model = "`_" if self.is_rst else "[]"
        return self._styled("link", model, self.relative(subject.path), self.text(subject.title), in_row=False)

    def relative(self, path: str, folder: str | None = None) -> str:
        """Return `path` as seen from `folder`, by default the index's own. A folder's path ends in a slash."""
        start = folder_of(self._index) if folder is None else folder
        return posixpath.relpath(f"/{path}", f"/{start}") + ("/" if path in self._tree.listing.folders else "")

    def _spellings(self, path: str, sibling: Sibling) -> list[str]:
        """Return ways to spell `path`, the best first: from the sibling's base, from the index, and from the root."""
        if sibling.reference.form == "name":
            name = name_of(folder_of(path)) if is_manifest(path) else stem_of(path)
            return [name, self.relative(path)]
        if sibling.reference.form == "link" and not sibling.reference.target.startswith("mdc:"):
            on_site = self._tree.resolver.spelling(self._index, sibling.reference, path)
            if on_site and not is_document(sibling.reference.target.partition("#")[0]):
                return [on_site]
        spelled, _anchor = written(sibling.reference) or (sibling.reference.target.partition("#")[0], "")
        spelled = spelled.rstrip("/")
        stem, suffix = posixpath.splitext(sibling.path)
        omits_suffix = bool(suffix) and name_of(spelled).lower() == name_of(stem).lower()
        theirs = stem if omits_suffix else sibling.path

        from_root = self.relative(path, "")
        spellings = [self.relative(path), from_root]
        tail = spelled.removeprefix("./").lstrip("/")
        if spelled.endswith(f"/{theirs}") and not spelled.startswith("."):  # The sibling has a prefix before the root.
            spellings.insert(0, spelled.removesuffix(theirs) + from_root)
        elif f"/{theirs}".lower().endswith(f"/{tail}".lower()):  # The sibling is spelled from some folder above it.
            base = theirs[: len(theirs) - len(tail)]
            spellings.insert(0, spelled.removesuffix(tail) + self.relative(path, base))
        if omits_suffix:
            return [*(spelling.removesuffix(suffix) for spelling in spellings), *spellings]
        return spellings

    def _label(self, subject: Subject, spelling: str, sibling: Sibling, model: str | None) -> str:
        """Return a label like the sibling's label `model`: a form of the path, a number such as ADR-7, or the title."""
        if model is None:
            return ""
        words = model.strip("*_`")
        opening = closing = ""
        if words:
            opening, _, closing = model.partition(words)
        their_spelling, _anchor = written(sibling.reference) or ("", "")
        ours_for_theirs = dict(zip(_names(sibling.path, their_spelling), _names(subject.path, spelling), strict=True))
        label = ours_for_theirs.get(words.replace("\\", ""))
        if label is None:
            numbered = re.fullmatch(r"([A-Z]*[- ]?)\d+", words)
            number = re.search(r"\d+", name_of(subject.path))
            label = numbered[1] + number[0] if numbered and number else subject.title
        if "`" not in opening:
            label = self.text(label).replace("\\.", ".")
        return opening + label + closing

    def _styled(self, form: str, model: str, spelling: str, label: str, *, in_row: bool) -> str:
        """Return the markup of a reference of this form, in the same syntax as `model`."""
        if form == "wikilink":
            label = re.sub(r"[\\\[\]|]", "", label)
            bar = "\\|" if in_row else "|"
            inner = spelling + bar + label if label else spelling
            return f"{model.partition('[')[0]}[[{inner}]]"
        if form == "document":
            entry = f"{re.sub('[<>]', '', label)} <{spelling}>" if label else spelling
            return f":doc:`{entry}`" if model.startswith(":doc:") else entry
        if form != "link":
            ticks = model.removesuffix(model.lstrip("`"))
            quoted = ticks + spelling + ticks
            return f"@{quoted}" if form == "import" else quoted
        address = self._address(spelling)
        if self.is_rst:
            return f"`{re.sub('[<>]', '', label)} <{address}>`__"
        if model.startswith("<a"):
            return f'<a href="{address}">{as_html(label)}</a>'
        if "](<" in model:
            return f"[{label}](<{address.replace('%20', ' ')}>)"
        if "](mdc:" in model:
            return f"[{label}](mdc:{address.lstrip('/')})"
        return f"[{label}]({address})"

    def _address(self, spelling: str) -> str:
        """Percent-encode whatever a link's address, or the index's encoding, cannot hold."""
        safe = _UNSAFE_IN_ADDRESS.sub(lambda match: quote(match[0]), spelling)
        return "".join(
            character if self._can_hold(character) else quote(character, errors="replace") for character in safe
        )

    def _leads_to(self, path: str, markup: str, like: Reference) -> bool:
        """Whether `markup`, in an entry of the same sort as `like`, would resolve to `path`."""
        if not self._can_hold(markup):
            return False
        if like.form == "document" and not markup.startswith(":doc:"):
            text = f".. toctree::\n\n   {markup}\n"
        elif like.form == "name":
            text = f"- need → {markup}\n"
        else:
            text = f"- {markup}\n"
        return path in self.listed_in(text, like.under)

    def listed_in(self, text: str, under: str = "") -> set[str]:
        """The files that the index would name, if this were its text."""
        document = parse(self._index, text, self._tree.listing.scope.front_matter_bytes)
        found = references(document, thorough=is_guide(self._index) or is_rule(self._index))
        targets = (
            self._tree.resolve(self._index, reference._replace(under=reference.under or under)) for reference in found
        )
        return {target.path for target in targets if target}


def _names(path: str, spelling: str) -> list[str]:
    """Return the ways in which a label can repeat a path. Where two are equal, the caller takes the later."""
    folder = name_of(folder_of(path)) if is_guide(path) else stem_of(path)
    return [path, spelling, spelling.removeprefix("./"), f"{folder}/", folder, stem_of(path), name_of(path)]


def item_text(markup: Markup, subject: Subject, sibling: Sibling, model: str, *, in_row: bool = False) -> str:
    """Return the text of a list item or a cell: the reference, with words on whichever side the model has them."""
    model = _ICON.sub("", _COMMENT.sub("", model).strip())
    found = locate(model, sibling.reference)
    if found is None:
        return markup.link(subject)
    mention, has_title = markup.mention(subject, sibling, found, in_row=in_row)
    before = model[: found.start()]
    after = _TRAILING.match(model[found.end() :])
    assert after is not None  # Every group may be empty.
    ending = re.search(r"(?:</\w+>)*$", after["words"])
    tags = ending[0] if ending else ""
    words = after["words"].removesuffix(tags)
    has_words = re.search(r"\w", words) is not None

    if leading := _LEADING.fullmatch(before[-400:]):  # Words and a separator come first, as in "Refunds: a.md".
        said = subject.title if has_words or "**" in leading["open"] else subject.about(beside_title=has_title)
        before = leading["open"] + markup.text(said.removesuffix(".")) + leading["close"]
        has_title = has_title or said == subject.title
    elif re.search(r"\w", re.sub(r"<\w+>", "", before)):  # A sentence about the sibling is no pattern to follow.
        return f"{mention} — {markup.text(subject.about(beside_title=has_title))}"
    text = before + mention + after["close"]
    if not has_words:
        if words == ".":
            text += "."
        return text + tags

    about = markup.text(subject.about(beside_title=has_title))
    if "(" in after["gap"]:
        about = about.removesuffix(".") + ")"
    elif words.endswith(".") and about[-1:] not in ".!?…":
        about += "."
    if tags:
        about = as_html(about)
    return text + (after["gap"] or " ") + about + tags


def row(markup: Markup, subject: Subject, sibling: Sibling, model: str, header: str, ordinal: int) -> str:
    """Return a table row like `model`. `header` is the table's first line, and `ordinal` fills a "#" column.

    Cells that only a person can fill, such as an owner or a status, stay empty.
    """
    opening, cells, closing = _split_row(_COMMENT.sub("", model))
    headings = _split_row(header).cells + [""] * len(cells)  # The header may have fewer cells than the row.
    columns = range(len(cells))
    file_column = next((column for column in columns if locate(cells[column], sibling.reference)), 0)
    others = [column for column in columns if column != file_column]
    title_column = next((column for column in others if _TITLE_COLUMN.search(headings[column])), None)
    others = [column for column in others if column != title_column]
    about_column = _about_column(others, cells, headings)

    texts = {column: str(ordinal) for column in others if headings[column].strip() == "#"}
    texts[file_column] = item_text(markup, subject, sibling, cells[file_column], in_row=True)
    if title_column is not None:
        texts[title_column] = markup.text(subject.title if others else subject.about(beside_title=False))
    if about_column is not None:
        has_title = any(markup.text(subject.title) in text for text in texts.values())
        texts[about_column] = markup.text(subject.about(beside_title=has_title))

    pad = _padding(model)
    filled = [pad + texts.get(column, "") + pad for column in columns]
    is_aligned = "  " in model + header and all(len(cells[column]) == len(headings[column]) for column in columns)
    if is_aligned:
        filled = [text.ljust(len(cell)) for text, cell in zip(filled, cells, strict=True)]
    line = "|".join(filled)
    if "|" not in opening:
        line = line.lstrip()
    return (opening + line + closing).rstrip()


def _about_column(columns: list[int], cells: list[str], headings: list[str]) -> int | None:
    """Choose the column for the description: by its heading, or else the one with the longest prose."""
    for column in columns:
        if _ABOUT_COLUMN.search(headings[column]):
            return column

    def is_prose(cell: str) -> bool:
        return len(cell.split()) > 1 or (len(cells) == 2 and not cell.strip().isdigit())

    prose = [column for column in columns if is_prose(cells[column])]
    return max(prose, key=lambda column: len(cells[column].strip()), default=None)


def _padding(line: str) -> str:
    """Return the space that a table puts between a cell's text and its walls."""
    return " " if " |" in line or "| " in line else ""


def lists_files(header: str) -> bool:
    """Whether a line is a table's header with a column for files."""
    return "|" in header and any(map(_FILE_COLUMN.fullmatch, _split_row(header).cells))


def first_row(markup: Markup, subject: Subject, header: str) -> str:
    """Return a row for a table that has only its header to imitate."""
    opening, headings, closing = _split_row(header)
    columns = range(len(headings))
    file_column = next(column for column in columns if _FILE_COLUMN.fullmatch(headings[column]))
    others = (column for column in columns if column != file_column)
    about_column = next((column for column in others if _ABOUT_COLUMN.search(headings[column])), None)
    texts = {file_column: markup.link(subject), about_column: markup.text(subject.about(beside_title=True))}
    pad = _padding(header)
    line = "|".join(pad + texts.get(column, "") + pad for column in columns)
    return (opening + line + closing).strip()


def branch(markup: Markup, subject: Subject, sibling: Sibling, model: str) -> str:
    """Return a line of a drawn tree. Such a tree is in a code block, so nothing needs escaping."""
    their_name = re.escape(name_of(sibling.path))
    found = re.search(rf"(?P<path>[\w.@+/-]*{their_name})/?(?:(?P<gap>\s+)(?P<mark>[#←<—–/-]*\s*)\S)?", model)
    if found is None:
        return ""
    # The added letter stands for a file, so that what is left of the sibling's path is read as a folder.
    base = folder_of(sibling.path.removesuffix(found["path"]) + "x")
    line = model[: found.start()].replace("└", "├").replace("`--", "|--") + markup.relative(subject.path, base)
    if found["gap"]:  # The sibling has a comment, and ours starts in the same column.
        line = f"{line} ".ljust(found.end("gap")) + (found["mark"] or " ") + subject.about(beside_title=False)
    return markup.encodable(line)


class _Row(NamedTuple):
    """A table's line: what stands before its cells, the cells, and what stands after them."""

    opening: str
    cells: list[str]
    closing: str


def _split_row(line: str) -> _Row:
    body = line.strip(" \t>") if line.rstrip().endswith("|") else line.lstrip(" \t>").rstrip()
    opening = line[: line.index(body)]
    if body.startswith("|"):
        opening += "|"
    closing = "|" if body.endswith("|") and not body.endswith("\\|") else ""
    return _Row(opening, _CELL_WALL.split(body.removeprefix("|").removesuffix(closing)), closing)
