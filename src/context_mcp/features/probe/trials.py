"""Start the server and send hook events as a client would, and leave no trace of it.

Each command gets a new `CONTEXT_MCP_HOME`, which is deleted afterwards, and which every release obeys. So nothing
reaches the ledger, a window or the hooks' log. Nothing is trusted there either, so no configured command runs.
"""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from context_mcp.base.clients import Client
from context_mcp.base.clients.events import READ_TOOLS, Event, ForeignEventError, HookResponse, UnknownEventError
from context_mcp.base.files import decode
from context_mcp.base.locations import Locations
from context_mcp.base.mcp_client import Message, greetings, stdio_server
from context_mcp.base.plurals import counted
from context_mcp.base.processes import end_group, start_group
from context_mcp.base.redaction import redact
from context_mcp.features.probe.commands import Command

_CALL_SECONDS = 30  # Longer than a server waits for its index.
_HOOK_SECONDS = 30
_QUOTED_CHARACTERS = 300
_MARK = "the text for the model"


class TrialError(Exception):
    """A command did not do what its client needs. `code` is that of the finding."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def _without_trace(command: Command, here: Locations) -> Iterator[dict[str, str]]:
    """Give the command's variables, changed so that its store is thrown away and it downloads nothing."""
    with tempfile.TemporaryDirectory(prefix="context-mcp-probe-", ignore_cleanup_errors=True) as home:
        with suppress(OSError):  # Where links are not allowed, the command builds an index of its own.
            os.makedirs(here.cache, exist_ok=True)
            os.symlink(here.cache, os.path.join(home, "cache"), target_is_directory=True)
        left_out = ("CONTEXT_MCP_DATABASE_URL", "CONTEXT_MCP_LOG", "OTEL_")
        environ = {name: value for name, value in command.environ.items() if not name.startswith(left_out)}
        yield environ | {"CONTEXT_MCP_HOME": home, "CONTEXT_MCP_OFFLINE": "1", "CONTEXT_MCP_PROBING": "1"}


def try_server(client: Client, command: Command, words: list[str], here: Locations, start_seconds: float) -> list[str]:
    """Start the server with `words`, make the client's handshake, and call a tool. Returns the names of the tools.

    Raises TrialError if it fails, or has not listed its tools after `start_seconds`.
    """
    with _without_trace(command, here) as environ, tempfile.TemporaryFile() as errors:
        started = time.monotonic()
        try:
            with stdio_server(words, command.folder, environ, errors) as send:
                session = _Session(client, send)
                tools = session.open(started + start_seconds)
                if set(READ_TOOLS) <= set(tools):
                    session.call("open_manifest", time.monotonic() + _CALL_SECONDS)
                return tools
        except TimeoutError:
            waited = f"{time.monotonic() - started:.0f} s"
            raise TrialError("timeout", f"The server had not answered after {waited}.{_quoted(errors)}") from None
        except EOFError:
            raise TrialError("server_fails", f"The server exited without answering.{_quoted(errors)}") from None
        except (OSError, ValueError) as error:
            raise TrialError("cannot_start", f"The server cannot be started: {error}.") from None


class _Session:
    """One client's side of a connection to the server."""

    def __init__(self, client: Client, send: Callable[[Message, float], Message]) -> None:
        self._send = send
        self._opening = "server/discover" if client.launch.is_stateless else "initialize"
        self._greeting = greetings(client.launch.name or client.handshake[0])[self._opening]
        self._requests = 0

    def open(self, deadline: float) -> list[str]:
        """Make the handshake, and return the names of the tools."""
        self._ask(self._opening, self._greeting, deadline)
        if self._opening == "initialize":
            self._send({"jsonrpc": "2.0", "method": "notifications/initialized"}, deadline)
        return [str(tool.get("name")) for tool in _tables(self._ask("tools/list", {}, deadline).get("tools"))]

    def call(self, tool: str, deadline: float) -> None:
        """Call a tool without arguments. Raises TrialError if its result is an error."""
        result = self._ask("tools/call", {"name": tool, "arguments": {}}, deadline)
        if result.get("isError"):
            text = " ".join(str(part.get("text")) for part in _tables(result.get("content")))
            raise TrialError("server_fails", f"{tool} failed: {_excerpt(text)}")

    def _ask(self, method: str, params: Message, deadline: float) -> Message:
        self._requests += 1
        if "_meta" in self._greeting:
            params = params | self._greeting
        response = self._send({"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}, deadline)
        result = response.get("result")
        if not isinstance(result, dict):
            raise TrialError("server_fails", f"The server refused {method}: {_excerpt(str(response.get('error')))}")
        return result


def opening_events(client: Client, names: list[str], root: str) -> list[dict[str, Any]]:
    """Return the JSON that opens a new conversation: its start, then its first prompt, as far as `names` has them."""
    session = f"probe-{uuid.uuid4().hex}"
    events: dict[str, dict[str, Any]] = {}
    for name in client.install.events:
        payload = {"hook_event_name": name, "session_id": session, "cwd": root, "source": "startup"}
        payload |= {"transcript_path": os.path.join(root, f"{session}.jsonl"), **client.launch.event_fields}
        with suppress(ForeignEventError, UnknownEventError):
            event = client.dialect.read(payload)
            if event and name in names:
                events.setdefault(event.kind, payload | {"prompt": "Hello"} if event.kind == "prompt" else payload)
    return [events[kind] for kind in ("start", "prompt") if kind in events]


def try_hooks(client: Client, runs: list[tuple[dict[str, Any], Command, list[str]]], here: Locations) -> str:
    """Send each event to its command, started with its words, until one answers with text. Returns what was seen.

    Raises TrialError if a hook fails, or none gives text in the place where the client looks for it.
    """
    with _without_trace(runs[0][1], here) as environ:
        for payload, command, words in runs:
            name = payload["hook_event_name"]
            output = _run_hook(name, words, command.folder, environ, payload)
            if text := _text_for_model(client, payload, output):
                return f"{name} gave the model {counted(len(text), 'character')}"
            if output.strip():
                raise TrialError("wrong_dialect", f"{client.name} would find no text in the answer to {name}.")
    names = " or ".join(payload["hook_event_name"] for payload, _, _ in runs)
    raise TrialError("wrong_dialect", f"The hook ran, and gave no answer to {client.name}'s {names}.")


def _run_hook(name: str, words: list[str], folder: str, environ: dict[str, str], payload: dict[str, Any]) -> str:
    """Return what the hook prints. It exits 0 whatever happens, so anything on its stderr counts as a failure."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        given.write(json.dumps(payload).encode())
        given.seek(0)
        try:
            process = start_group(words, cwd=folder, env=environ, stdin=given, stdout=output, stderr=errors)
        except (OSError, ValueError) as error:
            raise TrialError("cannot_start", f"The {name} hook cannot be started: {error}.") from None
        try:
            code = process.wait(_HOOK_SECONDS)
        except subprocess.TimeoutExpired:
            raise TrialError("timeout", f"The {name} hook had not answered after {_HOOK_SECONDS} s.") from None
        finally:
            end_group(process)
        said = _contents(errors)
        if code:
            raise TrialError("hook_fails", f"The {name} hook exited with {code}.{_quoted(errors)}")
        if "context-mcp hook:" in said:  # A launcher such as uvx writes there too.
            raise TrialError("timeout" if " took over " in said else "hook_fails", f"{name} failed.{_quoted(errors)}")
        return _contents(output)


def _text_for_model(client: Client, payload: dict[str, Any], output: str) -> str:
    """Return the text that `output` has at the place where the client's dialect puts it, or ""."""
    response = HookResponse()
    response.context.append(_MARK)
    event = client.dialect.read(payload) or Event("start", "")
    try:
        return _at_mark(client.dialect.write(event, payload, response), json.loads(output))
    except (ValueError, RecursionError):
        return ""


def _at_mark(model: object, answer: object) -> str:
    if isinstance(model, dict) and isinstance(answer, dict):
        return next(filter(None, (_at_mark(value, answer.get(key)) for key, value in model.items())), "")
    return answer if isinstance(model, str) and _MARK in model and isinstance(answer, str) else ""


def _tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return decode(file.read(1_000_000))


def _quoted(errors: IO[bytes]) -> str:
    """Return a sentence with the last line of a command's stderr, or "" if that is empty."""
    lines = [line for line in _contents(errors).splitlines() if any(char.isalnum() for char in line)]
    return f" It said: {_excerpt(lines[-1])}" if lines else ""


def _excerpt(text: str) -> str:
    return redact(" ".join(text.split()).strip("│ "))[:_QUOTED_CHARACTERS]
