"""The `spend` command."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from context_mcp.base.errors import UsageError
from context_mcp.base.files import storable
from context_mcp.cli.common import Json, Root, opened, print_json
from context_mcp.cli.spend import spreadsheet, terminal
from context_mcp.core.workspace import Workspace
from context_mcp.features.nudges.api import nudge_report
from context_mcp.reports.figures import price_in_force, with_cost
from context_mcp.reports.spend import SpendReport, call_details, catch_up_ledger, parse_groupings, parse_time
from context_mcp.reports.status_line import status_line, window_use
from context_mcp.store.spend import Filter

_CALLS_SHOWN = 50
_CALLS_BEFORE_FOLLOWING = 10
_FILTERS = {"since", "until", "conversation", "principal", "tool", "expert"}
# What each form of the command goes with, beside --root.
_FORMS = {
    "show": {"json", "price"},
    "--nudges": {"json"},
    "--status-line": {"json", "price", "conversation"},
    "--follow": {"json", "price", "last", *_FILTERS - {"until"}},
    "--csv": {"price", "last", "by", *_FILTERS},
}


def _checked_price(given: float | None) -> float | None:
    if given is not None and not 0 <= given <= 1e9:
        raise UsageError(f"--price {given:g} is no price. Give what a million tokens cost, such as 3 or 0.25.")
    return given


Price = Annotated[
    float | None,
    typer.Option(metavar="AMOUNT", callback=_checked_price, help="Show cost, at this price per million tokens."),
]

app = typer.Typer(invoke_without_command=True, rich_markup_mode=None, subcommand_metavar="[show ID]")


def _name_option(description: str) -> Any:
    return typer.Option(metavar="NAME", help=description)


@app.callback()
def spend(
    context: typer.Context,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From a date, a time, or 2h or 7d ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to then. A date includes its day.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this conversation, with its subagents.")
    ] = None,
    principal: Annotated[str | None, _name_option("Only this person's calls.")] = None,
    tool: Annotated[str | None, _name_option("Only this tool, or this kind of pushed text.")] = None,
    expert: Annotated[str | None, _name_option("Only this expert.")] = None,
    by: Annotated[
        list[str] | None,
        _name_option("Group by day, hour, conversation, principal, tool, expert, document or client. Repeatable."),
    ] = None,
    last: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help=f"List the last N calls. Default: {_CALLS_SHOWN}; all in JSON and CSV."),
    ] = None,
    price: Price = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Print calls as they come, until Ctrl-C.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print the calls, or the groups, for a spreadsheet.")] = False,
    as_status_line: Annotated[
        bool, typer.Option("--status-line", help="Print one line: a conversation's window against its budget.")
    ] = False,
    nudges: Annotated[bool, typer.Option("--nudges", help="Show each facet's firings and yield instead.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show each call and the tokens that it cost."""
    _check_form(context)
    if context.invoked_subcommand:
        return
    if as_status_line:
        use = window_use(root, conversation, price)
        print(json.dumps(use) if as_json else status_line(use))
        return
    start, end = _time_span(since, until)
    if tool == "manifest":  # The command line's name for that tool.
        tool = "open_manifest"
    call_filter = Filter(
        start, end, _as_stored(conversation), _as_stored(principal), _as_stored(tool), _as_stored(expert)
    )
    names = parse_groupings(by or [])
    if csv and names and last is not None:
        raise UsageError("--csv prints either the calls (--last) or the groups (--by). Leave one out.")
    with _ignoring_closed_pipe(), opened(root) as workspace:
        catch_up_ledger(workspace)
        report = SpendReport(workspace, call_filter, _price(workspace, price))
        if nudges:
            print_nudges = print_json if as_json else terminal.print_nudges
            print_nudges(nudge_report(workspace))
        elif follow:
            terminal.follow(report, _CALLS_BEFORE_FOLLOWING if last is None else last, as_json=as_json)
        elif csv and names:
            spreadsheet.print_groups(report.summary(names))
        elif csv:
            spreadsheet.print_calls(report.calls(last), has_cost=report.price is not None)
        elif as_json:
            _stream_json(report.summary(names), report.calls(last))
        else:
            if last is None:
                last = 0 if names else _CALLS_SHOWN
            calls = list(report.calls(last))
            terminal.print_report(report.summary(names), calls, is_filtered=call_filter != Filter())


@app.command()
def show(
    context: typer.Context,
    call_id: Annotated[int, typer.Argument(metavar="ID", help="A call's id, as `spend` lists it.")],
    price: Price = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show the text that one call sent, and why."""
    earlier = context.parent.params if context.parent else {}  # The options that were typed before `show`.
    if price is None:
        price = earlier.get("price")
    with _ignoring_closed_pipe(), opened(root or earlier.get("root")) as workspace:
        catch_up_ledger(workspace)
        call = with_cost(call_details(workspace, call_id), _price(workspace, price))
        if as_json or earlier.get("as_json"):
            print_json(call)
        else:
            terminal.print_call_details(call)


def _check_form(context: typer.Context) -> None:
    """Raise `UsageError` for an option that does not go with the chosen form of output."""
    given = []
    for name, value in context.params.items():
        is_unset = value is False or value in (None, (), [])
        if name != "root" and not is_unset:
            given.append("--" + name.removeprefix("as_").replace("_", "-"))
    if context.invoked_subcommand:
        given.append(context.invoked_subcommand)
    form = next((form for form in _FORMS if form in given), None)
    if form is None:
        return
    for option in given:
        if option != form and option.removeprefix("--") not in _FORMS[form]:
            raise UsageError(f"{option} does not go with {form}. Leave one out.")


def _time_span(since: str | None, until: str | None) -> tuple[float | None, float | None]:
    """Return `--since` and `--until` as seconds since the epoch, or None for one that is left out."""
    start = None if since is None else parse_time("--since", since)
    end = None if until is None else parse_time("--until", until, end_of_day=True)
    if start is not None and end is not None and start >= end:
        raise UsageError(f"--since {since} is not before --until {until}. Swap them.")
    return start, end


def _as_stored(name: str | None) -> str | None:
    return storable(name) if name else name


def _price(workspace: Workspace, given: float | None) -> float | None:
    return price_in_force(given, workspace.config.spend.price)


def _stream_json(report: dict[str, Any], calls: Iterable[dict[str, Any]]) -> None:
    """Print `report` with a further key, `calls`, without holding all the calls in memory."""
    print(json.dumps(report, ensure_ascii=False, indent=2).removesuffix("\n}") + ',\n  "calls": [', end="")
    encode = json.JSONEncoder(ensure_ascii=False).encode
    separator = ""
    for call in calls:
        sys.stdout.write(f"{separator}\n    {encode(call)}")
        separator = ","
    print("\n  ]\n}")


@contextmanager
def _ignoring_closed_pipe() -> Iterator[None]:
    """End quietly if whatever reads stdout, such as `head`, closes it early."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
