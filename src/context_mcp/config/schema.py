"""`Config` for annotations, and its pydantic model for the callers that still use pydantic's methods on it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from context_mcp.config.tables import Budget, Config
else:
    from context_mcp.config.tables import Budget
    from context_mcp.config.validation import ConfigModel as Config

__all__ = ["Budget", "Config"]
