"""The dependencies that `init` and `status` suggest adding as sources."""

from context_mcp.core.workspace import Workspace
from context_mcp.tree.sources.packages_suggested import Suggestion, suggested_packages


def suggested_sources(workspace: Workspace) -> list[Suggestion]:
    """Return the direct dependencies that ship documentation for agents, other than those that are sources already."""
    declared = [*workspace.sources.of_repository(), *workspace.sources.of_user()]
    return suggested_packages(workspace.locations.root, declared, workspace.locations.environ)
