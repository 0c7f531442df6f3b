"""`Scope`, which says what a walk of the root looks for, and `Listing`, which is what it found."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from context_mcp.base.files import fingerprint, unchanged
from context_mcp.tree import conventions, sniffing

if TYPE_CHECKING:
    from context_mcp.config.tables import Config

OTHERS_PRIVATE_ENTRY = "another person's private boot entry"  # A reason in `Listing.skipped`.


# The fields of a `Listing` that can differ between two walks which found the same.
_RECORDS_OF_THE_WALK = "folders sources sniffed entries link_ends named_by_git often_sniffed premises".split()
_MOST_LINKS = 8  # In one path. Links may form a loop.


@dataclass(frozen=True)
class Scope:
    """The settings that decide which files are found, and how much of each is read."""

    include: tuple[str, ...]
    exclude: tuple[str, ...]
    max_documents: int
    document_bytes: int
    front_matter_bytes: int
    import_depth: int
    # Arguments of `page`, as the configuration writes them:
    booted: tuple[str, ...] = ()  # All boot entries, the rule index and the snippets.
    private: tuple[str, ...] = ()  # The local user's private boot entries.
    withheld: tuple[str, ...] = ()  # Other people's.

    @classmethod
    def of(cls, config: "Config", user: str = "") -> "Scope":
        """Return the scope that `config` gives when `user` is the local user."""
        private_entries = [entry for entry in config.boot.entries if entry.private]
        policy_sections = (config.rule_index.section, *(snippet.section for snippet in config.snippets))
        return cls(
            include=tuple(config.include),
            exclude=tuple(config.exclude),
            max_documents=config.limits.documents,
            document_bytes=config.limits.document_bytes,
            front_matter_bytes=config.limits.front_matter_bytes,
            import_depth=config.limits.import_depth,
            booted=(*(entry.section for entry in config.boot.entries), *filter(None, policy_sections)),
            private=tuple(entry.section for entry in private_entries if entry.principal in ("", user)),
            withheld=tuple(entry.section for entry in private_entries if entry.principal not in ("", user)),
        )


@dataclass
class Listing:
    """What one walk found, with fingerprints to tell cheaply whether another would find the same.

    Paths are real, relative to the root, and have forward slashes.
    """

    root: str
    scope: Scope
    documents: set[str] = field(default_factory=set)
    private: set[str] = field(default_factory=set)  # The documents that git ignores, and private boot entries.
    files: set[str] = field(default_factory=set)  # Every file that is neither ignored nor excluded.
    folders: dict[str, str] = field(default_factory=dict)  # Each with its fingerprint.
    ignored: set[str] = field(default_factory=set)  # Files, and folders that were not entered.
    left_out: set[str] = field(default_factory=set)  # Excluded paths, and folders of output or dependencies.
    links: dict[str, str] = field(default_factory=dict)  # Symbolic links, and where they really lead.
    skipped: dict[str, str] = field(default_factory=dict)  # Each with the reason.
    sources: dict[str, str] = field(default_factory=dict)  # The fingerprints of the files that decide what is ignored.
    # Fingerprints of files whose content decides whether they are documents: see `sniffing`.
    sniffed: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # Warnings for a person, each with its remedy.
    # The rest lets `rediscovery` walk only what has changed.
    entries: dict[str, str] = field(default_factory=dict)  # A digest of each settled folder's entries.
    link_ends: dict[str, str] = field(default_factory=dict)  # What was at the end of each link, even a broken one.
    named_by_git: dict[str, frozenset[str]] = field(default_factory=dict)  # Ignored paths, by the folder asked about.
    often_sniffed: list[str] = field(default_factory=list)  # Those of `sniffed` that every call looks at.
    premises: str = ""  # A digest of what the walk took from the disk before it entered any folder.

    def is_current(self, path: str) -> bool:
        """Whether a new walk would find the same, as far as `path` is concerned."""
        return (
            all(unchanged(source, known) for source, known in self.sources.items())
            and all(
                unchanged(f"{self.root}/{folder}", self.folders.get(folder, ""))
                for folder in conventions.folders_above(path)
            )
            and self.is_sniffed_rightly(path)
        )

    def is_sniffed_rightly(self, path: str) -> bool:
        """Return False if an edit has made a file into a document, or the reverse. That leaves its folder unchanged."""
        if path not in self.sniffed or unchanged(f"{self.root}/{path}", self.sniffed[path]):
            return True
        now = fingerprint(f"{self.root}/{path}")
        was_document = path in self.documents or path in self.skipped
        return sniffing.holds_document(self.root, path, self.scope.document_bytes, now) == was_document

    def adopt_fingerprints(self, newer: "Listing") -> bool:
        """Take a newer walk's fingerprints if it found the same, so that what was derived from this one stays good."""
        own = {name: getattr(self, name) for name in _RECORDS_OF_THE_WALK}
        same = self.folders.keys() == newer.folders.keys() and replace(newer, **own) == self
        if same:
            vars(self).update({name: getattr(newer, name) for name in _RECORDS_OF_THE_WALK})
        return same

    def real(self, path: str) -> str:
        """Return `path` with any symbolic link in it replaced by where that leads."""
        if not self.links:
            return path
        for _ in range(_MOST_LINKS):
            link = next((part for part in (path, *conventions.folders_above(path)) if part in self.links), None)
            if link is None:
                break
            path = (self.links[link] + path[len(link) :]).lstrip("/")
        return path
