"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.upkeep.reports import last_report

__all__ = ["last_report"]
