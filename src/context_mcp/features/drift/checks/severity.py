"""Decide how serious a reference that leads nowhere is. Most things that look like paths are not drift."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from context_mcp.features.drift.check_context import ResolvedReference
from context_mcp.features.drift.finding import Severity
from context_mcp.tree import conventions
from context_mcp.tree.parsing.references import Reference

_PLACEHOLDER = re.compile(
    r"[<>{}$*|?…%]|\.\.\.(?!/?\.)|##|\[[^\[\]]*+\]|YYYY|\bNN+|XX+|(?:^|/)[A-Z]+(?:_[A-Z]+)*_(?:URL|LINK|PATH|DIR|NAME)\b"
    r"|(?i:\bxxx+|\b(?:your|my|some)[-_]|path/to/|\b(?:foo|bar|baz)\b)"
    r"|(?i:^(?:url|link|path|file|filename|image)(?:\.\w+)?$)"
)
_HOST = re.compile(r"(?:[\w-]+\.)+(?:com|org|net|io|dev|ai|app|co)(?:/|$)")
# The line gives an example, tells the reader to make the file, or says that it may be absent.
_HYPOTHETICAL = re.compile(
    r"\b(?:e\.g|for example|for instance|such as|example:|like `|creates?|generate[sd]?|outputs?|writes?|produces?"
    r"|saved?|if (?:it )?(?:exists|present|any)|optional|planned|todo|future|formerly|removed|deleted|no longer"
    r"|git-?ignored)\b",
    re.I,
)
_PLANNED = re.compile(r"\b(?:TO-?DO|TBD|WIP)\b|(?i:coming soon|not yet written|\(planned\))")
_EXTENSION = re.compile(r"[^/.]\.[A-Za-z][A-Za-z0-9]{0,8}$")
_NEIGHBOUR_LINES = 3


def is_placeholder(path: str) -> bool:
    """Whether a path is a stand-in, such as `path/to/file.md`, or starts with a host's name."""
    return bool(_PLACEHOLDER.search(path) or _HOST.match(path))


@lru_cache(maxsize=1)  # Each reference on a line asks in turn, and a line may hold thousands.
def is_hypothetical(line: str) -> bool:
    """Whether a line gives an example, or says that a file is to be made or may be absent."""
    return _HYPOTHETICAL.search(line) is not None


@lru_cache(maxsize=1)
def is_planned(line: str) -> bool:
    """Whether a line says that what it names is still to be written."""
    return _PLANNED.search(line) is not None


def has_extension(path: str) -> bool:
    """Whether a path ends in something like a file extension."""
    return _EXTENSION.search(path) is not None


def subjects(links: Sequence[ResolvedReference]) -> dict[int, ResolvedReference]:
    """Return, by line, the reference that each index entry is about. An entry may mention others in passing."""
    found: dict[int, ResolvedReference] = {}
    for link in links:
        reference, _ = link
        if reference.entry and reference.form != "image" and reference.target not in reference.about:
            found.setdefault(reference.line, link)
    return found


@dataclass
class _ListCounts:
    """How many entries of one list are no placeholders, and how many of those name real files."""

    entries: int = 0
    real: int = 0


def _counts_of(link: ResolvedReference) -> _ListCounts:
    reference, target = link
    if is_placeholder(reference.target):
        return _ListCounts()
    return _ListCounts(1, int(target is not None and target.exact))


class SiblingEntries:
    """The entries of one document, grouped into lists, so that each can be judged by its siblings.

    Where most entries of a list name real files, one that does not is probably drift and not an example.
    """

    def __init__(self, links: Sequence[ResolvedReference]) -> None:
        self.subjects = subjects(links)
        self._lists: dict[int, _ListCounts] = {}  # By line. The entries of one list share one object.
        counts = _ListCounts()
        last_line, last_entry = 0, ""
        for line, link in self.subjects.items():
            reference, _ = link
            if line - last_line > _NEIGHBOUR_LINES or reference.entry != last_entry:
                counts = _ListCounts()
            own = _counts_of(link)
            counts.entries += own.entries
            counts.real += own.real
            self._lists[line] = counts
            last_line, last_entry = line, reference.entry

    def is_subject(self, reference: Reference) -> bool:
        """Whether the reference is what its entry is about."""
        subject, _ = self.subjects.get(reference.line, (None, None))
        return subject is reference

    def mostly_resolve(self, reference: Reference) -> bool:
        """Whether the reference is an entry, and at least two and 60% of its siblings name real files."""
        if not self.is_subject(reference):
            return False
        whole = self._lists[reference.line]
        own = _counts_of(self.subjects[reference.line])
        others = whole.entries - own.entries
        real = whole.real - own.real
        return real >= 2 and real * 5 >= others * 3


def severity_of_link(source: str, reference: Reference, path: str, *, has_site: bool, moved: bool) -> Severity:
    """Return the severity of a broken reference that is meant to be followed, such as a link or an import.

    Args:
        source: The document that holds the reference.
        reference: The broken reference.
        path: The path that it spells.
        has_site: Whether the repository builds a docs site.
        moved: Whether there is evidence that the file once existed, or is elsewhere now.
    """
    if reference.form == "wikilink":  # A vault links to notes that are yet to be written.
        return "warning" if moved or (reference.entry and conventions.is_index(source)) else "note"
    if reference.form == "import":
        is_loaded = conventions.is_manifest(source) or conventions.is_router(source) or conventions.is_rule(source)
        if is_loaded and conventions.is_document(path):
            return "error"
        return "warning" if is_loaded and moved else "note"
    if reference.form == "document":  # Sphinx makes some of its pages as it builds.
        return "warning" if moved or reference.entry else "note"
    if reference.target.startswith("mdc:") or (conventions.is_document(path) and not path.startswith("/")):
        return "error"
    # A site has routes and assets that are no files of its source.
    if path.startswith("/") or path.endswith((".html", ".htm")) or (has_site and not has_extension(path)):
        return "warning" if moved and not has_site else "note"
    if not has_extension(path) and "/" not in path:
        return "warning" if moved else "note"
    return "warning" if reference.form == "image" else "error"


def severity_of_mention(
    source: str,
    reference: Reference,
    path: str,
    line: str,
    siblings: SiblingEntries,
    *,
    existed: bool,
    has_folder: bool,
) -> Severity | None:
    """Return the severity of a missing path in a code span, prose or a drawn tree. None if it is no drift.

    Args:
        source: The document that holds the mention.
        reference: The mention.
        path: The path that it spells.
        line: The text of its line.
        siblings: The document's entries.
        existed: Whether git saw the file deleted or renamed.
        has_folder: Whether the path leads into a folder that exists.
    """
    is_document = conventions.is_document(path)
    if path.startswith(("/", "@")) or not (has_extension(path) or path.endswith("/") or existed):
        return None
    if reference.form == "tree" and "/" not in path.rstrip("/") and line[:1].isalnum() and path.endswith("/"):
        return None  # A drawing's top line is the project's own name.
    if not (conventions.is_guide(source) or conventions.is_rule(source)):
        return "warning" if existed and siblings.mostly_resolve(reference) else None
    is_entry = siblings.is_subject(reference) and reference.entry != "tree"
    is_declared = conventions.is_strict_index(source) or (
        reference.routing and is_document and conventions.is_router(source)
    )
    # A path into a folder that never was is about some other project.
    is_among_real_files = siblings.mostly_resolve(reference) and (has_folder or existed or "/" not in path.strip("./"))
    if is_entry and (is_document or existed) and (is_declared or is_among_real_files):
        return "error"
    if existed and (reference.entry or not is_hypothetical(line)):
        return "warning"
    if is_hypothetical(line):
        return None
    if is_among_real_files or (is_entry and is_declared):
        return "warning"
    if has_folder and is_document and conventions.is_router(source):
        return "warning"
    return "note" if reference.form != "tree" and (is_document or has_folder) else None
