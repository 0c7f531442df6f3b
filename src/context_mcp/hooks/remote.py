"""Answer an event with a team's server. Only what its handlers need leaves this machine."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from context_mcp.base.errors import RefusedError, StoreError
from context_mcp.base.urls import TOKEN_VARIABLE, server_url
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers import subagents, transcript
from context_mcp.hooks.handlers.reads import documents_read
from context_mcp.hooks.handlers.tag_calls import tag_call

PROMPT_CHARACTERS = 4000
MOST_PATHS = 20
_WAIT_SECONDS = {"start": 4, "prompt": 3, "before_compaction": 3, "after_compaction": 3, "after_tool": 2}
_LARGEST_ANSWER_BYTES = 100_000


def seconds_for(kind: str) -> int:
    """Return how long an event of this kind may take in all.

    It is more than the socket's time-out, which covers neither looking up a name nor a slow trickle of bytes.
    """
    return _WAIT_SECONDS.get(kind, 2) + 1


def answer(hook: HookContext, url: str) -> None:
    """Send the event to the server at `url`, if it needs the server, and add the server's texts to the response."""
    losses: set[str] = set()
    with suppress(StoreError):  # What no event says is worked out here, since the server sees only some of them.
        losses |= transcript.new_losses(hook)
    with suppress(StoreError):
        subagents.attribute(hook)
    event = hook.event
    if event.kind == "before_tool" and event.action == "ours":
        tag_call(hook)
    if losses - {"results"}:
        compaction = {"client": hook.client.name, "kind": "after_compaction", "session": event.session}
        _post(url, compaction, hook.locations.environ, _WAIT_SECONDS["after_compaction"])
    if event.kind not in _WAIT_SECONDS:
        return
    files = _files(hook) if event.kind == "after_tool" else {}
    if event.kind == "after_tool" and not any(files.values()) and not hook.client.takes_bundle_late:
        return  # For other clients, this event may have to carry the bundle.
    message = {
        "client": hook.client.name,
        "isolated": hook.locations.flag("CONTEXT_MCP_ISOLATED"),
        "agent": hook.caller.agent,
        **{name: getattr(event, name) for name in ("kind", "session", "subagent", "agent_type", "cause")},
        "prompt": event.text.strip()[:PROMPT_CHARACTERS] if event.kind == "prompt" else "",
        **files,
    }
    hook.response.context += _post(url, message, hook.locations.environ, _WAIT_SECONDS[event.kind])


def _files(hook: HookContext) -> dict[str, Any]:
    """Return the files that the tool edited or read, as fields of the message."""
    action = hook.event.action
    if action == "write":
        return {"edited": list(filter(None, map(hook.path_of, hook.event.files[:MOST_PATHS])))}
    if action in ("read", "shell"):
        return {"read": documents_read(hook)}
    return {}


def _post(address: str, message: dict[str, Any], environ: Mapping[str, str], seconds: int) -> list[str]:
    """Send `message` to the server and return its texts for the model. Raises RefusedError if that fails.

    `http.client` follows no redirect, so the token goes to this address alone.
    """
    # Imported here because it loads ssl and email, and most tool events send nothing.
    from http.client import HTTPConnection, HTTPException, HTTPSConnection

    url = server_url(address, environ)
    headers = {"Content-Type": "application/json"}
    if token := environ.get(TOKEN_VARIABLE, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise RefusedError(f"{TOKEN_VARIABLE} holds something other than a token.")
        headers["Authorization"] = f"Bearer {token}"
    connection_type = HTTPSConnection if url.scheme == "https" else HTTPConnection
    connection = connection_type(url.netloc, timeout=seconds)
    try:
        connection.request("POST", url.path.removesuffix("/mcp") + "/hook", json.dumps(message).encode(), headers)
        response = connection.getresponse()
        body = response.read(_LARGEST_ANSWER_BYTES)
    except (OSError, HTTPException) as error:
        raise RefusedError(f"{url.netloc} did not answer the {message['kind']} event: {error}.") from None
    finally:
        connection.close()
    try:
        answered = json.loads(body)
        if response.status == 200:
            return [text for text in answered["context"][:] if isinstance(text, str)]
        reason = ascii(str(answered["error"]["message"])[:300])
    except (ValueError, LookupError, TypeError, RecursionError):
        reason = "Check --url; redirects are not followed."
    raise RefusedError(f"{url.netloc} answered the {message['kind']} event with status {response.status}. {reason}")
