"""Find the stores that need a person's attention: those set aside as corrupt, and those of a repository that moved.

A store whose root is gone is an orphan. This module judges which orphan was this repository's, and `adoption.py`
merges it in.
"""

import json
import marshal
import os
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError, RefusedError, UsageError
from context_mcp.base.files import fingerprint, read_cache
from context_mcp.base.locations import STORE, Locations, folder_name, upward
from context_mcp.store.origin import marks_of, read_origin
from context_mcp.store.shares import document_of
from context_mcp.store.sqlite import CORRUPT

_DISTINCTIVE_DOCUMENTS = 3  # Fewer prove nothing: unrelated repositories share a README.md and an AGENTS.md.
_MOST_LISTED = 20


class Orphan(NamedTuple):
    """A store in the state folder whose repository is gone, or is not known."""

    folder: str  # Holds the store.
    root: str  # Where its repository was. Empty if that is not known, and then it may still be there.
    is_related: bool  # Whether it seems to be this repository's.

    @property
    def name(self) -> str:
        """The name of its folder, which `store adopt` takes."""
        return os.path.basename(self.folder)


def set_aside_stores(locations: Locations) -> list[str]:
    """Return the paths of this repository's stores that were set aside as corrupt, oldest first."""
    folder, name = os.path.split(locations.store)
    try:
        entries = sorted(os.listdir(folder))
    except OSError:
        return []
    return [
        os.path.join(folder, entry)
        for entry in entries
        if entry.startswith(name + CORRUPT) and not entry.endswith(("-wal", "-shm"))
    ]


def store_notices(locations: Locations) -> list[str]:
    """Return what `status` should say about corrupt and orphaned stores, each notice with its remedy."""
    corrupt = [
        f"A corrupt store was set aside as {path}, so its memories, plans, ledger, tokens and trust are not in use. "
        "Restore a backup with `context-mcp store import`, if you have one. "
        "This notice stays until you delete that file or move it out of its folder."
        for path in set_aside_stores(locations)
    ]
    return corrupt + [_notice_of(orphan) for orphan in orphans(locations) if orphan.is_related]


def orphans(locations: Locations) -> list[Orphan]:
    """Return every other store in the state folder whose root is gone or unknown. PostgreSQL has none."""
    if locations.database_url:
        return []
    try:
        names = sorted(os.listdir(locations.state))
        marks = set(marks_of(locations.main_root))
    except OSError:
        return []
    found = []
    for name in names:
        folder = os.path.join(locations.state, name)
        if folder == locations.state_dir or not os.path.isfile(os.path.join(folder, STORE)):
            continue
        origin = read_origin(folder)
        if origin is None:
            if orphan := _without_origin(locations, folder):
                found.append(orphan)
        elif _is_gone(origin.root):
            is_related = not marks.isdisjoint(origin.marks) and _has_content(folder)
            found.append(Orphan(folder, origin.root, is_related))
    return found


def _notice_of(orphan: Orphan) -> str:
    """Return the notice for an orphan that seems to be this repository's."""
    command = f"`context-mcp store adopt {shlex.quote(orphan.name)}` brings its memories, plans and ledger here"
    if orphan.root:
        return (
            f"The store in {orphan.folder} belongs to {orphan.root}, which is gone. If this is that repository, "
            f"{command}. To discard it, delete that folder."
        )
    return (
        f"The store in {orphan.folder} does not record its root, and may be this repository's from before a move. "
        f"If so, {command}. If it is another's, this notice ends when context-mcp next runs there."
    )


def choose_orphan(locations: Locations, given: str) -> Orphan:
    """Return the orphan that `given` names by its old root, folder or name. If it is empty, find this repository's.

    Raises a ContextError if there is no such orphan, or if it is not certain which one is meant.
    """
    if locations.database_url:
        raise RefusedError("A store on PostgreSQL stays in use wherever its repository is, so there is none to adopt.")
    found = orphans(locations)
    if given:
        return _named(locations, given, found)
    related = [orphan for orphan in found if orphan.is_related]
    if len(related) == 1 and related[0].root:
        return related[0]
    if not found:
        raise NotFoundError("No store has lost its root, so there is none to adopt.")
    listed = [f"  {orphan.name}  {orphan.root or '(root not recorded)'}" for orphan in (related or found)]
    advice = "It is not certain which store was this repository's. Name one: `context-mcp store adopt STORE`."
    raise RefusedError("\n".join([advice, *listed[:_MOST_LISTED]]))


def _named(locations: Locations, given: str, found: list[Orphan]) -> Orphan:
    path = os.path.realpath(given)
    for orphan in found:
        if orphan.name == folder_name(path) and _is_gone(path):
            return orphan._replace(root=path)
        if given == orphan.name or path == os.path.realpath(orphan.folder):
            return orphan
    if os.path.isdir(path) or os.path.isdir(os.path.join(locations.state, given)):
        raise RefusedError(
            f"{given} is not a store whose root is gone. To copy a store in use, see `context-mcp store export`."
        )
    raise UsageError(f"There is no store for {given}. Pass the repository's old path, or the name that `status` gives.")


def _without_origin(locations: Locations, folder: str) -> Orphan | None:
    """Judge a store from a version that did not record its root. Return None if it is not an orphan."""
    name = os.path.basename(folder)
    walk = _last_walk(os.path.join(locations.cache, "index", name))
    root = next((path for path in _possible_roots(locations, folder, walk) if folder_name(path) == name), "")
    if root and not _is_gone(root):
        return None
    if root and _is_same_tree(walk, root, locations.main_root):
        return Orphan(folder, root, _has_content(folder))
    return Orphan(folder, root, _ledger_fits(locations, folder, root) and _has_content(folder))


def _ledger_fits(locations: Locations, folder: str, root: str) -> bool:
    """Return whether half of the documents in a store's recent ledger are here, and some other sign links the two."""
    rows = _query(folder, "SELECT sections FROM ledger ORDER BY id DESC LIMIT 200")
    documents = {document_of(section) for sections in rows for section in json.loads(sections)}
    documents = {path for path in documents if not path.startswith(("memory:", "boot:"))}
    present = sum(os.path.isfile(os.path.join(locations.root, path)) for path in documents)
    kept_name = _readable_part(os.path.basename(folder)) == _readable_part(os.path.basename(locations.state_dir))
    kept_parent = os.path.dirname(root) == os.path.dirname(locations.main_root)
    is_hinted = kept_name or kept_parent or (bool(root) and present >= _DISTINCTIVE_DOCUMENTS)
    return is_hinted and 2 * present >= len(documents)


def _last_walk(index: str) -> dict[str, Any]:
    """Return the root and the fingerprints that such a version cached in `index`. Empty if it cached none."""
    with suppress(EOFError, ValueError, TypeError, LookupError):
        found = marshal.loads(read_cache(os.path.join(index, "walk.bin")) or b"")[2]
        return {"root": str(found["root"]), "fingerprints": {**found["sources"], **found["folders"]}}
    return {}


def _is_same_tree(walk: dict[str, Any], old_root: str, new_root: str) -> bool:
    """Return whether some path under `new_root` has the modification time that `walk` saw under `old_root`."""
    for path, known in walk.get("fingerprints", {}).items():
        inner = os.path.relpath(os.path.join(old_root, path), old_root)
        modified, is_settled, _ = str(known).partition(".")
        is_inside = not inner.startswith("..")
        if is_settled and is_inside and fingerprint(os.path.join(new_root, inner)).startswith(f"{modified}."):
            return True
    return False


def _possible_roots(locations: Locations, folder: str, walk: dict[str, Any]) -> Iterator[str]:
    """Yield guesses at a store's root. The digest in its folder's name confirms the right one."""
    name = os.path.basename(folder)
    if walk:
        yield walk["root"]
    for parent in upward(locations.main_root):
        for separator in "-_. ":
            yield os.path.join(parent, _readable_part(name).replace("-", separator))
    for worktree in _query(folder, "SELECT worktree FROM steps UNION SELECT worktree FROM contexts LIMIT 100"):
        yield from upward(worktree)


def _readable_part(name: str) -> str:
    """Return the name of a store's folder without the digest at its end."""
    return name.rpartition("-")[0]


def _is_gone(root: str) -> bool:
    """Return whether `root` no longer exists. One that we have no permission to look at is not gone."""
    try:
        return os.path.realpath(root, strict=True) != root  # A link left in its place leads to another store.
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        return False


def _has_content(folder: str) -> bool:
    return any(_query(folder, f"SELECT '' FROM {table} LIMIT 1") for table in ("ledger", "memories", "steps"))


def _query(folder: str, query: str) -> list[str]:
    """Return one column from another repository's store, without changing it. Empty if it cannot be read."""
    address = f"{Path(folder, STORE).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, timeout=0.1, uri=True)) as connection:
        return [value for (value,) in connection.execute(query)]
    return []
