"""Keep the copies of git sources in the cache. Nothing here runs git or uses the network.

Each address and ref has one `Shelf`, which every repository shares:

    current/files/    the files of one commit
    current/commit    that commit's id. Its time is when the remote was last found to be there
    users/            a file for each entry that names the copy, touched on each day that it is read
    work-*/           an update that is under way, or was killed
    previous/         the last copy, for the instant in which `current` is replaced

The files keep their path from one commit to the next. So they keep their index too, which then parses only those whose
text has changed.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from context_mcp.base.errors import SourceError
from context_mcp.base.files import digest, rename, write_atomically
from context_mcp.base.locations import folder_name
from context_mcp.config.git_addresses import address_problem, ref_problem
from context_mcp.config.sources import SourceEntry
from context_mcp.tree.sources.copy import Copy

FILES = "files"

_SHELVES = "git"
_DAY_SECONDS = 86_400
_UNUSED_DAYS = 90  # Longer than for an index, since only a person can have a copy fetched again.
_SWAP_SECONDS = 0.05


class Shelf:
    """The cache's folder for one address and ref. Readers take no lock. Whatever changes the copy holds `locked`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._current = os.path.join(folder, "current")
        self._previous = os.path.join(folder, "previous")
        self._users = os.path.join(folder, "users")

    @classmethod
    def of(cls, entry: SourceEntry, cache: str) -> "Shelf":
        """Return the shelf of a git source. Raises SourceError if its address or its ref may not be given to git."""
        if problem := address_problem(entry.table.git) or ref_problem(entry.table.ref):
            raise SourceError("has an unusable address or ref", f"The source {entry.name} is refused: {problem}.")
        return cls(os.path.join(os.path.realpath(cache), _SHELVES, folder_name(f"{entry.address} {entry.table.ref}")))

    def copy(self) -> Copy | None:
        """Return the latest whole copy, or None if there is none."""
        if copy := _copy_in(self._current):
            return copy
        if os.path.isdir(self._previous):  # An update is between its two renames, or was killed there.
            time.sleep(_SWAP_SECONDS)
        return _copy_in(self._current) or _copy_in(self._previous)

    def note_use(self, entry: SourceEntry) -> None:
        """Record that `entry` uses the copy, so that it is not reclaimed. This writes once a day at most."""
        marker = self._marker(entry)
        with suppress(OSError):
            if not os.path.exists(marker) or _idle_days(marker) > 1:
                write_atomically(marker, b"")

    @contextmanager
    def locked(self, wait_seconds: float) -> Iterator[None]:
        """Keep other updates out, and clear up after any that was killed. Raises TimeoutError, or another OSError."""
        from filelock import FileLock

        os.makedirs(os.path.dirname(self._folder), mode=0o700, exist_ok=True)
        with FileLock(f"{self._folder}.lock", timeout=wait_seconds):
            self._tidy()
            try:
                yield
            finally:
                self._tidy()

    def new_work_folder(self) -> str:
        """Create a folder that lasts until the lock is released. Its name is new: a killed update's git may live on."""
        folder = os.path.join(self._folder, f"work-{os.urandom(6).hex()}")
        os.makedirs(folder)
        return folder

    def replace(self, prepared: str, commit: str) -> None:
        """Make the folder `prepared`, which holds a commit's files in `FILES`, the current copy."""
        write_atomically(os.path.join(prepared, "commit"), commit.encode())
        if os.path.isdir(self._current):
            rename(self._current, self._previous)
        rename(prepared, self._current)

    def confirm(self) -> None:
        """Record that the remote still has the current copy's commit."""
        os.utime(os.path.join(self._current, "commit"))

    def release(self, entry: SourceEntry) -> None:
        """Record that `entry` is gone, and delete the copy unless another entry uses it."""
        with suppress(OSError):
            os.unlink(self._marker(entry))
        with suppress(OSError):  # An update is under way, so the copy is wanted.
            self.reclaim()

    def reclaim(self) -> None:
        """Delete the copy if no entry has used it for a long time. Raises OSError if it is being updated."""
        with self.locked(0):
            if all(_idle_days(marker) > _UNUSED_DAYS for marker in _paths_in(self._users)):
                # Renamed first, so that no reader is served a copy that is half deleted.
                with suppress(FileNotFoundError):
                    rename(self._current, os.path.join(self.new_work_folder(), "unused"))
                _delete(self._folder)

    def _marker(self, entry: SourceEntry) -> str:
        return os.path.join(self._users, digest(ascii((entry.base, entry.name))))

    def _tidy(self) -> None:
        if not os.path.isdir(self._current) and os.path.isdir(self._previous):
            rename(self._previous, self._current)
        for path in _paths_in(self._folder):
            if path not in (self._current, self._users):
                _delete(path)
        with suppress(OSError):  # It is empty if the first fetch failed.
            os.rmdir(self._folder)


def git_copy(entry: SourceEntry, cache: str) -> Copy:
    """Return the copy of a git source. Raises SourceError if there is none."""
    shelf = Shelf.of(entry, cache)
    copy = shelf.copy()
    if copy is None:
        raise SourceError(
            "awaits `context-mcp source update`",
            f"The source {entry.name} has not been fetched. Run `context-mcp source update {entry.name}`.",
        )
    shelf.note_use(entry)
    return copy


def all_shelves(cache: str) -> list[Shelf]:
    """Return every shelf in the cache."""
    return [Shelf(path) for path in _paths_in(os.path.join(cache, _SHELVES)) if os.path.isdir(path)]


def _copy_in(folder: str) -> Copy | None:
    files = os.path.join(folder, FILES)
    with suppress(OSError, ValueError), open(os.path.join(folder, "commit"), encoding="ascii") as file:
        if os.path.isdir(files):
            return Copy(files, file.read(), os.fstat(file.fileno()).st_mtime)
    return None


def _idle_days(path: str) -> float:
    return (time.time() - os.stat(path).st_mtime) / _DAY_SECONDS


def _paths_in(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _delete(folder: str) -> None:
    import shutil

    if os.name == "nt":  # Git's objects are read-only, and Windows deletes no such file.
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(OSError):
                    os.chmod(os.path.join(parent, name), 0o600)
    shutil.rmtree(folder, ignore_errors=True)
