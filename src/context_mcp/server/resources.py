"""Documents as MCP resources: their URIs, their list, the completion of their names, and notices of changes."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any
from urllib.parse import quote, unquote

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourcesListChanged, ResourceUpdated

from context_mcp.base.source_ids import qualified
from context_mcp.core.delivery.arguments import LIST_ITEMS, NAME_CHARACTERS
from context_mcp.tree.conventions import natural_order
from context_mcp.tree.formats import MARKDOWN, OPENAPI, format_of
from context_mcp.tree.parsing.document import section_id
from context_mcp.tree.snapshot import Tree
from context_mcp.tree.specifications import SUFFIXES

SCHEME = "context:///"
TEMPLATE = types.ResourceTemplate(
    name="section",
    uri_template=SCHEME + "{+section}",
    description="A document or one section of it: anything that page takes",
    mime_type="text/markdown",
)

URI_CHARACTERS = 50_000  # Enough for the longest section, with every character percent-encoded.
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
    """Return a request's URI as a string, or raise the protocol's error if it is too long."""
    return within_limit("uri", str(uri), URI_CHARACTERS)


def uri_of(path: str, source: str = "") -> str:
    """Return the resource URI of a path from the root, or from the top of a source."""
    return SCHEME + qualified(source, quote(path))


def section_of(uri: str) -> str | None:
    """Return the section id that a URI names, or None if it has another scheme."""
    return unquote(uri.removeprefix(SCHEME)) if uri.startswith(SCHEME) else None


def resources_after(cursor: str, tree: Tree, source: str) -> list[types.Resource]:
    """Return enough of one tree's files to fill the page after `cursor`. `source` is the tree's name, or ""."""
    paths = sorted(path for path in _public_paths(tree.current) if qualified(source, path) > cursor)
    return [_resource(tree, source, path) for path in paths[: _PAGE_RESOURCES + 1]]


def page_of(found: Iterable[types.Resource]) -> types.ListResourcesResult:
    """Return the first page of resources. Its cursor is the last name sent, and so survives changes to the trees."""
    ordered = sorted(found, key=lambda resource: resource.name)
    page = ordered[:_PAGE_RESOURCES]
    return types.ListResourcesResult(resources=page, next_cursor=page[-1].name if len(ordered) > len(page) else None)


def _public_paths(tree: Tree) -> list[str]:
    return [entry.path for entry in tree.by_id.values() if not entry.private]


def _resource(tree: Tree, source: str, path: str) -> types.Resource:
    entry = tree.files[path]
    if entry.is_data:
        title = None
        mime_type = "text/plain"
    else:
        title = entry.title
        mime_type = (format_of(path) or (OPENAPI if path.lower().endswith(SUFFIXES) else MARKDOWN)).mime_type
    return types.Resource(
        uri=uri_of(entry.path, source),
        name=qualified(source, entry.path),
        title=title,
        description=entry.summary or None,
        mime_type=mime_type,
    )


def complete(values: Iterable[str], typed: str) -> types.Completion:
    """Return the values that contain the `typed` text, with those that start with it first."""
    wanted = typed.casefold()
    found = [name for name in values if wanted in name.casefold()]
    found.sort(key=lambda name: not name.casefold().startswith(wanted))
    return types.Completion(values=found[:_MOST_COMPLETIONS], total=len(found), has_more=len(found) > _MOST_COMPLETIONS)


def possible_values(argument: str, typed: str, tree: Tree, source: str) -> list[str]:
    """Return one tree's values of `argument`. `source` is the tree's name, or "".

    Those of `within` are experts and sources. Those of `section` are paths, or a file's sections once `path#` is typed.
    """
    prefix = qualified(source, "")
    if argument == "within":
        handles = [prefix + tree.experts.handle(expert) for expert in tree.experts]
        return [prefix, *handles] if source else handles
    if argument != "section":
        return []
    if "#" in typed and typed.startswith(prefix):
        path = typed.removeprefix(prefix).rpartition("#")[0]
        entry = tree.original(path)
        if entry and not entry.private:
            return [prefix + section_id(path, anchor) for anchor in tree.view.catalog.anchors(entry.id)]
    return [prefix + path for path in sorted(_public_paths(tree), key=natural_order)]


class Notifier:
    """Tells clients which resources changed.

    A client of the current protocol keeps a `subscriptions/listen` request open. A client of an earlier revision
    subscribes within its session, which works only over stdio.
    """

    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._listened: Counter[str] = Counter()
        self._session: ServerSession | None = None
        self._subscribed: set[str] = set()

    async def listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Stream changes to a client until it stops listening."""
        asked = params.notifications.resource_subscriptions or ()
        _check_count(len(asked))
        uris = Counter(map(checked_uri, asked))
        self._listened += uris
        try:
            return await self._listen(context, params)
        finally:
            self._listened -= uris

    def close(self) -> None:
        """End all the streams of `listen`."""
        self._listen.close()

    async def initialized(self, context: Context, _params: types.NotificationParams) -> None:
        """Remember the session of an older client, which hears of changes to the list without subscribing."""
        self._subscriptions(context)

    async def subscribe(self, context: Context, params: types.SubscribeRequestParams) -> types.EmptyResult:
        """Add a URI to an older client's subscriptions."""
        uri = checked_uri(params.uri)
        subscribed = self._subscriptions(context)
        if uri not in subscribed:
            _check_count(len(subscribed) + 1)
        subscribed.add(uri)
        return types.EmptyResult()

    async def unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        """Remove a URI from an older client's subscriptions."""
        self._subscriptions(context).discard(checked_uri(params.uri))
        return types.EmptyResult()

    async def announce(self, changed: set[str], list_changed: bool) -> None:
        """Notify the subscribers of the `changed` paths. `list_changed` says that files were added or removed."""

        def is_affected(uri: str) -> bool:
            section = section_of(uri) or ""
            return section in changed or section.rpartition("#")[0] in changed

        if list_changed:
            await self._bus.publish(ResourcesListChanged())
        for uri in set(filter(is_affected, self._listened)):
            await self._bus.publish(ResourceUpdated(uri=uri))
        session = self._session
        if session is not None:
            if list_changed:
                await self._send(session.send_resource_list_changed)
            for uri in list(filter(is_affected, self._subscribed)):
                await self._send(session.send_resource_updated, uri)

    async def _send(self, send: Callable[..., Awaitable[None]], *arguments: str) -> None:
        """Send a notification, and forget the session if it has closed or does not read."""
        try:
            with anyio.fail_after(_SEND_SECONDS):
                await send(*arguments)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError, TimeoutError):
            self._session = None

    def _subscriptions(self, context: Context) -> set[str]:
        """Remember the request's session, and return the URIs that it has subscribed to."""
        if context.request is not None:  # Over HTTP no session outlives its request.
            return set()
        self._session = context.session
        return self._subscribed


def _check_count(subscriptions: int) -> None:
    if subscriptions > LIST_ITEMS:
        raise MCPError(types.INVALID_PARAMS, f"That is over the limit of {LIST_ITEMS:,} subscriptions. Ask for fewer.")
