"""The rules of a tree, kept in the index folder so that a hook need not walk, parse or translate globs."""

import marshal
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.files import decode, digest, fingerprint, read_cache, unchanged, write_cache
from context_mcp.base.git import settings_environment
from context_mcp.base.locations import Locations
from context_mcp.tree.conventions import folders_above, is_document
from context_mcp.version import __version__

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.core.workspace import Workspace

# The folder that a rule is confined to, texts of which a governed path holds one, and the packed entry.
Row = tuple[str, list[str], bytes]

_FILE = "rules.bin"
_FORMAT = 3
_SMALL_TREE = 400  # Documents and folders. Up to this many, every hook looks at them all.
_SWEEP_SECONDS = 30
_CLIENT_FOLDERS = frozenset((".claude", ".cursor", ".windsurf", ".github", ".kiro", ".clinerules"))
# For a document: its stamp, and a mark if it is or may be a rule. For a folder: its stamp, and `names_in` it.
Stamps = dict[str, tuple[str, str]]

_GLOB_KEYS = ("paths", "glob", "applyto", "filematchpattern", "alwaysapply")
_HEAD_BYTES = 131_072


class RuleCatalog:
    def __init__(
        self,
        rows: list[Row],
        sources: dict[str, str],
        near: tuple[Stamps, Stamps],
        everything: tuple[str, str],
        swept: float,
    ) -> None:
        self.rows = rows
        self.sources = sources  # The stamps of the files that decide what is ignored.
        self.near = near  # The documents and folders that every hook looks at.
        self.everything = everything  # All of them, packed.
        self.swept = swept

    @classmethod
    def of(cls, rows: list[Row], sources: dict[str, str], files: Stamps, folders: Stamps) -> "RuleCatalog":
        everything = packed(files), packed(folders)
        if len(files) + len(folders) > _SMALL_TREE:
            # A nested manifest is looked at when a file beneath it is touched.
            files = {path: known for path, known in files.items() if known[1] and not _is_manifest(path)}
            holding = {"", *(path.rpartition("/")[0] for path in files)}
            folders = {one: known for one, known in folders.items() if one in holding or _is_for_rules(one)}
        return cls(rows, sources, (files, folders), everything, time.time())


def current_rows(
    locations: Locations,
    config: "Config",
    caller: Caller,
    root: str,
    files: Sequence[str],
    shared: "Callable[[], Workspace]",
) -> list[Row]:
    """True to the disk. Only a hook on a large tree may be late to see a distant document gain `paths`.

    `shared` is called only if the rules have changed, so that most hooks are spared the workspace's imports.
    """
    path = os.path.join(locations.index if root == locations.root else Locations(root, locations.environ).index, _FILE)
    private = [(one.section, one.private, one.principal) for one in config.boot.entries]
    scope = config.include, config.exclude, config.limits, private, locations.user
    terms = repr((__version__, _FORMAT, scope, digest(ascii(settings_environment()))))
    catalog = _load(path, terms)
    if catalog and all(unchanged(source, known) for source, known in catalog.sources.items()):
        is_recent = caller.hurried and 0 <= time.time() - catalog.swept < _SWEEP_SECONDS
        if is_recent and same_rules(root, *catalog.near) and same_rules(root, *_around(catalog, files)):
            return catalog.rows
        documents, folders = map(unpacked, catalog.everything)
        if same_rules(root, documents, folders):
            return _save(path, terms, RuleCatalog.of(catalog.rows, catalog.sources, documents, folders))
    from context_mcp.features.rules.building import build

    return _save(path, terms, build(shared().live_for(caller).listing(), catalog))


def _around(catalog: RuleCatalog, files: Sequence[str]) -> tuple[Stamps, Stamps]:
    """The touched documents, the folders above the files, and the manifests in those."""
    above = {folder for file in files for folder in folders_above(file)}
    names = ("AGENTS.md", "CLAUDE.md", "agents.md", "claude.md", "Agents.md", "Claude.md", ".claude/CLAUDE.md")
    paths = [*filter(is_document, files), *(f"{folder}/{name}" for folder in above for name in names)]
    return picked(catalog.everything[0], paths), picked(catalog.everything[1], above)


def _is_manifest(path: str) -> bool:
    return path.lower().endswith(("/agents.md", "/claude.md"))


def _is_for_rules(folder: str) -> bool:
    """A client's folder, or its folder of rules, but not its many folders of skills."""
    parts = folder.split("/")
    at = next((at for at, part in enumerate(parts) if part in _CLIENT_FOLDERS), None)
    if at is None:
        return False
    return parts[at] == ".clinerules" or parts[at + 1 : at + 2] in ([], ["rules"], ["instructions"], ["steering"])


def _load(path: str, terms: str) -> RuleCatalog | None:
    with suppress(EOFError, ValueError, TypeError):
        its_terms, fields = marshal.loads(read_cache(path) or b"")
        if its_terms == terms:
            return RuleCatalog(**fields)
    return None


def _save(path: str, terms: str, catalog: RuleCatalog) -> list[Row]:
    write_cache(path, marshal.dumps((terms, vars(catalog))))
    return catalog.rows


def packed(stamps: Stamps) -> str:
    """As lines, so that a few can be picked from a large tree's without loading the rest. No path holds a tab."""
    return "".join(f"\n{path}\t{known}\t{mark}" for path, (known, mark) in stamps.items()) + "\n"


def unpacked(text: str) -> Stamps:
    return {path: (known, mark) for path, known, mark in (line.split("\t") for line in text.split("\n") if line)}


def picked(text: str, paths: Iterable[str]) -> Stamps:
    starts = (text.find(f"\n{path}\t") for path in paths)
    return unpacked("".join(text[at : text.index("\n", at + 1)] for at in starts if at >= 0))


def may_declare_globs(root: str, path: str) -> bool:
    """Without the parser, so it errs towards yes."""
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
    try:
        with open(f"{root}/{path}", "rb", buffering=0, opener=lambda name, mode: os.open(name, mode | flags)) as file:
            opening = file.read(64) or b""
            if b"-" not in opening and b"+" not in opening:
                return False
            head = decode(opening + (file.read(_HEAD_BYTES) or b"")).lstrip()
    except OSError:
        return False
    block = head[3:].partition(f"\n{head[:3]}")[0].lower() if head.startswith(("---", "+++")) else ""
    return any(key in block for key in _GLOB_KEYS)


def names_in(folder: str) -> str:
    """Stands for those of a folder's entries that could be, hold or hide a rule."""
    try:
        with os.scandir(folder) as entries:
            names = [
                f"{one.name} {one.is_symlink() and os.readlink(one)}"
                for one in entries
                if one.name in (".gitignore", ".git") or is_document(one.name) or not one.is_file(follow_symlinks=False)
            ]
    except OSError:
        return "unreadable"
    return digest("/".join(sorted(names)))


def same_rules(root: str, files: Stamps, folders: Stamps) -> bool:
    """Whether nothing that matters has changed. Harmless changes are taken into the stamps."""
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
