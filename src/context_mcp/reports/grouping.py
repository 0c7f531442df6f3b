"""Split the ledger's total into parts that sum to it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from context_mcp.base.errors import UsageError
from context_mcp.store import spend as stored
from context_mcp.store.database import Connection
from context_mcp.store.rollups import apportion

GROUPINGS = ("day", "hour", "conversation", "principal", "tool", "expert", "document")
TIMES = {"day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00"}
WITHHELD = "(withheld)"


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
