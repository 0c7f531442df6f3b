"""`conflict`: the tree says two things at once."""

from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.name_conflicts import find_diverged_copies, find_shared_names
from context_mcp.features.drift.checks.superseded import find_links_to_superseded
from context_mcp.features.drift.checks.trigger_conflicts import find_shared_triggers
from context_mcp.features.drift.finding import Finding


def find_conflicts(context: CheckContext) -> Iterator[Finding]:
    yield from find_shared_triggers(context)
    yield from find_shared_names(context)
    yield from find_diverged_copies(context)
    yield from find_links_to_superseded(context)
