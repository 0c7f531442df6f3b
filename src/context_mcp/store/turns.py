"""The rows that hold the state of each conversation's current turn. Unlike a window, it outlasts a compaction."""

import json
import time
from typing import Any

from context_mcp.store.database import Connection

_ROW = "principal = ? AND conversation = ? AND name = ?"


class Turn:
    """The named JSON values of one conversation's turn. Use it within the connection's transaction."""

    def __init__(self, connection: Connection, principal: str, conversation: str) -> None:
        self.connection = connection
        self._owner = (principal, conversation)

    def get(self, name: str, default: Any = None) -> Any:
        """Return the value of this name, or `default` if there is none."""
        row = self.connection.execute(f"SELECT value FROM turns WHERE {_ROW}", (*self._owner, name)).fetchone()
        return json.loads(row[0]) if row else default

    def put(self, name: str, value: object) -> None:
        """Set the value of this name."""
        self.connection.execute(
            """INSERT INTO turns (principal, conversation, name, value, at) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT (principal, conversation, name) DO UPDATE SET value = excluded.value, at = excluded.at""",
            (*self._owner, name, json.dumps(value), time.time()),
        )

    def drop(self, *names: str) -> None:
        """Remove the values of these names, where there are any."""
        self.connection.executemany(f"DELETE FROM turns WHERE {_ROW}", [(*self._owner, name) for name in names])
