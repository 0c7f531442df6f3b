"""The rule index, as a part of the bundle."""

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import Line, Lines, Part
from context_mcp.features.rules.api import read_index
from context_mcp.tree.parsing.prose import shorten


def rule_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """The part, or a line on why it cannot be served. It leaves no share to later parts: `check` keeps it short."""
    if not (section := workspace.config.rule_index.section.strip()):
        return [], []
    try:
        lines = [Line(text) for text in read_index(workspace.live_for(caller), section).lines()]
    except ContextError as error:
        return [], [shorten(" ".join(f"The rule index {section} is missing: {error}".split()), 300)]
    return [Part("rules", Lines('Standing rules; page("rule:N") opens one in full', lines, len(lines)), 1)], []
