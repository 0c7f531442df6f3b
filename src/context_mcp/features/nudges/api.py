"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.nudges.report import nudge_report

__all__ = ["nudge_report"]
