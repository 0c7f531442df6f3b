"""The `upkeep` command and its subcommands."""

import signal
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.upkeep import api

app = typer.Typer(rich_markup_mode=None)
Number = Annotated[int, typer.Argument(metavar="N", help="The proposal's number in the last report.")]


class Scheduler(StrEnum):
    """The schedulers that `--schedule` can write for."""

    cron = "cron"
    systemd = "systemd"
    launchd = "launchd"
    schtasks = "schtasks"
    github = "github"


@app.callback(invoke_without_command=True)
def upkeep(
    context: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Run even if it is not due.")] = False,
    scheduler: Annotated[Scheduler | None, typer.Option("--schedule", help="Print a schedule instead.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """When it is due, look at drift and the ledger, and leave a few proposals. It changes no file."""
    if command := context.invoked_subcommand:
        if force or scheduler:
            raise UsageError(f"--force and --schedule do not go with `upkeep {command}`. Leave them out.")
        context.default_map = {command: {"root": root, "as_json": as_json}}
    elif scheduler:
        _print_schedule(root, scheduler, as_json)
    else:
        _run(root, force, as_json)


def _run(root: str | None, force: bool, as_json: bool) -> None:

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's way of pressing Ctrl-C.
    with opened(root) as workspace:
        report, skipped, problem = api.run(workspace, force=force)
    if report is None:
        _print({"ran": False, "reason": skipped}, f"Skipped. {skipped}", as_json)
    else:
        _print_report({"ran": True, **report}, as_json)
    if problem:
        print(printable(problem), file=sys.stderr)
        raise typer.Exit(1)


def _print_schedule(root: str | None, scheduler: Scheduler, as_json: bool) -> None:

    with opened(root) as workspace:
        text, notes = api.schedule(workspace, scheduler)
    _print({"schedule": text, "notes": notes}, text.rstrip(), as_json)
    for note in notes:
        print(printable(note), file=sys.stderr)


@app.command()
def show(
    number: Annotated[int | None, typer.Argument(metavar="[N]", help="Only this patch, for `git apply`.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Print the last report."""

    with opened(root) as workspace:
        report, _ = api.load_report(workspace)
    if number is None:
        _print_report(report, as_json)
        return
    proposal = api.proposal_at(report, number)
    if as_json or sys.stdout.isatty():
        _print(proposal, proposal["patch"].replace("\r\n", "\n").removesuffix("\n"), as_json)
    else:
        sys.stdout.buffer.write(proposal["patch"].encode("utf-8", "surrogateescape"))


@app.command()
def apply(number: Number, root: Root = None, as_json: Json = False) -> None:
    """Make a proposal's changes: all of them, or none."""

    with opened(root) as workspace:
        proposal = api.apply(workspace, number)
    _print(proposal, f"Applied {number}: {proposal['title']}.", as_json)


@app.command()
def dismiss(number: Number, root: Root = None, as_json: Json = False) -> None:
    """Turn a proposal down. None of its fixes is proposed again."""

    with opened(root) as workspace:
        proposal = api.dismiss(workspace, number)
    _print(proposal, f"Dismissed {number}: {proposal['title']}.", as_json)


@app.command()
def delegate(number: Number, root: Root = None, as_json: Json = False) -> None:
    """Hand a proposal to the agent of `plan run`, in a separate worktree, and leave a branch."""

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with opened(root) as workspace:
        proposal = api.delegate(workspace, number)
    _print(proposal, f"Left the branch {proposal['branch']} to review. Nothing was merged or pushed.", as_json)


def _print_report(report: dict[str, Any], as_json: bool) -> None:

    _print(report, "\n".join(api.as_text(report)), as_json)


def _print(data: dict[str, Any], text: str, as_json: bool) -> None:
    if as_json:
        print_json(data)
    else:
        print(printable(text))
