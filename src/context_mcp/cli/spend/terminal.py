"""Print `spend` for a terminal: its tables, one call in full, the calls as they come, and the nudges' yield."""

import json
import select
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from context_mcp.base.locations import CONFIG
from context_mcp.cli.common import print_table, printable
from context_mcp.reports.figures import format_cost, format_tokens
from context_mcp.reports.spend import SpendReport
from context_mcp.tree.parsing.prose import shorten

_RIGHT_ALIGNED = ("ID", "Calls", "Tokens", "Budget", "ms", "Cost", "Appears in")
_LINE_LAYOUT = (">6", "<19", "<20", "<13", "<60", ">7", ">6", ">5", "<8", ">9")  # Of each column under `--follow`.
_POLL_SECONDS = 0.2


def print_report(report: dict[str, Any], calls: Sequence[dict[str, Any]], *, is_filtered: bool) -> None:
    """Print a table of `calls`, a table of the summary's groups or tools, and notes on what is counted apart."""
    recorded = report["total_calls"] + report["reads"]["count"]
    if recorded:
        if calls:
            print_table(_call_header(has_cost="price" in report), list(map(_call_row, calls)), right=_RIGHT_ALIGNED)
            if recorded > len(calls):
                print(f"{recorded - len(calls):,} earlier calls are not listed; see --last.")
            print()
        _print_totals(report)
    elif is_filtered:
        print("No calls match.")
    else:
        print('Nothing has been served yet. Try: context-mcp route "a task"')
    notes = _notes(report)
    if notes:
        print("", *notes, sep="\n")


def _notes(report: dict[str, Any]) -> list[str]:
    boot, reads, schemas = report["boot"], report["reads"], report["schemas"]
    notes = []
    if boot["bundles"]:
        notes.append(f"The boot bundle is {_amount(boot)} of that (bundles: {_count_and_average(boot, 'bundles')}).")
    for tool, occasion in (("pointers", "prompts"), ("file_pointers", "source files")):
        use = report["pointers"][tool]
        if use["pushed"]:
            notes.append(f"Pointers pushed for {occasion}: {use['pushed']:,}, of which opened: {use['opened']:,}.")
    if reads["count"]:
        notes.append(
            f"Agents read ~{reads['tokens']:,} more tokens of documents by themselves (reads: {reads['count']:,})."
        )
    if schemas["listings"]:
        listings = _count_and_average(schemas, "listings")
        notes.append(f"Instructions and tool schemas cost {_amount(schemas)} more (listings: {listings}).")
    return notes


def _print_totals(report: dict[str, Any]) -> None:
    """Print a row for each group, or for each tool if there are no groups, and then the total."""
    by = report.get("by", ["tool"])
    header = [*map(str.title, by), "Calls", "Tokens"]
    if "price" in report:
        header.append("Cost")
    if "document" in by:
        header.append("Appears in")
    total: dict[str, Any] = dict.fromkeys(by, " ")  # A space, since an empty name would show as "(none)".
    total[by[0]] = "Total"
    total |= {name: report.get(f"total_{name}") for name in ("calls", "tokens", "cost")}
    rows = []
    for part in (*report.get("groups", report["tools"]), total):
        row = [_one_line(part[name] or "(none)") for name in by]
        row += [f"{part['calls']:,}", format_tokens(part["tokens"], part.get("exact", report["exact"]))]
        if "price" in report:
            row.append(format_cost(part["cost"]))
        if "document" in by:
            row.append(f"{part['appearances']:,}" if "appearances" in part else "")
        rows.append(row)
    print_table(header, rows, right=_RIGHT_ALIGNED)


def _call_header(*, has_cost: bool) -> list[str]:
    header = ["ID", "Time", "Conversation", "Tool", "Arguments", "Tokens", "Budget", "ms", "Outcome"]
    if has_cost:
        header.append("Cost")
    return header


def _call_row(call: dict[str, Any]) -> list[str]:
    row = [
        str(call["id"]),
        _local_time(call),
        shorten(_one_line(call["conversation"] or "-"), 20),
        _one_line(call["tool"]),
        shorten(_arguments(call), 60),
        format_tokens(call["tokens"], call["exact"]),
        f"{call['budget']:,}",
        f"{call['milliseconds']:,.0f}",
        call["outcome"],
    ]
    if "cost" in call:
        row.append(format_cost(call["cost"]))
    return row


def _print_line(cells: Sequence[str]) -> None:
    """Print one row in columns of fixed widths, so that it lines up with rows that are yet to come."""
    padded = [format(cell, layout) for cell, layout in zip(cells, _LINE_LAYOUT, strict=False)]
    print(printable("  ".join(padded).rstrip()))


def print_call_details(call: dict[str, Any]) -> None:
    """Print the facts of one call, and then the text that it sent."""
    facts = {
        "Call": f"{call['id']}, {call['tool']}, at {_local_time(call)}",
        "Why": call["why"],
        "Surface": call["surface"],
        "Principal": call["principal"],
        "Conversation": call["conversation"] and f"{call['conversation']}, window {call['window'] or 'unknown'}",
        "Arguments": _arguments(call),
        "Expert": call["expert"],
        "Sections": ", ".join(call["sections"]),
        "Tokens": _amount(call) + (f" of a budget of {call['budget']:,}" if call["budget"] else ""),
        "Outcome": f"{call['outcome']}, in {call['milliseconds']:,.0f} ms",
        "Note": call["note"],
    }
    for name, fact in facts.items():
        if fact:
            print(printable(f"{name:<13} {fact}".replace("\n", " ")))
    if call["text"] is not None:
        text = call["text"].replace("\r\n", "\n")
        if printable(text) != text:
            print(f"{'Note':<13} Control characters are shown as \ufffd; --json has the exact text.")
        print("\n" + printable(text).removesuffix("\n"))


def _amount(figures: dict[str, Any]) -> str:
    """Format the tokens of `figures`, with their cost if they have one."""
    text = format_tokens(figures["tokens"], figures["exact"])
    if "cost" in figures:
        text += f" (cost {format_cost(figures['cost'])})"
    return text


def _count_and_average(figures: dict[str, Any], count: str) -> str:
    """Format the number under the key `count`, with the average tokens if it is more than one."""
    average = f", averaging {figures['tokens'] / figures[count]:,.0f}" if figures[count] > 1 else ""
    return f"{figures[count]:,}{average}"


def _arguments(call: dict[str, Any]) -> str:
    if call["arguments"] is None:
        return "(withheld)" if "withheld" in call else "(not kept)"
    pairs = call["arguments"].items()
    return " ".join(f"{_one_line(name)}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)


def _local_time(call: dict[str, Any]) -> str:
    return f"{datetime.fromisoformat(call['time']).astimezone():%Y-%m-%d %H:%M:%S}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def print_nudges(report: dict[str, Any]) -> None:
    """Print how often each nudge fired, and how often the agent then opened its policy."""
    if not report["facets"]:
        print(f"There are no facets. Add [[nudges.facets]] to {CONFIG}.")
        return
    figures = ("Firings", "Conversations", "Opened", "Yield")
    print_table(("Facet", *figures, "Flags"), [_facet_row(facet) for facet in report["facets"]], right=figures)
    limits = report["thresholds"]
    print(
        f"\nYield is the share of firings after which the agent opened the policy, over {report['days']:g} days.\n"
        f"From {limits['minimum_firings']} firings on, a facet is flagged if none was followed, "
        f"or if it averages over {limits['most_per_conversation']} a conversation."
    )


def _facet_row(facet: dict[str, Any]) -> tuple[str, ...]:
    return (
        facet["name"] + ("" if facet["configured"] else " (removed)"),
        *(f"{facet[figure]:,}" for figure in ("firings", "conversations", "opened")),
        "-" if facet["yield"] is None else f"{facet['yield']:.0%}",
        ", ".join(facet["flags"]),
    )


def follow(report: SpendReport, last: int, *, as_json: bool) -> None:
    """Print the `last` calls and then each new one, until Ctrl-C or until stdout is closed."""
    if not as_json:
        _print_line(_call_header(has_cost=report.price is not None))
    with suppress(KeyboardInterrupt):
        calls: Iterable[dict[str, Any]] = report.calls(last)
        while True:
            for call in calls:
                if as_json:
                    print(json.dumps(call, ensure_ascii=False))
                else:
                    _print_line(_call_row(call))
            sys.stdout.flush()
            if _wait_for_closed_pipe(_POLL_SECONDS):
                return
            calls = report.new_calls()


def _wait_for_closed_pipe(seconds: float) -> bool:
    """Wait up to `seconds`, and return whether stdout is a closed pipe. A quiet ledger causes no write to show it."""
    if sys.platform != "linux":
        time.sleep(seconds)
        return False
    poll = select.poll()
    poll.register(sys.stdout, 0)
    return bool(poll.poll(seconds * 1000))
