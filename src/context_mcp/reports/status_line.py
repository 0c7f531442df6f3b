"""One line for a client's status line. It is redrawn often, so this imports little."""

import json
import os
import threading
from contextlib import closing, suppress
from typing import Any

from context_mcp.base.files import decode, encodable
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.reports.figures import money, priced, tokens_of
from context_mcp.store import spend as stored
from context_mcp.store.windows import Window

_INPUT_WAIT_SECONDS = 0.25
_LONGEST_INPUT_BYTES = 1_000_000


def window_use(root: str | None = None, conversation: str | None = None, price: float | None = None) -> dict[str, Any]:
    """The current window of this conversation, else of the one on stdin, else of the latest."""
    session, folder = (conversation, None) if conversation else _client_status()
    workspace = Workspace(Locations(root or folder))
    workspace.reload_config()
    principal, config = workspace.locations.principal or "", workspace.config
    with closing(workspace.store) as store, store.transaction(write=False, wait_seconds=1) as connection:
        name = encodable(session or stored.latest_conversation(connection, principal))
        window = Window(connection, principal, name)
        exact = stored.is_window_exact(connection, principal, name, window.number)
    use = {"conversation": name or None, "window": window.number, "tokens": window.used, "exact": exact}
    return priced(
        use | {"budget": config.budget.conversation}, (config.spend.price or None) if price is None else price
    )


def _client_status() -> tuple[str | None, str | None]:
    """The conversation and project folder in Claude Code's JSON on stdin. That may stay open, and silent."""
    found: list[Any] = []

    def read() -> None:
        data = b""
        with suppress(OSError):
            while not found and len(data) < _LONGEST_INPUT_BYTES and (more := os.read(0, 65_536)):
                data += more
                with suppress(ValueError, RecursionError):
                    found.append(json.loads(decode(data)))

    if not os.isatty(0):
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(_INPUT_WAIT_SECONDS)
    status = found[0] if found else None
    folder = _text_at(status, "workspace", "project_dir")
    return _text_at(status, "session_id"), folder if folder and os.path.isdir(folder) else None


def _text_at(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value else None


def status_line(use: dict[str, Any]) -> str:
    parts = [f"context {tokens_of(use)}/{use['budget']:,} ({use['tokens'] * 100 // use['budget']}%)"]
    parts += [f"window {use['window']}"] * (use["window"] > 1)
    return ", ".join(parts + ([f"cost {money(use['cost'])}"] if "cost" in use else []))
