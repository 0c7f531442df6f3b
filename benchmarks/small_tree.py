"""Time `route` on a suite's own few hundred documents: in a warm server, and as a command."""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.client import environment, product
from benchmarks.documents import document_paths
from benchmarks.grep import grep
from benchmarks.speed import Figure
from benchmarks.suites import Suite

_USUAL_DOCUMENTS = range(200, 1000)
_WARM_UP_CALLS = 10
_WARM_UP_COMMANDS = 3
_COMMANDS = 40
_COMMAND = str(Path(sys.executable).with_name("context-mcp"))


def is_of_usual_size(suite: Suite) -> bool:
    """Return whether a suite has the few hundred documents for which these targets are set."""
    return len(document_paths(suite.tree)) in _USUAL_DOCUMENTS


def small_route_speed(suite: Suite, scratch: Path) -> Figure:
    """Return the median time of `route` over stdio, in turn with ripgrep. No task is asked twice."""
    root = suite.copy_into(scratch)
    first, *tasks = dict.fromkeys(query.task for query in suite.queries)
    with product(root, scratch / "home") as server:
        while server.call("route", task=first).meta["indexing"]:
            pass
        pairs = [(server.call("route", task=task).seconds, grep(root, task).seconds) for task in tasks]
    ours, baseline = _median_ms(pairs[min(_WARM_UP_CALLS, len(pairs) // 2) :])
    return Figure(f"Warm `route`, {suite.name}", len(document_paths(root)), "ms", ours, baseline, "`rg -i -c`", 1)


def command_speed(suite: Suite, scratch: Path) -> Figure:
    """Return the median time of a whole `context-mcp route` process, in turn with an interpreter that does nothing."""
    root = suite.copy_into(scratch)
    environ = environment(scratch / "home")
    environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.

    def seconds(*command: str) -> float:
        started = time.perf_counter()
        subprocess.run(command, cwd=root, env=environ, capture_output=True, check=True)
        return time.perf_counter() - started

    tasks = [query.task for query in suite.queries if not query.task.startswith("-")][: _WARM_UP_COMMANDS + _COMMANDS]
    reply = subprocess.check_output([_COMMAND, "route", tasks[0], "--json"], cwd=root, env=environ)
    if not json.loads(reply)["exact"]:
        raise RuntimeError("Counts are estimates, which are quicker. Name a vocabulary in CONTEXT_MCP_VOCABULARY.")
    pairs = [(seconds(_COMMAND, "route", task), seconds(sys.executable, "-c", "pass")) for task in tasks]
    ours, baseline = _median_ms(pairs[min(_WARM_UP_COMMANDS, len(pairs) // 2) :])
    what = f"`context-mcp route`, {suite.name}"
    return Figure(what, len(document_paths(root)), "ms", ours, baseline, "`python -c pass`", 20)


def _median_ms(pairs: list[tuple[float, float]]) -> list[float]:
    return [1000 * median(column) for column in zip(*pairs, strict=True)]
