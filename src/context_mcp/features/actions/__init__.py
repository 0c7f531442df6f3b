"""Actions bound to a start, a tool call, a compaction or the end of a turn."""
