"""What the makers of proposals share during one run."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from context_mcp.base.files import inside
from context_mcp.base.plurals import counted
from context_mcp.config.tables import Upkeep
from context_mcp.core.workspace import Workspace
from context_mcp.features.project_map.api import MAP_PATH
from context_mcp.features.upkeep.proposal import FileChange, Proposal, bundle
from context_mcp.routing.answer import Answer, answer
from context_mcp.routing.evaluation import ROUTES, Case, evaluate
from context_mcp.routing.ranking import RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.tree.editing import TextFile
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")

Saved = dict[str, bytes | None]


class Scratch:
    def __init__(self, workspace: Workspace, tree: Tree, folder: str, deadline: float) -> None:
        self.root = os.path.join(os.path.realpath(folder), "tree", os.path.basename(tree.root))
        self._workspace, self._source, self._deadline = workspace, tree.root, deadline
        self._touched: Saved = {}
        self._copy(tree)
        self.live = LiveTree(self.root, tree.listing.scope, os.path.join(folder, "index"), None, lambda *_: None)

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _copy(self, tree: Tree) -> None:
        """Files that are not served matter only by their names."""
        listing, own = tree.listing, {path for path in (ROUTES, MAP_PATH) if inside(tree.root, path) == path}
        whole = {path for path, entry in tree.files.items() if not entry.private} | own
        os.makedirs(self.root)
        for path in (whole | listing.files) - listing.private - listing.links.keys():
            if self.is_late:
                return
            source, copy = Path(tree.root, path), Path(self.root, path)
            with suppress(OSError):  # Gone since the sweep.
                if source.is_file():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(source.read_bytes() if path in whole else b"")
        for link, real in listing.links.items():
            with suppress(OSError):
                Path(self.root, link).parent.mkdir(parents=True, exist_ok=True)
                Path(self.root, link).symlink_to(Path(self.root, real))

    def touch(self, path: str) -> None:
        """Say this before a file is written, so that it can be put back."""
        self._touched.setdefault(path, self._read(path))

    def open(self, path: str) -> TextFile:
        file = TextFile.open(self.root, path)
        self.touch(file.path)
        return file

    def changes(self) -> list[FileChange]:
        pairs = ((path, before, self._read(path)) for path, before in sorted(self._touched.items()))
        return [
            FileChange(path, before, after) for path, before, after in pairs if after is not None and after != before
        ]

    def saved(self) -> Saved:
        return {path: self._read(path) for path in self._touched}

    def restore(self, saved: Saved | None = None) -> None:
        """To how it was when `saved`, or else to how it was copied."""
        for path, data in (self._touched | (saved or {})).items():
            if data is None:
                Path(self.root, path).unlink(missing_ok=True)
            elif data != self._read(path):
                Path(self.root, path).write_bytes(data)

    def route(self, task: str) -> Answer:
        def read(tree: Tree) -> Answer:
            embedder = self._workspace.embedder(self.live)
            similarity = embedder.compare(tree, task)[0] if embedder else None
            return answer(tree, rank(tree, RankingRequest(task, [], "", False, similarity), Weights()))

        return self.live.read(read)

    def finds(self, task: str, path: str) -> bool:
        found = self.route(task)
        return found.confident and any(one.entry.path == path for one in found.results)

    def passing(self, cases: Sequence[Case]) -> list[Case]:
        """This also brings the index up to date with the edits."""
        return [one.case for one in evaluate(self.live, cases, self.route) if one.hit]

    def _read(self, path: str) -> bytes | None:
        file = Path(self.root, path)
        return file.read_bytes() if file.is_file() else None


@dataclass
class Trial:
    settings: Upkeep
    tree: Tree
    scratch: Scratch
    cases: list[Case]
    tests_problem: str
    dismissed: set[str]
    room_bytes: int = 0  # For the proposal in hand.
    left_out: list[str] = field(default_factory=list)
    passed_over: set[str] = field(default_factory=set)

    @cached_property
    def passing(self) -> list[Case]:
        """The routing tests that pass today, and so must pass afterwards. Ask before making any edit."""
        return self.scratch.passing(self.cases)

    def is_dismissed(self, *keys: str) -> bool:
        known = self.dismissed.intersection(keys)
        self.passed_over.update(sorted(known)[:1])
        return bool(known)

    def bundle(self, fixes: Sequence[T], make: Callable[[list[T]], Proposal | None], rest: str) -> Proposal | None:
        """`make` starts from a clean copy each time. `rest` says where the fixes that are left out can be had."""

        def build(some: list[T]) -> Proposal | None:
            self.scratch.restore()
            made = None if self.scratch.is_late else make(some)
            return made if made and made.patch and made.fits(self.room_bytes) else None

        proposal, left = bundle(fixes, build)
        if left:
            self.left_out.append(f"{counted(left, 'fix', 'fixes')} that did not fit, or did not prove safe: {rest}.")
        return proposal


@contextmanager
def scratch_copy(workspace: Workspace, tree: Tree, deadline: float) -> Iterator[Scratch]:
    folder = (
        f"{workspace.locations.index}.upkeep"  # Always the same, so that the next run clears what a killed one left.
    )
    shutil.rmtree(folder, ignore_errors=True)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        yield Scratch(workspace, tree, folder, deadline)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
