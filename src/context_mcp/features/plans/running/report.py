"""Sum up a run: what it did, which of its changes a person should read first, and what awaits a person."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, board_of
from context_mcp.features.plans.views import first_few
from context_mcp.features.rules.api import rules_for
from context_mcp.store import steps
from context_mcp.store.steps import Step, Transition

Record = dict[str, Any]

_LARGE_LINES = 200
_LONGEST_REASON = 300
_MOST_TO_READ = 10
_TESTS = r"(?:^|[/_.-])(?:tests?|specs?|testdata|__snapshots__)(?:$|[/_.-])|[a-z]Tests?\.\w+$"
_STEERS_CHECKS = (
    r"(?:^|/)(?:\.context-mcp/|\.github/workflows/|(?:GNUm|[Mm])akefile$|[Jj]ustfile$|conftest\.py$|noxfile\.py$"
    r"|(?:pyproject|Cargo)\.toml$|package\.json$|setup\.cfg$|(?:tox|pytest|mypy)\.ini$|\w+\.config\.[cm]?[jt]s$)"
)


class Report(NamedTuple):
    """The outcome of a run. Its fields are the keys of `plan run --json`."""

    ended: str  # Why the run ended.
    failure: str  # Empty if every step that it tried is done.
    steps: list[Record]
    worth_reading: list[Record]
    awaiting: list[Record]
    left: list[int]  # The ids of the steps that are open and were not tried.

    def describe(self) -> str:
        """Return the report as text for a person."""
        done = sum(step["status"] == "done" for step in self.steps)
        lines = [f"{done} of {len(self.steps)} steps tried are done. The run ended: {self.ended}."]
        for step in self.steps:
            reason = f" ({step['reason']})" if step["reason"] else ""
            lines.append(f"  {step['id']} {step['status']}: {step['title']}{reason}")
        if self.worth_reading:
            lines.append("\nMost worth reading:")
        for step in self.worth_reading[:_MOST_TO_READ]:
            lines.append(f"  {step['id']} {step['title']}")
            lines += [f"    - {reason}" for reason in step["reasons"]]
        more = len(self.worth_reading) - _MOST_TO_READ
        if more > 0:
            remedy = "`context-mcp plan show ID` gives any step's files and evidence."
            lines.append(f"  {more} more, of less concern: {remedy}")
        if self.awaiting:
            lines.append("\nAwaiting a person (`plan accept`, `plan reopen` or `plan drop`):")
            lines += [f"  {step['id']} {step['title']} ({step['reason']})" for step in self.awaiting]
        if self.left:
            lines.append(f"\nNot tried: {', '.join(map(str, self.left))}.")
        return "\n".join(lines)


def report_on(
    workspace: Workspace,
    since: float,
    attempts: Mapping[int, int],
    refused: Mapping[int, str],
    unreviewed: Collection[int],
    ended: str,
    is_broken: bool,
) -> Report:
    """Return the report on all unattended work in this worktree since the time `since`.

    That includes the work of killed runs before this one, whose own reports nobody saw.

    Args:
        attempts: How many agents this run started, by step id.
        refused: Why a step could not be started, by its id.
        unreviewed: The ids of the steps whose review is still due.
        ended: Why the run ended.
        is_broken: Whether an error or an interruption ended it.
    """
    with board_of(workspace.store, write=False) as board:
        everything = board.in_order()
        logs: dict[int, list[Transition]] = {step_id: [] for step_id in board.steps}
        for entry in steps.history(board.connection):
            logs[entry.step].append(entry)

    def was_tried(step: Step) -> bool:
        is_unattended = any(
            entry.at >= since and entry.actor.startswith(("run:", "scheduled")) for entry in logs[step.id]
        )
        return step.id in refused or (step.worktree == workspace.locations.root and is_unattended)

    def record(step: Step) -> Record:
        reason = refused.get(step.id, "")
        if not reason and step.id in unreviewed:
            reason = "its review is still due"
        if not reason and step.status not in FINISHED:
            reason = _last_reason(logs[step.id])
        return {"id": step.id, "title": step.title, "status": step.status, "reason": reason}

    tried = list(filter(was_tried, everything))
    records = [{**record(step), "attempts": attempts.get(step.id, 0)} for step in tried]
    failures = [f"Step {entry['id']} is {entry['status']}: {entry['reason']}." for entry in records if entry["reason"]]
    if is_broken:
        failures.insert(0, f"It stopped early: {ended}.")
    return Report(
        ended=ended,
        failure=" ".join(failures),
        steps=records,
        worth_reading=_worth_reading(workspace, tried, logs),
        awaiting=[record(step) for step in everything if step.status == "waiting" or step.id in refused],
        left=[step.id for step in everything if step.status == "open" and step not in tried],
    )


def _worth_reading(workspace: Workspace, tried: list[Step], logs: Mapping[int, list[Transition]]) -> list[Record]:
    """Return the steps whose changes a person has reason to read, with the weightiest first."""
    scored = [(step, list(_reasons(workspace, step, logs[step.id]))) for step in tried if not step.splits_step_id]
    scored.sort(key=lambda pair: -sum(weight for weight, _ in pair[1]))
    return [
        {"id": step.id, "title": step.title, "files": _files(logs[step.id]), "reasons": [why for _, why in reasons]}
        for step, reasons in scored
        if reasons
    ]


def _last_reason(log: list[Transition]) -> str:
    """Say in a line why a step is not done, from the last entry of its log."""
    last = log[-1]
    if last.event == "split":
        return "its parts are not all done"
    reason = last.evidence.get("reason")
    if not reason and last.event == "failed":
        failed = filter(_has_failed, last.evidence.get("checks", ()))
        reason = ", ".join(f"check {check['name']}: {check['problem']}" for check in failed)
    return " ".join((reason or last.event).split())[:_LONGEST_REASON].rstrip(".")


def _has_failed(check: Any) -> bool:
    return isinstance(check, dict) and not check["passed"]


def _files(log: list[Transition]) -> list[str]:
    """Return the changed files from the latest entry that names any."""
    return list(next((entry.evidence["changed"] for entry in reversed(log) if entry.evidence.get("changed")), ()))


def _reasons(workspace: Workspace, step: Step, log: list[Transition]) -> Iterator[tuple[int, str]]:
    """Yield each reason to read a step's changes, with its weight.

    A change to what the checks run weighs most, since it can make any claim pass.
    """
    files = _files(log)
    claims = [entry.evidence for entry in log if "claimed_by" in entry.evidence]
    events = {entry.event for entry in log}
    commands = " ".join(step.pinned.get("checks", {}).values())
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", commands)}
    scripts = [path for path in files if re.search(_STEERS_CHECKS, path) or (path in named and _is_run(path, commands))]
    if scripts:
        yield 8, f"changed what its checks run: {first_few(scripts)}"
    if tests := [path for path in files if path not in scripts and re.search(_TESTS, path)]:
        yield 6, f"changed tests: {first_few(tests)}"
    with suppress(ContextError):  # An agent may have broken the configuration, and the report is then needed most.
        for match in rules_for(workspace, Caller("cli"), files):
            if match.rule.binding:
                yield 4, f"changed {match.file}, under the binding rule {match.rule.path}"
    if claims and claims[-1].get("changed_lines", 0) >= _LARGE_LINES:
        yield 3, f"a large diff: {claims[-1]['changed_lines']:,} lines"
    if claims and claims[-1].get("unchanged") and step.status == "done":
        yield 3, "it is done, and changed no file"
    if files and step.status != "done":
        yield 3, "its changes are in the working tree, and it is not done"
    if "overflowed" in events:
        yield 2, "it overflowed"
    elif "split" in events:
        yield 2, "it was split"
    if step.attempt > 1:
        yield 2, f"it was started {step.attempt} times"
    if claims and claims[-1]["window"]["state"] == "unknown":
        yield 1, "nothing shows whether its context overflowed"


def _is_run(path: str, commands: str) -> bool:
    """Return whether the commands run the file as a script, rather than only look at it."""
    runner = r"(?:^|[;&|(]|\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source))\s*(?:\./)?"
    return re.search(runner + re.escape(path), commands) is not None or f"./{path}" in commands
