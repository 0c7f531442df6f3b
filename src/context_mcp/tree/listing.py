"""What a walk looks for and what it found, with enough to tell cheaply whether another would find the same."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from context_mcp.base.files import unchanged
from context_mcp.tree import conventions

if TYPE_CHECKING:
    from context_mcp.config.schema import Config

ANOTHERS = "another person's private boot entry"


@dataclass(frozen=True)
class Scope:
    """The configuration's say in what is found and read."""

    include: tuple[str, ...]
    exclude: tuple[str, ...]
    max_documents: int
    document_bytes: int
    front_matter_bytes: int
    import_depth: int
    # As written: all boot entries, with the rule index and snippets; the local user's private ones; other people's.
    booted: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()

    @classmethod
    def of(cls, config: "Config", user: str = "") -> "Scope":
        limits = config.limits
        sizes = limits.documents, limits.document_bytes, limits.front_matter_bytes, limits.import_depth
        entries = config.boot.entries
        own = tuple(one.section for one in entries if one.private and one.principal in ("", user))
        others = tuple(one.section for one in entries if one.private and one.principal not in ("", user))
        policy = (config.rule_index.section, *(one.section for one in config.snippets))
        booted = (*(one.section for one in entries), *filter(None, policy))
        return cls(tuple(config.include), tuple(config.exclude), *sizes, booted, own, others)


@dataclass
class Listing:
    """What one walk found. Paths are real, from the root, with forward slashes."""

    root: str
    scope: Scope
    documents: set[str] = field(default_factory=set)
    private: set[str] = field(default_factory=set)  # The documents that git ignores, and private boot entries.
    files: set[str] = field(default_factory=set)  # Every file that is neither ignored nor excluded.
    folders: dict[str, str] = field(default_factory=dict)  # Each with its stamp.
    ignored: set[str] = field(default_factory=set)  # Files, and folders that were not entered.
    left_out: set[str] = field(default_factory=set)  # Excluded paths, and folders of output or dependencies.
    links: dict[str, str] = field(default_factory=dict)  # Symbolic links, and where they really lead.
    skipped: dict[str, str] = field(default_factory=dict)  # Each with the reason.
    sources: dict[str, str] = field(default_factory=dict)  # The stamps of the files that decide what is ignored.
    notices: list[str] = field(default_factory=list)  # Warnings for a person, each with its remedy.

    def is_current(self, path: str | None = None) -> bool:
        """Whether a new walk would find the same: everywhere, or only as far as `path` is concerned."""
        return self.folders_are_current(self.folders if path is None else conventions.folders_above(path))

    def folders_are_current(self, folders: Iterable[str]) -> bool:
        return all(unchanged(source, known) for source, known in self.sources.items()) and all(
            unchanged(f"{self.root}/{folder}", self.folders.get(folder, "")) for folder in folders
        )

    def adopt_stamps(self, newer: "Listing") -> bool:
        """Take a newer walk's stamps if it found the same, so that what was derived from this one stays good."""
        same = self.folders.keys() == newer.folders.keys() and (
            replace(newer, folders=self.folders, sources=self.sources) == self
        )
        if same:
            self.folders, self.sources = newer.folders, newer.sources
        return same

    def real(self, path: str) -> str:
        """`path` with any symbolic link in it replaced by where that leads."""
        for _ in range(8 if self.links else 0):
            link = next((part for part in (path, *conventions.folders_above(path)) if part in self.links), None)
            if link is None:
                break
            path = (self.links[link] + path[len(link) :]).lstrip("/")
        return path
