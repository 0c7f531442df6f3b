"""The commands of a plan: an agent proposes, takes and claims steps, and a person may overrule the verifier."""

import os
import signal
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.files import storable
from context_mcp.cli.common import Json, Root, opened, print_json, print_table, printable, read_input
from context_mcp.cli.read import Budget
from context_mcp.core.delivery.sender import Call
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import views
from context_mcp.features.plans.board import board_of
from context_mcp.store.steps import Status, Step

app = typer.Typer(help="Work through steps that only a verifier settles.", no_args_is_help=True, rich_markup_mode=None)

Id = Annotated[str, typer.Argument(metavar="ID", help="A step, as `plan show` numbers it.")]
Conversation = Annotated[str, typer.Option(metavar="ID", help="The conversation that acts. Hooks find it otherwise.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the step's log.")]
if TYPE_CHECKING:
    from context_mcp.features.plans.running.report import Report

_MOST_TO_READ = 10


@contextmanager
def _acting(root: str | None, conversation: str = "") -> Iterator[tuple[Workspace, Caller]]:
    """A client may name its project in the environment while its agent works in another worktree."""
    with opened(root) as workspace:
        caller = workspace.local_caller("cli", storable(conversation)[:200])
        yield workspace, caller._replace(workdir="" if root else os.getcwd())


def _records(workspace: Workspace, steps: Sequence[Step]) -> list[views.Record]:
    with board_of(workspace.store, write=False) as board:
        return [views.step_record(board, board.steps[step.id]) for step in steps]


def _print_added(steps: Sequence[Step]) -> None:
    for step in steps:
        print(printable(f"Added step {step.id}: {step.title}"))


def _warn_of_skipped(file: str, lines: Sequence[int]) -> None:
    for number in lines:
        remedy = "To make it one, write it as `- [ ] Title`, outside any code fence or comment."
        print(printable(f"{file}:{number}: this item is not taken as a step. {remedy}"), file=sys.stderr)


@app.command()
def add(
    title: Annotated[str, typer.Argument(metavar="TITLE", help="The step, in a line.")],
    requirement: Annotated[str, typer.Option(metavar="TEXT", help="What must be true when it is done.")] = "",
    check: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A check from the configuration. May be repeated.")
    ] = None,
    after: Annotated[str, typer.Option(metavar="ID", help="The step that must be finished first.")] = "",
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Add a step."""
    from context_mcp.features.plans import editing

    with _acting(root, conversation) as (workspace, caller):
        added = editing.add(workspace, caller, [editing.NewStep(title, requirement, check or ())], after)
        if as_json:
            print_json(_records(workspace, added)[0])
        else:
            _print_added(added)


@app.command("import")
def import_checklist(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A Markdown checklist. - is standard input.")],
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Add a step for each item of a checklist: all of them, or none."""
    from context_mcp.features.plans import checklist, editing

    proposals, ticked, skipped = checklist.read(read_input(file), file)
    _warn_of_skipped(file, skipped)
    with _acting(root, conversation) as (workspace, caller):
        added = editing.add(workspace, caller, proposals)
        if as_json:
            print_json({"steps": _records(workspace, added), "ticked": ticked, "skipped_lines": skipped})
            return
    _print_added(added)
    if ticked:
        print(f"{ticked} ticked, and imported as open: a tick is no evidence. Claim or accept what is done.")


@app.command("next")
def next_step(
    start: Annotated[bool, typer.Option("--start", help="Take the step. Without this it is only shown.")] = False,
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show the next step, with its context and rules."""
    from context_mcp.features.plans import leases

    with _acting(root, conversation) as (workspace, caller):
        workspace.reload_config()
        allowed = workspace.sender.budget(budget, workspace.config.briefs.budget)
        leases.release_dead(workspace)
        with board_of(workspace.store, write=False) as board:
            held = views.held_by(workspace, board, caller)
            step = next(iter(held or board.ready()), None)
        if start and not held:
            step = leases.start_next(workspace, caller)
        with board_of(workspace.store, write=False) as board:
            reason = "" if step else views.why_none_is_ready(board)
        if step:
            _print_brief(workspace, caller, step, allowed, as_json)
        elif as_json:
            print_json({"id": None, "reason": reason})
        else:
            print(reason)
    if start and not step:
        raise typer.Exit(1)


@app.command()
def start(
    step: Id, budget: Budget = None, conversation: Conversation = "", root: Root = None, as_json: Json = False
) -> None:
    """Take a step, and pin its checks."""
    from context_mcp.features.plans import leases

    with _acting(root, conversation) as (workspace, caller):
        allowed = workspace.sender.budget(budget, workspace.config.briefs.budget)
        _print_brief(workspace, caller, leases.start(workspace, caller, step), allowed, as_json)


def _print_brief(workspace: Workspace, caller: Caller, step: Step, budget: int, as_json: bool) -> None:
    from context_mcp.features.plans.briefing import step_brief

    call = Call("step", {"id": step.id}, caller, budget, time.perf_counter(), footer=False, push="binding")
    reply = workspace.sender.deliver(call, step_brief(workspace, caller, step))
    if as_json:
        print_json({**_records(workspace, [step])[0], "text": reply.text, "tokens": reply.meta["tokens"]})
    else:
        print(printable(reply.text), end="")


@app.command()
def claim(
    step: Id,
    summary: Annotated[str, typer.Option(metavar="TEXT", help="What was done.")] = "",
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Have a step verified. Exits 0 only if it is done."""
    from context_mcp.features.plans import verifier

    with _acting(root, conversation) as (workspace, caller):
        verdict = verifier.claim(workspace, caller, step, summary)
        if as_json:
            print_json({**_records(workspace, [verdict.step])[0], "verdict": verdict.event})
        else:
            print(printable(f"{views.verdict_line(*verdict)}\n{views.findings(verdict.evidence)}".rstrip()))
    if verdict.step.status != "done":
        raise typer.Exit(1)


@app.command()
def split(
    step: Id,
    titles: Annotated[list[str] | None, typer.Argument(metavar="TITLE...", help="Two or more smaller steps.")] = None,
    file: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="A checklist of them. - is standard input.")
    ] = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Split a step into smaller ones, which inherit its checks."""
    from context_mcp.features.plans import checklist, editing

    if bool(titles) == (file is not None):
        raise UsageError('Give the parts as titles, `plan split ID "First" "Second"`, or with --from FILE.')
    if file:
        parts, _ticked, skipped = checklist.read(read_input(file), file)
        _warn_of_skipped(file, skipped)
    else:
        parts = [editing.NewStep(title) for title in titles or ()]
    if any(part.checks for part in parts):
        raise UsageError(f"Parts inherit the step's checks, and can name none. Remove the `Checks:` lines of {file}.")
    with _acting(root, conversation) as (workspace, caller):
        added = editing.split(workspace, caller, step, parts)
        if as_json:
            print_json({"id": added[0].parent, "steps": _records(workspace, added)})
        else:
            _print_added(added)


@app.command()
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


@app.command()
def show(
    step: Annotated[str | None, typer.Argument(metavar="[ID]", help="One step, with its log and evidence.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """List the steps in order, or give all that is known of one."""
    from context_mcp.features.plans import leases

    with opened(root) as workspace:
        with suppress(ContextError):  # The plan can be read even while it cannot be written.
            leases.tidy(workspace)
        with board_of(workspace.store, write=False) as board:
            one = None if step is None else views.step_record(board, board.find(step), logs=True)
            plan = {"steps": [one]} if one else views.plan_record(board)
    if as_json:
        print_json(plan)
    elif one:
        print(printable("\n".join(_described(one))))
    elif plan["steps"]:
        print_table(("id", "status", "checks", "attempts", "title"), list(map(_row, plan["steps"])), right=["id"])
    else:
        print("There is no plan. Begin one with `context-mcp plan add` or `plan import`.")


def _row(step: views.Record) -> list[str]:
    title = "  " * step["depth"] + step["title"] + f" (after {step['blocked_by']})" * bool(step["blocked_by"])
    return [str(step["id"]), step["status"], ", ".join(step["checks"]) or "-", str(step["attempts"]), title]


def _described(step: views.Record) -> list[str]:
    lines = [f"Step {step['id']}: {step['title']}"]
    shown = {**step, "checks": ", ".join(step["checks"])}
    for key in ("status", "requirement", "checks", "parent", "after", "sizes", "primer", "holder", "worktree"):
        lines += [f"{key.capitalize()}: {shown[key]}"] * bool(shown[key])
    for one in step["log"]:
        lines.append(f"\n{one['at']} {one['event']} by {one['actor']}, now {one['after']}")
        lines += [textwrap.indent(text, "  ") for text in _evidence(one["evidence"]) if text]
    return lines


def _evidence(evidence: views.Record) -> list[str]:
    lines, rest = [], dict(evidence)
    if isinstance(rest.get("checks"), dict):  # A start records the commands, and a claim their results.
        lines += [f"Pinned {name}: {command}" for name, command in rest.pop("checks").items()]
    lines.append(views.findings(rest, passed=True))
    if rest.pop("unchanged", False):
        lines.append(views.UNCHANGED)
    if window := rest.get("window"):
        peak = [f"peak {window['peak_share']:.0%}"] if window["peak_share"] is not None else []
        lines.append(f"Context: {', '.join([window['state'], *window['causes'], *peak])}")
    for key, value in rest.items():
        if value and key not in ("reason", "checks", "window"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            lines.append(f"{key.replace('_', ' ').capitalize()}: {text}")
    return lines


@app.command()
def export(root: Root = None, as_json: Json = False) -> None:
    """Print the plan as a checklist that `plan import` reads. As JSON it has every log."""
    from context_mcp.features.plans import checklist

    with opened(root) as workspace, board_of(workspace.store, write=False) as board:
        plan, steps = views.plan_record(board, logs=True), board.in_order()
    if as_json:
        print_json(plan)
    else:
        print(printable(checklist.write(steps)), end="")


@app.command()
def accept(step: Id, reason: Reason, root: Root = None, as_json: Json = False) -> None:
    """For a person: call a step done, without evidence."""
    _overrule(step, "done", reason, root, as_json)


@app.command()
def reopen(step: Id, reason: Reason, root: Root = None, as_json: Json = False) -> None:
    """For a person: open a step afresh, under the checks as they now stand."""
    _overrule(step, "open", reason, root, as_json)


@app.command()
def drop(step: Id, reason: Reason, root: Root = None, as_json: Json = False) -> None:
    """For a person: take a step out of the plan. Its log stays."""
    _overrule(step, "dropped", reason, root, as_json)


def _overrule(name: str, status: Status, reason: str, root: str | None, as_json: bool) -> None:
    from context_mcp.features.plans.editing import overrule

    with _acting(root) as (workspace, caller):
        step = overrule(workspace, caller, name, status, reason)
        if as_json:
            print_json(_records(workspace, [step])[0])
        else:
            print(f"Step {step.id} is {step.status}.")
