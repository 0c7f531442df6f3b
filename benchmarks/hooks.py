"""Time a hook's whole process, from start to exit, against an interpreter that does nothing."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.client import environment
from benchmarks.documents import document_paths
from benchmarks.speed import Figure
from benchmarks.suites import Suite

_WARM_UP = 3
_RUNS = 40
_RULES = 200
_COMMAND = str(Path(sys.executable).with_name("context-mcp"))


def hook_speed(suite: Suite, scratch: Path) -> Iterator[Figure]:
    """Yield a figure for each kind of event on a copy of the suite's tree. Targets are multiples of the baseline."""
    root = suite.copy_into(scratch)
    root.chmod(0o755)
    subprocess.run(["git", "init", "-q", root], check=True)
    documents = document_paths(root)
    environ = environment(scratch / f"{suite.name}-home")
    subprocess.run([_COMMAND, "status"], cwd=root, env=environ, check=True, capture_output=True)

    def seconds(command: list[str], data: bytes = b"") -> float:
        started = time.perf_counter()
        done = subprocess.run(command, input=data, cwd=root, env=environ, capture_output=True, check=True)
        if done.stderr:  # A hook that fails is quick, and exits 0 all the same.
            raise RuntimeError(done.stderr.decode())
        return time.perf_counter() - started

    def measure(what: str, target: float, event: Callable[[int], dict]) -> Figure:
        """Each run is a new conversation, so that nothing is skipped as already sent."""
        payloads = [{"session_id": f"{what} {run}", "cwd": str(root), **event(run)} for run in range(_WARM_UP + _RUNS)]
        pairs = [
            (seconds([_COMMAND, "hook"], json.dumps(payload).encode()), seconds([sys.executable, "-c", "pass"]))
            for payload in payloads
        ]
        ours, baseline = (1000 * median(column) for column in zip(*pairs[_WARM_UP:], strict=True))
        return Figure(f"{what}, {suite.name}", len(documents), "ms", ours, baseline, "`python -c pass`", target)

    def tool(name: str, used: str, **arguments: str) -> dict:
        return {"hook_event_name": name, "tool_name": used, "tool_input": arguments}

    def prompt(run: int) -> dict:
        return {"hook_event_name": "UserPromptSubmit", "prompt": suite.queries[run % len(suite.queries)].task}

    def read(run: int) -> dict:
        return tool("PostToolUse", "Read", file_path=str(root / documents[run % len(documents)]))

    yield measure("Hook before our tool", 5, lambda _: tool("PreToolUse", "mcp__context-mcp__page", section="a"))
    yield measure("Hook before an edit", 5, lambda _: tool("PreToolUse", "Edit", file_path=str(root / "src/a.py")))
    yield measure("Hook after a read", 5, read)
    yield measure("Prompt hook", 12, prompt)

    source_read = tool("PostToolUse", "Read", file_path=str(_write_described_source(root)))
    event = json.dumps({"session_id": "repeat", "cwd": str(root), **source_read}).encode()
    subprocess.run([_COMMAND, "impact"], cwd=root, env=environ, check=True, capture_output=True)  # Fills the caches.
    answer = subprocess.run([_COMMAND, "hook"], input=event, cwd=root, env=environ, capture_output=True, check=True)
    if b"quota-notes.md" not in answer.stdout:
        raise RuntimeError("The file's pointer was not delivered, so there is nothing to measure.")
    yield measure("Hook after the first read of a source file", 6, lambda _: source_read)
    yield measure("Hook after a repeat read of it", 5, lambda _: {"session_id": "repeat", **source_read})

    _write_rules(root)
    governed = str(root / "src/area7/a.py")
    first_read = tool("PostToolUse", "Read", file_path=governed)
    event = json.dumps({"session_id": "repeat", "cwd": str(root), **first_read}).encode()
    answer = subprocess.run([_COMMAND, "hook"], input=event, cwd=root, env=environ, capture_output=True, check=True)
    if b"area7.mdc" not in answer.stdout:
        raise RuntimeError("The rule was not delivered, so there is nothing to measure.")
    yield measure(f"Hook that delivers one of {_RULES} rules", 6, lambda _: first_read)
    for when, name in (("before", "PreToolUse"), ("after", "PostToolUse")):
        edit = {"session_id": "repeat", **tool(name, "Edit", file_path=governed)}
        yield measure(f"Hook {when} a repeat edit, {_RULES} rules", 6, lambda _, edit=edit: edit)


def _write_described_source(root: Path) -> Path:
    """Write a source file of 400 lines into `root`, and a document that describes it. Returns the source file."""
    source = root / "src/quota.py"
    source.parent.mkdir(exist_ok=True)
    functions = (
        f'def quota_rule_{number}(user):\n    return user.limit("rule-{number}")\n\n\n' for number in range(100)
    )
    source.write_text("".join(functions), encoding="utf-8")
    (root / "quota-notes.md").write_text("# Quotas\n\n`src/quota.py` holds each limit.\n", encoding="utf-8")
    return source


def _write_rules(root: Path) -> None:
    """Write rules into `root`, each of which governs a folder of its own."""
    (root / ".cursor/rules").mkdir(parents=True, exist_ok=True)
    for number in range(_RULES):
        front = f"---\nglobs: src/area{number}/**/*.{{py,sql}}, **/*.area{number}.ts\nbinding: true\n---\n"
        lines = "".join(f"- Keep invariant {line} of area {number}, and test any change to it.\n" for line in range(15))
        (root / f".cursor/rules/area{number}.mdc").write_text(f"{front}# Area {number}\n\n{lines}", encoding="utf-8")
