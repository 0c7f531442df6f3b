"""Find the stale names that `page` and `route` should mark. This never waits for git."""

from context_mcp.core.workspace import Workspace
from context_mcp.features.drift.silencing import silenced_lines
from context_mcp.tree.live import LiveTree
from context_mcp.tree.parsing.document import parse_cached
from context_mcp.tree.staleness.results import StaleName


def names_to_mark(workspace: Workspace, live: LiveTree, texts: dict[str, str]) -> dict[str, list[StaleName]]:
    """Return the known stale names of these documents, given by path, apart from those that a comment silences."""
    found = workspace.staleness(live).read(live.scope, texts)
    for path, names in found.items():
        silenced: set[int | None] = set()
        if names and "context-mcp:" in texts[path]:
            silenced = silenced_lines(parse_cached(path, texts[path], live.scope.front_matter_bytes), "stale")
        found[path] = [
            stale for stale in names if stale.removal.is_recorded and silenced.isdisjoint((stale.line, None))
        ]
    return found
