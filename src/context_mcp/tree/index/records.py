"""Read one file and reduce it to the records that the index keeps."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import decode, digest
from context_mcp.tree import conventions, requirements
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.code_names import names_in_section
from context_mcp.tree.demotion import demotion_reason
from context_mcp.tree.identities import identities
from context_mcp.tree.index.vocabulary import vocabulary_keys
from context_mcp.tree.languages import language_of
from context_mcp.tree.listing import Scope
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.reading import encoding_problem, read_bytes
from context_mcp.tree.resolver import may_be_local
from context_mcp.tree.secret_values import mask_secrets, mask_secrets_before
from context_mcp.tree.sites.front_matter_keys import declared_addresses

SEARCHED_DATA = 1_000_000  # The characters at the start of a data file whose values can be found.

_MOST_REFERENCES = 5000
_MOST_NAMES = 20_000
_DISCLAIMER = re.compile(
    r"\b(?:(?:do not|don't|never) (?:use|trigger|invoke)|not for)\b.*?(?:\.\s+(?=(?-i:[A-Z]))|$)", re.I
)
_QUOTED = re.compile(r"[\"“]([^\"“”]{3,100})[\"”]")
_MARKUP_ONLY = re.compile(r"^\.\. .*|<!--.*?-->|^(?:import|export) .*", re.M)


Progress = Callable[[int, int], None]  # Told how many files are done, and of how many.


class FileToIndex(NamedTuple):
    """A file that the index should hold, as it was when last looked at."""

    path: str
    fingerprint: str
    listed: bool  # Served because a guide lists it or a package holds it, not because the walk found a document.
    private: bool


class IndexedFile(NamedTuple):
    """What the index knows of one file. The catalog's columns are in the order of these fields."""

    path: str
    fingerprint: str
    listed: bool
    private: bool
    digest: str = ""
    skipped: str = ""  # Why it cannot be served.
    problem: str = ""  # What is wrong with a file that is served all the same.
    name: str = ""
    title: str = ""
    summary: str = ""
    demotion_reason: str = ""  # Why it is demoted, if it is: see `demotion_reason`.
    language: str = ""
    sections: int = 0
    length: int = 0  # In terms.
    requires: str = ""  # Packed requirements, so that booting opens no manifest.
    identities: str = ""  # What its translations have in common with it: see `identities`.
    id: int = 0
    indexed: bool = False  # False for a copy of another file, which holds the sections for both.

    @property
    def as_indexed(self) -> FileToIndex:
        """The file as it was when it was indexed."""
        return FileToIndex(self.path, self.fingerprint, self.listed, self.private)

    @property
    def is_data(self) -> bool:
        """Whether this is a data file, and not a document."""
        return self.listed and not conventions.is_document(self.path)


class SectionRecord(NamedTuple):
    """What the index knows of one section: where it is, and its search terms."""

    anchor: str
    trail: str
    start: int
    end: int
    page_end: int  # Further on than `end`, if `page` would add subsections or later parts.
    is_continued: bool  # Whether a later part follows.
    first_line: int
    last_line: int
    # The fields that are ranked, as terms:
    heading: str
    context: str  # The headings above, the title and the path.
    about: str  # The front matter's description and triggers, on a document's first section.
    body: str


class Record(NamedTuple):
    """Everything that the index keeps of one file. A row of `pointers` is a reference with its search terms."""

    entry: IndexedFile
    sections: list[SectionRecord]
    pointers: list[tuple[Any, ...]]  # A reference's fields, then the terms that describe its target.
    labels: dict[str, str]  # Labels with the anchors that they name, and the page's declared addresses.
    # The code that its sections name: a key, its spelling, the anchor, and how many names that section has.
    names: Sequence[tuple[str, str, str, int]] = ()
    vocabulary: Sequence[str] = ()  # See `vocabulary_keys`.


def prepare(root: str, scope: Scope, wanted: FileToIndex, known_digest: str = "") -> Record:
    """Read a file and return its record. If its digest is `known_digest`, it is not parsed, and has no sections."""
    try:
        data = read_bytes(root, wanted.path, scope.document_bytes)
    except ContextError as error:
        reason = str(error).removeprefix(wanted.path).removeprefix(" is").strip(" .")
        return Record(IndexedFile(*wanted, skipped=reason), [], [], {})
    text = decode(data)
    miscoded = encoding_problem(data)
    entry = IndexedFile(*wanted, digest=digest(text))
    if entry.digest == known_digest and not miscoded:
        return Record(entry, [], [], {})
    document = parse(wanted.path, text, scope.front_matter_bytes)
    opening = document.text[document.front.end : document.front.end + 2500]
    language = language_of(opening)
    sections = _data_sections(document, language) if entry.is_data else _sections(document, language)
    pointers = [] if entry.is_data or entry.private else _pointers(document, language)
    is_listed_code = entry.is_data and conventions.is_source_code(entry.path)
    entry = entry._replace(
        problem="; ".join(filter(None, (miscoded, document.problem))),
        name=shorten(document.front.text("name"), 80),
        title=shorten(document.title, 100),
        summary=shorten(document.summary, 200),
        demotion_reason="source" if is_listed_code else demotion_reason(document),
        language=language,
        requires=requirements.pack(requirements.required(document.front)),
        identities=identities(document),
        sections=len(sections),
        length=sum([section.body.count(" ") for section in sections]),
    )
    terms = (section.heading + section.about + section.body for section in sections)
    words = f"{document.front.text('title')} {document.description} {opening}"
    vocabulary = [] if entry.is_data else vocabulary_keys(words, language, terms)
    labels = _labels(document) | declared_addresses(document)
    return Record(entry, sections, pointers, labels, _names(document, entry), vocabulary)


def _data_sections(document: Document, language: str) -> list[SectionRecord]:
    """Return a data file's parts, as far as its values are searched. Source code is found by its name alone."""
    path = document.path
    is_code = conventions.is_source_code(path)
    parts = document.sections[:1] if is_code else [part for part in document.sections if part.start < SEARCHED_DATA]
    masked = "" if is_code else mask_secrets_before(path, document.text, parts[-1].end)
    return [
        SectionRecord(
            anchor=part.anchor,
            trail="",
            start=part.start,
            end=part.end,
            page_end=_page_end(document, position),
            is_continued=_is_continued(document, position),
            first_line=part.first_line,
            last_line=part.last_line,
            heading="" if position else analyse(conventions.name_of(path), language),
            context=analyse(conventions.folder_of(path), language),
            about="",
            body=analyse(masked[part.start : part.end], language),
        )
        for position, part in enumerate(parts)
    ]


def _page_end(document: Document, position: int) -> int:
    """Return the offset at which `page` ends, budget aside, when it is given the id of the section at `position`."""
    section = document.sections[position]
    if section.part > 1 and _is_continued(document, position):
        return section.end
    return document.family(position)[-1].end


def _is_continued(document: Document, position: int) -> bool:
    return position + 1 < len(document.sections) and document.sections[position + 1].part > 1


def _sections(document: Document, language: str) -> list[SectionRecord]:
    """Return a document's sections, except for text above the first heading that is nothing but markup."""
    front = document.front
    declared = [
        front.text("name"),
        _purpose(document),
        *document.triggers,
        *front.items("tags", "keywords", "aliases"),
    ]
    about = analyse(" ".join(declared), language)
    path_terms = analyse(f"{document.path.rpartition('.')[0] or document.path} {front.text('title')}", language)
    records: list[SectionRecord] = []
    contexts: dict[tuple[str, ...], str] = {}
    masked = Document(
        document.path, mask_secrets(document.path, document.text), front, document.outline, document.sections
    )
    for position, section in enumerate(document.sections):
        body = masked.body(section)
        if not section.level and len(document.sections) > 1 and not _MARKUP_ONLY.sub("", body).strip():
            continue
        heading = analyse(section.trail[-1] if section.trail else front.text("title"), language)
        above = section.trail[:-1]
        if above not in contexts:
            contexts[above] = path_terms + analyse(" ".join(above), language)
        record = SectionRecord(
            anchor=section.anchor,
            trail=" > ".join(section.trail),
            start=section.start,
            end=section.end,
            page_end=_page_end(document, position),
            is_continued=_is_continued(document, position),
            first_line=section.first_line,
            last_line=section.last_line,
            heading=heading,
            context=contexts[above],
            about="" if records else about,
            body=analyse(body, language),
        )
        records.append(record)
    return records


def _purpose(document: Document) -> str:
    """The description, without what it says that the document is not for."""
    return _DISCLAIMER.sub(" ", document.description)


def _triggers(document: Document) -> list[Reference]:
    """Return the triggers in the front matter, and the examples that a manifest's description quotes."""
    quoted = _QUOTED.findall(_purpose(document)) if conventions.is_manifest(document.path) else []
    kinds = dict.fromkeys(quoted, "example") | dict.fromkeys(document.triggers, "")
    return [Reference("", "trigger", 1, entry=kind, about=phrase, routing=True) for phrase, kind in kinds.items()]


def _pointers(document: Document, language: str) -> list[tuple[Any, ...]]:
    found = _triggers(document) + references(document, thorough=conventions.is_guide(document.path), keep=may_be_local)
    # Stop words stay, since a trigger may be nothing else: "who is".
    return [
        (*reference, analyse(f"{reference.label} {reference.about[:1000]}", language, keep_stop_words=True))
        for reference in found[:_MOST_REFERENCES]
    ]


def _names(document: Document, entry: IndexedFile) -> list[tuple[str, str, str, int]]:
    if entry.private or not conventions.is_document(entry.path) or entry.demotion_reason in ("changelog", "fixture"):
        return []
    rows = []
    for section in document.sections:
        names = names_in_section(document.source(section))
        rows += [(key, written, section.anchor, len(names)) for key, written in names.items()]
    return rows[:_MOST_NAMES]


def _labels(document: Document) -> dict[str, str]:
    """Return each label's anchor: that of the heading just below it, or else of the section that it is in."""
    anchors = {}
    sections = iter(document.sections)
    current, following = next(sections), next(sections, None)
    for label, line in sorted(document.outline.labels.items(), key=lambda item: item[1]):
        while following is not None and following.first_line <= line + 4:
            current, following = following, next(sections, None)
        anchors[label] = current.anchor
    return anchors
