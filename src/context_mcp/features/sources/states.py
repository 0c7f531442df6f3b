"""Tell a person how each source stands: its version, its age, its size, or why it is not served."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of
from context_mcp.base.plurals import ago, counted
from context_mcp.config.sources import SourceEntry
from context_mcp.core.source_listing import served_documents
from context_mcp.core.sources import OpenSource
from context_mcp.core.workspace import Workspace


class SourceState(NamedTuple):
    """One source, as `source list` and `status` show it."""

    name: str
    kind: str  # "folder", "git" or "package".
    location: str  # As it is written, without any credentials.
    ref: str
    folder: str
    is_personal: bool
    push: bool
    trusted: bool
    version: str = ""  # A package's version, or a commit. A folder has one if it is in a checkout of its own.
    updated: float | None = None  # When it was fetched or installed; for a folder, when a document last changed.
    documents: int = 0
    size_bytes: int = 0  # Of those documents.
    problem: str = ""  # Why it is not served, with the remedy.

    @property
    def age_seconds(self) -> int | None:
        """How long ago it was `updated`."""
        return None if self.updated is None else max(0, round(time.time() - self.updated))

    def as_json(self) -> dict[str, Any]:
        """Return the fields, and the age, as `--json` prints them."""
        fields = {key.removeprefix("is_"): value for key, value in self._asdict().items()}
        return fields | {"age_seconds": self.age_seconds}

    def summary(self) -> str:
        """Return one line, without the name: what the source is, and how it stands."""
        return f"{self.origin()}: {self.standing()}"

    def origin(self) -> str:
        """Return what its entry says, such as "git ../handbook.git at main (push)"."""
        marks = [mark for mark, applies in (("personal", self.is_personal), ("push", self.push)) if applies]
        text = f"{self.kind} {self.location}"
        if self.ref:
            text += f" at {self.ref}"
        if self.folder:
            text += f", only {self.folder}"
        return f"{text} ({', '.join(marks)})" if marks else text

    def standing(self) -> str:
        """Return its version, age and size, or else its problem."""
        if self.problem:
            return self.problem
        parts = []
        if self.version:
            parts.append(f"version {self.version}" if self.kind == "package" else f"commit {self.version[:12]}")
        if self.age_seconds is not None:
            verb = {"folder": "changed", "git": "fetched", "package": "installed"}[self.kind]
            parts.append(f"{verb} {ago(self.age_seconds)}")
        return ", ".join([*parts, counted(self.documents, "document"), _size(self.size_bytes)])


def source_states(workspace: Workspace, caller: Caller) -> list[SourceState]:
    """Return the state of each source that the caller may read, and then of any that one of the user's replaces.

    Each is indexed if need be. None is fetched.
    """
    visible = workspace.sources.visible_to(caller)
    replaced = [entry for entry in workspace.sources.of_repository() if entry not in visible]
    problem = "It is not served, since your own source of this name takes its place."
    return [*states_of(workspace, caller, visible), *(_declared(entry, problem) for entry in replaced)]


def states_of(workspace: Workspace, caller: Caller, entries: Sequence[SourceEntry]) -> list[SourceState]:
    """Return the state of each of these sources, in their order."""
    reading = workspace.sources.read_each(entries, caller, lambda source: _measured(source, workspace.locations.root))
    states = {source.entry: state for source, state in reading.values}
    states |= {entry: _declared(entry, str(error)) for entry, error in reading.errors}
    return [states[entry] for entry in entries]


def _declared(entry: SourceEntry, problem: str = "") -> SourceState:
    table = entry.table
    return SourceState(
        entry.name,
        entry.kind,
        entry.location,
        table.ref,
        table.folder,
        entry.is_personal,
        table.push,
        entry.trusted,
        problem=problem,
    )


def _measured(source: OpenSource, root: str) -> SourceState:
    copy = source.copy
    files = []
    paths = source.live.read(served_documents)
    for path in paths:
        with suppress(OSError):
            files.append(os.lstat(os.path.join(copy.folder, path)))
    if source.entry.kind == "folder":
        copy = copy._replace(updated=max((file.st_mtime for file in files), default=None))
        if checkout_of(copy.folder) not in (None, checkout_of(root)):
            copy = copy._replace(version=(git(copy.folder, "rev-parse", "--verify", "HEAD") or "").strip())
    return _declared(source.entry)._replace(
        version=copy.version, updated=copy.updated, documents=len(files), size_bytes=sum(file.st_size for file in files)
    )


def _size(size_bytes: int) -> str:
    if size_bytes < 1000:
        return counted(size_bytes, "byte")
    return f"{size_bytes / 1e3:.0f} kB" if size_bytes < 1e6 else f"{size_bytes / 1e6:.1f} MB"
