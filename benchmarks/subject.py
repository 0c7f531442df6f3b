"""One generated tree under measurement. Each figure is taken when first needed, in turn with its baseline."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.client import Connection, bare, environment, product
from benchmarks.documents import document_paths, parse_documents
from benchmarks.grep import grep
from benchmarks.worktree import FirstAnswers, first_answers
from context_mcp.tree.parsing.document import section_id

_WARM_UP = 10
_ROUTES = 150
_PAGES = 300
_STARTS = 15
_INDEXINGS = 3
_INDEXED_ONCE_ABOVE = 20_000
_SETTLE_SECONDS = 3
_IDLE_SECONDS = 10


class Pair(NamedTuple):
    """Median seconds."""

    ours: float
    baseline: float


class Indexed(NamedTuple):
    seconds: float
    sections: int


class Starts(NamedTuple):
    bare: float
    cold: float  # To tools/list, with no index yet.
    warm: float
    first_answer: float


class Footprint(NamedTuple):
    megabytes_indexed: float
    megabytes_restarted: float
    idle_percent: float
    megabytes_in_background: float  # The peak of the processes that run once, after a first index.


class Subject:
    def __init__(self, root: Path, documents: int, tasks: Sequence[str], scratch: Path) -> None:
        self.documents = documents
        self._root, self._scratch = root, scratch
        distinct = sorted(set(tasks))
        self._tasks = random.Random(0).sample(distinct, min(len(distinct), _WARM_UP + _ROUTES))

    @cached_property
    def indexed(self) -> Indexed:
        return self._index_repeatedly("product")[0]

    @cached_property
    def indexed_beside_bm25s(self) -> list[Indexed]:
        return self._index_repeatedly("product", "bm25s")

    @cached_property
    def check_seconds(self) -> float:
        """The whole command, on a tree that is already indexed."""
        command = [sys.executable, "-m", "context_mcp", "check", "--warn-only", "--root", str(self._root)]
        environ, started = environment(self._indexed_home), time.perf_counter()
        subprocess.run(command, env=environ, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    @cached_property
    def route(self) -> Pair:
        """No task is asked twice."""
        with product(self._root, self._indexed_home) as server:
            self._wait_for_index(server)
            times = [(server.call("route", task=task).seconds, grep(self._root, task).seconds) for task in self._tasks]
        return _after_warm_up(times)

    @cached_property
    def page(self) -> Pair:
        """Each page is from another document, so that none has been parsed before."""
        chance, paths = random.Random(0), document_paths(self._root)
        documents = parse_documents(self._root, chance.sample(paths, min(len(paths), _WARM_UP + _PAGES)))
        ids = [section_id(document.path, chance.choice(document.sections).anchor) for document in documents]
        with product(self._root, self._indexed_home) as server, bare() as floor:
            self._wait_for_index(server)
            times = [(server.call("page", section=one).seconds, floor.call("nothing").seconds) for one in ids]
        return _after_warm_up(times)

    @cached_property
    def starts(self) -> Starts:
        home, rounds = self._indexed_home, []
        for task in self._tasks[:_STARTS]:
            with bare() as floor:
                pass
            with product(self._root, home) as warm:
                self._wait_for_index(warm, task)
                first_answer = time.perf_counter() - warm.started
            with product(self._root, self._new_home()) as cold:
                pass
            rounds.append((floor.start_seconds, cold.start_seconds, warm.start_seconds, first_answer))
        return Starts(*map(median, zip(*rounds, strict=True)))

    @cached_property
    def new_checkouts(self) -> FirstAnswers:
        return first_answers(self._root, self._tasks[0], self._scratch)

    @cached_property
    def footprint(self) -> Footprint:
        home = self._new_home()
        with product(self._root, home) as server:
            self._wait_for_index(server)
            background = server.wait_for_background_work()
            indexed = self._megabytes_after_use(server)
            time.sleep(_SETTLE_SECONDS)
            before = server.cpu_seconds()
            time.sleep(_IDLE_SECONDS)
            idle = 100 * (server.cpu_seconds() - before) / _IDLE_SECONDS
        with product(self._root, home) as server:
            return Footprint(indexed, self._megabytes_after_use(server), idle, background)

    @cached_property
    def _indexed_home(self) -> Path:
        home = self._new_home()
        self._index("product", home)
        return home

    def _new_home(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="home-", dir=self._scratch))

    def _index_repeatedly(self, *engines: str) -> list[Indexed]:
        """Each engine's median. They take turns, so that a machine that speeds up or slows down favours neither."""
        grep(self._root, self._tasks[0])  # The index is cold; the system's file cache is warm for every measure.
        runs: dict[str, list[Indexed]] = {engine: [] for engine in engines}
        for engine in engines * (1 if self.documents > _INDEXED_ONCE_ABOVE else _INDEXINGS):
            with tempfile.TemporaryDirectory(dir=self._scratch) as home:
                runs[engine].append(self._index(engine, Path(home)))
        medians = [sorted(times)[len(times) // 2] for times in runs.values()]
        self.__dict__.setdefault("indexed", medians[0])
        return medians

    def _index(self, engine: str, home: Path) -> Indexed:
        command = [sys.executable, "-m", "benchmarks.index_once", engine, str(self._root)]
        return Indexed(*json.loads(subprocess.check_output(command, env=environment(home))))

    def _megabytes_after_use(self, server: Connection) -> float:
        self._wait_for_index(server)
        for task in self._tasks:
            server.call("route", task=task)
        server.wait_for_background_work()
        return server.resident_megabytes()

    def _wait_for_index(self, server: Connection, task: str = "") -> None:
        """An answer from a partial index does not count as one."""
        while server.call("route", task=task or self._tasks[0]).meta["indexing"]:
            pass


def _after_warm_up(times: list[tuple[float, float]]) -> Pair:
    return Pair(*map(median, zip(*times[min(_WARM_UP, len(times) // 2) :], strict=True)))
