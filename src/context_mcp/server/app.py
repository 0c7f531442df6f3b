"""Build the MCP server over a workspace."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions

from context_mcp.base.caller import Caller
from context_mcp.core.workspace import Workspace
from context_mcp.server import tools
from context_mcp.server.cancellations import Cancellations
from context_mcp.server.handlers import Handlers
from context_mcp.server.resources import Notifier
from context_mcp.server.source_watchers import SourceWatchers
from context_mcp.server.watcher import Watcher
from context_mcp.tree.live import cached_overview
from context_mcp.version import __version__

_HANDSHAKE_SECONDS = 0.5


class _Server(Server[None]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Always declare that the list of resources can change. The HTTP transport's defaults would deny it."""
        return super().create_initialization_options(NotificationOptions(resources_changed=True))


def create_server(
    workspace: Workspace,
    *,
    principal: str | None,
    remote: bool = False,
    watch: bool = True,
    toolsets: Sequence[str] = (),
    daily_tokens: int = 0,
    notifier: Notifier | None = None,
    cancellations: Cancellations | None = None,
) -> Server[None]:
    """Return an MCP server over `workspace`, ready for a transport to run.

    This does not read the tree. Indexing starts in the background once the server runs.

    Args:
        workspace: The root to serve.
        principal: The person who calls, or None. Over HTTP, each request's bearer token replaces it.
        remote: Whether callers come over HTTP, and so get no private file and run no command.
        watch: Whether to follow changes on disk. Otherwise each call looks for them.
        toolsets: Opt-in toolsets, in addition to those that the configuration names.
        daily_tokens: Each account's daily budget, or 0 for none.
        notifier: Tells clients of changes. Pass one in order to close its streams at shutdown.
        cancellations: Tracks running calls. Pass one to share it with the HTTP middleware.

    Raises:
        UsageError: A toolset does not exist.
    """
    instructions = tools.instructions(cached_overview(workspace.locations.index))
    served = tools.served_tools([*toolsets, *workspace.config.tools])
    agent = "" if remote else workspace.locations.agent
    caller = Caller(principal=principal, remote=remote, agent=agent)
    notifier = notifier or Notifier()
    handlers = Handlers(workspace, caller, daily_tokens, instructions, served, cancellations or Cancellations())

    @asynccontextmanager
    async def lifespan(_server: Server[None]) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def announce(changed: set[str], list_changed: bool) -> None:
            if not watcher.stopping.is_set():  # The loop may be gone by then.
                asyncio.run_coroutine_threadsafe(notifier.announce(changed, list_changed), loop)

        watcher = Watcher(workspace, announce, watch=watch)
        SourceWatchers(workspace, caller, watcher, announce, watch=watch).start()  # It waits for the root's index.
        handlers.start_background_work = watcher.begin
        # Indexing would slow the handshake down, so it starts a little later.
        start = loop.call_later(_HANDSHAKE_SECONDS, watcher.begin)
        try:
            yield
        finally:
            start.cancel()
            watcher.stopping.set()

    server = _Server(
        "context-mcp",
        version=__version__,
        instructions=instructions,
        lifespan=lifespan,
        # Without it, the SDK lists the tools before each call, and the ledger would count schemas that nobody was sent.
        get_tool_input_schema=lambda name: tools.input_schema(served[name]) if name in served else None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_completion=handlers.complete,
        on_subscribe_resource=notifier.subscribe,
        on_unsubscribe_resource=notifier.unsubscribe,
        on_subscriptions_listen=notifier.listen,
    )
    server.add_notification_handler("notifications/initialized", types.NotificationParams, notifier.initialized)
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, handlers.cancelled)
    return server
