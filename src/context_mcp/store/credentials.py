"""Bearer tokens. Only their hashes are kept; they are random, so a plain hash is enough."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError, UsageError
from context_mcp.store.database import Connection

PREFIX = "ctxmcp_"  # Lets redaction recognise a token.
_SCHEDULED = "scheduled:"
_LONGEST_NAME = 100


class Credential(NamedTuple):
    """What the store knows about one bearer token. An `operator` may also open the dashboard."""

    id: str
    principal: str | None  # None for a scheduled role.
    operator: bool
    agent: str
    created_at: float
    revoked_at: float | None

    @property
    def account(self) -> str:
        """Whose limits a call counts against. A principal's tokens share them, and each scheduled one has its own."""
        return self.principal or _SCHEDULED + self.id


_COLUMNS = ", ".join(Credential._fields)


def digest_of(token: str) -> str:
    """Return the hash under which `token` is stored."""
    return hashlib.sha256(token.encode("utf-8", "replace")).hexdigest()


def create(connection: Connection, principal: str | None, *, operator: bool, agent: str) -> tuple[Credential, str]:
    """Make a token for `principal`, or for a scheduled job if that is None. Return its record and the token.

    The token cannot be recovered later. Raises UsageError if a name is malformed.
    """
    for name in (principal or "", agent):
        if not name.isprintable() or len(name) > _LONGEST_NAME or name != name.strip():
            raise UsageError(f"A name is one line of at most {_LONGEST_NAME} characters, with no space at either end.")
    if principal == "" or (principal or "").startswith(_SCHEDULED):
        raise UsageError(f"A principal's name cannot be empty or start with {_SCHEDULED!r}. Use --scheduled for a job.")
    made = Credential(secrets.token_hex(6), principal, operator, agent, time.time(), None)
    token = PREFIX + secrets.token_hex(32)
    connection.execute(
        """INSERT INTO credentials (id, digest, principal, operator, agent, created_at, revoked_at)
           VALUES (?, ?, ?, ?, ?, ?, 0)""",
        (made.id, digest_of(token), principal or "", int(operator), agent, made.created_at),
    )
    return made, token


def valid(connection: Connection, digests: Sequence[str]) -> dict[str, Credential]:
    """Return the records of those `digests` whose tokens exist and are not revoked, by digest."""
    condition = f"revoked_at = 0 AND digest IN ({', '.join('?' * len(digests))})"
    rows = connection.execute(f"SELECT {_COLUMNS}, digest FROM credentials WHERE {condition}", digests)
    return {row[-1]: _credential(row) for row in rows}


def list_all(connection: Connection) -> list[Credential]:
    """Return the records of all tokens, revoked ones too, oldest first."""
    return _select(connection, "ORDER BY created_at, id")


def revoke(connection: Connection, credential_id: str) -> Credential:
    """Revoke a token and return its record. Raises NotFoundError if no token has that id."""
    if not credential_id.isalnum() or not _select(connection, "WHERE id = ?", credential_id):
        # Without the argument, which may be the token itself.
        raise NotFoundError("No token has that id. `context-mcp token list` shows the ids.")
    query = "UPDATE credentials SET revoked_at = ? WHERE id = ? AND revoked_at = 0"
    connection.execute(query, (time.time(), credential_id))
    return _select(connection, "WHERE id = ?", credential_id)[0]


def _select(connection: Connection, rest: str, *values: str) -> list[Credential]:
    return list(map(_credential, connection.execute(f"SELECT {_COLUMNS} FROM credentials {rest}", values)))


def _credential(row: Sequence[Any]) -> Credential:
    credential_id, principal, operator, agent, created_at, revoked_at, *_ = row
    return Credential(credential_id, principal or None, bool(operator), agent, created_at, revoked_at or None)
