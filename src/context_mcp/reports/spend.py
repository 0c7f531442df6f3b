"""What was spent: totals, and calls as they were and as they come."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from context_mcp.base.errors import StoreError
from context_mcp.core.workspace import Workspace
from context_mcp.reports.figures import cost_of, priced
from context_mcp.reports.grouping import groups
from context_mcp.store import spend as stored
from context_mcp.store import usage

_BATCH_CALLS = 2000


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
