"""Look up which sections name some code, straight from the index's SQLite file.

Hooks do this on a tool event, so it needs neither tantivy nor a walk of the tree. What it finds is as fresh as the
last indexing: `Mention.fingerprint` tells whether a document has changed since. Old versions and translations are
passed over.
"""

import json
import os
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from context_mcp.tree.index import stand_ins

CATALOG_FILE = "catalog.sqlite3"
POSITION_BITS = 23  # A row's id is its file's id followed by this many bits of position.

_MOST_ROWS = 5000
_PUBLIC = "NOT private AND NOT listed AND skipped = ''"


class Mention(NamedTuple):
    """One section's use of one name."""

    key: str  # See `code_names`.
    written: str
    path: str
    anchor: str
    names_in_section: int


class IndexedSection(NamedTuple):
    """A section of a public document, as it was last indexed."""

    path: str
    anchor: str
    trail: str
    start: int
    end: int
    page_end: int
    first_line: int
    last_line: int
    demotion_reason: str
    fingerprint: str  # Of its file.


class MentionIndex:
    """A read-only connection to the index in `folder`. It raises `sqlite3.Error` if that is missing or damaged."""

    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, CATALOG_FILE)
        if not os.path.exists(path):  # Connecting would create it.
            raise sqlite3.OperationalError(f"{path} does not exist")
        self._connection = sqlite3.connect(path, timeout=0.05, isolation_level=None)
        self._stand_ins = stand_ins.load(folder)
        self._connection.create_function("current_path", 1, lambda path: self._stand_ins.get(path, path))

    def is_secondary(self, path: str) -> bool:
        """Return whether a document is an old version or a translation."""
        return path in self._stand_ins

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def mentions(self, keys: Iterable[str]) -> list[Mention]:
        """Return the uses of these names in public documents."""
        query = f"""SELECT key, written, current_path(path) AS served, anchor, together FROM names
                    CROSS JOIN files ON files.id = names.id >> {POSITION_BITS}
                    WHERE key IN (SELECT value FROM json_each(?)) AND {_PUBLIC} AND served != '' LIMIT {_MOST_ROWS}"""
        return list(map(Mention._make, self._connection.execute(query, [json.dumps(list(keys))])))

    def documents_like(self, pattern: str) -> list[str]:
        """Return the paths of up to 20 public documents that match a pattern of SQL's GLOB, after a slash."""
        query = f"""SELECT current_path(path) AS served FROM files
                    WHERE {_PUBLIC} AND indexed AND served != '' AND '/' || served GLOB ? LIMIT 20"""
        return [path for (path,) in self._connection.execute(query, [pattern])]

    def sections_of(self, path: str) -> list[IndexedSection]:
        """Return the sections of a public document, in order; none if there is no such document."""
        holder = next((other for other, current in self._stand_ins.items() if current == path), path)
        query = f"""SELECT path, anchor, trail, start, "end", page_end, first_line, last_line, standing, stamp
                    FROM files CROSS JOIN (SELECT id AS held, digest AS text FROM files WHERE path = ?2)
                    CROSS JOIN sections ON sections.id
                    BETWEEN held << {POSITION_BITS} AND ((held + 1) << {POSITION_BITS}) - 1
                    WHERE path = ?1 AND digest = text AND {_PUBLIC} ORDER BY sections.id"""
        return list(map(IndexedSection._make, self._connection.execute(query, [path, holder])))
