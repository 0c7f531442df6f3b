"""The cache of a tree's rules, and the cheap test of whether it is still true.

It is kept in the index folder, so that a hook need not walk the tree, parse documents or translate globs. Agents edit
files all the time, so a change that cannot affect any rule must not cause a rebuild.
"""

import marshal
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.clients import RULE_FOLDERS
from context_mcp.base.files import cautious_opener, decode, digest, fingerprint, read_cache, unchanged, write_cache
from context_mcp.base.git import settings_environment
from context_mcp.base.locations import Locations
from context_mcp.tree.conventions import FOLDER_INSTRUCTIONS, folders_above, is_document, name_of
from context_mcp.version import __version__

if TYPE_CHECKING:
    from context_mcp.config.sources import SourceEntry
    from context_mcp.config.tables import Config

# The folder that a rule is confined to; texts of which a governed path must contain one; and the packed rule.
Row = tuple[str, list[str], bytes]

_FILE = "rules.bin"
_FORMAT = 6
_SMALL_TREE = 400  # Documents and folders. Up to this many, every hook looks at them all.
_SWEEP_SECONDS = 30
_CLIENT_FOLDERS = frozenset(folder.partition("/")[0] for folder in RULE_FOLDERS)
# By path: a fingerprint and a mark. A document's mark is set if it may be a rule. A folder's is from `names_in`.
Fingerprints = dict[str, tuple[str, str]]

_GLOB_KEYS = ("paths", "glob", "applyto", "filematchpattern", "alwaysapply")
_HEAD_BYTES = 131_072
_MANIFEST_SPELLINGS = (
    *FOLDER_INSTRUCTIONS,
    *(name.capitalize() for name in FOLDER_INSTRUCTIONS),
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md", ".gemini/GEMINI.md"),
)


class RuleCatalog(NamedTuple):
    """A tree's rules, with the fingerprints of the files and folders that they were derived from."""

    rows: list[Row]
    sources: dict[str, str]  # The fingerprints of the files that decide what is ignored.
    near: tuple[Fingerprints, Fingerprints]  # The documents and the folders that every hook looks at.
    everything: tuple[str, str]  # All documents and all folders, packed.
    swept: float  # When all of them were last compared with the disk.

    @classmethod
    def of(cls, rows: list[Row], sources: dict[str, str], files: Fingerprints, folders: Fingerprints) -> "RuleCatalog":
        """Make a catalog from fingerprints that are current, and choose those that every hook will look at."""
        everything = packed(files), packed(folders)
        if len(files) + len(folders) > _SMALL_TREE:
            # A nested manifest is looked at only when a file beneath it is touched.
            files = {path: (known, mark) for path, (known, mark) in files.items() if mark and not _is_manifest(path)}
            parents = {"", *(path.rpartition("/")[0] for path in files)}
            folders = {path: known for path, known in folders.items() if path in parents or _is_for_rules(path)}
        return cls(rows, sources, (files, folders), everything, time.time())

    def passes_quick_check(self, root: str, files: Sequence[str]) -> bool:
        """Whether the last full comparison is recent, and nothing has changed near the rules or near `files`."""
        is_recent = 0 <= time.time() - self.swept < _SWEEP_SECONDS
        return is_recent and same_rules(root, *self.near) and same_rules(root, *_around(self, files))


class CatalogFile:
    """Where the catalog of a root or a source is saved. One that was saved under other `settings` counts as absent."""

    def __init__(self, path: str, settings: object) -> None:
        self._path = path
        self._settings = repr((__version__, _FORMAT, settings, digest(ascii(settings_environment()))))

    @classmethod
    def of_root(cls, locations: Locations, config: "Config", root: str) -> "CatalogFile":
        """Return the file for the worktree at `root`."""
        folder = locations.index if root == locations.root else Locations(root, locations.environ).index
        private = [(entry.section, entry.private, entry.principal) for entry in config.boot.entries]
        scope = config.include, config.exclude, config.limits, private, locations.user
        return cls(os.path.join(folder, _FILE), scope)

    @classmethod
    def of_source(cls, locations: Locations, entry: "SourceEntry", folder: str) -> "CatalogFile":
        """Return the file for a source whose documents are in `folder`. It is kept with the root's, by the name."""
        whose = entry.name, entry.is_personal
        return cls(os.path.join(locations.index, f"rules-{digest(repr(whose))}.bin"), (whose, folder))

    def confirm(
        self, catalog: RuleCatalog | None, root: str, files: Sequence[str], *, hurried: bool
    ) -> RuleCatalog | None:
        """Return the loaded `catalog` if it is still true of `root`, or else None.

        A `hurried` check of a large tree looks only near the known rules and near `files`.
        """
        if catalog is None or not all(unchanged(path, known) for path, known in catalog.sources.items()):
            return None
        if hurried and catalog.passes_quick_check(root, files):
            return catalog
        documents, folders = map(unpacked, catalog.everything)
        if not same_rules(root, documents, folders):
            return None
        self.save(RuleCatalog.of(catalog.rows, catalog.sources, documents, folders))
        return catalog

    def load(self) -> RuleCatalog | None:
        """Return the saved catalog, or None if there is no usable one."""
        with suppress(EOFError, ValueError, TypeError):
            settings, fields = marshal.loads(read_cache(self._path) or b"")
            if settings == self._settings:
                return RuleCatalog(**fields)
        return None

    def save(self, catalog: RuleCatalog) -> None:
        """Replace the saved catalog."""
        write_cache(self._path, marshal.dumps((self._settings, catalog._asdict())))


def _around(catalog: RuleCatalog, files: Sequence[str]) -> tuple[Fingerprints, Fingerprints]:
    """Pick the fingerprints of the touched documents, the folders above `files`, and the manifests in those."""
    above = {folder for file in files for folder in folders_above(file)}
    paths = [*filter(is_document, files), *(f"{folder}/{name}" for folder in above for name in _MANIFEST_SPELLINGS)]
    return picked(catalog.everything[0], paths), picked(catalog.everything[1], above)


def _is_manifest(path: str) -> bool:
    return "/" in path and name_of(path).lower() in FOLDER_INSTRUCTIONS


def _is_for_rules(folder: str) -> bool:
    """Whether this is a client's folder or its folder of rules, as opposed to its many folders of skills."""
    parts = folder.split("/")
    for position, part in enumerate(parts):
        if part in _CLIENT_FOLDERS:
            below = parts[position + 1 :]
            return part in RULE_FOLDERS or not below or f"{part}/{below[0]}" in RULE_FOLDERS
    return False


def packed(fingerprints: Fingerprints) -> str:
    """Write fingerprints as lines, so that a few can be picked without loading the rest. No path holds a tab."""
    return "".join(f"\n{path}\t{known}\t{mark}" for path, (known, mark) in fingerprints.items()) + "\n"


def unpacked(text: str) -> Fingerprints:
    """Read all the fingerprints in a text from `packed`."""
    return {path: (known, mark) for path, known, mark in (line.split("\t") for line in text.split("\n") if line)}


def picked(text: str, paths: Iterable[str]) -> Fingerprints:
    """Read only the fingerprints of `paths` from a text from `packed`."""
    starts = (text.find(f"\n{path}\t") for path in paths)
    return unpacked("".join(text[at : text.index("\n", at + 1)] for at in starts if at >= 0))


def may_declare_globs(root: str, path: str) -> bool:
    """Guess, without the parser, whether a document's front matter has globs. In doubt, the answer is yes."""
    try:
        with open(f"{root}/{path}", "rb", buffering=0, opener=cautious_opener) as file:
            opening = file.read(64) or b""
            if b"-" not in opening and b"+" not in opening:
                return False
            head = decode(opening + (file.read(_HEAD_BYTES) or b"")).lstrip()
    except OSError:
        return False
    block = head[3:].partition(f"\n{head[:3]}")[0].lower() if head.startswith(("---", "+++")) else ""
    return any(key in block for key in _GLOB_KEYS)


def names_in(folder: str) -> str:
    """Return a digest of those entries of a folder that could be, contain or hide a rule."""
    try:
        with os.scandir(folder) as entries:
            names = [
                f"{entry.name} {entry.is_symlink() and os.readlink(entry)}"
                for entry in entries
                if entry.name in (".gitignore", ".git")
                or is_document(entry.name)
                or entry.name.lower().endswith(".txt")  # A document in a folder of rules.
                or not entry.is_file(follow_symlinks=False)
            ]
    except OSError:
        return "unreadable"
    return digest("/".join(sorted(names)))


def same_rules(root: str, files: Fingerprints, folders: Fingerprints) -> bool:
    """Whether the rules cannot have changed. After a harmless change, `files` or `folders` is updated in place."""
    for path, (known, is_rule) in files.items():
        if not unchanged(f"{root}/{path}", known):
            now = fingerprint(f"{root}/{path}")
            if is_rule or may_declare_globs(root, path):
                return False
            files[path] = now, ""
    for folder, (known, names) in folders.items():
        if not unchanged(f"{root}/{folder}", known):
            now = fingerprint(f"{root}/{folder}")
            if names != names_in(f"{root}/{folder}"):
                return False
            folders[folder] = now, names
    return True
