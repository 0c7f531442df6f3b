"""Export and import the whole store as JSON lines: a header, each table's columns and rows, and a count at the end."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from context_mcp.base.errors import RefusedError, StoreError, UsageError
from context_mcp.base.files import storable
from context_mcp.store.database import Connection, Store
from context_mcp.store.migrations import MIGRATIONS

_KIND = "context-mcp store"
_STAYING = ("trust",)  # An approval is for one machine, and a file from elsewhere must not grant it.
_TYPES = {"INTEGER": (int,), "REAL": (int, float), "TEXT": (str,)}

Row = dict[str, Any]


class _Table(NamedTuple):
    """One table of the schema, with the statements that read and write all of its columns."""

    name: str
    columns: dict[str, str]  # With their types.
    generated: str  # The column whose values the engine makes, if any.
    rows: int  # In the scratch database that described it.

    @property
    def select(self) -> str:
        order = f' ORDER BY "{self.generated}"' if self.generated else ""
        return f'SELECT {self._names} FROM "{self.name}"{order}'

    @property
    def insert(self) -> str:
        return f'INSERT INTO "{self.name}" ({self._names}) VALUES ({", ".join("?" * len(self.columns))})'

    @property
    def _names(self) -> str:
        return ", ".join(f'"{name}"' for name in self.columns)


def count_rows(store: Store) -> dict[str, int]:
    """Return the number of rows in each table, except `trust`."""
    with store.transaction(write=False) as connection:
        return {table.name: _count(connection, table.name) for table in _current_tables()}


def export_lines(store: Store) -> Iterator[str]:
    """Yield the lines of an export. They are one consistent snapshot, however long the reader takes."""
    rows = 0
    with store.transaction(write=False) as connection:
        yield json.dumps({"kind": _KIND, "format": len(MIGRATIONS)})
        for table in _current_tables():
            yield json.dumps({"table": table.name, "columns": list(table.columns)})
            for row in store.stream(connection, table.select):
                rows += 1
                yield json.dumps(row)
    yield json.dumps({"end": True, "rows": rows})


def import_lines(store: Store, lines: Iterable[str], source: str, *, replace: bool) -> dict[str, int]:
    """Fill `store` from the lines of an export, all or nothing. Return the number of rows in each table.

    The rows pass through a scratch database, where they are checked and migrated. `source` names the input in
    messages.

    Raises:
        UsageError: The input is not an export, or is damaged.
        RefusedError: It is from a newer version, or the store has data and `replace` is false.
    """
    with closing(sqlite3.connect("")) as scratch:
        try:
            version = _stage(scratch, lines, source)
            _apply(scratch, MIGRATIONS[version:])
        except sqlite3.OperationalError as error:
            raise StoreError(f"{source} cannot be unpacked: {error}. Free some space for temporary files.") from None
        tables = _tables(scratch)
        with store.transaction() as connection:
            # A new store is not quite empty, since migrations seed some tables.
            held = [new.name for new in _current_tables() if _count(connection, new.name) > new.rows]
            if held and not replace:
                raise RefusedError(
                    f"The store {store.name} already has data ({', '.join(held)}). Pass --replace to discard it."
                )
            for table in tables:
                connection.execute(f'DELETE FROM "{table.name}"')
                connection.executemany(table.insert, scratch.execute(table.select))
            for table in tables:
                if table.generated:
                    store.resume_ids(connection, table.name, table.generated)
    return {table.name: table.rows for table in tables}


def _stage(scratch: sqlite3.Connection, lines: Iterable[str], source: str) -> int:
    """Load an export into `scratch`, in the tables of its own format. Return that format."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    _, header = next(filled, (0, ""))
    version = _format_of(header, source)
    _apply(scratch, MIGRATIONS[:version])
    known = {table.name: table for table in _tables(scratch)}  # Those that the export has yet to bring.
    table = None
    rows = 0
    for name in known:  # A migration may have seeded it.
        scratch.execute(f'DELETE FROM "{name}"')
    for number, line in filled:
        try:
            match json.loads(line):
                case list(values) if table is not None:
                    scratch.execute(table.insert, _checked(table, values))
                    rows += 1
                case {"table": str(name), "columns": columns} if name in known and columns == [*known[name].columns]:
                    table = known.pop(name)
                case {"end": True, "rows": stated} if stated == rows and not known and next(filled, None) is None:
                    return version
                case {"end": True}:
                    raise ValueError("lines were added or removed")
                case _:
                    raise ValueError("it is not a row, or a table of this format")
        except (ValueError, OverflowError, RecursionError, sqlite3.IntegrityError) as error:
            reason = "it is cut short, or not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(
                f"{source} is damaged at line {number}: {reason}. Nothing was imported. Export it again."
            ) from None
    raise UsageError(f"{source} is cut short: its last line is missing. Nothing was imported. Export it again.")


def _format_of(line: str, source: str) -> int:
    """Return the format that an export's first line states."""
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    version = header.get("format") if isinstance(header, dict) and header.get("kind") == _KIND else None
    if not isinstance(version, int) or version < 1:
        raise UsageError(f"{source} is not an export of a store. Make one with `context-mcp store export`.")
    if version > len(MIGRATIONS):
        raise RefusedError(f"{source} is from a newer context-mcp (format {version}). Upgrade to import it.")
    return version


def _checked(table: _Table, values: list[Any]) -> list[Any]:
    """Return a row's values, ready to store. Raises ValueError if they do not fit the table."""
    if len(values) != len(table.columns):
        raise ValueError(f"a row of {table.name} has {len(table.columns)} values")
    for (column, kind), value in zip(table.columns.items(), values, strict=True):
        if value is not None and not isinstance(value, _TYPES[kind]):
            raise ValueError(f"{table.name}.{column} must be {kind.lower()}")
    return [storable(value) if isinstance(value, str) else value for value in values]


def _count(connection: Connection, table: str) -> int:
    return int(connection.execute(f'SELECT COUNT(*) FROM "{table}"').fetchone()[0])


def copy_rows(source: Connection, target: Connection, table: str, change: Callable[[Row], Row | None]) -> int:
    """Add a table's rows to the same table in another store. Return the number added.

    `change` takes each row as a dict, and returns the row to add or None. A row whose key is taken is left out.
    """
    described = next(known for known in _current_tables() if known.name == table)
    added = 0
    for values in source.execute(described.select):
        row = change(dict(zip(described.columns, values, strict=True)))
        if row is not None:
            added += target.execute(f"{described.insert} ON CONFLICT DO NOTHING", list(row.values())).rowcount
    return added


def table_names() -> list[str]:
    """Return the names of the tables that may leave this machine, which is all but `trust`."""
    return [table.name for table in _current_tables()]


def _apply(scratch: sqlite3.Connection, steps: Sequence[Sequence[str]]) -> None:
    for step in steps:
        for statement in step:
            scratch.execute(statement)


def _current_tables() -> list[_Table]:
    """Describe today's tables from the migrations, since a live database may hold other programs' tables too."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        _apply(scratch, MIGRATIONS)
        return _tables(scratch)


def _tables(scratch: sqlite3.Connection) -> list[_Table]:
    tables = []
    listing = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for name, statement in scratch.execute(listing).fetchall():
        columns = dict(scratch.execute("SELECT name, type FROM pragma_table_info(?)", (name,)).fetchall())
        generated = next((column for column in columns if f"{column} INTEGER PRIMARY KEY" in statement), "")
        if name not in _STAYING:
            tables.append(_Table(name, columns, generated, _count(scratch, name)))
    return tables
