"""What a person has approved with `context-mcp trust`. Only the latest approval stands.

It is kept in this machine's SQLite store whatever the engine, so a shared database can neither grant nor withdraw
it.
"""

import json
import os
import time
from collections.abc import Iterable, Mapping

from context_mcp.store.database import Store

_LIFETIMES = "lifetimes "  # Starts the one row that holds JSON in place of a digest.


def is_trusted(store: Store, digest: str) -> bool:
    """Return whether the latest approval covers `digest`. Asking never creates a store."""
    return digest in approved_digests(store)


def approved_digests(store: Store) -> set[str]:
    """Return all that the latest approval covers. Asking never creates a store."""
    if not os.path.exists(store.path):
        return set()
    with store.local.transaction(write=False) as connection:
        return {row for (row,) in connection.execute("SELECT digest FROM trust")}


def approved_lifetimes(store: Store) -> dict[str, float] | None:
    """Return the lifetimes of the latest approval, by key. Empty if there is none; None if it did not record them."""
    rows = approved_digests(store)
    for row in rows:
        if row.startswith(_LIFETIMES):
            return dict(json.loads(row.removeprefix(_LIFETIMES)))
    return None if rows else {}


def approve(store: Store, digests: Iterable[str], lifetimes: Mapping[str, float] | None = None) -> None:
    """Replace the approval with one of exactly these `digests`. `lifetimes` are those that the configuration sets."""
    rows = set(digests)
    if rows and lifetimes is not None:
        rows.add(_LIFETIMES + json.dumps(lifetimes))
    with store.local.transaction() as connection:
        connection.execute("DELETE FROM trust")
        connection.executemany("INSERT INTO trust VALUES (?, ?)", [(row, time.time()) for row in rows])


def approve_also(store: Store, digest: str) -> None:
    """Add one digest to the approval, and leave the rest of it as it is."""
    with store.local.transaction() as connection:
        approved = {row for (row,) in connection.execute("SELECT digest FROM trust")}
        # A first approval without its row of lifetimes would pass for that of a version which recorded none.
        rows = {digest} - approved if approved else {digest, _LIFETIMES + "{}"}
        connection.executemany("INSERT INTO trust VALUES (?, ?)", [(row, time.time()) for row in rows])


def withdraw(store: Store, digest: str) -> None:
    """Take one digest out of the approval, and leave the rest of it as it is."""
    if is_trusted(store, digest):
        with store.local.transaction() as connection:
            connection.execute("DELETE FROM trust WHERE digest = ?", (digest,))
