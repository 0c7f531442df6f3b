"""The `plan` commands. An agent adds, takes and claims steps, and a person may overrule the verifier."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.files import storable
from context_mcp.cli.common import Json, Root, opened, print_json, print_table, printable, read_input
from context_mcp.cli.read import Budget
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import api as plans
from context_mcp.store.steps import Status, Step

app = typer.Typer(help="Work through steps that only a verifier settles.", no_args_is_help=True, rich_markup_mode=None)

Id = Annotated[str, typer.Argument(metavar="ID", help="A step, as `plan show` numbers it.")]
Conversation = Annotated[str, typer.Option(metavar="ID", help="The conversation that acts. Hooks find it otherwise.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the step's log.")]


@contextmanager
def _acting(root: str | None, conversation: str = "") -> Iterator[tuple[Workspace, Caller]]:
    """Open the workspace, and yield it with a caller whose working folder is this process's.

    The folder matters because a client may name its project in the environment while its agent works in another
    worktree.
    """
    with opened(root) as workspace:
        caller = workspace.local_caller("cli", storable(conversation)[:200])
        yield workspace, caller._replace(workdir="" if root else os.getcwd())


def _records(workspace: Workspace, steps: Sequence[Step]) -> list[dict[str, Any]]:
    with plans.board_of(workspace.store, write=False) as board:
        return [plans.step_record(board, board.steps[step.id]) for step in steps]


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

    with _acting(root, conversation) as (workspace, caller):
        added = plans.add(workspace, caller, [plans.NewStep(title, requirement, check or ())], after)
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

    new_steps, ticked, skipped = plans.read_checklist(read_input(file), file)
    _warn_of_skipped(file, skipped)
    with _acting(root, conversation) as (workspace, caller):
        added = plans.add(workspace, caller, new_steps)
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

    with _acting(root, conversation) as (workspace, caller):
        workspace.reload_config()
        allowed = workspace.sender.budget(budget, workspace.config.briefs.budget)
        step_or_reason = plans.next_step(workspace, caller, take=start)
        if isinstance(step_or_reason, Step):
            _print_brief(workspace, caller, step_or_reason, allowed, as_json)
            return
    if as_json:
        print_json({"id": None, "reason": step_or_reason})
    else:
        print(step_or_reason)
    if start:
        raise typer.Exit(1)


@app.command()
def start(
    step: Id, budget: Budget = None, conversation: Conversation = "", root: Root = None, as_json: Json = False
) -> None:
    """Take a step, and pin its checks."""

    with _acting(root, conversation) as (workspace, caller):
        allowed = workspace.sender.budget(budget, workspace.config.briefs.budget)
        _print_brief(workspace, caller, plans.start(workspace, caller, step), allowed, as_json)


def _print_brief(workspace: Workspace, caller: Caller, step: Step, budget: int, as_json: bool) -> None:

    reply = plans.send_brief(workspace, caller, step, budget)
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

    with _acting(root, conversation) as (workspace, caller):
        verdict = plans.claim(workspace, caller, step, summary)
        if as_json:
            print_json({**_records(workspace, [verdict.step])[0], "verdict": verdict.event})
        else:
            print(printable(verdict.describe()))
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

    if bool(titles) == (file is not None):
        raise UsageError('Give the parts as titles, `plan split ID "First" "Second"`, or with --from FILE.')
    if file:
        parts, _ticked, skipped = plans.read_checklist(read_input(file), file)
        _warn_of_skipped(file, skipped)
    else:
        parts = [plans.NewStep(title) for title in titles or ()]
    if any(part.checks for part in parts):
        raise UsageError(f"Parts inherit the step's checks, and can name none. Remove the `Checks:` lines of {file}.")
    with _acting(root, conversation) as (workspace, caller):
        added = plans.split(workspace, caller, step, parts)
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

    if max_minutes is not None and not max_minutes > 0:
        raise UsageError("--max-minutes must be above 0.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's way of pressing Ctrl-C.
    with opened(root) as workspace:
        report = plans.run_plan(workspace, plans.Bounds(max_steps, max_attempts, max_minutes), _progress)
    if as_json:
        print_json({"ok": not report.failure, **report._asdict()})
    else:
        print(printable(report.describe()))
    if report.failure:
        raise typer.Exit(1)


def _progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@app.command()
def show(
    step: Annotated[str | None, typer.Argument(metavar="[ID]", help="One step, with its log and evidence.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """List the steps in order, or give all that is known of one."""

    with opened(root) as workspace:
        with suppress(ContextError):  # The plan can be read even while it cannot be written.
            plans.tidy(workspace)
        with plans.board_of(workspace.store, write=False) as board:
            if step is None:
                plan = plans.plan_record(board)
            else:
                plan = {"steps": [plans.step_record(board, board.find(step), logs=True)]}
    if as_json:
        print_json(plan)
    elif step is not None:
        print(printable(plans.describe_step(plan["steps"][0])))
    elif plan["steps"]:
        print_table(("id", "status", "checks", "attempts", "title"), list(map(_row, plan["steps"])), right=["id"])
    else:
        print("There is no plan. Begin one with `context-mcp plan add` or `plan import`.")


def _row(step: dict[str, Any]) -> list[str]:
    title = "  " * step["depth"] + step["title"]
    if step["blocked_by"]:
        title += f" (after {step['blocked_by']})"
    return [str(step["id"]), step["status"], ", ".join(step["checks"]) or "-", str(step["attempts"]), title]


@app.command()
def export(root: Root = None, as_json: Json = False) -> None:
    """Print the plan as a checklist that `plan import` reads. As JSON it has every log."""

    with opened(root) as workspace, plans.board_of(workspace.store, write=False) as board:
        plan = plans.plan_record(board, logs=True)
        steps = board.in_order()
    if as_json:
        print_json(plan)
    else:
        print(printable(plans.write_checklist(steps)), end="")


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

    with _acting(root) as (workspace, caller):
        step = plans.overrule(workspace, caller, name, status, reason)
        if as_json:
            print_json(_records(workspace, [step])[0])
        else:
            print(f"Step {step.id} is {step.status}.")
