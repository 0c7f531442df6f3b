"""The command that works through a plan unattended."""

import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import Json, Root, opened, print_json, printable

if TYPE_CHECKING:
    from context_mcp.features.plans.running.report import Report

_MOST_TO_READ = 10


def run(
    max_steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="Instead of plan.run_steps.")] = None,
    max_attempts: Annotated[int | None, typer.Option(min=1, metavar="N", help="Instead of plan.run_attempts.")] = None,
    max_minutes: Annotated[float | None, typer.Option(metavar="N", help="Instead of plan.run_minutes.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Work through the plan with a fresh agent for each step. Exits 0 only if every step that it tried is done."""
    from context_mcp.features.plans.running.runner import Bounds, run_plan

    if max_minutes is not None and not max_minutes > 0:
        raise UsageError("--max-minutes must be above 0.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's way of pressing Ctrl-C.
    with opened(root) as workspace:
        report = run_plan(workspace, Bounds(max_steps, max_attempts, max_minutes), _progress)
    if as_json:
        print_json({"ok": not report.failure, **report._asdict()})
    else:
        print(printable("\n".join(_lines(report))))
    if report.failure:
        raise typer.Exit(1)


def _progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def _lines(report: "Report") -> Iterator[str]:
    done = sum(one["status"] == "done" for one in report.steps)
    yield f"{done} of {len(report.steps)} steps tried are done. The run ended: {report.ended}."
    for one in report.steps:
        yield f"  {one['id']} {one['status']}: {one['title']}" + f" ({one['reason']})" * bool(one["reason"])
    if report.worth_reading:
        yield "\nMost worth reading:"
        for one in report.worth_reading[:_MOST_TO_READ]:
            yield f"  {one['id']} {one['title']}"
            yield from (f"    - {reason}" for reason in one["reasons"])
        if (more := len(report.worth_reading) - _MOST_TO_READ) > 0:
            yield f"  {more} more, of less concern: `context-mcp plan show ID` gives any step's files and evidence."
    if report.awaiting:
        yield "\nAwaiting a person (`plan accept`, `plan reopen` or `plan drop`):"
        yield from (f"  {one['id']} {one['title']} ({one['reason']})" for one in report.awaiting)
    if report.left:
        yield f"\nNot tried: {', '.join(map(str, report.left))}."
