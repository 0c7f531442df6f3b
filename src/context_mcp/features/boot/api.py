"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.boot.bundle import bundle
from context_mcp.features.boot.entries import ignored_boot_entries
from context_mcp.features.boot.needs import with_needs
from context_mcp.features.boot.requirements.check import servers_to_probe
from context_mcp.features.boot.requirements.servers import Server

__all__ = ["Server", "bundle", "ignored_boot_entries", "servers_to_probe", "with_needs"]
