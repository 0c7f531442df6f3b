"""Answer the hook events that `hook --url` forwards. A path in one is only a name: no file is opened for it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from context_mcp.base.caller import Caller, Cancellation
from context_mcp.base.clients import client_named
from context_mcp.base.clients.events import Event
from context_mcp.base.errors import ContextError
from context_mcp.core.delivery.outside_reads import record_read
from context_mcp.core.workspace import Workspace
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.dispatch import answer
from context_mcp.hooks.remote import MOST_PATHS, PROMPT_CHARACTERS
from context_mcp.server.auth import with_token_identity
from context_mcp.server.cancellations import Cancellations
from context_mcp.server.middleware import refusal


def _checked_path(path: str) -> str:
    if not path.isprintable() or not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise ValueError("a path must be plain, and relative to the root")
    return path


_Text = Annotated[str, Field(max_length=PROMPT_CHARACTERS), AfterValidator(lambda text: text.replace("\0", "?"))]
_Path = Annotated[str, Field(max_length=1000), AfterValidator(_checked_path)]


class _ForwardedEvent(BaseModel):
    """The body of a request to `/hook`, as `hooks/remote.py` writes it."""

    kind: Literal["start", "prompt", "before_compaction", "after_compaction", "after_tool"]
    client: _Text = ""
    isolated: bool = False
    agent: _Text = ""
    session: _Text = ""
    subagent: _Text = ""
    agent_type: _Text = ""
    cause: _Text = ""
    prompt: _Text = ""
    edited: list[_Path] = Field([], max_length=MOST_PATHS)
    read: dict[_Path, Annotated[int, Field(ge=0, lt=2**31)]] = Field({}, max_length=MOST_PATHS)  # With their tokens.


class _RemoteHookContext(HookContext):
    """The context of a forwarded event, whose paths are already relative to the root."""

    def path_of(self, file: str) -> str:
        return file


class HookRoute:
    """The `/hook` endpoint, which runs the same handlers as a local hook."""

    def __init__(self, workspace: Workspace, daily_tokens: int, cancellations: Cancellations) -> None:
        self._workspace = workspace
        self._daily_tokens = daily_tokens
        self._cancellations = cancellations

    async def post(self, request: Request) -> Response:
        """Answer an event with the texts to push. The status is 400 if it is malformed, and 503 on a `ContextError`."""
        try:
            given = _ForwardedEvent.model_validate_json(await request.body())
        except ValidationError as error:
            first = error.errors()[0]
            field = first["loc"][0] if first["loc"] else ""
            problem = first["msg"].removeprefix("Value error, ")
            return refusal(400, f"The event cannot be used: {field}: {problem}.")
        cancellation = Cancellation()  # A hook that has waited too long closes its connection.
        try:
            context = await self._cancellations.run(
                lambda: self._answer(given, request, cancellation), cancellation, request
            )
            return JSONResponse({"context": context})
        except ContextError as error:
            return refusal(503, str(error))

    def _answer(self, given: _ForwardedEvent, request: Request, cancellation: Cancellation) -> list[str]:
        workspace = self._workspace
        client = client_named(given.client)
        if given.isolated:  # The client loads no entry file by itself, so the bundle must not leave one out.
            client = client._replace(entry_files=())
        workspace.reload_config()
        event = Event(
            given.kind,
            given.session[:150],
            given.subagent[:49],
            given.agent_type,
            cause=given.cause,
            text=given.prompt,
            action="write" if given.edited else "other",
            files=given.edited,
        )
        caller = Caller("hook", None, event.conversation, client=client.name, remote=True, agent=given.agent)
        caller = caller._replace(cancellation=cancellation, unasked=True, hurried=True)
        hook = _RemoteHookContext(event, client, workspace.locations)
        hook.workspace = workspace
        hook.caller = with_token_identity(caller, request.scope, self._daily_tokens)
        for path, tokens in given.read.items():
            record_read(workspace.sender.ledger, workspace.config, hook.caller, path, tokens)
        answer(hook)
        return hook.response.context
