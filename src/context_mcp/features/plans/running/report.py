"""What a run did, which of its changes a person should read first, and what awaits a person."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, board_of
from context_mcp.features.rules.api import rules_for
from context_mcp.store import steps
from context_mcp.store.steps import Step, Transition

Record = dict[str, Any]

_LARGE_LINES, _MOST_NAMED, _LONGEST_REASON = 200, 5, 300
_TESTS = r"(?:^|[/_.-])(?:tests?|specs?|testdata|__snapshots__)(?:$|[/_.-])|[a-z]Tests?\.\w+$"
_STEERS_CHECKS = (
    r"(?:^|/)(?:\.context-mcp/|\.github/workflows/|(?:GNUm|[Mm])akefile$|[Jj]ustfile$|conftest\.py$|noxfile\.py$"
    r"|(?:pyproject|Cargo)\.toml$|package\.json$|setup\.cfg$|(?:tox|pytest|mypy)\.ini$|\w+\.config\.[cm]?[jt]s$)"
)


class Report(NamedTuple):
    ended: str  # Why.
    failure: str  # Empty if every step that it tried is done.
    steps: list[Record]
    worth_reading: list[Record]
    awaiting: list[Record]
    left: list[int]  # Open, and not tried.


def report_on(
    workspace: Workspace,
    since: float,
    attempts: Mapping[int, int],
    refused: Mapping[int, str],
    unreviewed: Collection[int],
    ended: str,
    is_broken: bool,
) -> Report:
    """It covers the killed runs before this one, whose own reports nobody saw."""
    with board_of(workspace.store, write=False) as board:
        everything, logs = board.in_order(), {step: list[Transition]() for step in board.steps}
        for one in steps.history(board.connection):
            logs[one.step].append(one)

    def was_tried(step: Step) -> bool:
        is_unattended = any(one.at >= since and one.actor.startswith(("run:", "scheduled")) for one in logs[step.id])
        return step.id in refused or (step.worktree == workspace.locations.root and is_unattended)

    def record(step: Step) -> Record:
        reason = refused.get(step.id) or ("its review is still due" if step.id in unreviewed else "")
        if not reason and step.status not in FINISHED:
            reason = _last_reason(logs[step.id])
        return {"id": step.id, "title": step.title, "status": step.status, "reason": reason}

    tried = list(filter(was_tried, everything))
    records = [{**record(step), "attempts": attempts.get(step.id, 0)} for step in tried]
    failures = [f"Step {one['id']} is {one['status']}: {one['reason']}." for one in records if one["reason"]]
    scored = [(step, list(_reasons(workspace, step, logs[step.id]))) for step in tried if not step.sizes]
    scored.sort(key=lambda pair: -sum(weight for weight, _ in pair[1]))
    return Report(
        ended,
        " ".join([f"It stopped early: {ended}."] * is_broken + failures),
        records,
        [
            {"id": step.id, "title": step.title, "files": _files(logs[step.id]), "reasons": [why for _, why in reasons]}
            for step, reasons in scored
            if reasons
        ],
        [record(step) for step in everything if step.status == "waiting" or step.id in refused],
        [step.id for step in everything if step.status == "open" and step not in tried],
    )


def _last_reason(log: list[Transition]) -> str:
    last = log[-1]
    failed = [f"check {one['name']}: {one['problem']}" for one in last.evidence.get("checks", ()) if _has_failed(one)]
    reason = last.evidence.get("reason") or (last.event == "failed" and ", ".join(failed)) or last.event
    if last.event == "split":
        reason = "its parts are not all done"
    return " ".join(reason.split())[:_LONGEST_REASON].rstrip(".")


def _has_failed(check: object) -> bool:
    return isinstance(check, dict) and not check["passed"]


def _files(log: list[Transition]) -> list[str]:
    return list(next((one.evidence["changed"] for one in reversed(log) if one.evidence.get("changed")), ()))


def _reasons(workspace: Workspace, step: Step, log: list[Transition]) -> Iterator[tuple[int, str]]:
    """Each with its weight. A change to what judges the work comes first, since it can make any claim pass."""
    files, claims = _files(log), [one.evidence for one in log if "claimed_by" in one.evidence]
    commands = " ".join(step.terms.get("checks", {}).values())
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    scripts = [path for path in files if re.search(_STEERS_CHECKS, path) or (path in named and _is_run(path, commands))]
    if scripts:
        yield 8, f"changed what its checks run: {_some(scripts)}"
    if tests := [path for path in files if path not in scripts and re.search(_TESTS, path)]:
        yield 6, f"changed tests: {_some(tests)}"
    with suppress(ContextError):  # An agent may have broken the configuration, and the report is then needed most.
        for match in rules_for(workspace, Caller("cli"), files):
            if match.rule.binding:
                yield 4, f"changed {match.file}, under the binding rule {match.rule.path}"
    if claims and (lines := claims[-1].get("changed_lines", 0)) >= _LARGE_LINES:
        yield 3, f"a large diff: {lines:,} lines"
    if claims and claims[-1].get("unchanged") and step.status == "done":
        yield 3, "it is done, and changed no file"
    if files and step.status != "done":
        yield 3, "its changes are in the working tree, and it is not done"
    if any(one.event in ("overflowed", "split") for one in log):
        yield 2, "it overflowed" if any(one.event == "overflowed" for one in log) else "it was split"
    if step.attempt > 1:
        yield 2, f"it was started {step.attempt} times"
    if claims and claims[-1]["window"]["state"] == "unknown":
        yield 1, "nothing shows whether its context overflowed"


def _is_run(path: str, commands: str) -> bool:
    """A script, as against a file that a check only looks at."""
    runner = r"(?:^|[;&|(]|\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source))\s*(?:\./)?"
    return re.search(runner + re.escape(path), commands) is not None or f"./{path}" in commands


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:_MOST_NAMED]) + f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
