"""Read and write what hooks have seen of the conversations that work on a plan.

- A context is a conversation's worktree, transcript and window size.
- An overflow is a moment at which its context became too full.
- A binding ties a conversation to a step, so that its overflows count against that step.
- An announcement says that a conversation is about to start or claim a step by a shell command.
"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.locations import FOLLOWING
from context_mcp.store.database import Connection

ANNOUNCED_SECONDS = 600  # A person may take a while to allow the command that a hook has seen.
_SILENT_SECONDS = 86_400


class Context(NamedTuple):
    """What the latest hook event showed of a conversation. `window_tokens` is 0 if the client does not say."""

    conversation: str
    worktree: str
    transcript: str
    window_tokens: int
    seen_at: float


class Overflow(NamedTuple):
    """A moment at which a conversation's context became too full."""

    at: float
    conversation: str
    worktree: str
    kind: str  # compaction, prompt too long, or peak use
    summary: str = ""  # The client's own, of what it compacted.


def see(connection: Connection, context: Context) -> None:
    """Record a hook event, and renew the lease on each step that the conversation or its parent holds."""
    connection.execute(
        """INSERT INTO contexts (conversation, worktree, transcript, window_tokens, seen_at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (conversation) DO UPDATE SET worktree = excluded.worktree, seen_at = excluded.seen_at,
           transcript = COALESCE(NULLIF(excluded.transcript, ''), contexts.transcript),
           window_tokens = COALESCE(NULLIF(excluded.window_tokens, 0), contexts.window_tokens)""",
        context,
    )
    connection.execute(
        """UPDATE steps SET alive_at = ? WHERE status = 'active' AND alive_at < ?
           AND id IN (SELECT step FROM bindings WHERE conversation IN (?, ?))""",
        (context.seen_at, context.seen_at, context.conversation, context.conversation.partition("/")[0]),
    )


def find(connection: Connection, conversation: str) -> Context | None:
    """Return what is known of a conversation, or None if no hook has recorded it."""
    query = f"SELECT {', '.join(Context._fields)} FROM contexts WHERE conversation = ?"
    return next(map(Context._make, connection.execute(query, (conversation,)).fetchall()), None)


def seen_since(connection: Connection, since: float) -> list[Context]:
    """Return the conversations that have had a hook event since the given time."""
    query = f"SELECT {', '.join(Context._fields)} FROM contexts WHERE seen_at >= ? ORDER BY conversation"
    return list(map(Context._make, connection.execute(query, (since,))))


def add_overflow(connection: Connection, overflow: Overflow) -> None:
    """Record an overflow."""
    connection.execute(f"INSERT INTO overflows ({', '.join(Overflow._fields)}) VALUES (?, ?, ?, ?, ?)", overflow)


def overflows_since(connection: Connection, since: float) -> list[Overflow]:
    """Return the overflows of all conversations since the given time, oldest first."""
    query = f"SELECT {', '.join(Overflow._fields)} FROM overflows WHERE at >= ? ORDER BY at, conversation, kind"
    return list(map(Overflow._make, connection.execute(query, (since,))))


def bind(connection: Connection, step: int, conversation: str, since: float | None = None) -> None:
    """Count the conversation's overflows against the step from `since`, or now. An earlier binding is kept."""
    connection.execute(
        "INSERT INTO bindings (step, conversation, since) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        (step, conversation, time.time() if since is None else since),
    )


def bindings(connection: Connection, step: int) -> dict[str, float]:
    """Return each conversation that is bound to the step, with the time since when it is."""
    query = "SELECT conversation, since FROM bindings WHERE step = ? ORDER BY conversation"
    return dict(connection.execute(query, (step,)).fetchall())


def bound_steps(connection: Connection, conversation: str) -> list[int]:
    """Return the ids of the steps that the conversation is bound to."""
    query = "SELECT step FROM bindings WHERE conversation = ? ORDER BY step"
    return [step for (step,) in connection.execute(query, (conversation,))]


def unbind(connection: Connection, step: int, conversation: str) -> None:
    """Stop counting the conversation's overflows against the step."""
    connection.execute("DELETE FROM bindings WHERE step = ? AND conversation = ?", (step, conversation))


def announce(connection: Connection, conversation: str, step: int) -> None:
    """Record that the conversation is about to start or claim a step. 0 stands for whichever is next."""
    connection.execute(
        """INSERT INTO announcements (conversation, step, at) VALUES (?, ?, ?)
           ON CONFLICT (conversation, step) DO UPDATE SET at = excluded.at""",
        (conversation, step, time.time()),
    )


def announcers(connection: Connection, step: int, worktree: str, opened_at: float) -> list[str]:
    """Return the conversations that announced this step, or else those that announced any in `worktree`.

    An announcement of the step from before `opened_at` is ignored, because that start was refused.
    """
    query = """SELECT conversation, step FROM announcements JOIN contexts USING (conversation)
               WHERE at >= ? AND ((step = ? AND at >= ?) OR (step = 0 AND worktree = ?))"""
    rows = connection.execute(query, (time.time() - ANNOUNCED_SECONDS, step, opened_at, worktree)).fetchall()
    named_this_step = {conversation for conversation, announced_step in rows if announced_step}
    return sorted(named_this_step or {conversation for conversation, _ in rows})


def fulfil(connection: Connection, conversation: str, step: int) -> None:
    """Delete the announcements that this start has used, so that each serves for one start only."""
    connection.execute("DELETE FROM announcements WHERE conversation = ? AND step IN (0, ?)", (conversation, step))


def withdraw(connection: Connection, conversation: str) -> dict[int, float]:
    """Delete the conversation's announcements, and return the time of each by its step."""
    query = "DELETE FROM announcements WHERE conversation = ? RETURNING step, at"
    return dict(connection.execute(query, (conversation,)).fetchall())


def needs_following(connection: Connection) -> bool:
    """Return whether hooks must record events: a step is active, or recently announced or bound."""
    query = """SELECT 1 FROM steps WHERE status = 'active' UNION ALL SELECT 1 FROM announcements WHERE at >= ?
               UNION ALL SELECT 1 FROM bindings JOIN contexts USING (conversation) WHERE seen_at >= ? LIMIT 1"""
    return bool(connection.execute(query, (time.time() - ANNOUNCED_SECONDS, time.time() - _SILENT_SECONDS)).fetchall())


def set_following(store_path: str, is_needed: bool) -> None:
    """Create or delete the marker file by which hooks learn, without a query, that a step is under way.

    Call it within a write transaction, so that the file agrees with the rows.
    """
    path = os.path.join(os.path.dirname(store_path), FOLLOWING)
    if is_needed:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    else:
        with suppress(FileNotFoundError):
            os.remove(path)


def expire(connection: Connection, before: float, silent_since: float) -> None:
    """Erase compaction summaries older than `before`, and forget conversations silent since `silent_since`.

    Whatever an active step may yet be judged by is kept.
    """
    (started,) = connection.execute("SELECT MIN(started_at) FROM steps WHERE status = 'active'").fetchone()
    silent_since = min(silent_since, started or silent_since)
    connection.execute("UPDATE overflows SET summary = '' WHERE at < ? AND summary <> ''", (before,))
    connection.execute("DELETE FROM overflows WHERE at < ?", (silent_since,))
    connection.execute("DELETE FROM announcements WHERE at < ?", (silent_since,))
    silent = "FROM contexts WHERE seen_at < ?"
    connection.execute(f"DELETE FROM bindings WHERE conversation IN (SELECT conversation {silent})", (silent_since,))
    connection.execute(f"DELETE {silent}", (silent_since,))
