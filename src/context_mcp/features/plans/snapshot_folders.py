"""Where the snapshots of steps lie, and their removal.

Beside the store, `snapshots/ID` is a folder of git objects for the state in which step ID started. Earlier releases
kept one folder, `objects`, with a copy of every untracked file.
"""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of, common_git_folder
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import job_file
from context_mcp.store import steps
from context_mcp.store.steps import Step

_FOLDER, _EARLIER_FOLDER = "snapshots", "objects"
_SCRATCH_SECONDS = 3600  # One that is older was left by a killed process.


def step_folder(workspace: Workspace, step_id: int) -> str:
    return os.path.join(workspace.locations.state_dir, _FOLDER, str(step_id))


def run_marker(workspace: Workspace, worktree: str) -> str:
    """Return the file that exists while `plan run` works in `worktree`, or has left reviews to be held there."""
    return f"{job_file(workspace, 'plan run', worktree)}.since"


@contextmanager
def scratch_folder(workspace: Workspace) -> Iterator[str]:
    parent = os.path.join(workspace.locations.state_dir, _FOLDER)
    os.makedirs(parent, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield folder


def reclaim(workspace: Workspace) -> None:
    """Delete every snapshot that no step needs any more. It opens the store only if there are snapshots."""
    parent = os.path.join(workspace.locations.state_dir, _FOLDER)
    earlier = os.path.join(workspace.locations.state_dir, _EARLIER_FOLDER)
    names = os.listdir(parent) if os.path.isdir(parent) else []  # Before the steps are read, as one may be starting.
    if not names and not os.path.isdir(earlier):
        return
    with workspace.store.transaction(write=False) as connection:
        needed = {str(step.id): step for step in steps.all_steps(connection) if _needs_snapshot(workspace, step)}
    for name in set(names) - needed.keys():
        with suppress(OSError):  # Another process may be doing the same.
            path = os.path.join(parent, name)
            if name.isdecimal() or os.path.getmtime(path) < time.time() - _SCRATCH_SECONDS:
                _remove(path)
    if os.path.isdir(earlier):
        with suppress(OSError):
            for step in needed.values():
                _carry_over(workspace, step, earlier)
            _remove(earlier)


def _needs_snapshot(workspace: Workspace, step: Step) -> bool:
    if step.status == "done":  # A reviewer may yet be sent its diff.
        return bool(step.worktree) and os.path.exists(run_marker(workspace, step.worktree))
    return step.status in ("open", "active", "waiting")


def _carry_over(workspace: Workspace, step: Step, earlier: str) -> None:
    """Copy the step's tree objects, which hold names and hashes only, from an earlier release's folder to its own."""
    checkout = checkout_of(step.worktree) if step.base else None
    if checkout is None or os.path.isdir(step_folder(workspace, step.id)):
        return
    theirs = os.path.join(common_git_folder(checkout), "objects")
    if not os.path.isdir(theirs):
        theirs = os.path.join(checkout, (git(checkout, "rev-parse", "--git-path", "objects") or "").strip())
    variables = {"GIT_OBJECT_DIRECTORY": earlier, "GIT_ALTERNATE_OBJECT_DIRECTORIES": theirs}
    listing = git(checkout, "ls-tree", "-r", "-d", "-z", step.base, variables=variables)
    if listing is None:
        return
    with scratch_folder(workspace) as scratch:
        objects = os.path.join(scratch, "objects")
        os.mkdir(objects)
        for tree in {step.base, *(entry.split()[2] for entry in listing.split("\0") if entry)}:
            source = os.path.join(earlier, tree[:2], tree[2:])
            if os.path.isfile(source):  # Otherwise the repository has it.
                os.makedirs(os.path.join(objects, tree[:2]), exist_ok=True)
                shutil.copyfile(source, os.path.join(objects, tree[:2], tree[2:]))
        os.rename(objects, step_folder(workspace, step.id))


def _remove(folder: str) -> None:
    if os.name == "nt":  # Git makes its objects read-only, and Windows deletes no such file.
        for parent, _, names in os.walk(folder):
            for name in names:
                os.chmod(os.path.join(parent, name), stat.S_IWRITE)
    shutil.rmtree(folder)
