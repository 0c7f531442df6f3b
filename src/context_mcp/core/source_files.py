"""Tell which source holds a file that the agent opened by itself. A hook on a tool event imports this."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from context_mcp.base.caller import Caller
from context_mcp.base.deadline import finish_within
from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside
from context_mcp.base.source_ids import qualified
from context_mcp.config.sources import SourceEntry
from context_mcp.core.workspace import Workspace
from context_mcp.tree.sources.finding import find_copy

_WAIT_SECONDS = 0.5  # For each source. A folder on a dead network drive never answers.


def in_sources(
    workspace: Workspace, caller: Caller, entries: list[SourceEntry], files: Collection[str]
) -> dict[str, tuple[SourceEntry, str]]:
    """Map each of `files`, which are real paths, to its source and its id. Those in none of `entries` are left out."""
    root, cache = workspace.root_of(caller), workspace.locations.cache
    found: dict[str, tuple[SourceEntry, str]] = {}
    for entry in entries:  # The user's own come last, and so claim a folder that two sources share.
        with suppress(ContextError, OSError):
            folder = finish_within(_WAIT_SECONDS, partial(find_copy, entry, root, cache)).folder
            found |= {file: (entry, qualified(entry.name, path)) for file in files if (path := inside(folder, file))}
    return found
