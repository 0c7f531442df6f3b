"""Delete the indexes, histories, vectors and copies of git sources that nobody uses. All can be made again.

This runs once a day, in whichever process uses an index first. Other calls pay for one `stat`.
"""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from context_mcp.tree import last_walk
from context_mcp.tree.history.paths import LOCK_FILE
from context_mcp.tree.index.cache import ROOT_FILE, SCRATCH_PREFIX, is_own_folder, scratch_cache
from context_mcp.tree.index.vector_file import DAY_SECONDS, drop_unused_vectors
from context_mcp.tree.sources.git_copies import all_shelves

_UNUSED_DAYS = 30
_SCRATCH_DAYS = 1
_INDEX_NAME = r"[A-Za-z0-9-]+-[0-9a-f]{16}"
_RANDOM_SCRATCH_NAME = rf"{SCRATCH_PREFIX}[a-z0-9_]{{8}}"


_MARKER = "reclaimed"
_PERIOD_SECONDS = 86_400
_WORK_SECONDS = 0.5  # A person may be waiting. What is left is done by the next call.


def reclaim(cache: str, seconds: float) -> bool:
    """Clear out the cache folder `cache`, and the scratch indexes. Return False if `seconds` were not enough."""
    deadline = time.monotonic() + seconds
    for job in _jobs(Path(cache)):
        if time.monotonic() > deadline:
            return False
        with suppress(OSError, sqlite3.Error):  # It is locked, or is not ours to delete. Tomorrow will do.
            job()
    return True


def _jobs(cache: Path) -> Iterator[Callable[[], None]]:
    """Yield a function for each thing in the cache and each scratch folder, which deletes it if it is unused."""
    for shelf in all_shelves(str(cache)):  # First, so that the index goes with its copy.
        yield shelf.reclaim
    for folder in _children(cache / "index"):
        if re.fullmatch(_INDEX_NAME, folder.name):
            yield partial(_remove_if_root_is_gone, folder)
        elif folder.suffix == ".upkeep":  # The copy of a tree that a killed run left.
            yield partial(_remove_scratch, folder)
    for folder in _children(cache / "history"):
        if re.fullmatch(_INDEX_NAME, folder.name):
            yield partial(_remove_history_if_root_is_gone, folder)
    if is_own_folder(scratch_cache()):
        for folder in _children(Path(scratch_cache(), "index")):
            if re.fullmatch(_INDEX_NAME, folder.name):
                yield partial(_remove_if_root_is_gone, folder, _SCRATCH_DAYS)
    import tempfile

    for folder in _children(Path(tempfile.gettempdir())):
        if re.fullmatch(_RANDOM_SCRATCH_NAME, folder.name) and _holds_only_an_index(folder):
            yield partial(_remove_scratch, folder)
    for file in _children(cache / "vectors"):
        if file.suffix == ".sqlite3":
            yield partial(_reclaim_vectors, file)


def _remove_if_root_is_gone(folder: Path, most_idle_days: float = float("inf")) -> None:
    """Remove an index whose root is gone, or that has been idle too long. Age decides where the root is unknown."""
    root = _root_of(folder)
    if root is None:
        most_idle_days = min(most_idle_days, _UNUSED_DAYS)
    is_gone = root is not None and _is_gone(root)
    if not is_gone and _idle_days(*folder.iterdir()) <= most_idle_days:
        return
    from filelock import FileLock  # Slow to import, and a prompt hook seldom gets this far.

    with FileLock(f"{folder}.lock", timeout=0):
        if _is_open(folder / "catalog.sqlite3"):
            return
        import shutil

        shutil.rmtree(folder)
    if is_gone:  # Otherwise another process may be about to take the lock.
        for suffix in (".lock", ".indexer.lock"):
            Path(f"{folder}{suffix}").unlink(missing_ok=True)


def _remove_history_if_root_is_gone(folder: Path) -> None:
    """Remove a history whose root is gone, unless it is in use. Age decides where the root is unknown."""
    root = _root_of(folder)
    is_unused = _is_gone(root) if root else _idle_days(folder, *folder.iterdir()) > _UNUSED_DAYS
    if not is_unused or any(map(_is_open, folder.glob("*.sqlite3"))):
        return
    import shutil

    from filelock import FileLock

    FileLock(folder / LOCK_FILE, timeout=0).acquire().lock.release()  # Raises if a builder is at work.
    shutil.rmtree(folder)


def _remove_scratch(folder: Path) -> None:
    if _idle_days(folder, *folder.iterdir()) > _SCRATCH_DAYS and not any(map(_is_open, _catalogs(folder))):
        import shutil

        shutil.rmtree(folder)


def _reclaim_vectors(file: Path) -> None:
    """Drop a file's unused vectors, or the whole file if it has not been used at all."""
    status = file.stat()
    # An earlier release wrote nothing when it read vectors, so the time of access counts as well.
    if time.time() - max(status.st_mtime, status.st_atime) <= _UNUSED_DAYS * DAY_SECONDS:
        drop_unused_vectors(str(file), _UNUSED_DAYS)
    elif not _is_open(file):
        file.unlink()


def _root_of(folder: Path) -> str | None:
    """Return the root that the index in `folder` belongs to, or None if it does not say."""
    with suppress(OSError):
        if recorded := (folder / ROOT_FILE).read_bytes():
            return os.fsdecode(recorded)
    return last_walk.root_of(str(folder))


def _is_gone(root: str) -> bool:
    """Return whether a root no longer exists. Raises OSError if it merely cannot be reached."""
    try:
        os.stat(root)
    except (FileNotFoundError, NotADirectoryError):
        return True
    return False


def _is_open(database: Path) -> bool:
    """Whether any process has this database open. In WAL mode, even an idle connection holds a shared lock."""
    if not database.is_file():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
    return False


def _holds_only_an_index(folder: Path) -> bool:
    """Return whether a folder is surely ours. The temporary folder is shared, so its name does not show that."""
    names = {child.name for child in _children(folder)}
    return is_own_folder(str(folder)) and names <= {"index", "index.lock"} and bool(_catalogs(folder))


def _catalogs(folder: Path) -> list[Path]:
    return [*folder.glob("index/catalog.sqlite3"), *folder.glob("index/*/catalog.sqlite3")]


def _idle_days(*paths: Path) -> float:
    """Return the days since any of these was written."""
    return (time.time() - max((path.lstat().st_mtime for path in paths), default=0)) / DAY_SECONDS


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def reclaim_if_due(index_folder: str) -> None:
    """Clear out the cache folder that holds `index_folder`, unless that was done within the last day."""
    cache, name = os.path.split(os.path.dirname(index_folder))
    if name != "index":  # The index of upkeep's copy of a tree, which lies in no cache folder of its own.
        return
    marker = os.path.join(cache, _MARKER)
    with suppress(OSError):
        if abs(time.time() - os.stat(marker).st_mtime) < _PERIOD_SECONDS:
            return
    with suppress(OSError):
        with open(marker, "w"):  # First, so that other processes do not start on the same work.
            os.utime(marker)
        if not reclaim(cache, _WORK_SECONDS):
            os.unlink(marker)
