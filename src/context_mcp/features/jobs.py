"""Run an unattended job, such as `plan run`, once at a time in a worktree, and remember if it fails.

A job holds a lock file while it runs, and keeps a note beside it that says what it is doing. A note whose lock is
free was left by a killed job. It becomes a `failure` memory, which the next conversation's bundle shows.

`filelock` and the memory feature are slow to import, so they load only when a job runs or has died.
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

_NOTE = ".note"
_LOCK = ".lock"
_LOCK_WAIT_SECONDS = 1  # A boot may be looking at the lock.
_LONGEST_BYTES = 600


def job_file(workspace: Workspace, name: str, folder: str) -> str:
    """Return the path, without a suffix, of the files that the job `name` keeps for `folder`."""
    jobs = os.path.join(workspace.locations.state_dir, "jobs")
    os.makedirs(jobs, mode=0o700, exist_ok=True)
    return os.path.join(jobs, digest(ascii((name, folder)))[:24])


class Job:
    """A running job, through which it reports its progress and its outcome. Get one from `job`."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self._title = f"`{name}` in {os.path.basename(workspace.locations.root)}"
        self.stem = job_file(workspace, name, workspace.locations.root)

    def doing(self, what: str) -> None:
        """Note where the job is, such as "at step 3", for the memory that is made if it is killed."""
        text = f"{self._title} was killed {what}. `context-mcp {self._name}` takes it up again."
        write_atomically(self.stem + _NOTE, text.encode("utf-8", "replace"))

    def failed(self, why: str) -> None:
        """Remember that the job failed, and why."""
        _remember(self._workspace, f"{self._title} failed: {why}")

    def succeeded(self) -> None:
        """Mark the memories of this job's earlier failures as finished."""
        from context_mcp.features.memory.api import finish

        with self._workspace.store.transaction(write=False) as connection:
            memories = visible(connection, None, "")
        failures = [memory for memory in memories if memory.kind == "failure" and not memory.principal]
        openings = f"{self._title} failed: ", f"{self._title} was killed "
        finish(self._workspace, None, [memory.id for memory in failures if memory.text.startswith(openings)])


@contextmanager
def job(workspace: Workspace, name: str) -> Iterator[Job]:
    """Run the block as the job `name`, which is the command that starts it.

    An exception is remembered as the job's failure. Raises RefusedError if the job is already running in this
    worktree.
    """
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
    """Make a memory of each job that was killed. With no job running or dead, it only lists a folder."""
    jobs = os.path.join(workspace.locations.state_dir, "jobs")
    if not os.path.isdir(jobs):
        return
    for name in os.listdir(jobs):
        if name.endswith(_NOTE):
            from filelock import FileLock

            stem = os.path.join(jobs, name.removesuffix(_NOTE))
            with suppress(OSError, ContextError), FileLock(stem + _LOCK, timeout=0):  # Its Timeout is an OSError.
                _take_note(workspace, stem)


def _take_note(workspace: Workspace, stem: str) -> None:
    """Turn the note of a killed job, if there is one, into a memory. The caller holds the job's lock."""
    with suppress(FileNotFoundError):
        with open(stem + _NOTE, encoding="utf-8", errors="replace") as file:
            _remember(workspace, file.read())
        os.remove(stem + _NOTE)


def _remember(workspace: Workspace, text: str) -> None:
    from context_mcp.features.memory.api import remember

    most = min(_LONGEST_BYTES, workspace.config.limits.memory_bytes)
    kept = redact(" ".join(text.replace("\0", "").split())).encode("utf-8", "replace")[:most]
    remember(workspace, Caller("cli"), "failure", kept.decode("utf-8", "ignore"), importance=4)
