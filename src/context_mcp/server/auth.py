"""Verify bearer tokens against the store, and turn a request's token into its caller's identity."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.types import Scope

from context_mcp.base.caller import Caller
from context_mcp.base.errors import StoreError
from context_mcp.store import credentials
from context_mcp.store.credentials import Credential
from context_mcp.store.database import Store

GRACE_SECONDS = 900  # How long after its last check a token is believed while the store is down.
_MOST_TOKENS = 200  # In one look-up.
_WAIT_SECONDS = 1.0
_OUTAGE_WAIT_SECONDS = 0.05


class _VerifiedToken(AccessToken):
    credential: Credential


class _Batch(NamedTuple):
    """The digests of some tokens, and the one look-up that will answer for all of them."""

    digests: set[str]
    result: asyncio.Task[dict[str, Credential] | StoreError]


class TokenVerifier:
    """Verifies bearer tokens for the SDK's authentication middleware.

    It asks the store at every request, so that a revocation counts at once on every replica. Requests that arrive
    during one look-up share the next one.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._verified: dict[str, tuple[Credential, float]] = {}
        self._store_is_down = False
        self._thread = ThreadPoolExecutor(1)  # Its own, so that no refusal queues behind slow calls.
        self._look_up_lock = asyncio.Lock()
        self._open_batch: _Batch | None = None

    async def verify_token(self, token: str) -> AccessToken | None:
        """Return the SDK's record of a valid token, or None for one that is unknown or revoked."""
        token = token.strip()
        if not token.startswith(credentials.PREFIX):
            return None
        found = await self.check(credentials.digest_of(token))
        if found is None:
            return None
        # Without the token, so that nothing further on can log it.
        return _VerifiedToken(token="", client_id=found.id, subject=found.principal, scopes=[], credential=found)

    async def check(self, digest: str) -> Credential | None:
        """Return the credential of the token that has this digest, or None if it is unknown or revoked.

        Raises `StoreError` if the store is down and the token was not verified within `GRACE_SECONDS`.
        """
        if self._open_batch is None or len(self._open_batch.digests) >= _MOST_TOKENS:
            digests: set[str] = set()
            self._open_batch = _Batch(digests, asyncio.create_task(self._look_up(digests)))
        self._open_batch.digests.add(digest)
        found = await asyncio.shield(self._open_batch.result)
        if not isinstance(found, StoreError):
            return found.get(digest)
        if known := self._recently_verified(digest):
            return known
        raise StoreError(str(found))

    async def _look_up(self, digests: set[str]) -> dict[str, Credential] | StoreError:
        """Wait for the previous look-up, close this batch, and return its valid credentials or the store's error."""
        async with self._look_up_lock:
            if self._open_batch and self._open_batch.digests is digests:
                self._open_batch = None  # A later request must not get an answer that is older than itself.
            can_hurry = self._store_is_down and any(map(self._recently_verified, digests))
            wait_seconds = _OUTAGE_WAIT_SECONDS if can_hurry else _WAIT_SECONDS
            try:
                found = await asyncio.get_running_loop().run_in_executor(
                    self._thread, self._query_store, digests, wait_seconds
                )
            except StoreError as error:
                self._store_is_down = True
                return error
            self._store_is_down = False
            for digest in digests - found.keys():
                self._verified.pop(digest, None)
            self._verified |= {digest: (credential, time.monotonic()) for digest, credential in found.items()}
            return found

    def _query_store(self, digests: set[str], wait_seconds: float) -> dict[str, Credential]:
        return self._store.look_up(lambda connection: credentials.valid(connection, list(digests)), wait_seconds)

    def _recently_verified(self, digest: str) -> Credential | None:
        known, checked_at = self._verified.get(digest, (None, 0.0))
        return known if time.monotonic() - checked_at < GRACE_SECONDS else None


def credential_of(scope: Scope) -> Credential | None:
    """Return the verified credential of an HTTP request, or None if it has none."""
    user = scope.get("user")
    if isinstance(user, AuthenticatedUser) and isinstance(user.access_token, _VerifiedToken):
        return user.access_token.credential
    return None


def account_of(scope: Scope) -> str:
    """Return the account that an HTTP request's limits are counted under, or "" if it has no credential."""
    credential = credential_of(scope)
    return credential.account if credential else ""


def with_token_identity(caller: Caller, scope: Scope, daily_tokens: int) -> Caller:
    """Return `caller` with the principal, agent and account of the request's token, or unchanged without one."""
    credential = credential_of(scope)
    if credential is None:
        return caller
    conversation = caller.conversation
    if conversation and credential.principal is None:
        # Conversations are kept apart by principal. A scheduled job has none, so its account does that instead.
        conversation = f"{credential.account}/{conversation}"
    return caller._replace(
        principal=credential.principal,
        conversation=conversation,
        remote=True,
        agent=credential.agent or caller.agent,
        account=credential.account,
        daily_tokens=daily_tokens,
    )
