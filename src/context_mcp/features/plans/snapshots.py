"""Name the state of a working tree by a hash, and compare it with the state in which a step started.

A snapshot is a git tree whose files are named and hashed, but not copied. Nothing is written into the repository, and
none of its filters, hooks or diff programs is run.

Beside the store, `snapshots/ID` is a folder of git objects for the state in which step ID started. `reclaim` deletes
those that are no longer needed. Earlier releases kept one folder, `objects`, with a copy of every untracked file.
"""

import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256

from context_mcp.base.files import encodable, rename
from context_mcp.base.git import GitError, git, without_programs
from context_mcp.base.locations import checkout_of, common_git_folder, git_folder
from context_mcp.base.redaction import is_secret_file, redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import job_file
from context_mcp.store import steps
from context_mcp.store.steps import Step

_PLAIN = "sha256:"  # Begins the id of a snapshot that was taken without git.
_MOST_CHANGED = 500
_LARGEST_COPY_BYTES = 1_000_000
_BATCH_CHARACTERS = 24_000 if os.name == "nt" else 100_000  # Of the paths on one command line.
_OPTIONS = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
_FOLDER = "snapshots"
_EARLIER_FOLDER = "objects"
_SCRATCH_SECONDS = 3600  # One that is older was left by a killed process.


class _GitFailedError(Exception):
    """Git is absent, refuses the folder, or could not do what was asked."""


class _Git:
    """Git with an index and an object folder of our own, and with the repository's programs switched off."""

    def __init__(self, root: str, scratch: str) -> None:
        checkout = checkout_of(root)
        if checkout is None:
            raise _GitFailedError
        self._root = root
        try:
            self._options = [*_OPTIONS, *without_programs(root)]
        except GitError:
            raise _GitFailedError from None
        folders = (os.path.join(folder(checkout), "objects") for folder in (common_git_folder, git_folder))
        self._variables = {
            "GIT_INDEX_FILE": os.path.join(scratch, "index"),
            "GIT_OBJECT_DIRECTORY": os.path.join(scratch, "objects"),
            "GIT_LITERAL_PATHSPECS": "1",
        }
        self._readable: list[str] = []
        self.also_read(next(filter(os.path.isdir, folders), ""))  # A submodule's are in its own folder.
        self._their_index = os.path.join(git_folder(checkout), "index")

    def also_read(self, objects: str) -> None:
        """Let git read from another folder of objects, if it exists."""
        if os.path.isdir(objects):
            escaped = objects.replace("\\", "\\\\").replace('"', '\\"')
            self._readable.append(f'"{escaped}"')  # Quoted, since a path may hold the separator.
            self._variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = os.pathsep.join(self._readable)

    def copy_index(self) -> None:
        """Start from a copy of the repository's index, so that git reads only the files that have changed."""
        if os.path.isfile(self._their_index):
            shutil.copy2(self._their_index, self._variables["GIT_INDEX_FILE"])

    def run(self, *arguments: str) -> str:
        """Run a git command, and return what it prints."""
        output = git(self._root, *self._options, *arguments, variables=self._variables)
        if output is None:
            raise _GitFailedError
        return output

    def names(self, *arguments: str) -> list[str]:
        """Run a git command that prints paths with `-z`, and return each path once."""
        return list(dict.fromkeys(filter(None, self.run(*arguments).split("\0"))))

    def run_on(self, paths: Sequence[str], *arguments: str) -> str:
        """Run a command on `paths`, in as many calls as their length needs, and join what it prints."""
        outputs = []
        first = length = 0
        for end, path in enumerate(paths, 1):
            length += len(path) + 3
            if length > _BATCH_CHARACTERS or end == len(paths):
                outputs.append(self.run(*arguments, "--", *paths[first:end]))
                first, length = end, 0
        return "".join(outputs)


class Snapshot:
    """The working tree at one moment. Make one with `snapshot`.

    `tree` is git's id for all the files that it does not ignore; without git, a hash of the same files.
    """

    def __init__(self, workspace: Workspace, root: str, scratch: str) -> None:
        self._workspace, self._root = workspace, root
        self._objects = os.path.join(scratch, "objects")
        self._edited: list[str] = []
        self._git: _Git | None
        os.mkdir(self._objects)
        try:
            self._git = _Git(root, scratch)
            self.tree = self._write_tree(self._git)
        except _GitFailedError:
            self._git, self.tree = None, _plain_hash(workspace, root)

    def _write_tree(self, git: _Git) -> str:
        """Hash the untracked and modified files into our index, and return the id of its tree."""
        record = ("update-index", "--info-only", "--add", "--remove", "--replace")  # Hashes, and stores nothing.
        git.copy_index()
        untracked = git.names("ls-files", "-z", "--others", "--exclude-standard")
        git.run_on([path for path in untracked if not path.endswith("/")], *record)
        for repository in (path for path in untracked if path.endswith("/")):
            with suppress(_GitFailedError):  # It has no commit yet.
                git.run_on([repository.rstrip("/")], *record)
        modified = git.names("ls-files", "-z", "--modified")
        git.run_on(modified, *record)
        self._edited = sorted(set(modified) - set(untracked))
        return git.run("write-tree", "--missing-ok").strip()

    def copy_edits(self) -> None:
        """Keep the text of tracked files with uncommitted edits, so that a later diff leaves those edits out."""
        if self._git:
            with suppress(_GitFailedError):
                self._git.run_on([path for path in self._edited if _may_copy(self._root, path)], "hash-object", "-w")

    def keep_as_base(self, step: Step) -> str:
        """Make this the state that the step's claims are compared with, unless it has one. Return that state's id."""
        folder = step_folder(self._workspace, step.id)
        if step.base.startswith(_PLAIN) or (step.base and os.path.isdir(folder)):
            return step.base
        shutil.rmtree(folder, ignore_errors=True)
        rename(self._objects, folder)
        return self.tree

    def changed_files(self, step: Step) -> list[str]:
        """Return the paths, from the root, that differ from the step's start. Without git none is known."""
        with suppress(_GitFailedError):
            return [encodable(path) for path in self._changes(self._git_for(step), step)]
        return []

    def diff(self, step: Step, *options: str) -> str:
        """Return git's diff from the step's start to the files on disk, without files that are named like secrets.

        A file whose earlier text was not kept appears as a new one.
        """
        with suppress(_GitFailedError):
            git = self._git_for(step)
            changes = {path: blob for path, blob in self._changes(git, step).items() if not is_secret_file(path)}
            listed = git.run("rev-list", "--objects", "--missing=print", step.base)
            missing = set(re.findall(r"(?m)^\?(\w+)$", listed))
            git.run("read-tree", step.base)
            git.run_on([path for path, blob in changes.items() if blob in missing], "update-index", "--force-remove")
            before = git.run("write-tree", "--missing-ok").strip()
            git.run("read-tree", self.tree)  # This index has no sizes or times, so git reads each file from the disk.
            safe = ("--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules=dirty")
            return encodable(git.run_on(list(changes), "diff-index", "--relative", *safe, *options, before))
        return ""

    def _git_for(self, step: Step) -> _Git:
        if self._git is None or step.base.startswith(_PLAIN):
            raise _GitFailedError
        self._git.also_read(step_folder(self._workspace, step.id))
        return self._git

    def _changes(self, git: _Git, step: Step) -> dict[str, str]:
        """Return each changed path, with the id of the text that it had."""
        fields = git.run("diff-tree", "-r", "-z", "--relative", "--no-renames", step.base, self.tree).split("\0")
        pairs = zip(fields[1::2][:_MOST_CHANGED], fields[::2], strict=False)
        return {path: modes_and_ids.split()[2] for path, modes_and_ids in pairs}


@contextmanager
def snapshot(workspace: Workspace, root: str) -> Iterator[Snapshot]:
    """Take a snapshot of `root`. It is deleted on leaving the block, unless a step keeps it as its base."""
    with scratch_folder(workspace) as scratch:
        yield Snapshot(workspace, root, scratch)


def tree_hash(workspace: Workspace, root: str) -> str:
    """Return the id of the working tree as it is now."""
    with snapshot(workspace, root) as now:
        return now.tree


def _may_copy(root: str, path: str) -> bool:
    """Return whether a file is a small text file that holds nothing like a secret."""
    try:
        status = os.lstat(os.path.join(root, path))
        if is_secret_file(path) or not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_COPY_BYTES:
            return False
        with open(os.path.join(root, path), encoding="utf-8") as file:
            text = file.read()
    except (OSError, UnicodeDecodeError):
        return False
    return "\0" not in text and redact(text) == text


def _plain_hash(workspace: Workspace, root: str) -> str:
    """Return a hash of the names and contents of all files, for a folder that git does not keep."""
    whole = sha256()
    for path in sorted(workspace.live(root).listing().files):
        try:
            with open(os.path.join(root, path), "rb") as file:
                content = file_digest(file, "sha256").hexdigest()
        except OSError:
            content = "unreadable"
        whole.update(f"{path!a} {content}\n".encode())
    return _PLAIN + whole.hexdigest()


def step_folder(workspace: Workspace, step_id: int) -> str:
    """Return the folder that holds the snapshot from a step's start."""
    return os.path.join(workspace.locations.state_dir, _FOLDER, str(step_id))


def run_marker(workspace: Workspace, worktree: str) -> str:
    """Return the file that exists while `plan run` works in `worktree`, or has left reviews to be held there."""
    return f"{job_file(workspace, 'plan run', worktree)}.since"


@contextmanager
def scratch_folder(workspace: Workspace) -> Iterator[str]:
    """Yield a temporary folder beside the snapshots, from which one can be renamed into place."""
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
    repository_objects = os.path.join(common_git_folder(checkout), "objects")
    if not os.path.isdir(repository_objects):
        repository_objects = os.path.join(checkout, (git(checkout, "rev-parse", "--git-path", "objects") or "").strip())
    variables = {"GIT_OBJECT_DIRECTORY": earlier, "GIT_ALTERNATE_OBJECT_DIRECTORIES": repository_objects}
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
        rename(objects, step_folder(workspace, step.id))


def _remove(folder: str) -> None:
    if os.name == "nt":  # Git makes its objects read-only, and Windows deletes no such file.
        for parent, _, names in os.walk(folder):
            for name in names:
                os.chmod(os.path.join(parent, name), stat.S_IWRITE)
    shutil.rmtree(folder)
