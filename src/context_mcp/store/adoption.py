"""Merge the store that a repository left behind when it moved into the store of its new place."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import closing

from context_mcp.base.errors import StoreError
from context_mcp.base.files import digest, rename
from context_mcp.base.locations import FOLLOWING, ORIGIN, STORE, Locations
from context_mcp.store import contexts, memories, rollups
from context_mcp.store.database import Connection, Store
from context_mcp.store.recovery import Orphan
from context_mcp.store.sqlite import SqliteStore
from context_mcp.store.transfer import Row, copy_rows, table_names

# Sums of the ledger and marks in it. The adopted rows get later ids, so the next reader counts them as new.
_DERIVED = (*rollups.DERIVED_TABLES, "nudge_mark")
_SNAPSHOTS = "snapshots"  # Holds a folder for each step, named by its id.
_NOT_COPIED = (STORE, f"{STORE}-wal", f"{STORE}-shm", f"{STORE}.lock", ORIGIN, FOLLOWING)


def adopt_store(locations: Locations, store: Store, orphan: Orphan) -> dict[str, int]:
    """Add all that `orphan` holds, except trust, to `store`, and remove it. Return the rows added to each table.

    Nothing is removed until everything has been added, so after a failure the command can be run again.
    """
    with closing(SqliteStore(os.path.join(orphan.folder, STORE))) as old, old.transaction() as source:
        try:
            with store.transaction() as target:
                merge = _Merge(source, target, orphan.root, locations.main_root)
                added = merge.run()
                _copy_files(orphan.folder, locations.state_dir, merge.step_id)
                contexts.set_following(store.path, contexts.needs_following(target))
        except StoreError as error:
            raise StoreError(f"{error} Nothing was adopted, and {orphan.folder} is as it was.") from error
        for table in table_names():  # Or a second adoption, waiting for this lock, would add it all again.
            source.execute(f'DELETE FROM "{table}"')
    shutil.rmtree(orphan.folder, ignore_errors=True)
    return added


def _copy_files(old: str, new: str, step_id: Callable[[int], int]) -> None:
    """Copy what lies beside a store: plans' snapshots, spooled rows, logs, and stores that were set aside."""
    for folder, _, names in os.walk(old, onerror=_raise):
        parts = os.path.relpath(folder, old).split(os.sep)
        if parts[0] == _SNAPSHOTS and len(parts) > 1 and parts[1].isdecimal():
            parts[1] = str(step_id(int(parts[1])))
        destination = os.path.normpath(os.path.join(new, *parts))
        os.makedirs(destination, mode=0o700, exist_ok=True)
        for name in names:
            target = os.path.join(destination, name)
            is_left_behind = folder == old and name in _NOT_COPIED
            if not is_left_behind and not os.path.lexists(target):
                partial = os.path.join(new, "adopting.tmp")
                shutil.copy2(os.path.join(folder, name), partial)
                rename(partial, target)


def _raise(error: OSError) -> None:
    raise error


class _Merge:
    """Copies one store's rows into another. The target's rows stay as they are, and the source's are renumbered."""

    def __init__(self, source: Connection, target: Connection, old_root: str, new_root: str) -> None:
        self._source = source
        self._target = target
        self._old_root = old_root
        self._new_root = new_root
        self._last_call = self._number("SELECT MAX(id) FROM ledger")
        self._last_step = self._number("SELECT MAX(id) FROM steps")
        self._next_position = self._number("SELECT MAX(position) + 1 FROM steps WHERE parent = 0")
        self._memory_ids = {old: self._memory_id(old) for (old,) in source.execute("SELECT id FROM memories")}

    def run(self) -> dict[str, int]:
        """Copy every table that is not derived from others, and return the number of rows added to each."""
        changes: dict[str, Callable[[Row], Row | None]] = {
            "ledger": lambda row: row | {"id": row["id"] + self._last_call},
            "payloads": self._payload,
            "memories": self._memory,
            "steps": self._step,
            "transitions": self._transition,
            "nudge_sums": self._nudge_sum,
            "upkeep_reports": self._upkeep_report,
        }
        return {
            table: copy_rows(self._source, self._target, table, changes.get(table, self._moved))
            for table in table_names()
            if table not in _DERIVED
        }

    def _number(self, query: str) -> int:
        return int(self._target.execute(query).fetchone()[0] or 0)

    def step_id(self, old: int) -> int:
        """Return the id that a step of the source has in the target. Zero stands for no step."""
        return old + self._last_step if old else 0

    def _moved(self, row: Row) -> Row:
        """Update the columns that several tables have: a step's id, and a path under the old root."""
        if "step" in row:
            row["step"] = self.step_id(row["step"])
        if self._old_root and (row.get("worktree", "") + os.sep).startswith(self._old_root + os.sep):
            row["worktree"] = self._new_root + row["worktree"].removeprefix(self._old_root)
        return row

    def _payload(self, row: Row) -> Row | None:
        """Renumber a payload. Return None if its ledger row was left out, as one that the target already had."""
        row["id"] += self._last_call
        return row if self._target.execute("SELECT 1 FROM ledger WHERE id = ?", (row["id"],)).fetchone() else None

    def _memory_id(self, old: str) -> str:
        """Return a memory's id in the target: its own, unless a different memory has that."""
        query = "SELECT text, principal FROM memories WHERE id = ?"
        is_same = self._target.execute(query, (old,)).fetchone() == self._source.execute(query, (old,)).fetchone()
        new = old
        while not is_same and memories.is_taken(self._target, new):
            new = os.urandom(4).hex()
        return new

    def _memory(self, row: Row) -> Row:
        return row | {column: self._memory_ids.get(row[column], "") for column in ("id", "superseded_by")}

    def _step(self, row: Row) -> Row:
        if not row["parent"]:
            row["position"] += self._next_position
        return self._moved(row) | {column: self.step_id(row[column]) for column in ("id", "parent", "after", "sizes")}

    def _transition(self, row: Row) -> Row:
        evidence = json.loads(row["evidence"])
        if "parts" in evidence:
            evidence["parts"] = [self.step_id(part) for part in evidence["parts"]]
        return self._moved(row) | {"id": None, "evidence": json.dumps(evidence)}

    def _nudge_sum(self, row: Row) -> Row:
        """Add the target's sums for the same facet to `row`, which then replaces them."""
        query = "DELETE FROM nudge_sums WHERE facet = ? RETURNING firings, conversations, opened"
        for sums in self._target.execute(query, (row["facet"],)).fetchall():
            for column, value in zip(("firings", "conversations", "opened"), sums, strict=True):
                row[column] += value
        return row

    def _upkeep_report(self, row: Row) -> Row:
        if row["root"] == digest(ascii(self._old_root)):
            return row | {"root": digest(ascii(self._new_root))}
        return row
