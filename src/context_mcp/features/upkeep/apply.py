"""What a person does with a proposal: apply it, or dismiss it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from context_mcp.base.errors import ContextError, RefusedError
from context_mcp.base.files import inside
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import job_file
from context_mcp.features.upkeep.duplicates import merge
from context_mcp.features.upkeep.merging import Conflict, carry_over
from context_mcp.features.upkeep.reports import Data, keep, kept_report, numbered
from context_mcp.store import upkeep
from context_mcp.tree.editing import TextFile
from context_mcp.tree.rewriting import rewrite


class Busy(RefusedError):
    """Somebody holds the lock."""


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """The system lets go of it when its holder dies, so it is never stale."""
    lock = FileLock(f"{job_file(workspace, 'upkeep report', workspace.locations.root)}.lock")
    try:
        held = lock.acquire(workspace.config.upkeep.lock_wait_seconds)
    except Timeout:
        raise Busy("Another upkeep holds the lock. Try again when it has ended.") from None
    with held:
        yield


@contextmanager
def acting_on(workspace: Workspace, rank: int, *states: str) -> Iterator[tuple[Data, Data]]:
    """A proposal in one of `states`, and its work. What is changed in it is kept. The caller holds the lock."""
    report, work = kept_report(workspace)
    proposal = numbered(report, rank)
    if proposal["state"] not in states:
        raise RefusedError(f"Proposal {rank} is already {proposal['state']}. `upkeep show` lists the others.")
    yield proposal, work[rank - 1]
    keep(workspace, report, work)


def apply(workspace: Workspace, rank: int) -> Data:
    with locked(workspace), acting_on(workspace, rank, "open", "delegated") as (proposal, work):
        write_files(workspace.locations.root, work["files"])
        merge(workspace, work["merges"])
        proposal["state"] = "applied"
    return proposal


def dismiss(workspace: Workspace, rank: int) -> Data:
    with locked(workspace), acting_on(workspace, rank, "open", "delegated", "dismissed") as (proposal, work):
        with workspace.store.transaction() as connection:
            upkeep.dismiss(connection, work["keys"])
        proposal["state"] = "dismissed"
    return proposal


def write_files(root: str, changes: list[Data]) -> None:
    """All of them, or none."""
    files = [_edited(root, **change) for change in changes]
    written: list[tuple[Path, bytes | None]] = []
    try:
        for file in files:
            path = Path(root, file.path)
            original = path.read_bytes() if file.exists else None
            file.save()
            written.append((path, original))
    except (ContextError, OSError, KeyboardInterrupt):
        for path, original in written:
            if original is None:
                path.unlink(missing_ok=True)
            else:
                rewrite(str(path), original)
        raise


def _edited(root: str, path: str, before: str | None, after: str) -> TextFile:
    if inside(root, path) != path:
        raise RefusedError(f"{path} is reached through a link, so nothing was applied. Remove the link.")
    file = TextFile.open(root, path)
    try:
        if before is not None and not file.exists:
            raise Conflict
        carry_over(file, _lines(before or ""), _lines(after))
    except Conflict:
        raise RefusedError(
            f"{path} has changed, and the patch no longer fits, so nothing was applied. "
            "`context-mcp upkeep --force` proposes afresh."
        ) from None
    return file


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
