"""`spend` for a terminal."""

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
from context_mcp.reports.figures import money, tokens_of
from context_mcp.reports.spend import Spending
from context_mcp.tree.parsing.prose import shorten

_FIGURES = ("ID", "Calls", "Tokens", "Budget", "ms", "Cost", "Appears in")
_LINE_WIDTHS = (-6, 19, 20, 13, 60, -7, -6, -5, 8, -9)  # Negative to align right.
_POLL_SECONDS = 0.2


def print_report(report: dict[str, Any], calls: Sequence[dict[str, Any]], *, is_filtered: bool) -> None:
    rows = report["total_calls"] + report["reads"]["count"]
    if not rows:
        print("No calls match." if is_filtered else 'Nothing has been served yet. Try: context-mcp route "a task"')
    else:
        if calls:
            print_table(call_header(has_cost="price" in report), list(map(call_row, calls)), right=_FIGURES)
            print(f"{rows - len(calls):,} earlier calls are not listed; see --last.\n" if rows > len(calls) else "")
        _print_parts(report)
    notes = []
    if (boot := report["boot"])["bundles"]:
        notes.append(f"The boot bundle is {_amount(boot)} of that (bundles: {_each(boot, 'bundles')}).")
    if (reads := report["reads"])["count"]:
        notes.append(
            f"Agents read ~{reads['tokens']:,} more tokens of documents by themselves (reads: {reads['count']:,})."
        )
    if (schemas := report["schemas"])["listings"]:
        notes.append(
            f"Instructions and tool schemas cost {_amount(schemas)} more (listings: {_each(schemas, 'listings')})."
        )
    if notes:
        print("", *notes, sep="\n")


def _print_parts(report: dict[str, Any]) -> None:
    by, has_cost = report.get("by", ["tool"]), "price" in report
    total: dict[str, Any] = dict.fromkeys(by, " ") | {by[0]: "Total"}
    total |= {name: report.get(f"total_{name}") for name in ("calls", "tokens", "cost")}
    rows = []
    for part in (*report.get("groups", report["tools"]), total):
        row = [_one_line(part[name] or "(none)") for name in by]
        row += [f"{part['calls']:,}", tokens_of({"exact": report["exact"], **part})]
        row += [money(part["cost"])] if has_cost else []
        row += [f"{part['appearances']:,}" if "appearances" in part else ""] * ("document" in by)
        rows.append(row)
    header = [*map(str.title, by), "Calls", "Tokens", *["Cost"] * has_cost, *["Appears in"] * ("document" in by)]
    print_table(header, rows, right=_FIGURES)


def call_header(*, has_cost: bool) -> list[str]:
    return [
        "ID",
        "Time",
        "Conversation",
        "Tool",
        "Arguments",
        "Tokens",
        "Budget",
        "ms",
        "Outcome",
        *["Cost"] * has_cost,
    ]


def call_row(call: dict[str, Any]) -> list[str]:
    return [
        str(call["id"]),
        _local_time(call),
        shorten(_one_line(call["conversation"] or "-"), 20),
        _one_line(call["tool"]),
        shorten(_arguments(call), 60),
        tokens_of(call),
        f"{call['budget']:,}",
        f"{call['milliseconds']:,.0f}",
        call["outcome"],
        *([money(call["cost"])] if "cost" in call else []),
    ]


def print_line(cells: Sequence[str]) -> None:
    """A row of calls, aligned with rows that are yet to come."""
    pairs = zip(cells, _LINE_WIDTHS, strict=False)
    print(printable("  ".join(cell.ljust(width).rjust(-width) for cell, width in pairs).rstrip()))


def print_payload(call: dict[str, Any]) -> None:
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
    return tokens_of(figures) + (f" (cost {money(figures['cost'])})" if "cost" in figures else "")


def _each(figures: dict[str, Any], count: str) -> str:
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


def follow(spending: Spending, last: int, *, as_json: bool) -> None:
    if not as_json:
        print_line(call_header(has_cost=spending.price is not None))
    with suppress(KeyboardInterrupt):
        calls: Iterable[dict[str, Any]] = spending.calls(last)
        while True:
            for call in calls:
                if as_json:
                    print(json.dumps(call, ensure_ascii=False))
                else:
                    print_line(call_row(call))
            sys.stdout.flush()
            if _reader_leaves(_POLL_SECONDS):
                return
            calls = spending.arrivals()


def _reader_leaves(seconds: float) -> bool:
    """Wait, but not for a pipe that was closed: a quiet ledger would never find that out by writing."""
    if sys.platform != "linux":
        time.sleep(seconds)
        return False
    poll = select.poll()
    poll.register(sys.stdout, 0)
    return bool(poll.poll(seconds * 1000))
