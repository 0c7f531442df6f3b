"""Tell a claim whose verifier is at work from one whose verifier has died.

A verifier holds a lock and leaves a note beside it. A note whose lock is free was left by a dead one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from context_mcp.core.workspace import Workspace
from context_mcp.store.steps import Step

_NOTE, _LOCK = ".note", ".lock"


@contextmanager
def verifying(workspace: Workspace, step: Step) -> Iterator[None]:
    """Mark the step's attempt as being verified. The note stays if the block does not run to its end."""
    from filelock import FileLock

    os.makedirs(_folder(workspace), mode=0o700, exist_ok=True)
    stem = os.path.join(_folder(workspace), f"{step.id}-{step.attempt}-{os.urandom(8).hex()}")
    with FileLock(stem + _LOCK, timeout=0):
        os.close(os.open(stem + _NOTE, os.O_CREAT | os.O_WRONLY, 0o600))
        yield
        _remove(stem + _NOTE)
    _remove(stem + _LOCK)


def take_abandoned(workspace: Workspace) -> set[tuple[int, int]]:
    """Return the step id and attempt of each claim that has lost its verifier, and forget those claims."""
    folder = _folder(workspace)
    dead, alive = set(), set()
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if not name.endswith(_NOTE):
            continue
        from filelock import FileLock, Timeout

        stem = os.path.join(folder, name.removesuffix(_NOTE))
        step_id, attempt = map(int, name.split("-")[:2])
        try:
            with FileLock(stem + _LOCK, timeout=0), suppress(FileNotFoundError):  # It may just have finished.
                os.remove(stem + _NOTE)
                dead.add((step_id, attempt))
        except Timeout:
            alive.add((step_id, attempt))
        else:
            _remove(stem + _LOCK)
    return dead - alive


def _folder(workspace: Workspace) -> str:
    return os.path.join(workspace.locations.state_dir, "claims")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
