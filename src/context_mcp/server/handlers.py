"""Answer the protocol's requests: tools, resources, the prompt and completions."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread
from mcp import MCPError, types

from context_mcp.base.caller import Caller, Cancellation
from context_mcp.base.clients import client_named
from context_mcp.base.errors import ContextError, RefusedError, StoreError
from context_mcp.base.files import encodable
from context_mcp.core.delivery.arguments import NAME_CHARACTERS
from context_mcp.core.delivery.outside_reads import record_schemas
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.sources import OpenSource
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ToolOperations
from context_mcp.server import resources, tools
from context_mcp.server.auth import with_token_identity
from context_mcp.server.cancellations import CallId, Cancellations
from context_mcp.server.resources import Context
from context_mcp.store.last_calls import note_call
from context_mcp.tree.snapshot import Tree

log = logging.getLogger("context_mcp.server.app")  # Log lines carry this name, and operators filter by it.

T = TypeVar("T")

META_KEY = "context-mcp"
_AFTER_REPLY_SECONDS = 0.05
_PROMPT_TOKENS = 3000
_READ_ONLY = types.ToolAnnotations(read_only_hint=True)
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_PROMPT = types.Prompt(
    name="context",
    description="Load this repository's context for a task",
    arguments=[
        types.PromptArgument(name="task", description="The task or question", required=True),
        types.PromptArgument(name="within", description="Only this expert or folder", required=False),
    ],
)


class Handlers:
    """The request handlers that `app.py` registers with the SDK, one method for each kind of request.

    A handler works out who calls, runs one of `ToolOperations` in a thread, and converts its `Reply` to the protocol's
    result. `caller` holds what is true of every call, and `served` the tools that are switched on.
    """

    def __init__(
        self,
        workspace: Workspace,
        caller: Caller,
        daily_tokens: int,
        instructions: str,
        served: tools.Tools,
        cancellations: Cancellations,
    ) -> None:
        self._cancellations = cancellations
        self._workspace = workspace
        self._base_caller = caller
        self._daily_tokens = daily_tokens
        self._instructions = instructions
        self._tools = served
        self._has_listed_tools = False
        # Calls queue here in order, rather than time out in a scramble for the store's connections.
        self._threads = anyio.CapacityLimiter(workspace.store.callers)
        self._taken_steps: dict[int, int] = {}  # Steps that the one stdio client took, where no hook names it.
        self.start_background_work: Callable[[], None] = lambda: None  # `app.py` sets it. It is safe to repeat.

    async def list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        """Return the tools' schemas. What they cost is recorded in the background, after the reply."""
        if (
            self._base_caller.remote or not self._has_listed_tools
        ):  # Over stdio there is one client, however often it asks.
            self._has_listed_tools = True
            caller = self._caller(context, "tool", {})
            shown = tools.as_shown(self._instructions, self._tools)
            # Not awaited: counting may have to load the vocabulary.
            recording = threading.Thread(target=self._record_schemas, args=(caller, shown), daemon=True)
            for work in (recording.start, self.start_background_work):
                asyncio.get_running_loop().call_later(_AFTER_REPLY_SECONDS, work)
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool["description"],
                    input_schema=tools.input_schema(tool),
                    annotations=_READ_ONLY if name in tools.READ_TOOLS else _WRITES,
                    _meta={"anthropic/alwaysLoad": True},
                )
                for name, tool in self._tools.items()
            ]
        )

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        """Run a tool. Any failure comes back as a result with `is_error`, so that the model can read it."""
        self.start_background_work()
        given = params.arguments or {}

        def call(operations: ToolOperations) -> Reply:
            try:
                if params.name not in tools.READ_TOOLS:
                    self._workspace.sender.check_daily(self._caller(context, "tool", given))
                return tools.call(operations, self._tools, params.name, given)
            except (RefusedError, StoreError) as error:
                return tools.refuse(operations, self._tools, params.name, given, error)
            except BaseException as error:  # Even a library's panic must not look like a broken connection.
                log.exception("%s failed", params.name)
                fault = ContextError(f"context-mcp failed ({type(error).__name__}); its log has the details.")
                return tools.refuse(operations, self._tools, params.name, given, fault)

        reply = await self._run_operation(context, "tool", given, call)
        content = types.TextContent(type="text", text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.error is not None, _meta={META_KEY: reply.meta})

    async def list_resources(
        self, _context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        """Return one page of the list of served files."""
        cursor = ""
        if params is not None and params.cursor:
            cursor = resources.within_limit("cursor", params.cursor)
        return resources.page_of(await self._from_trees(partial(resources.resources_after, cursor)))

    async def list_templates(self, _context: Context, _params: object) -> types.ListResourceTemplatesResult:
        """Return the one resource template, which takes any section's id."""
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        """Return what `page` gives for the URI's section, within the largest budget that a call may have."""
        uri = resources.checked_uri(params.uri)
        error_data = {"uri": uri} if len(uri) <= NAME_CHARACTERS else {}
        section = resources.section_of(uri)
        if section is None:
            raise MCPError(types.INVALID_PARAMS, f"Resources here start with {resources.SCHEME}", error_data or None)
        budget = self._workspace.config.budget.call_max
        reply = await self._run_operation(context, "resource", {}, lambda operations: operations.page(section, budget))
        _raise_if_failed(reply, **error_data)
        contents = types.TextResourceContents(uri=uri, text=reply.text, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[contents], _meta={META_KEY: reply.meta})

    async def list_prompts(self, _context: Context, _params: object) -> types.ListPromptsResult:
        """Return the one prompt, `context`."""
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        """Route the prompt's task, and return the reply as a message from the user."""
        given = params.arguments or {}
        if params.name != _PROMPT.name or "task" not in given:
            raise MCPError(types.INVALID_PARAMS, f"The one prompt is {_PROMPT.name!r}, and it needs a task.")

        def route(operations: ToolOperations) -> Reply:
            return operations.route(given["task"], within=given.get("within", ""), budget=_PROMPT_TOKENS)

        reply = await self._run_operation(context, "prompt", given, route)
        _raise_if_failed(reply)
        message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=reply.text))
        return types.GetPromptResult(messages=[message], _meta={META_KEY: reply.meta})

    async def complete(self, _context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        """Suggest section ids or experts' names for an argument that is partly typed."""
        name = resources.within_limit("The argument's name", params.argument.name)
        typed = resources.within_limit("The text to complete", params.argument.value)
        values = await self._from_trees(partial(resources.possible_values, name, typed))
        return types.CompleteResult(completion=resources.complete(values, typed))

    async def cancelled(self, _context: Context, params: types.CancelledNotificationParams) -> None:
        """Handle `notifications/cancelled`, even just after the reply, when the SDK itself would ignore it."""
        # Over HTTP the SDK may not pass a notice on, so the middleware `CancellationNotices` reads them instead.
        if not self._base_caller.remote:
            self._cancellations.notice(CallId.of("", params.request_id), refund=True)

    async def _from_trees(self, read: Callable[[Tree, str], list[T]]) -> list[T]:
        """Join what `read` finds in the root and in each source that can be read. It takes a tree and its name."""
        sources, caller = self._workspace.sources, self._base_caller

        def in_source(source: OpenSource) -> list[T]:
            return source.live.read(lambda tree: read(tree, source.entry.name))

        def in_all() -> list[T]:
            own = self._workspace.live().read(lambda tree: read(tree, ""))
            reading = sources.read_each(sources.searched_for(caller), caller, in_source)
            return own + [item for _, found in reading.values for item in found]

        try:
            return await self._in_thread(in_all)
        except ContextError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def _in_thread(self, work: Callable[[], T]) -> T:
        # Abandoned on cancellation, so that a call waiting for the index does not keep the process after stdin closes.
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)

    async def _run_operation(
        self, context: Context, surface: str, given: Mapping[str, Any], ask: Callable[[ToolOperations], Reply]
    ) -> Reply:
        """Run an operation in a thread. If the client gives up on it, its reply does not count as sent."""
        cancellation = Cancellation()
        caller = self._caller(context, surface, given)._replace(cancellation=cancellation)
        taken_steps = {} if self._base_caller.remote else self._taken_steps
        operations = ToolOperations(self._workspace, caller, taken_steps)
        heeds_notices = not client_named(caller.client).cancels_answered_calls
        call_id = CallId.of(caller.account, context.request_id) if heeds_notices else None
        return await self._cancellations.run(
            lambda: ask(operations), cancellation, context.request, call_id, self._threads
        )

    def _record_schemas(self, caller: Caller, text: str) -> None:
        workspace = self._workspace
        if not caller.remote:
            note_call(workspace.locations, caller.client, "server")
        record_schemas(workspace.sender.ledger, workspace.config, caller, text, workspace.counter())

    def _caller(self, context: Context, surface: str, given: Mapping[str, Any]) -> Caller:
        """Work out who makes a request, from the handshake, the client's own ids or a hook's tags, and its token."""
        handshake, request = context.session.client_params, context.request
        client = handshake.client_info.name if handshake else ""
        if request is not None and not client:
            # Earlier revisions name the client only in the handshake, which another replica may have taken.
            client = request.headers.get("user-agent", "")
        conversation = encodable(str(given.get("conversation") or ""))
        workdir = encodable(str(given.get("workdir") or ""))
        caller = self._base_caller._replace(
            surface=surface,
            conversation=conversation.replace("\0", "?"),
            workdir="" if self._base_caller.remote else workdir,
            client=client,
        )
        read_ids = client_named(client).read_call_ids
        if read_ids and (ids := read_ids(dict(context.meta or {}))):
            caller = caller._replace(conversation=ids.conversation, compactions=ids.compactions)
        if request is None:  # Over stdio.
            return caller
        return with_token_identity(caller, request.scope, self._daily_tokens)


def _raise_if_failed(reply: Reply, **data: str) -> None:
    """Turn a failed reply into the protocol's error. Only a tool's result can carry a failure itself."""
    if reply.error is not None:
        raise MCPError(types.INVALID_PARAMS, reply.text, data or None)
