"""The part of the bundle that lists the sources."""

from context_mcp.base.caller import Caller
from context_mcp.base.errors import NOT_INSTALLED
from context_mcp.core.source_listing import summarise_sources
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import Line, Lines, Part
from context_mcp.tree.parsing.prose import shorten

_HEADING = 'Sources that route also searches; open_manifest("NAME:") browses one'
_TITLE_CHARACTERS = 90


def source_parts(workspace: Workspace, reader: Caller) -> list[Part]:
    """Return one part, with a line for each source that `reader` may read; or no part if there is none."""
    lines = []
    for entry, holds, title in summarise_sources(workspace.sources, reader):
        if entry.is_personal and holds == NOT_INSTALLED:  # It is declared for every repository, and most lack it.
            continue
        whose = "the user's own; " if entry.is_personal else ""
        text = f"- {entry.name}: ({whose}{holds}) {shorten(title, _TITLE_CHARACTERS)}"
        lines.append(Line(text.rstrip(), entry.is_personal))
    return [Part("sources", Lines(_HEADING, lines), share=0.15)] if lines else []
