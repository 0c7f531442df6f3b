"""Register the server and its hooks in a client's settings, remove them, and report what is installed.

`install` and `uninstall` take a client's `InstallTarget`. The other names let a feature that starts a client itself
read that client's settings, and spell the command that runs context-mcp.
"""

from context_mcp.base.clients import SERVER
from context_mcp.features.install.attached import attached_clients
from context_mcp.features.install.entries import our_hooks, server_name
from context_mcp.features.install.installing import (
    TARGETS,
    ClientSettings,
    InstallResult,
    install,
    target_named,
    uninstall,
)
from context_mcp.features.install.launcher import choose_launcher, join

__all__ = [
    "SERVER",
    "TARGETS",
    "ClientSettings",
    "InstallResult",
    "attached_clients",
    "choose_launcher",
    "install",
    "join",
    "our_hooks",
    "server_name",
    "target_named",
    "uninstall",
]
