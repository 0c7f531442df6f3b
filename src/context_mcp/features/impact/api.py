"""Name the sections that a change to the code may have made untrue."""

from context_mcp.features.impact.assessment import Affected, find_impact
from context_mcp.features.impact.baseline import change_since_baseline, save_baseline
from context_mcp.features.impact.change import ChangeRequest
from context_mcp.features.impact.coverage import Coverage, find_coverage

__all__ = [
    "Affected",
    "ChangeRequest",
    "Coverage",
    "change_since_baseline",
    "find_coverage",
    "find_impact",
    "save_baseline",
]
