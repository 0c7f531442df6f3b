"""Names that have moved to `context_mcp.base.clients`."""

from context_mcp.base.clients.claude import ACTIONS
from context_mcp.base.clients.payloads import text_at

__all__ = ["ACTIONS", "text_at"]
