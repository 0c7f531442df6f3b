"""Report which clients have context-mcp installed, for `status`."""

from typing import Any

from context_mcp.base.clients import InstallTarget
from context_mcp.base.errors import ContextError
from context_mcp.base.locations import Locations
from context_mcp.base.redaction import redact
from context_mcp.base.urls import TOKEN_VARIABLE
from context_mcp.features.install import entries
from context_mcp.features.install.installing import TARGETS, ClientSettings
from context_mcp.features.install.launcher import resolves


def attached_clients(locations: Locations) -> list[dict[str, Any]]:
    """Return a report for each client that has our server or a hook of ours, or whose settings cannot be read."""
    reports = (_report(locations, target) for target in TARGETS.values())
    return [report for report in reports if report["server"] or report["hooks"] or report["problem"]]


def _report(locations: Locations, target: InstallTarget) -> dict[str, Any]:
    """Return what one client has installed, which hooks it lacks, and whether its command can be found."""
    has_server = False
    url = problem = None
    hooks: list[entries.Hook] = []
    launchers: list[list[str]] = []
    try:
        files = ClientSettings(locations.root, target)
        has_server = bool(entries.server_entry(files.server, target))
        url = entries.server_url(entries.server_entry(files.server, target))
        hooks = entries.our_hooks(files.hooks, target, files.hook_mark)
        launchers = [words for words in (files.launcher, *(hook.launcher for hook in hooks)) if words]
    except ContextError as error:
        problem = str(error).partition(" No file was changed.")[0]
    events = list(dict.fromkeys(hook.event for hook in hooks))
    broken = [words for words in launchers if not resolves(locations, words[0])]
    return {
        "client": target.name,
        "server": has_server,
        "url": url and redact(url),
        "has_token": bool(locations.environ.get(TOKEN_VARIABLE)) if url else None,
        "hooks": events,
        "missing_hooks": [event for event in target.events if event not in events],
        "command": next(iter(broken or launchers), None),
        "resolves": not broken if launchers else None,
        "problem": problem,
    }
