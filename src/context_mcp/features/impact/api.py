"""Name the sections that a change to the code may have made untrue."""

from context_mcp.features.impact.assessment import Affected, find_impact
from context_mcp.features.impact.change import ChangeRequest

__all__ = ["Affected", "ChangeRequest", "find_impact"]
