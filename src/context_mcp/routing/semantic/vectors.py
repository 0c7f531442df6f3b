"""Vectors kept by content, so that an edit, a branch or another worktree embeds only what is new."""

import json
import logging
import os
import sqlite3
from contextlib import suppress

import numpy as np

from context_mcp.routing.semantic.model import Vector
from context_mcp.tree.index.vector_file import open_vectors, today

log = logging.getLogger(__name__)


class VectorCache:
    """A SQLite file of vectors, keyed by a digest of their text, for use by one thread.

    Its errors are never raised: a cache that cannot be used only means that vectors are made again.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            self._connection = open_vectors(path)
        except (OSError, sqlite3.Error) as error:
            log.warning("Vectors cannot be kept in %s: %s", path, error)
            self._discard_if_corrupt(error)
            self._connection = open_vectors(":memory:")

    def get(self, keys: list[str]) -> dict[str, Vector]:
        """Return the vectors that are cached for these keys, and mark them as used today."""
        query = "SELECT key, vector FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
        try:
            rows = self._connection.execute(query, (json.dumps(keys),)).fetchall()
        except sqlite3.Error as error:
            self._discard_if_corrupt(error)
            return {}
        self._mark_used([key for key, _ in rows])
        return {key: np.frombuffer(data, np.float16).astype(np.float32) for key, data in rows}

    def put(self, key: str, vector: Vector) -> Vector:
        """Cache a vector, and return it at the stored precision, so that ranking is the same with or without the
        cache.
        """
        stored = vector.astype(np.float16)
        with suppress(sqlite3.Error):
            self._connection.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (key, stored.tobytes()))
        self._mark_used([key])
        return stored.astype(np.float32)

    def close(self) -> None:
        """Close the database."""
        self._connection.close()

    def _mark_used(self, keys: list[str]) -> None:
        """Record the day, by which unused vectors are reclaimed. This writes at most once a day for each."""
        with suppress(sqlite3.Error):
            query = "SELECT key FROM used WHERE day = ? AND key IN (SELECT value FROM json_each(?))"
            marked = {key for (key,) in self._connection.execute(query, (today(), json.dumps(keys)))}
            if unmarked := [key for key in keys if key not in marked]:
                query = "INSERT OR REPLACE INTO used SELECT value, ? FROM json_each(?)"
                self._connection.execute(query, (today(), json.dumps(unmarked)))

    def _discard_if_corrupt(self, error: Exception) -> None:
        if type(error) is sqlite3.DatabaseError:
            with suppress(OSError):
                os.unlink(self._path)
