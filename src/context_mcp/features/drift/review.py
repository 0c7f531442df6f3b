"""One run of the checks, without what is silenced or outside the commit."""

from collections.abc import Callable
from typing import NamedTuple

from context_mcp.features.drift.all_checks import find_drift
from context_mcp.features.drift.baseline import Baseline, without_accepted
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.finding import Finding
from context_mcp.features.drift.silencing import without_silenced
from context_mcp.features.drift.staged import is_touched
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

# Takes the drift, and gives it back with the findings of checks that need more than the tree.
Further = Callable[[Tree, list[Finding]], list[Finding]]


class Review(NamedTuple):
    context: CheckContext
    findings: list[Finding]
    silenced: int


def review(
    live: LiveTree,
    count: TokenCounter,
    baseline: Baseline,
    staged: set[str] | None,
    further: Further,
    hurry: Callable[[], None] | None = None,
) -> Review:
    """Run every check on the tree as it is now. For `hurry`, see `Survey`."""

    def read(tree: Tree) -> Review:
        context = CheckContext(tree, count, hurry)
        found = [one for one in further(tree, find_drift(context)) if staged is None or is_touched(one, staged)]
        kept = without_accepted(baseline, without_silenced(context, found))
        return Review(context, kept, len(found) - len(kept))

    return live.read(read, sweep=True)
