"""Descend a repository's context tree on demand, within a token budget.

The Python API is `Repository`, whose methods return a `Reply`, and `ContextError`. All else in this package is
internal; docs/architecture.md describes its layers.
"""

from typing import TYPE_CHECKING

from context_mcp.base.errors import ContextError
from context_mcp.version import __version__

if TYPE_CHECKING:
    from context_mcp.core.delivery.reply import Reply
    from context_mcp.repository import Repository

__all__ = ["ContextError", "Reply", "Repository", "__version__"]


def __getattr__(name: str) -> object:
    """Import the heavy names on first use, so that importing the package stays cheap."""
    if name in ("Reply", "Repository"):
        from context_mcp import repository

        return getattr(repository, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
