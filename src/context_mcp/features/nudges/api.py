"""Count tool calls, send the nudges that fall due, and report how often they were followed."""

from context_mcp.features.nudges.firing import Activity, NudgeResult, nudge
from context_mcp.features.nudges.report import nudge_report

__all__ = ["Activity", "NudgeResult", "nudge", "nudge_report"]
