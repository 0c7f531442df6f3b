"""Register the server and its hooks in a client's settings, remove them, and report what is installed.

`install` and `uninstall` take a client's `InstallTarget`. The other names let a feature that starts a client itself
read that client's settings, and spell the command that runs context-mcp.
"""

from context_mcp.base.clients import SERVER
from context_mcp.features.install.attached import (
    FoundClient,
    Installation,
    attached_clients,
    found_clients,
    has_other_server,
    installations,
    installations_of,
)
from context_mcp.features.install.client_settings import TARGETS, ClientSettings
from context_mcp.features.install.entries import SUCCEEDING_ENDING, our_hooks, server_name
from context_mcp.features.install.installing import InstallResult, install, target_named, uninstall
from context_mcp.features.install.launcher import choose_launcher, is_environment, join, split

__all__ = [
    "SERVER",
    "SUCCEEDING_ENDING",
    "TARGETS",
    "ClientSettings",
    "FoundClient",
    "InstallResult",
    "Installation",
    "attached_clients",
    "choose_launcher",
    "found_clients",
    "has_other_server",
    "install",
    "installations",
    "installations_of",
    "is_environment",
    "join",
    "our_hooks",
    "server_name",
    "split",
    "target_named",
    "uninstall",
]
