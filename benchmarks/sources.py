"""What serving a tree as a source costs: in right answers, and in time."""

import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from benchmarks.ablation import first_page
from benchmarks.client import Connection, environment, product
from benchmarks.speed import Figure
from benchmarks.suites import Query, Suite

_SMALL_REPOSITORY = Path(__file__).resolve().parent.parent / "fixtures/harbour"
_PARTS = 10
_WARM_UP_CALLS = 20


class SourceScore(NamedTuple):
    suite: str
    served: str
    top1: float
    top5: float


def score_sources(suites: Sequence[Suite], scratch: Path) -> list[SourceScore]:
    """Score each suite as the root, as a source of a small repository, and as the root with the others as sources."""
    home = scratch / "home"
    trees = {suite.name: suite.copy_into(scratch / "trees") for suite in suites}
    scores = []
    for suite in suites:
        others = {name: tree for name, tree in trees.items() if name != suite.name}
        small = Path(shutil.copytree(_SMALL_REPOSITORY, scratch / "small" / suite.name))
        for served, root, sources, own in (
            ("as the root", trees[suite.name], {}, ""),
            ("as a source of a small repository", small, {suite.name: trees[suite.name]}, suite.name),
            ("as the root, with the others as sources", suite.copy_into(scratch / "roots"), others, ""),
        ):
            _declare(root, sources, home)
            with product(root, home) as server:
                _wait_until_indexed(server)
                verdicts = [
                    _verdicts(query, server.call("route", task=query.task).meta, own, trees[suite.name])
                    for query in suite.queries
                ]
            shares = (fmean(any(verdict[:top]) for verdict in verdicts) for top in (1, 5))
            scores.append(SourceScore(suite.name, served, *shares))
    return scores


def time_sources(suites: Sequence[Suite], scratch: Path) -> Figure:
    """Time `route` on the suites' files, cut into ten sources, beside the same files in one root."""
    home = scratch / "home"
    files = [(suite, file) for suite in suites for file in sorted(suite.tree.rglob("*")) if file.is_file()]
    whole = Path(shutil.copytree(_SMALL_REPOSITORY, scratch / "whole"))
    small = Path(shutil.copytree(_SMALL_REPOSITORY, scratch / "small"))
    parts = {f"part{number}": scratch / f"part{number}" for number in range(_PARTS)}
    for position, (suite, file) in enumerate(files):
        path = Path(suite.name, file.relative_to(suite.tree))
        for top in (whole, parts[f"part{position * _PARTS // len(files)}"]):
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, top / path)
    _declare(small, parts, home)
    tasks = [query.task for suite in suites for query in suite.queries][::3]
    with product(whole, home) as one, product(small, home) as ten:
        for server in (one, ten):
            _wait_until_indexed(server)
        pairs = [[server.call("route", task=task).seconds for server in (ten, one)] for task in tasks]
    ours, baseline = (1000 * median(seconds) for seconds in zip(*pairs[_WARM_UP_CALLS:], strict=True))
    return Figure("Warm `route` over ten sources, median", len(files), "ms", ours, baseline, "one root", 2)


def _declare(root: Path, sources: Mapping[str, Path], home: Path) -> None:
    for name, folder in sources.items():
        command = [sys.executable, "-m", "context_mcp", "source", "add", name, str(folder), "--root", str(root)]
        subprocess.run(command, env=environment(home), check=True, capture_output=True)


def _wait_until_indexed(server: Connection) -> None:
    while (meta := server.call("route", task="anything").meta)["indexing"]:
        time.sleep(0.2)
    if "unsearched" in meta:
        raise RuntimeError(f"A source is not served: {meta['unsearched']}")


def _verdicts(query: Query, meta: dict[str, Any], source: str, tree: Path) -> list[bool]:
    """Whether each result is right, best first. `source` is the name under which the suite's `tree` is served."""
    if query.wants_expert:
        return [expert.get("source", "") == source and expert["path"] in query.paths for expert in meta["experts"]]
    verdicts = []
    for section in meta["sections"]:
        is_right = section.get("source", "") == source and section["path"] in query.paths
        if is_right:
            first, last = section["lines"]
            text = b"\n".join((tree / section["path"]).read_bytes().split(b"\n")[first - 1 : last])
            is_right = query.is_answered_by(section["path"], *first_page((first, last), text))
        verdicts.append(is_right)
    return verdicts
