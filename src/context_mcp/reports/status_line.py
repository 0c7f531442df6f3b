"""One line for a client's status line. It is redrawn often, so this imports little."""

import json
import os
import threading
from contextlib import closing, suppress
from typing import Any

from context_mcp.base.files import decode, encodable
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.reports.figures import format_cost, format_tokens, price_in_force, with_cost
from context_mcp.store import spend as stored
from context_mcp.store.windows import Window

_INPUT_WAIT_SECONDS = 0.25
_LONGEST_INPUT_BYTES = 1_000_000


def window_use(root: str | None = None, conversation: str | None = None, price: float | None = None) -> dict[str, Any]:
    """Return how much of its budget a conversation's current window has used.

    Without `conversation`, it is the one that the client names on stdin, or else the principal's latest.
    """
    folder = None
    if not conversation:
        conversation, folder = _client_status()
    workspace = Workspace(Locations(root or folder))
    workspace.reload_config()
    principal = workspace.locations.principal or ""
    config = workspace.config
    with closing(workspace.store) as store, store.transaction(write=False, wait_seconds=1) as connection:
        name = encodable(conversation or stored.latest_conversation(connection, principal))
        window = Window(connection, principal, name)
        exact = stored.is_window_exact(connection, principal, name, window.number)
    use = {"conversation": name or None, "window": window.number, "tokens": window.used, "exact": exact}
    use["budget"] = config.budget.conversation
    return with_cost(use, price_in_force(price, config.spend.price))


def _client_status() -> tuple[str | None, str | None]:
    """Return the conversation and project folder that Claude Code's JSON on stdin names, or None for each.

    Stdin may stay open with nothing on it, so a thread reads it, and is waited for only briefly.
    """
    found: list[Any] = []

    def read() -> None:
        data = b""
        with suppress(OSError):
            while not found and len(data) < _LONGEST_INPUT_BYTES:
                more = os.read(0, 65_536)
                if not more:
                    break
                data += more
                with suppress(ValueError, RecursionError):
                    found.append(json.loads(decode(data)))

    if not os.isatty(0):
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(_INPUT_WAIT_SECONDS)
    status = found[0] if found else None
    folder = _text_at(status, "workspace", "project_dir")
    if folder and not os.path.isdir(folder):
        folder = None
    return _text_at(status, "session_id"), folder


def _text_at(value: Any, *keys: str) -> str | None:
    """Follow `keys` into nested JSON objects, and return the non-empty string there, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value else None


def status_line(use: dict[str, Any]) -> str:
    """Format the result of `window_use`, as in `context 1,930/50,000 (3%)`."""
    percent = use["tokens"] * 100 // use["budget"]
    parts = [f"context {format_tokens(use['tokens'], use['exact'])}/{use['budget']:,} ({percent}%)"]
    if use["window"] > 1:
        parts.append(f"window {use['window']}")
    if "cost" in use:
        parts.append(f"cost {format_cost(use['cost'])}")
    return ", ".join(parts)
