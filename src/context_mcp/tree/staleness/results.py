"""Keep the outcome of the last scan, and give it out without waiting for git. This imports nothing heavy.

In each function, `folder` is the folder of the tree's index.
"""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple

from context_mcp.base.background import start_module
from context_mcp.base.files import fingerprint, read_cache, write_cache
from context_mcp.tree.history.paths import git_fingerprint
from context_mcp.tree.listing import Scope

FORMAT = 3  # Raise it when a scan would give other results.
_FILE = f"stale-{FORMAT}.json"
# Only a scan sees an uncommitted change to the code, so one is repeated after this long, if documents are being read.
_RESCAN_SECONDS = 120
_RESCAN_MARKED_SECONDS = 5  # For a document with a mark, which an agent may be mending.
_RETRY_SECONDS = 60  # After a scan that could not save its results.


class Removal(NamedTuple):
    """How a path or a name left the code."""

    commit: str  # Empty if the change is not committed yet.
    source: str  # The path itself, or the file that defined the name.
    new_name: str  # Empty unless it was plainly renamed.
    is_recorded: bool = True  # False for a path that is not there, and that git never had either.

    def describe(self) -> str:
        """Return words such as "renamed to `x` in 1a2b3c4d"."""
        change = f"renamed to `{self.new_name}`" if self.new_name else "removed"
        return f"{change} in {self.commit[:8] or 'an uncommitted change'}"


class StaleName(NamedTuple):
    """One line's mention of something that the code no longer has."""

    line: int
    name: str  # As the document writes it.
    is_path: bool
    line_text: str
    removal: Removal


class Results(NamedTuple):
    """What one scan found, with the fingerprints of what it rests on."""

    names: dict[str, list[StaleName]]  # By document.
    git_fingerprint: str
    fingerprints: dict[str, str]  # Of the source of each removal.
    time: float


def cache_file(folder: str, name: str) -> str:
    """Return the path of one of our files. They lie with the root's history, which outlasts a rebuilt index."""
    indexes, root_name = os.path.split(folder)
    return os.path.join(os.path.dirname(indexes), "history", root_name, name)


def save_results(folder: str, results: Results) -> None:
    """Replace the saved results, if the cache can be written."""
    write_cache(cache_file(folder, _FILE), json.dumps(results).encode())


def load_results(folder: str) -> Results:
    """Return the saved results. They are empty if there are none."""
    with suppress(ValueError, TypeError):
        rows, git_print, fingerprints, scanned = json.loads(read_cache(cache_file(folder, _FILE)) or b"")
        names = {
            path: [StaleName._make([*row[:-1], Removal(*row[-1])]) for row in found] for path, found in rows.items()
        }
        return Results(names, git_print, fingerprints, scanned)
    return Results({}, "", {}, 0)


def still_stale(root: str, results: Results, path: str, text: str) -> list[StaleName]:
    """Return a document's stale names, at the lines where `text` now has them.

    A name is left out if its line or its source file has changed since the scan, since it may have been mended.
    """
    by_text: dict[str, dict[str, StaleName]] = {}
    for stale in results.names.get(path, ()):
        source = stale.removal.source
        if fingerprint(os.path.join(root, source)) == results.fingerprints.get(source):
            by_text.setdefault(stale.line_text, {})[stale.name] = stale
    if not by_text:
        return []
    lines = text.split("\n")
    known = [stale for stale in results.names[path] if stale.name in by_text.get(stale.line_text, ())]
    if all(lines[stale.line - 1 : stale.line] == [stale.line_text] for stale in known):
        return known
    numbered = enumerate(lines, 1)
    return [stale._replace(line=number) for number, line in numbered for stale in by_text.get(line, {}).values()]


class LiveStaleness:
    """The source of one root's stale names, for callers that must not wait. Threads may share it."""

    def __init__(self, root: str, folder: str) -> None:
        self._root = root
        self._folder = folder
        self._scanning = threading.Lock()
        self._next_scan = 0.0

    def read(self, scope: Scope, texts: dict[str, str]) -> dict[str, list[StaleName]]:
        """Return the stale names known so far in these documents, given by path. Starts a scan if one is due."""
        current = git_fingerprint(self._root)
        if not current or not any("`" in text or "/" in text for text in texts.values()):
            return {}
        results = load_results(self._folder)
        is_marked = any(path in results.names for path in texts)
        is_old = abs(time.time() - results.time) > (_RESCAN_MARKED_SECONDS if is_marked else _RESCAN_SECONDS)
        if is_old or current != results.git_fingerprint:
            self._start_scan(scope)
        return {path: still_stale(self._root, results, path, text) for path, text in texts.items()}

    def _start_scan(self, scope: Scope) -> None:
        """Start a process, which can outlive a command, and does not compete with a server's calls."""
        if time.monotonic() < self._next_scan or not self._scanning.acquire(blocking=False):
            return
        arguments = self._root, self._folder, json.dumps(astuple(scope))
        process = None
        with suppress(OSError):
            process = start_module("context_mcp.tree.staleness.scanning", *arguments, folder=os.path.abspath(os.sep))

        def finish() -> None:
            if process is None or process.wait() != 0:
                self._next_scan = time.monotonic() + _RETRY_SECONDS
            self._scanning.release()

        threading.Thread(target=finish, name="staleness", daemon=True).start()
