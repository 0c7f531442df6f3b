"""Upkeep reads drift and the ledger on a schedule, and leaves a report with a few proposed patches.

`run` makes the report, and `schedule` writes a timer that calls it. `last_report`, `load_report`, `proposal_at` and
`as_text` read the report. `apply`, `dismiss` and `delegate` act on one of its proposals.
"""

from context_mcp.features.upkeep.apply import apply, dismiss
from context_mcp.features.upkeep.delegating import delegate
from context_mcp.features.upkeep.reports import as_text, last_report, load_report, proposal_at
from context_mcp.features.upkeep.run import run
from context_mcp.features.upkeep.schedules import schedule

__all__ = ["apply", "as_text", "delegate", "dismiss", "last_report", "load_report", "proposal_at", "run", "schedule"]
