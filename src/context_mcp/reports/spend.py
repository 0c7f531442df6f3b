"""What was spent: totals, and calls as they were and as they come."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from context_mcp.base.errors import ContextError, StoreError, UsageError
from context_mcp.base.redaction import REDACTED
from context_mcp.core.workspace import Workspace
from context_mcp.reports.figures import cost_of, priced
from context_mcp.store import spend as stored
from context_mcp.store import usage
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.rollups import apportion

_BATCH_CALLS = 2000
GROUPINGS = ("day", "hour", "conversation", "principal", "tool", "expert", "document")
TIMES = {"day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00"}
WITHHELD = "(withheld)"
_ASKED = {
    "tool": "The agent called {tool}.",
    "resource": "The client read a resource.",
    "prompt": "Someone used the prompt.",
    "cli": "It was asked for on the command line.",
    "api": "A program called {tool} through the Python API.",
    SCHEMAS: "A client listed the instructions and tool schemas.",
    READ: "The agent opened a document by itself. This is no part of the total.",
}
_PUSHED = {
    "boot": "a conversation or window started",
    "pointers": "the tree seemed to cover a prompt",
    "checkpoint": "the conversation was compacted",
    "rules": "the agent touched files that rules govern",
    "nudge": "a facet's reminder fell due",
    "actions": "a configured action matched an event",
    "snippets": "a subagent's brief lacked required text",
    "plan": "a step of the plan needed attention",
}
_NOTES = {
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


def settle(workspace: Workspace) -> None:
    """Take in any rows that were spooled, and drop expired text."""
    workspace.reload_config()
    with suppress(StoreError), workspace.sender.ledger.writing(wait_seconds=1):
        pass


class Spending:
    """The chosen rows as they stood when it was made. With a price per million tokens, figures carry a cost."""

    def __init__(self, workspace: Workspace, chosen: stored.Filter, price: float | None) -> None:
        self._store, self._viewer, self.price = workspace.store, workspace.locations.principal, price
        with self._store.transaction(write=False) as connection:
            self._chosen = chosen._replace(last_id=usage.latest_id(connection))

    def summary(self, by: Sequence[str] = ()) -> dict[str, Any]:
        with self._store.transaction(write=False) as connection:
            totals = stored.totals(connection, self._chosen)
            parts = groups(connection, self._chosen, by, self._viewer) if by else []
        served, schemas, boot, reads = totals.served, totals.schemas, totals.boot, totals.reads
        tools = [{"tool": tool, "calls": one.calls, "tokens": one.tokens} for tool, one in totals.tools.items()]
        report = {
            "total_tokens": served.tokens,
            "total_calls": served.calls,
            "exact": served.exact,
            "tools": [priced(one, self.price) for one in tools],
            "schemas": priced(
                {"listings": schemas.calls, "tokens": schemas.tokens, "exact": schemas.exact}, self.price
            ),
            "boot": priced({"bundles": boot.calls, "tokens": boot.tokens, "exact": boot.exact}, self.price),
            "reads": priced({"count": reads.calls, "tokens": reads.tokens}, self.price),
        }
        if self.price is not None:
            report |= {"price": self.price, "total_cost": cost_of(served.tokens, self.price)}
        return report | ({"by": list(by), "groups": [priced(one, self.price) for one in parts]} if by else {})

    def calls(self, last: int | None) -> Iterator[dict[str, Any]]:
        """Oldest first. All of them come in batches, so that a slow reader holds neither memory nor the store."""
        previous = None
        while True:
            with self._store.transaction(write=False) as connection:
                if last is None:
                    batch = stored.calls_after(connection, self._chosen, previous, _BATCH_CALLS)
                else:
                    batch = stored.last_calls(connection, self._chosen, last)
            yield from map(self._described, batch)
            if last is not None or len(batch) < _BATCH_CALLS:
                return
            previous = batch[-1]

    def arrivals(self) -> list[dict[str, Any]]:
        """The calls recorded since this was made, or last asked."""
        with self._store.transaction(write=False) as connection:
            seen, latest = self._chosen.last_id or 0, usage.latest_id(connection)
            self._chosen = self._chosen._replace(last_id=latest)
            # Ids start again in a store that was emptied or replaced.
            new = self._chosen._replace(after_id=seen if seen <= latest else 0)
            return list(map(self._described, stored.arrivals(connection, new)))

    def _described(self, call: usage.LedgerCall) -> dict[str, Any]:
        return priced(described(call, self._viewer), self.price)


def described(call: usage.LedgerCall, viewer: str | None) -> dict[str, Any]:
    """A call as programs get it, without its text."""
    row = call.seen_by(viewer)._asdict()
    del row["text"]
    row["time"] = datetime.fromtimestamp(row.pop("at"), UTC).isoformat(timespec="milliseconds")
    row |= {name: row[name] or None for name in ("principal", "conversation", "window", "expert")}
    return row | ({"withheld": True} if viewer is None and call.principal else {})


def groupings(written: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for one in written for name in one.split(",")))
    for name in names:
        if name not in GROUPINGS:
            raise UsageError(f"--by cannot group by {name!r}. Choose from: {', '.join(GROUPINGS)}.")
    return names


def groups(
    connection: Connection, chosen: stored.Filter, by: Sequence[str], viewer: str | None
) -> list[dict[str, Any]]:
    """In order of time, then dearest first. A call of several documents counts under its first, and appears in all."""
    names = [name for name in by if name != "document"]
    has_documents = "document" in by
    times = [(place, TIMES[name]) for place, name in enumerate(names) if name in TIMES]
    columns = ["tokens", "exact", "principal", "sections", *("at" if name in TIMES else name for name in names)]
    sums: defaultdict[tuple[str, ...], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for tokens, exact, principal, sections, *key in stored.served(connection, chosen, columns):
        for place, form in times:
            key[place] = _local(int(key[place] // 60), form)
        if not has_documents:
            shares = [("", tokens)]
        else:
            shares = [(WITHHELD, tokens)] if viewer is None and principal else list(apportion(sections, tokens))
        for place, (path, share) in enumerate(shares):
            figures = sums[(*key, path)]
            figures[0] += place == 0
            figures[1] += share
            figures[2] += not exact
            figures[3] += 1
    ordered = sorted(sums.items(), key=lambda pair: ([pair[0][place] for place, _ in times], -pair[1][1], pair[0]))
    rows = []
    for group, (calls, tokens, estimates, appearances) in ordered:
        keys = dict(zip([*names, "document"], group, strict=True))
        row = {**{name: keys[name] or None for name in by}, "calls": calls, "tokens": tokens, "exact": not estimates}
        rows.append(row | ({"appearances": appearances} if has_documents else {}))
    return rows


@lru_cache(maxsize=16)
def _local(minute: int, form: str) -> str:
    return time.strftime(form, time.localtime(minute * 60))


def payload(workspace: Workspace, call_id: int) -> dict[str, Any]:
    with workspace.store.transaction(write=False) as connection:
        call = usage.call(connection, call_id)
    if call is None:
        raise ContextError(f"The ledger has no call {call_id}. `context-mcp spend` lists the calls with their ids.")
    viewer, days = workspace.locations.principal, workspace.config.retention_days
    state = "withheld" if viewer is None and call.principal else _text_state(call, days)
    text = {"text": call.seen_by(viewer).text, "text_state": state, "note": _NOTES[state].format(days=days)}
    return described(call, viewer) | {"why": _why(call)} | text


def _text_state(call: usage.LedgerCall, retention_days: float) -> str:
    if call.text is not None:
        return "redacted" if REDACTED in call.text else "kept"
    if call.surface == READ:
        return "not sent"
    if call.arguments is not None:
        return "private"
    return "expired" if call.at < time.time() - retention_days * 86_400 else "not kept"


def _why(call: usage.LedgerCall) -> str:
    if call.surface == "hook":
        return f"A hook sent it, because {_PUSHED[call.tool]}." if call.tool in _PUSHED else "A hook sent it."
    return _ASKED.get(call.surface, "It was asked for as {tool}.").format(tool=call.tool)


def moment(option: str, written: str, *, ends: bool = False) -> float:
    """Seconds since the epoch. Without a zone it is local; a day that `ends` a span is included whole."""
    text, now = written.strip().lower(), datetime.now()
    try:
        if ago := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", text):
            return now.timestamp() - float(ago[1]) * _UNIT_SECONDS[ago[2]]
        if text in _DAYS_AGO:
            text = (now.date() - timedelta(days=_DAYS_AGO[text])).isoformat()
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.combine(date.fromisoformat(text) + timedelta(days=ends), datetime.min.time()).timestamp()
        if clock := re.match(r"(\d\d?):", text):
            text = f"{now.date()} {'0' * (2 - len(clock[1]))}{text}"
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{option} cannot read {written!r} as a time. "
            "Give a date (2030-01-31), a time (14:00, 2030-01-31T14:00Z), today, yesterday, or an age (30m, 2h, 7d)."
        ) from None
