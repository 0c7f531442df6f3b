"""Keep a summary for whoever takes the work up next."""

import re

from context_mcp.base.caller import Caller
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.running import Run
from context_mcp.features.actions.turns import turn_of
from context_mcp.features.memory.api import remember
from context_mcp.store import memories

_FILES_NAMED = 12
_GAP = "\n[…]\n"


def keep_summary(workspace: Workspace, caller: Caller, text: str) -> None:
    """Of a long one the two ends are kept: the aim comes first, and the next steps last."""
    # Claude Code's summary follows the summariser's own notes.
    text = re.sub(r"(?s)\A\s*<analysis>.*?</analysis>|</?summary>|\0", "", text)
    text, limit = _without_secrets(text).strip(), workspace.config.limits.memory_bytes
    data, half = text.encode("utf-8", "replace"), limit // 2
    while len(text.encode("utf-8", "replace")) > limit and (half := half * 19 // 20):
        ends = (end.decode("utf-8", "ignore") for end in (data[:half], data[-half:]))
        text = _without_secrets(_GAP.join(ends))
    if text.strip(" \n.,;:!?…"):
        remember(workspace, caller, "summary", text)


def keep_turn(run: Run) -> None:
    """From the last message, unless a summary has been written since the last edit."""
    caller = run.caller
    with turn_of(run.workspace, caller, write=False) as turn:
        edited, edited_at = [*turn.get("edited", []), *run.moment.paths], turn.get("edited_at", float("inf"))
        known = memories.visible(turn.connection, caller.principal, caller.agent) if edited else []
    own = (one for one in known if one.kind == "summary" and one.principal == (caller.principal or ""))
    if edited and not any(one.updated_at >= edited_at for one in own):
        more = " and others" if len(edited) > _FILES_NAMED else ""
        keep_summary(run.workspace, caller, f"{run.moment.text}\nEdited: {', '.join(edited[:_FILES_NAMED])}{more}")


def _without_secrets(text: str) -> str:
    text = redact(text)
    joined = " ".join(text.split())  # A line break can hide a secret from its label.
    return text if redact(joined) == joined else redact(joined)
