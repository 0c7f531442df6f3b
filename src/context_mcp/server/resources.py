"""Documents as MCP resources, and the completion of their names."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, unquote

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourcesListChanged, ResourceUpdated

from context_mcp.core.delivery.arguments import LIST_ITEMS, NAME_CHARACTERS
from context_mcp.tree.conventions import natural_order
from context_mcp.tree.parsing.document import section_id
from context_mcp.tree.snapshot import Tree

SCHEME = "context:///"
TEMPLATE = types.ResourceTemplate(
    name="section",
    uri_template=SCHEME + "{+section}",
    description="A document or one section of it: anything that page takes",
    mime_type="text/markdown",
)

URI_CHARACTERS = 50_000  # Room for the longest section, with every character percent-encoded.
_PAGE_RESOURCES = 500
_MOST_COMPLETIONS = 100
Context = ServerRequestContext[Any]

_SEND_SECONDS = 2


def within_limit(name: str, value: str, most: int = NAME_CHARACTERS) -> str:
    """Return a request's parameter, or raise the protocol's error if it has over `most` characters."""
    if len(value) > most:
        raise MCPError(types.INVALID_PARAMS, f"{name} is over the limit of {most:,} characters. Pass a shorter one.")
    return value


def checked_uri(uri: object) -> str:
    return within_limit("uri", str(uri), URI_CHARACTERS)


def uri_of(path: str) -> str:
    return SCHEME + quote(path)


def section_of(uri: str) -> str | None:
    return unquote(uri.removeprefix(SCHEME)) if uri.startswith(SCHEME) else None


def list_resources(tree: Tree, cursor: str | None) -> types.ListResourcesResult:
    """The cursor is the last path sent, so that it survives changes between pages."""
    paths = sorted(entry.path for entry in tree.by_id.values() if not entry.private and entry.path > (cursor or ""))
    resources = [
        types.Resource(
            uri=uri_of(entry.path),
            name=entry.path,
            title=None if entry.is_data else entry.title,
            description=entry.summary or None,
            mime_type="text/plain" if entry.is_data else _markup_type(path),
        )
        for path in paths[:_PAGE_RESOURCES]
        if (entry := tree.files[path])
    ]
    more = len(paths) > _PAGE_RESOURCES
    return types.ListResourcesResult(resources=resources, next_cursor=paths[_PAGE_RESOURCES - 1] if more else None)


def _markup_type(path: str) -> str:
    return "text/x-rst" if path.lower().endswith(".rst") else "text/markdown"


def complete(tree: Tree, argument: str, typed: str) -> types.Completion:
    path, mark, _ = typed.rpartition("#")
    if argument == "within":
        names = [tree.experts.handle(expert) for expert in tree.experts]
    elif argument != "section":
        names = []
    elif mark and (entry := tree.original(path)) and not entry.private:
        names = [section_id(path, anchor) for anchor in tree.view.catalog.anchors(entry.id)]
    else:
        names = sorted((entry.path for entry in tree.by_id.values() if not entry.private), key=natural_order)
    typed = typed.casefold()
    found = sorted(
        (name for name in names if typed in name.casefold()), key=lambda one: not one.casefold().startswith(typed)
    )
    return types.Completion(values=found[:_MOST_COMPLETIONS], total=len(found), has_more=len(found) > _MOST_COMPLETIONS)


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
