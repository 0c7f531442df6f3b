"""Time a second `check`, after one document has changed, against the first."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.client import environment
from benchmarks.documents import document_paths
from benchmarks.generate import generated_tree
from benchmarks.speed import Figure
from benchmarks.suites import Suite

_EDITS = 3


def recheck_speed(suites: Sequence[Suite], documents: int, trees: Path, scratch: Path) -> Iterator[Figure]:
    """Yield the second check against a first one on an indexed tree, and against one that must also index it.

    The tree is a clone of the generated one in `trees`, which is not changed.
    """
    root, home = scratch / "tree", scratch / "home"
    subprocess.run(["git", "clone", "-q", generated_tree(suites, documents, trees), root], check=True)

    def seconds(*arguments: str) -> float:
        command = [sys.executable, "-m", "context_mcp", *arguments, "--root", str(root)]
        started = time.perf_counter()
        subprocess.run(command, env=environment(home), stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    indexing = seconds("route", "anything")
    first = seconds("check", "--warn-only")
    paths, later = document_paths(root), []
    for path in paths[:: len(paths) // _EDITS][:_EDITS]:
        with open(root / path, "a", encoding="utf-8") as file:
            file.write("\nSee [the new page](new-page.md), and `some_new_name`.\n")
        later.append(seconds("check", "--warn-only"))
    shutil.rmtree(root, ignore_errors=True)
    what = "Second `check`, one document changed"
    yield Figure(what, documents, "s", median(later), first, "first `check`, already indexed", 0.2)
    yield Figure(what, documents, "s", median(later), indexing + first, "first index and first `check`", 0.2)
