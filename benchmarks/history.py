"""What git's history costs, on a real repository. Every figure is CPU time, with that of git itself."""

import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

from benchmarks.client import Connection, environment, product
from benchmarks.speed import Figure
from context_mcp.base.locations import Locations
from context_mcp.tree.conventions import is_document, is_source_code
from context_mcp.tree.formats import DOCUMENT_SUFFIXES
from context_mcp.tree.history.building import catch_up
from context_mcp.tree.history.paths import HistoryPaths

_READINGS = 3
_NEW_COMMITS = 15
_WARM_UP = 10
_ROUTES = 60
_MOST_FILES = 10
_IDLE_SHARE = 0.025  # Of one core.


def history_speed(clone: Path, scratch: Path) -> Iterator[Figure]:
    """Yield the cost of reading the whole history, of one more commit, and of `route` with `files`.

    The work is done in a copy of `clone` under `scratch`.
    """
    root = scratch / "checkout"
    scratch.mkdir()
    _git(scratch, "clone", "--quiet", "--shared", str(clone.resolve()), str(root))
    tracked = _git(root, "ls-files", "-z").split("\0")
    documents = list(filter(is_document, tracked))
    log = ["git", "log", "-p", "--", *(f"*{suffix}" for suffix in DOCUMENT_SUFFIXES)]
    readings, logs = [], []
    for number in range(_READINGS):
        home = scratch / f"home-{number}"
        paths = HistoryPaths.of(Locations(root, environment(home)))
        logs.append(_cpu_seconds(partial(subprocess.run, log, cwd=root, stdout=subprocess.DEVNULL, check=True)))
        readings.append(_cpu_seconds(partial(_read, paths)))
    whole = median(readings)
    count = len(documents)
    yield Figure(f"Reading {_read(paths):,} commits", count, "s", whole, median(logs), "`git log -p` of documents", 2)

    with product(root, home) as server:
        with_files, without = _route_seconds(server, root)
    yield Figure("`route` with `files`, mean", count, "ms", 1000 * with_files, 1000 * without, "without", 1.5)

    one = _new_commit_seconds(paths, documents, list(filter(is_source_code, tracked)))
    yield Figure("Reading one new commit, median", count, "ms", 1000 * one, 1000 * whole, "the whole history", 0.01)


def _read(paths: HistoryPaths) -> int:
    """Bring the history up to HEAD, and return its number of commits. A failure stops the run, since it is quick."""
    state = catch_up(paths)
    if state.problem:
        raise RuntimeError(f"The history could not be read: {state.problem}")
    return state.commits


def _new_commit_seconds(paths: HistoryPaths, documents: list[str], sources: list[str]) -> float:
    """Return the median cost, to a running server, of a commit that changes one document and one source file."""
    root = Path(paths.root)
    seconds = []
    for number in range(_NEW_COMMITS):
        for files in (documents, sources):
            with (root / files[number * len(files) // _NEW_COMMITS]).open("a") as file:
                file.write("\nOne more line.\n")
        identity = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"
        _git(root, *identity, "-c", "gc.auto=0", "commit", "--all", "--no-verify", "-m", "Add a line")
        seconds.append(_cpu_seconds(partial(_read, paths)))
    return median(seconds)


def _route_seconds(server: Connection, root: Path) -> tuple[float, float]:
    """Return the cost of `route` with `files` and without. The tasks and files are those of recent commits.

    Each is a mean, since another process's CPU time is known only in coarse ticks.
    """
    log = _git(root, "log", "--no-merges", "--max-count=1000", "--name-only", "--format=%x00%s")
    changes = []
    for record in log.split("\0")[1:]:
        subject, *changed = record.split("\n")
        if files := list(filter(is_source_code, changed))[:_MOST_FILES]:
            changes.append((subject, files))
    while server.call("route", task="anything").meta["indexing"]:
        pass
    _wait_until_idle(server)
    with_files, without = [], []
    for number, (task, files) in enumerate(changes[: _WARM_UP + _ROUTES]):
        calls = [(with_files, files), (without, [])]
        # The second call finds the task's sections already parsed, so the two take turns to go first.
        for seconds, given in calls if number % 2 else reversed(calls):
            before = server.cpu_seconds()
            server.call("route", task=task, files=given)
            seconds.append(server.cpu_seconds() - before)
    warm = min(_WARM_UP, len(without) // 2)
    return mean(with_files[warm:]), mean(without[warm:])


def _wait_until_idle(server: Connection) -> None:
    """Wait for the work that a first call starts in the background, which would count towards later calls."""
    while True:
        before = server.cpu_seconds()
        time.sleep(1)
        if server.cpu_seconds() - before < _IDLE_SHARE:
            return


def _cpu_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    work()
    return used() - before


def _git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=folder, encoding="utf-8", errors="replace")
