"""Check bearer tokens, and say who calls. Nothing but the token decides that."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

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
_WAIT_SECONDS, _TROUBLED_WAIT_SECONDS = 1.0, 0.05


class _Access(AccessToken):
    credential: Credential


class Verifier:
    """Asks the store at every request, so that a revocation counts at once on every replica.

    The requests that arrive during one look-up share the next.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._verified: dict[str, tuple[Credential, float]] = {}
        self._troubled = False
        self._thread = ThreadPoolExecutor(1)  # Its own, so that no refusal queues behind slow calls.
        self._turn = asyncio.Lock()
        self._next: tuple[set[str], asyncio.Task[dict[str, Credential] | StoreError]] | None = None

    async def verify_token(self, token: str) -> AccessToken | None:
        token = token.strip()
        if not token.startswith(credentials.PREFIX) or not (found := await self.check(credentials.digest_of(token))):
            return None
        # Without the token, so that nothing further on can log it.
        return _Access(token="", client_id=found.id, subject=found.principal, scopes=[], credential=found)

    async def check(self, digest: str) -> Credential | None:
        """Raises `StoreError` where it cannot tell."""
        if self._next is None or len(self._next[0]) >= _MOST_TOKENS:
            digests: set[str] = set()
            self._next = digests, asyncio.create_task(self._look_up(digests))
        self._next[0].add(digest)
        found = await asyncio.shield(self._next[1])
        if not isinstance(found, StoreError):
            return found.get(digest)
        if known := self._recent(digest):
            return known
        raise StoreError(str(found))

    async def _look_up(self, digests: set[str]) -> dict[str, Credential] | StoreError:
        async with self._turn:
            if self._next and self._next[0] is digests:
                self._next = None  # A request that comes from now on must not take an answer older than itself.
            can_hurry = self._troubled and any(map(self._recent, digests))
            wait_seconds = _TROUBLED_WAIT_SECONDS if can_hurry else _WAIT_SECONDS
            try:
                found = await asyncio.get_running_loop().run_in_executor(self._thread, self._ask, digests, wait_seconds)
            except StoreError as error:
                self._troubled = True
                return error
            self._troubled = False
            for digest in digests - found.keys():
                self._verified.pop(digest, None)
            self._verified |= {digest: (credential, time.monotonic()) for digest, credential in found.items()}
            return found

    def _ask(self, digests: set[str], wait_seconds: float) -> dict[str, Credential]:
        return self._store.look_up(lambda connection: credentials.valid(connection, list(digests)), wait_seconds)

    def _recent(self, digest: str) -> Credential | None:
        known, checked_at = self._verified.get(digest, (None, 0.0))
        return known if time.monotonic() - checked_at < GRACE_SECONDS else None


def credential_of(scope: Scope) -> Credential | None:
    user = scope.get("user")
    access = user.access_token if isinstance(user, AuthenticatedUser) else None
    return access.credential if isinstance(access, _Access) else None


def as_bearer(caller: Caller, scope: Scope, daily_tokens: int) -> Caller:
    """`caller`, as the request's token makes it."""
    if (credential := credential_of(scope)) is None:
        return caller
    conversation = caller.conversation
    if conversation and credential.principal is None:  # Windows go by principal, which scheduled roles lack.
        conversation = f"{credential.account}/{conversation}"
    return caller._replace(
        principal=credential.principal,
        conversation=conversation,
        remote=True,
        agent=credential.agent or caller.agent,
        account=credential.account,
        daily_tokens=daily_tokens,
    )
