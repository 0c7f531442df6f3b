"""Time `route` and a prompt hook in a checkout of 200,000 source files, after each kind of small change."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle
from pathlib import Path
from statistics import median

from benchmarks.client import environment, product
from benchmarks.documents import document_paths
from benchmarks.speed import Figure
from benchmarks.suites import Suite

_PACKAGES = 100
_FOLDERS = 100  # In each package.
_FILES = 20  # In each folder.
_RUNS = 9
_PAUSE_SECONDS = 0.25  # Longer than a file's times take to settle, and than a server leaves folders unchecked.
_COMMAND = str(Path(sys.executable).with_name("context-mcp"))


def monorepo_speed(suites: Sequence[Suite], trees: Path, scratch: Path) -> Iterator[Figure]:
    """Yield a figure for each caller and change, against the same call with nothing changed.

    The checkout also holds the largest suite's documents. It is made in `trees` unless it is there, and is restored.
    """
    suite = max(suites, key=lambda suite: len(document_paths(suite.tree)))
    root = _checkout(suite, trees)
    documents = len(document_paths(suite.tree))
    environ = environment(scratch)
    tasks, numbers = cycle(query.task for query in suite.queries), count()
    source = root / "packages/package7/module7/file7.ts"
    subprocess.run([_COMMAND, "route", next(tasks)], cwd=root, env=environ, check=True, capture_output=True)

    def save() -> None:
        """Save as editors do, by renaming a temporary file."""
        temporary = source.with_suffix(".tmp")
        temporary.write_text(f"export const saved = {next(numbers)};\n", encoding="utf-8")
        os.replace(temporary, source)

    def create() -> None:
        source.with_name(f"new{next(numbers)}.ts").touch()

    def stage() -> None:
        save()
        _git(root, "add", str(source))

    def hook() -> None:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(next(numbers)), "cwd": str(root)}
        data = json.dumps(event | {"prompt": next(tasks)}).encode()
        done = subprocess.run([_COMMAND, "hook"], input=data, cwd=root, env=environ, capture_output=True, check=True)
        if done.stderr:  # A hook that fails is quick, and exits 0 all the same.
            raise RuntimeError(done.stderr.decode())

    def figures(caller: str, call: Callable[[], object]) -> Iterator[Figure]:
        call()
        # The last two must ask git what it ignores. Their targets only guard against walking the whole tree again.
        for what, change, target in (("a save", save, 1.5), ("`git add`", stage, 10), ("a new file", create, 25)):
            pairs = [(_milliseconds(change, call), _milliseconds(lambda: None, call)) for _ in range(_RUNS)]
            ours, baseline = map(median, zip(*pairs, strict=True))
            yield Figure(f"{caller} after {what}, 200,000 files", documents, "ms", ours, baseline, "unchanged", target)

    try:
        yield from figures("Prompt hook", hook)
        with product(root, scratch) as server:
            yield from figures("`route`", lambda: server.call("route", task=next(tasks)))
    finally:
        for created in source.parent.glob("new*.ts"):
            created.unlink()
        _git(root, "checkout", "-q", "HEAD", "--", str(source))


def _milliseconds(change: Callable[[], None], call: Callable[[], object]) -> float:
    change()
    time.sleep(_PAUSE_SECONDS)
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def _checkout(suite: Suite, trees: Path) -> Path:
    root = trees / f"monorepo-{suite.name}"
    if root.exists():
        return root
    partial = root.with_suffix(".partial")  # An interrupted run must not leave something that passes for a whole tree.
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    suite.copy_into(partial).chmod(0o755)
    (partial / ".gitignore").write_text("*.log\n", encoding="utf-8")
    for number in range(_PACKAGES * _FOLDERS):
        folder = partial / f"packages/package{number // _FOLDERS}/module{number % _FOLDERS}"
        folder.mkdir(parents=True)
        (folder / "package.json").touch()
        for file in range(_FILES - 1):
            (folder / f"file{file}.ts").touch()
    for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-q", "-m", "Generate"]):
        _git(partial, *arguments)
    return partial.rename(root)


def _git(root: Path, *arguments: str) -> None:
    settings = "user.name=Benchmark user.email=benchmark@example.invalid commit.gpgsign=false gc.auto=0"
    options = [word for setting in (*settings.split(), "maintenance.auto=false") for word in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], cwd=root, check=True)
