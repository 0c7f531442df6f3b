"""What the makers of proposals share during one run, including a scratch copy of the tree to try patches on."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from context_mcp.base.errors import RefusedError
from context_mcp.base.files import inside
from context_mcp.base.plurals import counted
from context_mcp.config.tables import Upkeep
from context_mcp.core.workspace import Workspace
from context_mcp.features.project_map.api import MAP_PATH
from context_mcp.features.upkeep.proposal import FileChange, Proposal, combine_fixes
from context_mcp.routing.answer import Answer, answer
from context_mcp.routing.evaluation import ROUTES, Case, evaluate
from context_mcp.routing.ranking import RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.tree.conventions import is_within
from context_mcp.tree.editing import TextFile
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")

Checkpoint = dict[str, bytes | None]


class ScratchTree:
    """A copy of the tree without its private files, with an index of its own. Patches are made and tried here.

    It remembers the original of each file that is edited, so that edits can be listed and undone.
    """

    def __init__(self, workspace: Workspace, tree: Tree, folder: str, deadline: float) -> None:
        self.root = os.path.join(os.path.realpath(folder), "tree", os.path.basename(tree.root))
        self._workspace = workspace
        self._deadline = deadline
        self._touched: Checkpoint = {}
        self._source_folders = workspace.sources.folders_in_root()
        self._copy(tree)
        self.live = LiveTree(self.root, tree.listing.scope, os.path.join(folder, "index"), None, lambda *_: None)

    @property
    def is_late(self) -> bool:
        """Whether the run has passed its time limit."""
        return time.monotonic() > self._deadline

    def _copy(self, tree: Tree) -> None:
        """Copy the served files. Any other file becomes an empty one, since only its name matters."""
        listing = tree.listing
        own = {path for path in (ROUTES, MAP_PATH) if inside(tree.root, path) == path}
        whole = {path for path, entry in tree.files.items() if not entry.private} | own
        os.makedirs(self.root)
        for path in (whole | listing.files) - listing.private - listing.links.keys():
            if self.is_late:
                return
            source = Path(tree.root, path)
            copy = Path(self.root, path)
            with suppress(OSError):  # Gone since the sweep.
                if source.is_file():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(source.read_bytes() if path in whole else b"")
        for link, real in listing.links.items():
            with suppress(OSError):
                Path(self.root, link).parent.mkdir(parents=True, exist_ok=True)
                Path(self.root, link).symlink_to(Path(self.root, real))

    def is_ours(self, path: str) -> bool:
        """Say whether a file may be patched, which that of a source inside the root may not."""
        return not any(is_within(path, folder) for folder in self._source_folders)

    def touch(self, path: str) -> None:
        """Remember a file's content. Call this before writing the file, so that `restore` can put it back."""
        self._touched.setdefault(path, self._read(path))

    def open(self, path: str) -> TextFile:
        """Open a file of the copy for editing, and remember its content."""
        file = TextFile.open(self.root, path)
        if not self.is_ours(file.path):
            raise RefusedError(f"{path} belongs to a source, and is not edited.")
        self.touch(file.path)
        return file

    def changes(self) -> list[FileChange]:
        """Return every file that differs from the original tree."""
        changes = []
        for path, before in sorted(self._touched.items()):
            after = self._read(path)
            if after is not None and after != before:
                changes.append(FileChange(path, before, after))
        return changes

    def checkpoint(self) -> Checkpoint:
        """Return the present state of the edited files, for `restore`."""
        return {path: self._read(path) for path in self._touched}

    def restore(self, checkpoint: Checkpoint | None = None) -> None:
        """Undo the edits made since `checkpoint`, or all edits."""
        for path, data in (self._touched | (checkpoint or {})).items():
            if data is None:
                Path(self.root, path).unlink(missing_ok=True)
            elif data != self._read(path):
                Path(self.root, path).write_bytes(data)

    def route(self, task: str) -> Answer:
        """Route a task on the copy. Nothing is recorded in the ledger."""

        def read(tree: Tree) -> Answer:
            embedder = self._workspace.embedder(self.live)
            similarity = embedder.compare(tree, task)[0] if embedder else None
            return answer(tree, rank(tree, RankingRequest(task, similarity=similarity), Weights()))

        return self.live.read(read)

    def finds(self, task: str, path: str) -> bool:
        """Say whether the task is confidently routed to the document at `path`."""
        found = self.route(task)
        return found.confident and any(result.entry.path == path for result in found.results)

    def refresh(self) -> None:
        """Bring the copy's index up to date with the edits."""
        self.live.read(lambda _tree: None, sweep=True)

    def passing(self, cases: Sequence[Case]) -> list[Case]:
        """Return the routing tests that pass on the copy. The index is first brought up to date with the edits."""
        return [result.case for result in evaluate(self.live, cases, self.route) if result.hit]

    def _read(self, path: str) -> bytes | None:
        file = Path(self.root, path)
        return file.read_bytes() if file.is_file() else None


@dataclass
class RunContext:
    """The inputs of one run, and its running notes on what was left out."""

    settings: Upkeep
    tree: Tree
    scratch: ScratchTree
    cases: list[Case]
    tests_problem: str  # Why the routing tests cannot be read, if they cannot.
    dismissed: set[str]  # The keys of fixes that a person has turned down.
    allowance_bytes: int = 0  # How much of the report the next proposal may take.
    left_out: list[str] = field(default_factory=list)
    skipped_keys: set[str] = field(default_factory=set)

    @cached_property
    def passing(self) -> list[Case]:
        """The routing tests that pass today, and so must pass afterwards. Read this before making any edit."""
        return self.scratch.passing(self.cases)

    def is_dismissed(self, *keys: str) -> bool:
        """Say whether a fix with any of these keys was dismissed, and if so count it as skipped."""
        known = self.dismissed.intersection(keys)
        if known:
            self.skipped_keys.add(min(known))
        return bool(known)

    def propose(self, fixes: Sequence[T], make: Callable[[list[T]], Proposal | None], rest: str) -> Proposal | None:
        """Combine as many fixes as fit into one proposal, and note how many were left out.

        `make` applies some fixes to a clean scratch copy, or returns None if they are unsafe. `rest` tells the
        reader where to find the others.
        """

        def build(batch: list[T]) -> Proposal | None:
            self.scratch.restore()
            if self.scratch.is_late:
                return None
            made = make(batch)
            if made and made.patch and made.fits(self.allowance_bytes):
                return made
            return None

        proposal, left = combine_fixes(fixes, build)
        if left:
            self.left_out.append(
                f"{counted(left, 'fix', 'fixes')} too large for the report, or not known to be safe: {rest}."
            )
        return proposal


@contextmanager
def scratch_copy(workspace: Workspace, tree: Tree, deadline: float) -> Iterator[ScratchTree]:
    """Make a scratch copy of `tree` in the cache folder, and delete it afterwards."""
    # The folder is always the same, so that the next run clears what a killed one left.
    folder = f"{workspace.locations.index}.upkeep"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        yield ScratchTree(workspace, tree, folder, deadline)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
