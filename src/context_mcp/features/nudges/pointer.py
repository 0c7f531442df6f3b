"""Word a nudge: its cue and the way to its policy, never the policy itself."""

from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.core.delivery.outside_reads import read_key
from context_mcp.core.lookup import find_span
from context_mcp.core.workspace import Workspace

if TYPE_CHECKING:
    from context_mcp.config.tables import Facet
    from context_mcp.features.nudges.firing import Send

_NUDGE_TOKENS = 600  # Room for the longest cue in any script.


def point_at(workspace: Workspace, caller: Caller, facet: "Facet", send: "Send") -> tuple[str, list[str]] | None:
    """The policy's path and section ids, if the nudge was delivered."""
    try:
        span = find_span(workspace.live_for(caller), facet.section, private=False)
    except ContextError:  # `check` reports it.
        return None
    document, path = span.document, span.document.path
    sections = [one for one in document.sections if one.start < span.end and one.end > span.start]
    keys = [sent_key(path, document.text[max(one.start, span.start) : min(one.end, span.end)]) for one in sections]
    name = facet.section.strip()

    def compose(allowance: Allowance) -> Draft:
        if allowance.was_sent(read_key(path)) or all(map(allowance.was_sent, keys)):
            return NOTHING
        cost = allowance.count.cost(document.text[span.start : span.end])
        cue = facet.text + "." * facet.text[-1].isalnum()
        text = f"context-mcp: {cue} The policy is {name} ({cost}); page(section) reads it.\n"
        return Draft(text, {"sections": [{"id": name, "path": path}]}) if allowance.fits(text) else NOTHING

    if not send("nudge", {"facet": facet.name}, _NUDGE_TOKENS, compose):
        return None
    return path, [document.id(one) for one in sections]
