"""Tell clients what changed: by listen streams in the current protocol, and by session in earlier ones."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourcesListChanged, ResourceUpdated

from context_mcp.core.delivery.arguments import LIST_ITEMS
from context_mcp.server.resources import checked_uri, section_of

Context = ServerRequestContext[Any]

_SEND_SECONDS = 2


class Notifier:
    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._listened: Counter[str] = Counter()
        self._session: ServerSession | None = None
        self._subscribed: set[str] = set()

    async def listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        asked = params.notifications.resource_subscriptions or ()
        _check_count(len(asked))
        uris = Counter(map(checked_uri, asked))
        self._listened += uris
        try:
            return await self._listen(context, params)
        finally:
            self._listened -= uris

    def close(self) -> None:
        self._listen.close()

    async def initialized(self, context: Context, _params: types.NotificationParams) -> None:
        self._subscriptions(context)

    async def subscribe(self, context: Context, params: types.SubscribeRequestParams) -> types.EmptyResult:
        uri, subscribed = checked_uri(params.uri), self._subscriptions(context)
        if uri not in subscribed:
            _check_count(len(subscribed) + 1)
        subscribed.add(uri)
        return types.EmptyResult()

    async def unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        self._subscriptions(context).discard(checked_uri(params.uri))
        return types.EmptyResult()

    async def announce(self, changed: set[str], list_changed: bool) -> None:
        def is_affected(uri: str) -> bool:
            section = section_of(uri) or ""
            return section in changed or section.rpartition("#")[0] in changed

        if list_changed:
            await self._bus.publish(ResourcesListChanged())
        for uri in set(filter(is_affected, self._listened)):
            await self._bus.publish(ResourceUpdated(uri=uri))
        if (session := self._session) is not None:
            if list_changed:
                await self._send(session.send_resource_list_changed)
            for uri in list(filter(is_affected, self._subscribed)):
                await self._send(session.send_resource_updated, uri)

    async def _send(self, send: Callable[..., Awaitable[None]], *arguments: str) -> None:
        try:
            with anyio.fail_after(_SEND_SECONDS):
                await send(*arguments)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError, TimeoutError):
            self._session = None

    def _subscriptions(self, context: Context) -> set[str]:
        if context.request is not None:  # Over HTTP no session outlives its request.
            return set()
        self._session = context.session
        return self._subscribed


def _check_count(subscriptions: int) -> None:
    if subscriptions > LIST_ITEMS:
        raise MCPError(types.INVALID_PARAMS, f"That is over the limit of {LIST_ITEMS:,} subscriptions. Ask for fewer.")
