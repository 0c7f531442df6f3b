"""Look into a test's store, on either engine."""

import sqlite3
from contextlib import closing
from pathlib import Path

from context_mcp.base.paths import Places


def query(project, statement):
    places = Places(project.root)
    if places.database_url:
        import psycopg

        with psycopg.connect(places.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(places.store, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def all_state(project):
    """Every file of the state folder, and every row of a database server's, in lower case."""
    places = Places(project.root)
    parts = [path.read_bytes() for path in Path(places.state).rglob("*") if path.is_file()]
    if places.database_url:
        tables = query(project, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        parts += [str(query(project, f"SELECT * FROM {table}")).encode() for (table,) in tables]
    return b"".join(parts).lower()
