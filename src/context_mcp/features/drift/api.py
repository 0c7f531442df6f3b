"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.drift.baseline import BASELINE, Baseline, read_baseline
from context_mcp.features.drift.cached_counts import Tally, begin_attempt, end_attempt, recall, remember
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.missing import find_missing
from context_mcp.features.drift.checks.unlisted import find_unlisted, strict_indexes
from context_mcp.features.drift.checks.unreachable import dark_documents
from context_mcp.features.drift.finding import AddEntry, Finding, Relink, RemoveEntry
from context_mcp.features.drift.fix.entries import add_entries
from context_mcp.features.drift.fix.fixing import repair
from context_mcp.features.drift.review import Review, review
from context_mcp.features.drift.silencing import without_silenced

__all__ = [
    "BASELINE",
    "AddEntry",
    "Baseline",
    "CheckContext",
    "Finding",
    "Relink",
    "RemoveEntry",
    "Review",
    "Tally",
    "add_entries",
    "begin_attempt",
    "dark_documents",
    "end_attempt",
    "find_missing",
    "find_unlisted",
    "read_baseline",
    "recall",
    "remember",
    "repair",
    "review",
    "strict_indexes",
    "without_silenced",
]
