"""The rows about nudges: each conversation's progress towards the next, those sent, and running sums by facet.

A firing is one nudge that was sent. It is opened once the same conversation pages or reads its policy.
"""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from context_mcp.store.database import Connection

Owner = tuple[str, str]  # A principal and a conversation.


class Interval(NamedTuple):
    """How far a conversation has come since its last nudge, or else since its first call."""

    calls: int
    since: float


class Firing(NamedTuple):
    """One nudge that was sent."""

    uid: str
    facet: str
    at: float
    path: str
    sections: str  # The ids that the policy covered at the time, as JSON.
    counted: int  # Whether it is in the running sums.
    opened: int


class Yield(NamedTuple):
    """A facet's totals: its firings, the conversations that they were in, and how many were opened."""

    firings: int = 0
    conversations: int = 0
    opened: int = 0


def count_calls(connection: Connection, owner: Owner, calls: int, now: float) -> Interval:
    """Add `calls` to a conversation's count, and return the interval so far."""
    rows = connection.execute(
        """INSERT INTO nudge_tempo (principal, conversation, calls, since, at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (principal, conversation) DO UPDATE
           SET calls = nudge_tempo.calls + excluded.calls, at = excluded.at RETURNING calls, since""",
        (*owner, calls, now, now),
    ).fetchall()
    return Interval(*rows[0])


def last_turns(connection: Connection, owner: Owner, facets: Sequence[str]) -> dict[str, tuple[float, float]]:
    """When each facet last had its turn: in this conversation, and in any. 0 for never."""
    query = "SELECT facet, MAX(at) FROM nudges WHERE principal = ? AND conversation = ? GROUP BY facet"
    here = dict(connection.execute(query, owner).fetchall())
    latest = "SELECT COALESCE(MAX(at), 0) FROM nudges WHERE facet = ?"
    return {name: (here.get(name, 0), connection.execute(latest, (name,)).fetchone()[0]) for name in facets}


def claim(connection: Connection, owner: Owner, facet: str, now: float) -> str:
    """Take the interval and the facet's turn, so that no parallel process can. It is no firing until confirmed."""
    uid = os.urandom(12).hex()
    query = "UPDATE nudge_tempo SET calls = 0, since = ? WHERE principal = ? AND conversation = ?"
    connection.execute(query, (now, *owner))
    connection.execute(
        """INSERT INTO nudges (uid, at, principal, conversation, facet, delivered, path, sections)
           VALUES (?, ?, ?, ?, ?, 0, '', '[]')""",
        (uid, now, *owner, facet),
    )
    return uid


def confirm(connection: Connection, uid: str, path: str, sections: Sequence[str]) -> None:
    """Mark a claim as delivered, with the path and section ids of its policy."""
    query = "UPDATE nudges SET delivered = 1, path = ?, sections = ? WHERE uid = ?"
    connection.execute(query, (path, json.dumps(sections), uid))


def release(connection: Connection, owner: Owner, uid: str, before: Interval) -> None:
    """Undo a claim. The interval is given back unless a later one has been claimed meanwhile."""
    connection.execute(
        """UPDATE nudge_tempo SET calls = calls + ?, since = ?
           WHERE principal = ? AND conversation = ? AND since = (SELECT at FROM nudges WHERE uid = ?)""",
        (*before, *owner, uid),
    )
    connection.execute("DELETE FROM nudges WHERE uid = ?", (uid,))


def backlog(connection: Connection) -> int:
    """Return about how many of the ledger's rows a count would have to go through. With no firings it is zero."""
    if not connection.execute("SELECT 1 FROM nudges LIMIT 1").fetchall():
        return 0
    mark = connection.execute("SELECT id FROM nudge_mark JOIN ledger USING (id, uid)").fetchone()
    (latest,) = connection.execute("SELECT COALESCE(MAX(id), 0) FROM ledger").fetchone()
    return int(latest - (mark[0] if mark else 0))


def awaiting_count(connection: Connection) -> tuple[list[Owner], int, tuple[int, str] | None]:
    """Find what the running sums still lack.

    Returns the conversations with uncounted firings or openings, the last ledger id that is counted, and the id and uid
    of the ledger's newest row (None if none is new), to pass to `mark_counted` afterwards.
    """
    # An emptied ledger gives its ids out again. Starting over is safe, since nothing is counted twice.
    mark = connection.execute("SELECT id FROM nudge_mark JOIN ledger USING (id, uid)").fetchone()
    after = mark[0] if mark else 0
    latest = connection.execute("SELECT id, uid FROM ledger WHERE id > ? ORDER BY id DESC LIMIT 1", (after,)).fetchone()
    owners = connection.execute(
        """SELECT principal, conversation FROM nudges WHERE counted = 0 AND delivered = 1
           UNION SELECT principal, conversation FROM ledger WHERE id > ? AND tool IN ('page', 'read')
             AND EXISTS (SELECT 1 FROM nudges WHERE nudges.conversation = ledger.conversation AND latest = 1)""",
        (after,),
    )
    return owners.fetchall(), after, latest


def mark_counted(connection: Connection, row: tuple[int, str]) -> None:
    """Record that the sums cover the ledger up to this row, given as its id and uid."""
    connection.execute("DELETE FROM nudge_mark")
    connection.execute("INSERT INTO nudge_mark (id, uid) VALUES (?, ?)", row)


def pending_firings(connection: Connection, owner: Owner) -> list[Firing]:
    """Each facet's latest counted firing, and those not yet counted, earliest first."""
    query = f"""SELECT {", ".join(Firing._fields)} FROM nudges
                WHERE conversation = ? AND latest = 1 AND principal = ? AND delivered = 1 ORDER BY at"""
    principal, conversation = owner
    return list(map(Firing._make, connection.execute(query, (conversation, principal))))


def openings(connection: Connection, owner: Owner, after: float, after_id: int) -> Iterator[tuple[float, str, str]]:
    """The time, tool and sections (as JSON) of what a conversation paged or read, earliest first."""
    return connection.execute(
        """SELECT at, tool, sections FROM ledger
           WHERE principal = ? AND conversation = ? AND at > ? AND id + 0 > ? AND tool IN ('page', 'read')
           ORDER BY at""",  # The sum keeps the planner on the conversation's index.
        (*owner, after, after_id),
    )


def add_to_sums(connection: Connection, firings: Sequence[Firing], opened: Collection[str]) -> None:
    """Add one conversation's pending firings to the sums. `opened` holds the uids of those newly opened."""
    latest = {firing.facet: firing.uid for firing in firings}
    for facet, last in latest.items():
        own = [firing for firing in firings if firing.facet == facet]
        new = sum(not firing.counted for firing in own)
        is_new_conversation = new == len(own)
        newly_opened = sum(firing.uid in opened for firing in own)
        _add(connection, facet, Yield(new, int(is_new_conversation), newly_opened))
        connection.executemany(
            "UPDATE nudges SET counted = 1, latest = ?, opened = ? WHERE uid = ?",
            [(int(firing.uid == last), int(firing.opened or firing.uid in opened), firing.uid) for firing in own],
        )


def yields(connection: Connection, since: float) -> dict[str, Yield]:
    """Return each facet's totals, over the counted firings from the time `since` on."""
    lapsed = _totals_before(connection, since)
    found = {
        facet: Yield(*(whole - part for whole, part in zip(sums, lapsed.get(facet, Yield()), strict=True)))
        for facet, *sums in connection.execute("SELECT facet, firings, conversations, opened FROM nudge_sums")
    }
    return {facet: totals for facet, totals in found.items() if totals.firings}


def _totals_before(connection: Connection, before: float) -> dict[str, Yield]:
    """Return each facet's totals, over the counted firings before a time."""
    # A conversation counts for as long as its latest firing does.
    rows = connection.execute("SELECT facet, latest, opened FROM nudges WHERE at < ? AND counted = 1", (before,))
    found: dict[str, Yield] = {}
    for facet, latest, opened in rows:
        so_far = found.get(facet, Yield())
        found[facet] = Yield(so_far.firings + 1, so_far.conversations + latest, so_far.opened + opened)
    return found


def _add(connection: Connection, facet: str, change: Yield) -> None:
    connection.execute(
        """INSERT INTO nudge_sums (facet, firings, conversations, opened) VALUES (?, ?, ?, ?)
           ON CONFLICT (facet) DO UPDATE SET firings = nudge_sums.firings + excluded.firings,
           conversations = nudge_sums.conversations + excluded.conversations,
           opened = nudge_sums.opened + excluded.opened""",
        (facet, *change),
    )


def expire(connection: Connection, before: float, silent_since: float) -> None:
    """Delete the firings older than `before`, and the counts of conversations without a call since `silent_since`."""
    for facet, lapsed in _totals_before(connection, before).items():
        _add(connection, facet, Yield(*(-part for part in lapsed)))
    connection.execute("DELETE FROM nudges WHERE at < ?", (before,))
    connection.execute("DELETE FROM nudge_tempo WHERE at < ?", (silent_since,))
