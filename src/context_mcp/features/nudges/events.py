"""The part of the nudges feature that a hook on a tool event may import. It loads no parser."""

from context_mcp.features.nudges.firing import Activity, nudge

__all__ = ["Activity", "nudge"]
