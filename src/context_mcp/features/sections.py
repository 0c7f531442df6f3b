"""Find the text that a setting names as its `section`: a boot entry, a snippet, a nudge's policy and the like."""

from context_mcp.base.caller import Caller
from context_mcp.base.errors import NotFoundError
from context_mcp.core.lookup import checked_name, find_section
from context_mcp.core.workspace import Workspace
from context_mcp.features.project_map.api import MAP_PAGE, map_span
from context_mcp.routing.locate import Span


def find_span(workspace: Workspace, caller: Caller, section: str, *, private: bool = False) -> Span:
    """Return the text of a file, of the project map or of one of the repository's sources.

    `private` is whether a private file of the root may be the answer. The user's own sources are never searched.
    """
    in_map = MAP_PAGE.fullmatch(checked_name("section", section))
    if in_map:
        return map_span(workspace.live_for(caller).listing(), in_map[1])
    reader = caller._replace(principal=None)
    try:
        return find_section(workspace, reader, section, private=private)
    except NotFoundError:
        named = workspace.sources.named_in(caller, section.strip())
        if named and not workspace.sources.named_in(reader, section.strip()):
            raise NotFoundError(
                f"{named[0].name} is one of the user's own sources, which only a boot entry or a `needs` can name."
            ) from None
        raise
