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
from context_mcp.core.workspace import Workspace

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


def _name(meaning: str) -> Any:
    return typer.Option(metavar="NAME", help=meaning)


@app.callback()
def spend(
    context: typer.Context,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From a date, a time, or 2h or 7d ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to then. A date includes its day.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this conversation, with its subagents.")
    ] = None,
    principal: Annotated[str | None, _name("Only this person's calls.")] = None,
    tool: Annotated[str | None, _name("Only this tool, or this kind of pushed text.")] = None,
    expert: Annotated[str | None, _name("Only this expert.")] = None,
    by: Annotated[
        list[str] | None, _name("Group by day, hour, conversation, principal, tool, expert or document. Repeatable.")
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
    from context_mcp.cli.spend import spreadsheet, terminal
    from context_mcp.reports.spend import Spending, groupings, moment, settle
    from context_mcp.reports.status_line import status_line, window_use
    from context_mcp.store.spend import Filter

    if as_status_line:
        use = window_use(root, conversation, price)
        print(json.dumps(use) if as_json else status_line(use))
        return
    start = None if since is None else moment("--since", since)
    end = None if until is None else moment("--until", until, ends=True)
    if start is not None and end is not None and start >= end:
        raise UsageError(f"--since {since} is not before --until {until}. Swap them.")
    tool = "open_manifest" if tool == "manifest" else tool  # Its name on the command line.
    conversation, principal, tool, expert = (one and storable(one) for one in (conversation, principal, tool, expert))
    chosen = Filter(start, end, conversation, principal, tool, expert)
    names = groupings(by or [])
    if csv and names and last is not None:
        raise UsageError("--csv prints either the calls (--last) or the groups (--by). Leave one out.")
    with _until_reader_leaves(), opened(root) as workspace:
        settle(workspace)
        spending = Spending(workspace, chosen, _price(workspace, price))
        if nudges:
            from context_mcp.features.nudges.api import nudge_report

            (print_json if as_json else terminal.print_nudges)(nudge_report(workspace))
        elif follow:
            terminal.follow(spending, _CALLS_BEFORE_FOLLOWING if last is None else last, as_json=as_json)
        elif csv and names:
            spreadsheet.print_groups(spending.summary(names))
        elif csv:
            spreadsheet.print_calls(spending.calls(last), has_cost=spending.price is not None)
        elif as_json:
            _stream_json(spending.summary(names), spending.calls(last))
        else:
            calls = list(spending.calls((0 if names else _CALLS_SHOWN) if last is None else last))
            terminal.print_report(spending.summary(names), calls, is_filtered=chosen != Filter())


@app.command()
def show(
    context: typer.Context,
    call_id: Annotated[int, typer.Argument(metavar="ID", help="A call's id, as `spend` lists it.")],
    price: Price = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show the text that one call sent, and why."""
    from context_mcp.cli.spend.terminal import print_payload
    from context_mcp.reports.figures import priced
    from context_mcp.reports.spend import payload, settle

    earlier = context.parent.params if context.parent else {}
    with _until_reader_leaves(), opened(root or earlier.get("root")) as workspace:
        settle(workspace)
        call = priced(payload(workspace, call_id), _price(workspace, earlier.get("price") if price is None else price))
        (print_json if as_json or earlier.get("as_json") else print_payload)(call)


def _check_form(context: typer.Context) -> None:
    given = [
        "--" + name.removeprefix("as_").replace("_", "-")
        for name, value in context.params.items()
        if name != "root" and value is not False and value not in (None, (), [])
    ]
    given += [context.invoked_subcommand] if context.invoked_subcommand else []
    form = next((one for one in _FORMS if one in given), None)
    for option in given:
        if form and option != form and option.removeprefix("--") not in _FORMS[form]:
            raise UsageError(f"{option} does not go with {form}. Leave one out.")


def _price(workspace: Workspace, given: float | None) -> float | None:
    return (workspace.config.spend.price or None) if given is None else given


def _stream_json(report: dict[str, Any], calls: Iterable[dict[str, Any]]) -> None:
    print(json.dumps(report, ensure_ascii=False, indent=2).removesuffix("\n}") + ',\n  "calls": [', end="")
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for place, call in enumerate(calls):
        sys.stdout.write(f"{',' if place else ''}\n    {encode(call)}")
    print("\n  ]\n}")


@contextmanager
def _until_reader_leaves() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
