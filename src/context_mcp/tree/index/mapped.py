"""Notice that a file mapped into memory has been cut short. Reading past its new end would be fatal (SIGBUS)."""

import os
from contextlib import suppress


class MappedFiles:
    """The sizes of one index's mapped files: tantivy's segments, and the shared memory of SQLite."""

    def __init__(self) -> None:
        self._known: dict[str, os.stat_result] = {}

    def note(self, folder: str) -> None:
        """Record the files of the index in `folder`, which has just been opened or has moved on."""
        search = os.path.join(folder, "search")
        segments = [os.path.join(search, name) for name in os.listdir(search) if not name.endswith((".json", ".lock"))]
        self._known = {}
        for path in (os.path.join(folder, "catalog.sqlite3-shm"), *segments):
            with suppress(FileNotFoundError):  # Merged away since it was listed.
                self._known[path] = os.stat(path)

    def pad_truncated(self) -> bool:
        """Give each truncated file its length back, in zeros, so that it is safe to close. Return whether any was."""
        found = False
        for path, known in self._known.items():
            with suppress(FileNotFoundError):  # A deleted file stays whole for whoever has mapped it.
                now = os.stat(path)
                if now.st_ino == known.st_ino and now.st_size < known.st_size:
                    os.truncate(path, known.st_size)
                    found = True
        return found

    def forget(self) -> None:
        self._known = {}
