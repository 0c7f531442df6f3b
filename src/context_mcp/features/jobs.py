"""Unattended jobs: one of a name at a time in a worktree, and a failure remembered even if the job is killed.

A job leaves a note while it runs. A note whose lock is free is a dead job's, and becomes a `failure` memory.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, RefusedError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.store.memories import visible

_NOTE, _LOCK = ".note", ".lock"
_LOCK_WAIT_SECONDS = 1  # A boot may be looking at the lock.
_LONGEST_BYTES = 600


def job_file(workspace: Workspace, name: str, folder: str) -> str:
    """The stem of a job's files, which lie beside the store."""
    jobs = os.path.join(workspace.locations.state_dir, "jobs")
    os.makedirs(jobs, mode=0o700, exist_ok=True)
    return os.path.join(jobs, digest(ascii((name, folder)))[:24])


class Job:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self._title = f"`{name}` in {os.path.basename(workspace.locations.root)}"
        self.stem = job_file(workspace, name, workspace.locations.root)

    def doing(self, what: str) -> None:
        """Should the job be killed now, this is what it was at, such as "at step 3"."""
        text = f"{self._title} was killed {what}. `context-mcp {self._name}` takes it up again."
        write_atomically(self.stem + _NOTE, text.encode("utf-8", "replace"))

    def failed(self, why: str) -> None:
        _remember(self._workspace, f"{self._title} failed: {why}")

    def succeeded(self) -> None:
        """Its earlier failures are dealt with."""
        from context_mcp.features.memory.api import finish

        with self._workspace.store.transaction(write=False) as connection:
            failures = [one for one in visible(connection, None, "") if one.kind == "failure" and not one.principal]
        openings = f"{self._title} failed: ", f"{self._title} was killed "
        finish(self._workspace, None, [one.id for one in failures if one.text.startswith(openings)])


@contextmanager
def job(workspace: Workspace, name: str) -> Iterator[Job]:
    """`name` is the command that starts it. An exception is remembered as its failure."""
    from filelock import FileLock, Timeout

    running = Job(workspace, name)
    try:
        held = FileLock(running.stem + _LOCK).acquire(_LOCK_WAIT_SECONDS)
    except Timeout:
        raise RefusedError(f"Another `{name}` is under way in this worktree. Wait for it, or end it.") from None
    with held:
        _take_note(workspace, running.stem)
        running.doing("as it started")
        try:
            yield running
        except BaseException as error:
            running.failed(str(error) or type(error).__name__)
            os.remove(running.stem + _NOTE)
            raise
        os.remove(running.stem + _NOTE)


def remember_killed(workspace: Workspace) -> None:
    """Costs one look at a folder, unless a job is running or has died."""
    jobs = os.path.join(workspace.locations.state_dir, "jobs")
    for name in os.listdir(jobs) if os.path.isdir(jobs) else ():
        if name.endswith(_NOTE):
            from filelock import FileLock

            stem = os.path.join(jobs, name.removesuffix(_NOTE))
            with suppress(OSError, ContextError), FileLock(stem + _LOCK, timeout=0):  # Its Timeout is an OSError.
                _take_note(workspace, stem)


def _take_note(workspace: Workspace, stem: str) -> None:
    with suppress(FileNotFoundError):
        with open(stem + _NOTE, encoding="utf-8", errors="replace") as file:
            _remember(workspace, file.read())
        os.remove(stem + _NOTE)


def _remember(workspace: Workspace, text: str) -> None:
    from context_mcp.features.memory.api import remember

    most = min(_LONGEST_BYTES, workspace.config.limits.memory_bytes)
    kept = redact(" ".join(text.replace("\0", "").split())).encode("utf-8", "replace")[:most]
    remember(workspace, Caller("cli"), "failure", kept.decode("utf-8", "ignore"), importance=4)
