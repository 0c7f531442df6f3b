"""Look into a test's store, on either engine."""

import sqlite3
from contextlib import closing
from pathlib import Path

from context_mcp.base.locations import Locations


def query(project, statement):
    locations = Locations(project.root)
    if locations.database_url:
        import psycopg

        with psycopg.connect(locations.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(locations.store, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def all_state(project):
    """Every file of the state folder, and every row of a database server's, in lower case."""
    locations = Locations(project.root)
    parts = [path.read_bytes() for path in Path(locations.state).rglob("*") if path.is_file()]
    if locations.database_url:
        tables = query(project, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        parts += [str(query(project, f"SELECT * FROM {table}")).encode() for (table,) in tables]
    return b"".join(parts).lower()
