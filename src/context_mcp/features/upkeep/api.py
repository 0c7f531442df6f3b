"""Upkeep reads drift and the ledger on a schedule, and leaves a report with a few proposed patches.

`run` makes the report, and `schedule` writes a timer that calls it. `last_report`, `load_report`, `proposal_at` and
`as_text` read the report. `apply`, `dismiss` and `delegate` act on one of its proposals.

Without a run, `find_searches` tells what routing missed, and `remedy_for` and `phrasebook_of` what to change.
"""

from context_mcp.features.upkeep.apply import apply, dismiss
from context_mcp.features.upkeep.delegating import delegate
from context_mcp.features.upkeep.misses import Search, find_searches, public_path, task_of
from context_mcp.features.upkeep.personal import PersonalSources
from context_mcp.features.upkeep.remedies import Remedy, phrasebook_of, remedy_for
from context_mcp.features.upkeep.reports import as_text, last_report, load_report, proposal_at
from context_mcp.features.upkeep.run import run
from context_mcp.features.upkeep.schedules import schedule
from context_mcp.routing.evaluation import wording

__all__ = [
    "PersonalSources",
    "Remedy",
    "Search",
    "apply",
    "as_text",
    "delegate",
    "dismiss",
    "find_searches",
    "last_report",
    "load_report",
    "phrasebook_of",
    "proposal_at",
    "public_path",
    "remedy_for",
    "run",
    "schedule",
    "task_of",
    "wording",
]
