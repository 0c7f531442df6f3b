"""Answer the protocol's requests: tools, resources, the prompt and completions."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import anyio.to_thread
from mcp import MCPError, types

from context_mcp.base.caller import Caller, Cancellation
from context_mcp.base.errors import ContextError, RefusedError, StoreError
from context_mcp.base.files import encodable
from context_mcp.core.delivery.arguments import NAME_CHARACTERS
from context_mcp.core.delivery.outside_reads import record_schemas
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ToolOperations
from context_mcp.server import resources, tools
from context_mcp.server.auth import as_bearer
from context_mcp.server.cancellations import CallId, Cancellations
from context_mcp.server.resources import Context
from context_mcp.tree.snapshot import Tree

log = logging.getLogger("context_mcp.server.app")  # Log lines carry this name, and operators filter by it.

T = TypeVar("T")

META_KEY = "context-mcp"
_REPLY_SECONDS = 0.05
_PROMPT_TOKENS = 3000
_READS = types.ToolAnnotations(read_only_hint=True)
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
        self._workspace, self._base, self._daily_tokens = workspace, caller, daily_tokens
        self._instructions, self._tools = instructions, served
        self._listed = False
        # Calls queue here in order, rather than time out in a scramble for the store's connections.
        self._threads = anyio.CapacityLimiter(workspace.store.callers)
        self._taken: dict[int, int] = {}  # Steps that the one stdio client took, where no hook names it.
        self.begin: Callable[[], None] = lambda: None  # Starts the background work, if it has not started.

    async def list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        if self._base.remote or not self._listed:  # Over stdio there is one client, however often it asks.
            self._listed = True
            shown = self._caller(context, "tool", {}), tools.as_shown(self._instructions, self._tools)
            # Not awaited: counting may have to load the vocabulary.
            recording = threading.Thread(target=self._record_schemas, args=shown, daemon=True)
            for work in (recording.start, self.begin):
                asyncio.get_running_loop().call_later(_REPLY_SECONDS, work)
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool["description"],
                    input_schema=tools.input_schema(tool),
                    annotations=_READS if name in tools.READ_TOOLS else _WRITES,
                    _meta={"anthropic/alwaysLoad": True},
                )
                for name, tool in self._tools.items()
            ]
        )

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        self.begin()
        given = params.arguments or {}

        def call(reader: ToolOperations) -> Reply:
            try:
                if params.name not in tools.READ_TOOLS:
                    self._workspace.sender.check_daily(self._caller(context, "tool", given))
                return tools.call(reader, self._tools, params.name, given)
            except (RefusedError, StoreError) as error:
                return tools.refuse(reader, self._tools, params.name, given, error)
            except BaseException as error:  # Even a library's panic must not look like a broken connection.
                log.exception("%s failed", params.name)
                fault = ContextError(f"context-mcp failed ({type(error).__name__}); its log has the details.")
                return tools.refuse(reader, self._tools, params.name, given, fault)

        reply = await self._reply(context, "tool", given, call)
        content = types.TextContent(type="text", text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.error is not None, _meta={META_KEY: reply.meta})

    async def list_resources(
        self, _context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        cursor = resources.within_limit("cursor", (params and params.cursor) or "")
        return await self._from_tree(lambda tree: resources.list_resources(tree, cursor))

    async def list_templates(self, _context: Context, _params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        uri = resources.checked_uri(params.uri)
        named = {"uri": uri} if len(uri) <= NAME_CHARACTERS else {}
        if (section := resources.section_of(uri)) is None:
            raise MCPError(types.INVALID_PARAMS, f"Resources here start with {resources.SCHEME}", named or None)
        budget = self._workspace.config.budget.call_max
        reply = _succeeded(await self._reply(context, "resource", {}, lambda one: one.page(section, budget)), **named)
        contents = types.TextResourceContents(uri=uri, text=reply.text, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[contents], _meta={META_KEY: reply.meta})

    async def list_prompts(self, _context: Context, _params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        given = params.arguments or {}
        if params.name != _PROMPT.name or "task" not in given:
            raise MCPError(types.INVALID_PARAMS, f"The one prompt is {_PROMPT.name!r}, and it needs a task.")

        def route(reader: ToolOperations) -> Reply:
            return reader.route(given["task"], within=given.get("within", ""), budget=_PROMPT_TOKENS)

        reply = _succeeded(await self._reply(context, "prompt", given, route))
        message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=reply.text))
        return types.GetPromptResult(messages=[message], _meta={META_KEY: reply.meta})

    async def complete(self, _context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        name = resources.within_limit("The argument's name", params.argument.name)
        typed = resources.within_limit("The text to complete", params.argument.value)
        completion = await self._from_tree(lambda tree: resources.complete(tree, name, typed))
        return types.CompleteResult(completion=completion)

    async def cancelled(self, _context: Context, params: types.CancelledNotificationParams) -> None:
        """The SDK interrupts a running call, and ignores a notice that comes just after its reply."""
        if not self._base.remote:  # Over HTTP the SDK passes no notice on for certain, so `NoticeGate` reads them.
            self._cancellations.notice(CallId.of("", params.request_id), refund=True)

    async def _from_tree(self, read: Callable[[Tree], T]) -> T:
        try:
            return await self._in_thread(lambda: self._workspace.live().read(read))
        except ContextError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def _in_thread(self, work: Callable[[], T]) -> T:
        # Abandoned on cancellation, so that a call waiting for the index does not keep the process after stdin closes.
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)

    async def _reply(
        self, context: Context, surface: str, given: Mapping[str, Any], ask: Callable[[ToolOperations], Reply]
    ) -> Reply:
        """Run an operation in a thread. If the client gives up on it, its reply does not count as sent."""
        cancellation = Cancellation()
        caller = self._caller(context, surface, given)._replace(cancellation=cancellation)
        writer = ToolOperations(self._workspace, caller, {} if self._base.remote else self._taken)
        call_id = CallId.of(caller.account, context.request_id)
        return await self._cancellations.run(lambda: ask(writer), cancellation, context.request, call_id, self._threads)

    def _record_schemas(self, caller: Caller, text: str) -> None:
        workspace = self._workspace
        record_schemas(workspace.sender.ledger, workspace.config, caller, text, workspace.counter())

    def _caller(self, context: Context, surface: str, given: Mapping[str, Any]) -> Caller:
        client = context.session.client_params
        conversation, workdir = (encodable(str(given.get(name) or "")) for name in ("conversation", "workdir"))
        caller = self._base._replace(
            surface=surface,
            conversation=conversation.replace("\0", "?"),
            workdir="" if self._base.remote else workdir,
            client=client.client_info.name if client else "",
        )
        if (request := context.request) is None:
            return caller
        # Earlier revisions name the client only in the handshake, which another replica may have taken.
        caller = caller._replace(client=caller.client or request.headers.get("user-agent", ""))
        return as_bearer(caller, request.scope, self._daily_tokens)


def _succeeded(reply: Reply, **data: str) -> Reply:
    if reply.error is not None:
        raise MCPError(types.INVALID_PARAMS, reply.text, data or None)
    return reply
