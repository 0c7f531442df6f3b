"""A name that has moved to `context_mcp.base.clients.events`."""

from context_mcp.base.clients.events import Event

__all__ = ["Event"]
