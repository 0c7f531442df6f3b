"""What each conversation's current window has used, and what it has been sent."""

import json
import time
from collections.abc import Callable, Iterable
from functools import cache

from context_mcp.base.files import digest, storable
from context_mcp.store.database import Connection

_CLIENTS_COUNT = "compactions:"
_LONGEST_NAME_BYTES = 1000  # PostgreSQL indexes at most 2,704 bytes: a principal, a conversation and a key.


def indexable(name: str) -> str:
    """Return a conversation's name or a key as it is stored. A very long one is shortened, and stays distinct."""
    if len(name.encode("utf-8", "replace")) <= _LONGEST_NAME_BYTES:
        return name
    return f"{name[:200]}~{digest(name)}"


class Window:
    """A conversation's current window, valid within one transaction.

    `number` counts the windows from 1. `used` is the tokens that this one has been sent, and `pushed` is the part of
    them that hooks added. A key names something that was sent, so that it is not sent twice.
    """

    def __init__(self, connection: Connection, principal: str, conversation: str) -> None:
        self.connection = connection
        self.owner = (principal, indexable(conversation))
        row = connection.execute(
            "SELECT number, used, pushed FROM windows WHERE principal = ? AND conversation = ?", self.owner
        ).fetchone()
        self.number: int
        self.used: int
        self.pushed: int
        self.number, self.used, self.pushed = row or (1, 0, 0)

    def has(self, key: str) -> bool:
        """Return whether `key` has been sent in this window."""
        query = "SELECT 1 FROM sent WHERE principal = ? AND conversation = ? AND key = ?"
        return self.connection.execute(query, (*self.owner, indexable(key))).fetchone() is not None

    def has_as_of_now(self) -> Callable[[str], bool]:
        """Return a function like `has`, for many questions during which nothing is added or taken back.

        Each query is a round trip to a database server, so at the second key it fetches them all.
        """
        first_answer: dict[str, bool] = {}
        all_keys = cache(lambda: set(self.keys_under("")))

        def has(key: str) -> bool:
            if not first_answer:
                first_answer[key] = self.has(key)
            return first_answer[key] if key in first_answer else storable(indexable(key)) in all_keys()

        return has

    def add(self, tokens: int, keys: Iterable[str] = (), *, pushed: int = 0) -> None:
        """Count `tokens` as used, `pushed` of them as pushed, and mark `keys` as sent."""
        self.used += tokens
        self.pushed += pushed
        self._save()
        rows = [(*self.owner, indexable(key)) for key in keys]
        self.connection.executemany("INSERT INTO sent VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def take_back(self, tokens: int, keys: Iterable[str], *, pushed: int) -> None:
        """Undo `add`."""
        self.used = max(0, self.used - tokens)
        self.pushed = max(0, self.pushed - pushed)
        self._save()
        rows = [(*self.owner, indexable(key)) for key in keys]
        self.connection.executemany("DELETE FROM sent WHERE principal = ? AND conversation = ? AND key = ?", rows)

    def forget(self, is_lost: Callable[[str], bool]) -> None:
        """Take the keys for which `is_lost` holds as never sent. Their tokens still count as used."""
        self.take_back(0, list(filter(is_lost, self.keys_under(""))), pushed=0)

    def keys_under(self, prefix: str) -> list[str]:
        """Return the rest of each sent key that starts with `prefix`, in order."""
        query = "SELECT key FROM sent WHERE principal = ? AND conversation = ? AND substr(key, 1, ?) = ? ORDER BY key"
        return [key[len(prefix) :] for (key,) in self.connection.execute(query, (*self.owner, len(prefix), prefix))]

    def restart(self, checkpoint: dict[str, list[str]]) -> None:
        """Begin the next window, after a compaction. `checkpoint` is what to remind the model of."""
        self.number += 1
        self.used = 0
        self.pushed = 0
        self._save()
        self.connection.execute("DELETE FROM sent WHERE principal = ? AND conversation = ?", self.owner)
        query = "UPDATE windows SET checkpoint = ? WHERE principal = ? AND conversation = ?"
        self.connection.execute(query, (json.dumps(checkpoint), *self.owner))

    def catch_up(self, compactions: int) -> None:
        """Begin the next window if the client has compacted the conversation and no hook has said so.

        `compactions` is the client's own count. The window notes it, because its `number` may be ahead for other
        reasons.
        """
        noted = self.keys_under(_CLIENTS_COUNT)
        if noted == [str(compactions)]:
            return
        if noted or self.number <= compactions:
            self.number = max(self.number, compactions)
            self.restart({})
        self.add(0, [f"{_CLIENTS_COUNT}{compactions}"])

    def checkpoint(self) -> dict[str, list[str]]:
        """Return the checkpoint that the last `restart` saved, or an empty one."""
        query = "SELECT checkpoint FROM windows WHERE principal = ? AND conversation = ?"
        row = self.connection.execute(query, self.owner).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def _save(self) -> None:
        self.connection.execute(
            """INSERT INTO windows (principal, conversation, number, used, pushed, at) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT (principal, conversation) DO UPDATE
               SET number = excluded.number, used = excluded.used, pushed = excluded.pushed, at = excluded.at""",
            (*self.owner, self.number, self.used, self.pushed, time.time()),
        )


def expire(connection: Connection, before: float) -> None:
    """Forget the windows of conversations that have been silent since `before`."""
    connection.execute(
        """DELETE FROM sent WHERE (principal, conversation) IN
           (SELECT principal, conversation FROM windows WHERE at < ?)""",
        (before,),
    )
    connection.execute("DELETE FROM windows WHERE at < ?", (before,))
    connection.execute("DELETE FROM turns WHERE at < ?", (before,))
