"""Time the first answer in a new worktree and a new clone of a tree that is already indexed."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.client import Connection, product
from benchmarks.documents import document_paths

_ROUNDS = 3
_CHANGED_ONE_IN = 200  # A new checkout is seldom of the very commit that was indexed.


class FirstAnswers(NamedTuple):
    """Median seconds from starting a server to its first answer from a whole index."""

    restart: float
    worktree: float
    clone: float


def first_answers(root: Path, task: str, scratch: Path) -> FirstAnswers:
    """Index a clone of `root`, and then time new checkouts of that in turn with restarts. `root` is not changed."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        main, home = Path(folder, "main"), Path(folder, "home")
        _git("clone", "-q", root, main)
        with product(main, home) as server:
            _wait_for_answer(server, task)
            server.wait_for_background_work()
        rounds = []
        for number in range(_ROUNDS):
            worktree, clone = Path(folder, f"worktree-{number}"), Path(folder, f"clone-{number}")
            _git("-C", main, "worktree", "add", "-q", "--detach", worktree)
            _git("clone", "-q", main, clone)
            for checkout in (worktree, clone):
                _change_some_documents(checkout)
            rounds.append([_first_answer(checkout, home, task) for checkout in (main, worktree, clone)])
    return FirstAnswers(*map(median, zip(*rounds, strict=True)))


def _change_some_documents(checkout: Path) -> None:
    for path in document_paths(checkout)[::_CHANGED_ONE_IN]:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\nThis line is only in {checkout.name}.\n")


def _first_answer(root: Path, home: Path, task: str) -> float:
    with product(root, home) as server:
        _wait_for_answer(server, task)
        seconds = time.perf_counter() - server.started
        server.end_background_work()
    return seconds


def _wait_for_answer(server: Connection, task: str) -> None:
    while server.call("route", task=task).meta["indexing"]:
        pass


def _git(*arguments: str | Path) -> None:
    subprocess.run(["git", *arguments], check=True)
