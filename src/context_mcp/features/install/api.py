"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.install.attached import attached_clients
from context_mcp.features.install.entries import our_hooks, server_name
from context_mcp.features.install.installing import Files
from context_mcp.features.install.launcher import choose_launcher, join
from context_mcp.features.install.targets import SERVER, TARGETS

__all__ = ["SERVER", "TARGETS", "Files", "attached_clients", "choose_launcher", "join", "our_hooks", "server_name"]
