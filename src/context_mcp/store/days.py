"""Running sums of what was served each day, split by tool, document, expert, client and principal.

Days are local, as those of `spend --by day` are. Readers of one database may be in different time zones, so each zone
has its own sums, and its own mark of the last row in them.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from context_mcp.store import bulk, shares
from context_mcp.store.database import Connection
from context_mcp.store.ledger import IS_SERVED

SPLITS = ("tool", "document", "expert", "client", "principal")
_COLUMN_SPLITS = ("tool", "expert", "client", "principal")
_QUARTER_HOUR = 900  # Every zone's days begin on one.

Day = tuple[int, int]  # When it starts, and when the next one does.


class Spent(NamedTuple):
    """What some calls cost."""

    calls: int = 0
    tokens: int = 0
    estimates: int = 0  # How many of the calls were not counted exactly.
    most: int = 0  # No one call cost more.


def added(parts: Iterable[Spent]) -> Spent:
    """Return what several parts cost together."""
    calls, tokens, estimates, most = zip(Spent(), *parts, strict=True)
    return Spent(sum(calls), sum(tokens), sum(estimates), max(most))


def start_of(day: date) -> int:
    """Return the time at which a local day begins."""
    return int(datetime.combine(day, datetime.min.time()).timestamp())


def folded_id(connection: Connection) -> int:
    """Return the id of the last row that is in this zone's sums."""
    row = connection.execute("SELECT folded_id FROM usage_zones WHERE zone = ?", (_zone(),)).fetchone()
    return int(row[0]) if row else 0


def add_rows(connection: Connection, after: int, upto: int) -> None:
    """Add the rows whose ids follow `after`, up to `upto`, to this zone's sums."""
    zone = _zone()
    if not after:
        connection.execute("DELETE FROM usage_days WHERE zone = ?", (zone,))
    _add(connection, zone, "id > ? AND id <= ?", (after, upto), lambda at: _day_of(zone, int(at // _QUARTER_HOUR)), 1)
    connection.execute(
        """INSERT INTO usage_zones (zone, folded_id) VALUES (?, ?)
           ON CONFLICT (zone) DO UPDATE SET folded_id = excluded.folded_id""",
        (zone, upto),
    )


def subtract_before(connection: Connection, before: float) -> None:
    """Take the rows older than `before`, which are about to be deleted, out of every zone's sums."""
    connection.execute("DELETE FROM usage_days WHERE ends <= ?", (before,))
    query = (
        "SELECT DISTINCT zone, folded_id, starts, ends FROM usage_days JOIN usage_zones USING (zone) WHERE starts < ?"
    )
    for zone, folded, starts, ends in connection.execute(query, (before,)).fetchall():
        where = "at >= ? AND at < ? AND id + 0 <= ?"
        _add(connection, zone, where, (starts, before, folded), _always((starts, ends)), -1)
    connection.execute("DELETE FROM usage_days WHERE starts < ? AND calls = 0", (before,))


def first_day(connection: Connection) -> date | None:
    """Return the earliest day on which anything was served, or None if nothing was."""
    query = "SELECT MIN(starts) FROM usage_days WHERE zone = ? AND split = 'tool'"
    (starts,) = connection.execute(query, (_zone(),)).fetchone()
    return None if starts is None else date.fromtimestamp(starts)


def parts(connection: Connection, split: str, since: float, until: float) -> dict[str, Spent]:
    """Return what each tool, or each value of another split, cost on the days that begin within a range.

    The empty name stands for calls that have none. A call counts under every document that it sent.
    """
    rows = connection.execute(
        """SELECT name, SUM(calls), SUM(tokens), SUM(estimates), MAX(most) FROM usage_days
           WHERE zone = ? AND split = ? AND starts >= ? AND starts < ? GROUP BY name""",
        (_zone(), split, since, until),
    )
    return {name: Spent(*map(int, sums)) for name, *sums in rows}


def by_day(
    connection: Connection, split: str, since: float, until: float, names: list[str] | None = None
) -> list[tuple[date, str, Spent]]:
    """Return what each value of a split, or each of `names`, cost on each day within a range."""
    if names == []:
        return []
    among = f"AND name IN ({', '.join('?' * len(names))})" if names else ""
    rows = connection.execute(
        f"""SELECT starts, name, calls, tokens, estimates, most FROM usage_days
            WHERE zone = ? AND split = ? AND starts >= ? AND starts < ? {among} ORDER BY starts""",
        (_zone(), split, since, until, *(names or ())),
    )
    return [(date.fromtimestamp(starts), name, Spent(*sums)) for starts, name, *sums in rows]


def _zone() -> str:
    return f"{'/'.join(time.tzname)} {time.timezone} {time.altzone}"


@lru_cache(maxsize=1024)
def _day_of(_zone_name: str, quarter_hour: int) -> Day:
    """Return the local day that holds a quarter of an hour. The zone's name only keeps the cache's entries apart."""
    day = date.fromtimestamp(quarter_hour * _QUARTER_HOUR)
    return start_of(day), start_of(day + timedelta(days=1))


def _always(day: Day) -> Callable[[float], Day]:
    return lambda _at: day


def _add(
    connection: Connection, zone: str, where: str, values: tuple[object, ...], day_of: Callable[[float], Day], sign: int
) -> None:
    """Add the served rows that match `where` to a zone's sums, or subtract them if `sign` is -1."""
    sums: defaultdict[tuple[Day, str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    query = f"SELECT at, exact, {', '.join(_COLUMN_SPLITS)}, {shares.COLUMNS} FROM ledger WHERE {IS_SERVED} AND {where}"
    for row in connection.execute(query, values):
        at, exact, tokens = row[0], row[1], row[-1]
        day = day_of(at)
        documents = shares.by_document(*row[6:])
        found = [("document", path, share) for path, use, share in documents if use == shares.SENT]
        found = found or [("document", "", tokens)]
        found += [(split, name, tokens) for split, name in zip(_COLUMN_SPLITS, row[2:6], strict=True)]
        for split, name, share in found:
            part = sums[day, split, name]
            part[0] += sign
            part[1] += sign * share
            part[2] += 0 if exact else sign
            if share > part[3]:
                part[3] = share
    bulk.insert(
        connection,
        """INSERT INTO usage_days (zone, split, starts, ends, name, calls, tokens, estimates, most)
           VALUES {} ON CONFLICT (zone, split, starts, name) DO UPDATE
           SET calls = usage_days.calls + excluded.calls, tokens = usage_days.tokens + excluded.tokens,
           estimates = usage_days.estimates + excluded.estimates,
           most = CASE WHEN excluded.most > usage_days.most THEN excluded.most ELSE usage_days.most END""",
        [(zone, split, *day, name, *part) for (day, split, name), part in sums.items()],
    )
