"""The `spend` report: the ledger's totals, their groups, its calls, and one call in full.

The viewer is the principal who runs the command. A scheduled run has none, and sees only the figures of a principal's
calls.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from context_mcp.base.errors import ContextError, StoreError, UsageError
from context_mcp.base.redaction import REDACTED
from context_mcp.core.workspace import Workspace
from context_mcp.reports.figures import cost_of, with_cost
from context_mcp.store import shares, usage
from context_mcp.store import spend as stored
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.pointer_use import pointer_use

_BATCH_CALLS = 2000
GROUPINGS = ("day", "hour", "conversation", "principal", "tool", "expert", "document", "client")
TIME_FORMATS = {"day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00"}
WITHHELD = "(withheld)"
_WHY_BY_SURFACE = {
    "tool": "The agent called {tool}.",
    "resource": "The client read a resource.",
    "prompt": "Someone used the prompt.",
    "cli": "It was asked for on the command line.",
    "api": "A program called {tool} through the Python API.",
    SCHEMAS: "A client listed the instructions and tool schemas.",
    READ: "The agent opened a document by itself. This is no part of the total.",
}
_WHY_PUSHED = {
    "boot": "a conversation or window started",
    "pointers": "the tree seemed to cover a prompt",
    "file_pointers": "the agent touched a source file that they seem to describe",
    "checkpoint": "the conversation was compacted",
    "rules": "the agent touched files that rules govern",
    "nudge": "a facet's reminder fell due",
    "actions": "a configured action matched an event",
    "snippets": "a subagent's brief lacked required text",
    "plan": "a step of the plan needed attention",
}
_TEXT_NOTES = {
    "kept": "",
    "redacted": f"What looked like a secret is kept as {REDACTED}. The agent got the original.",
    "withheld": "The arguments, sections and text are withheld: they are a principal's, and this run is scheduled.",
    "not sent": "There is no text: context-mcp sent none.",
    "private": "The text was not kept, because it was private.",
    "expired": "Any arguments and text have expired: they are kept for {days:g} days (retention_days).",
    "not kept": "The arguments and text were not kept (record_text = false), or were erased since: "
    "with a forgotten memory, or under a shorter retention_days.",
}
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def catch_up_ledger(workspace: Workspace) -> None:
    """Take in any rows that were spooled during an outage, and drop expired text. Any write does both."""
    workspace.reload_config()
    with suppress(StoreError), workspace.sender.ledger.writing(wait_seconds=1):
        pass


class SpendReport:
    """The calls that `call_filter` selects, as the ledger stood when this object was made.

    Later calls are left out, so that totals and lists agree; `new_calls` gives those. With a `price` for a million
    tokens, every figure also has a `cost`.
    """

    def __init__(self, workspace: Workspace, call_filter: stored.Filter, price: float | None) -> None:
        self.price = price
        self._store = workspace.store
        self._viewer = workspace.locations.principal
        with self._store.transaction(write=False) as connection:
            self._filter = call_filter._replace(last_id=usage.latest_id(connection))

    def summary(self, by: Sequence[str] = ()) -> dict[str, Any]:
        """Return the totals, and the `groups` that sum to them if `by` names any of `GROUPINGS`."""
        with self._store.transaction(write=False) as connection:
            totals = stored.totals(connection, self._filter)
            pointers = pointer_use(connection, self._filter)
            parts = _groups(connection, self._filter, by, self._viewer) if by else []
        served, schemas, boot, reads = totals.served, totals.schemas, totals.boot, totals.reads
        tools = [{"tool": tool, "calls": spent.calls, "tokens": spent.tokens} for tool, spent in totals.tools.items()]
        report = {
            "total_tokens": served.tokens,
            "total_calls": served.calls,
            "exact": served.exact,
            "tools": [with_cost(tool, self.price) for tool in tools],
            "schemas": with_cost(
                {"listings": schemas.calls, "tokens": schemas.tokens, "exact": schemas.exact}, self.price
            ),
            "boot": with_cost({"bundles": boot.calls, "tokens": boot.tokens, "exact": boot.exact}, self.price),
            "reads": with_cost({"count": reads.calls, "tokens": reads.tokens}, self.price),
            "pointers": {tool: use._asdict() for tool, use in pointers.items()},
        }
        if self.price is not None:
            report |= {"price": self.price, "total_cost": cost_of(served.tokens, self.price)}
        if by:
            report |= {"by": list(by), "groups": [with_cost(part, self.price) for part in parts]}
        return report

    def calls(self, last: int | None) -> Iterator[dict[str, Any]]:
        """Yield the `last` calls, or all of them for None, oldest first.

        All are read in batches, so that a slow reader holds neither much memory nor the store.
        """
        previous = None
        while True:
            with self._store.transaction(write=False) as connection:
                if last is None:
                    batch = stored.calls_after(connection, self._filter, previous, _BATCH_CALLS)
                else:
                    batch = stored.last_calls(connection, self._filter, last)
            yield from map(self._describe, batch)
            if last is not None or len(batch) < _BATCH_CALLS:
                return
            previous = batch[-1]

    def new_calls(self) -> list[dict[str, Any]]:
        """Return the calls recorded since the report was made, or since this was last called."""
        with self._store.transaction(write=False) as connection:
            seen = self._filter.last_id or 0
            latest = usage.latest_id(connection)
            self._filter = self._filter._replace(last_id=latest)
            # Ids start again in a store that was emptied or replaced.
            new = self._filter._replace(after_id=seen if seen <= latest else 0)
            return list(map(self._describe, stored.arrivals(connection, new)))

    def _describe(self, call: usage.LedgerCall) -> dict[str, Any]:
        return with_cost(describe_call(call, self._viewer), self.price)


def describe_call(call: usage.LedgerCall, viewer: str | None) -> dict[str, Any]:
    """Return a call as `spend --json` lists it, without its text."""
    row = call.seen_by(viewer)._asdict()
    del row["text"]
    row["time"] = datetime.fromtimestamp(row.pop("at"), UTC).isoformat(timespec="milliseconds")
    row |= {name: row[name] or None for name in ("principal", "conversation", "window", "expert", "client")}
    row["sent"] = list(row["sent"])
    if viewer is None and call.principal:
        row["withheld"] = True
    return row


def parse_groupings(written: Sequence[str]) -> list[str]:
    """Return the distinct names in the comma-separated values of `--by`. Raises `UsageError` for an unknown one."""
    names = []
    for value in written:
        for part in value.split(","):
            name = part.strip().lower()
            if name not in GROUPINGS:
                raise UsageError(f"--by cannot group by {name!r}. Choose from: {', '.join(GROUPINGS)}.")
            if name not in names:
                names.append(name)
    return names


@dataclass(slots=True)
class _GroupSums:
    calls: int = 0  # A call that sent several documents counts under the first only.
    appearances: int = 0  # Here it counts under each.
    tokens: int = 0
    exact: bool = True


def _groups(
    connection: Connection, call_filter: stored.Filter, by: Sequence[str], viewer: str | None
) -> list[dict[str, Any]]:
    """Return one row for each group, in order of time and then with the most tokens first."""
    names = [name for name in by if name != "document"]
    by_document = "document" in by
    sums = _sum_groups(connection, call_filter, names, viewer, by_document=by_document)
    time_positions = [position for position, name in enumerate(names) if name in TIME_FORMATS]

    def order(key: tuple[str, ...]) -> tuple[list[str], int, tuple[str, ...]]:
        return [key[position] for position in time_positions], -sums[key].tokens, key

    rows = []
    for key in sorted(sums, key=order):
        group = sums[key]
        values = dict(zip([*names, "document"], key, strict=True))
        row: dict[str, Any] = {name: values[name] or None for name in by}
        row |= {"calls": group.calls, "tokens": group.tokens, "exact": group.exact}
        if by_document:
            row["appearances"] = group.appearances
        rows.append(row)
    return rows


def _sum_groups(
    connection: Connection, call_filter: stored.Filter, names: Sequence[str], viewer: str | None, *, by_document: bool
) -> dict[tuple[str, ...], _GroupSums]:
    """Add the calls up by group. A key holds the values of `names`, then the document, or "" without `by_document`."""
    times = [(position, TIME_FORMATS[name]) for position, name in enumerate(names) if name in TIME_FORMATS]
    key_columns = ["at" if name in TIME_FORMATS else name for name in names]
    columns = ["exact", "principal", shares.COLUMNS, *key_columns]
    sums: defaultdict[tuple[str, ...], _GroupSums] = defaultdict(_GroupSums)
    for exact, principal, tool, outcome, sections, sent, tokens, *key in stored.served(
        connection, call_filter, columns
    ):
        for position, form in times:
            key[position] = _local_time(int(key[position] // 60), form)
        if not by_document:
            parts = [("", tokens)]
        elif viewer is None and principal:
            parts = [(WITHHELD, tokens)]
        else:
            documents = shares.by_document(tool, outcome, sections, sent, tokens)
            parts = [(path, share) for path, use, share in documents if use == shares.SENT] or [("", tokens)]
        for position, (path, share) in enumerate(parts):
            group = sums[(*key, path)]
            group.tokens += share
            group.appearances += 1
            if position == 0:
                group.calls += 1
            if not exact:
                group.exact = False
    return sums


@lru_cache(maxsize=16)
def _local_time(minute: int, form: str) -> str:
    return time.strftime(form, time.localtime(minute * 60))


def call_details(workspace: Workspace, call_id: int) -> dict[str, Any]:
    """Return one call with its text, why it was sent and what became of the text. Raises `ContextError` if unknown."""
    with workspace.store.transaction(write=False) as connection:
        call = usage.call(connection, call_id)
    if call is None:
        raise ContextError(f"The ledger has no call {call_id}. `context-mcp spend` lists the calls with their ids.")
    viewer = workspace.locations.principal
    days = workspace.config.retention_days
    state = "withheld" if viewer is None and call.principal else _text_state(call, days)
    text = {"text": call.seen_by(viewer).text, "text_state": state, "note": _TEXT_NOTES[state].format(days=days)}
    return describe_call(call, viewer) | {"why": why_sent(call)} | text


def _text_state(call: usage.LedgerCall, retention_days: float) -> str:
    """Say what became of a call's text, as a key of `_TEXT_NOTES`."""
    if call.text is not None:
        return "redacted" if REDACTED in call.text else "kept"
    if call.surface == READ:
        return "not sent"
    if call.arguments is not None:
        return "private"
    return "expired" if call.at < time.time() - retention_days * 86_400 else "not kept"


def why_sent(call: usage.LedgerCall) -> str:
    """Say in a sentence what caused a call."""
    if call.surface == "hook":
        return f"A hook sent it, because {_WHY_PUSHED[call.tool]}." if call.tool in _WHY_PUSHED else "A hook sent it."
    return _WHY_BY_SURFACE.get(call.surface, "It was asked for as {tool}.").format(tool=call.tool)


def parse_time(option: str, written: str, *, end_of_day: bool = False) -> float:
    """Return the time that a person wrote as seconds since the epoch, or raise a `UsageError` that names `option`.

    A time without a zone is local. A bare date means the start of that day, or its end if `end_of_day` is set.
    """
    text = written.strip().lower()
    now = datetime.now()
    try:
        if ago := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", text):
            return now.timestamp() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
        if text in _DAYS_AGO:
            text = (now.date() - timedelta(days=_DAYS_AGO[text])).isoformat()
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            day = date.fromisoformat(text)
            if end_of_day:
                day += timedelta(days=1)
            return datetime.combine(day, datetime.min.time()).timestamp()
        if re.match(r"\d\d?:", text):  # A time of day, which means today.
            hour, _, rest = text.partition(":")
            text = f"{now.date()} {hour.zfill(2)}:{rest}"
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{option} cannot read {written!r} as a time. "
            "Give a date (2030-01-31), a time (14:00, 2030-01-31T14:00Z), today, yesterday, or an age (30m, 2h, 7d)."
        ) from None
