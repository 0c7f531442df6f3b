"""The way in to the store: `open_store` chooses the engine, and `Store` and `Connection` say what it offers."""

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import Locations
from context_mcp.store.protocols import PATIENT_SECONDS, Connection, Store
from context_mcp.store.sqlite import SqliteStore

__all__ = ["PATIENT_SECONDS", "Connection", "Store", "open_store"]

_SPOOL_ROWS = 50_000


def open_store(locations: Locations) -> Store:
    """Return the repository's store: PostgreSQL if the environment names a database, and otherwise SQLite.

    Neither connects until it is used. Raises ConfigError if PostgreSQL's settings are malformed or its extra is
    missing.
    """
    if not locations.database_url:
        return SqliteStore(locations.store, locations.main_root)
    rows = locations.environ.get("CONTEXT_MCP_SPOOL_ROWS", "").strip() or str(_SPOOL_ROWS)
    if not rows.isdecimal():
        raise ConfigError(f"CONTEXT_MCP_SPOOL_ROWS is {rows!r}. Set it to a whole number, such as {_SPOOL_ROWS}.")
    try:
        from context_mcp.store.postgres.engine import PostgresStore
    except ImportError:
        raise ConfigError("CONTEXT_MCP_DATABASE_URL needs the postgres extra: install context-mcp[postgres].") from None
    return PostgresStore(locations.store, locations.database_url, int(rows))
