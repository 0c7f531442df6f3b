"""The drift check, which finds where indexes, links and routes no longer match the files.

`run_check` is the whole `check` command. `review` only finds, `repair` turns its findings into edits, and `forecast`
says which of them those would mend. The rest serves features that need one check alone, or the last run's counts.

This module loads the Markdown and YAML parsers, so a hook on a tool event must not import it.
"""

from context_mcp.features.drift.baseline import BASELINE, Baseline, read_baseline
from context_mcp.features.drift.cached_counts import DriftCounts, begin_attempt, end_attempt, load_counts, save_counts
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.into_sources import without_sources_own
from context_mcp.features.drift.checks.missing import find_missing
from context_mcp.features.drift.checks.unlisted import find_unlisted, strict_indexes
from context_mcp.features.drift.checks.unreachable import unreachable_documents
from context_mcp.features.drift.finding import AddEntry, Finding, Kind, Relink, RemoveEntry, Severity
from context_mcp.features.drift.fix.entries import add_entries
from context_mcp.features.drift.fix.fixing import Repairs, repair
from context_mcp.features.drift.fix.forecast import Forecast, forecast
from context_mcp.features.drift.marks import names_to_mark
from context_mcp.features.drift.review import Review, review
from context_mcp.features.drift.run_check import CheckOptions, CheckResult, run_check
from context_mcp.features.drift.silencing import without_silenced

__all__ = [
    "BASELINE",
    "AddEntry",
    "Baseline",
    "CheckContext",
    "CheckOptions",
    "CheckResult",
    "DriftCounts",
    "Finding",
    "Forecast",
    "Kind",
    "Relink",
    "RemoveEntry",
    "Repairs",
    "Review",
    "Severity",
    "add_entries",
    "begin_attempt",
    "end_attempt",
    "find_missing",
    "find_unlisted",
    "forecast",
    "load_counts",
    "names_to_mark",
    "read_baseline",
    "repair",
    "review",
    "run_check",
    "save_counts",
    "strict_indexes",
    "unreachable_documents",
    "without_silenced",
    "without_sources_own",
]
