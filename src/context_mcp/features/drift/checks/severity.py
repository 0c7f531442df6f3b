"""What the checks weigh a broken reference by: placeholders, the words on its line, and the entries around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from context_mcp.features.drift.check_context import ResolvedReference
from context_mcp.tree.parsing.references import Reference

_PLACEHOLDER = re.compile(
    r"[<>{}$*|?…%]|\.\.\.(?!/?\.)|##|\[[^\[\]]*+\]|YYYY|\bNN+|XX+|(?:^|/)[A-Z]+(?:_[A-Z]+)*_(?:URL|LINK|PATH|DIR|NAME)\b"
    r"|(?i:\bxxx+|\b(?:your|my|some)[-_]|path/to/|\b(?:foo|bar|baz)\b)"
    r"|(?i:^(?:url|link|path|file|filename|document|image)(?:\.\w+)?$)"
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
_OPENS_ENTRY = re.compile(r"[\W\d_]*")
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


def leads_entry(reference: Reference, line: str) -> bool:
    """Whether a reference is what its entry offers, and not a word in a sentence such as a tutorial's step."""
    if reference.entry != "item" or reference.form == "document":
        return True
    before = line.partition(reference.target)[0].partition("[")[0].rstrip(" *_`[(<@")
    return _OPENS_ENTRY.fullmatch(before) is not None or before.endswith((":", "-", "–", "—"))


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

    def any_resolves(self, reference: Reference) -> bool:
        """Whether the reference is an entry of a list in which some entry names a real file."""
        return self.is_subject(reference) and self._lists[reference.line].real > 0

    def mostly_resolve(self, reference: Reference) -> bool:
        """Whether the reference is an entry, and at least two and 60% of its siblings name real files."""
        if not self.is_subject(reference):
            return False
        whole = self._lists[reference.line]
        own = _counts_of(self.subjects[reference.line])
        others = whole.entries - own.entries
        real = whole.real - own.real
        return real >= 2 and real * 5 >= others * 3
