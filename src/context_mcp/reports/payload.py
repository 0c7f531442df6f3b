"""One call in full: the text that was sent, why, and what became of the text."""

import time
from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.base.redaction import REDACTED
from context_mcp.core.workspace import Workspace
from context_mcp.reports.spend import described
from context_mcp.store import usage
from context_mcp.store.ledger import READ, SCHEMAS

_ASKED = {
    "tool": "The agent called {tool}.",
    "resource": "The client read a resource.",
    "prompt": "Someone used the prompt.",
    "cli": "It was asked for on the command line.",
    "api": "A program called {tool} through the Python API.",
    SCHEMAS: "A client listed the instructions and tool schemas.",
    READ: "The agent opened a document by itself. This is no part of the total.",
}
_PUSHED = {
    "boot": "a conversation or window started",
    "pointers": "the tree seemed to cover a prompt",
    "checkpoint": "the conversation was compacted",
    "rules": "the agent touched files that rules govern",
    "nudge": "a facet's reminder fell due",
    "actions": "a configured action matched an event",
    "snippets": "a subagent's brief lacked required text",
    "plan": "a step of the plan needed attention",
}
_NOTES = {
    "kept": "",
    "redacted": f"What looked like a secret is kept as {REDACTED}. The agent got the original.",
    "withheld": "The arguments, sections and text are withheld: they are a principal's, and this run is scheduled.",
    "not sent": "There is no text: context-mcp sent none.",
    "private": "The text was not kept, because it was private.",
    "expired": "Any arguments and text have expired: they are kept for {days:g} days (retention_days).",
    "not kept": "The arguments and text were not kept (record_text = false), or were erased since: "
    "with a forgotten memory, or under a shorter retention_days.",
}


def payload(workspace: Workspace, call_id: int) -> dict[str, Any]:
    with workspace.store.transaction(write=False) as connection:
        call = usage.call(connection, call_id)
    if call is None:
        raise ContextError(f"The ledger has no call {call_id}. `context-mcp spend` lists the calls with their ids.")
    viewer, days = workspace.locations.principal, workspace.config.retention_days
    state = "withheld" if viewer is None and call.principal else _text_state(call, days)
    text = {"text": call.seen_by(viewer).text, "text_state": state, "note": _NOTES[state].format(days=days)}
    return described(call, viewer) | {"why": _why(call)} | text


def _text_state(call: usage.LedgerCall, retention_days: float) -> str:
    if call.text is not None:
        return "redacted" if REDACTED in call.text else "kept"
    if call.surface == READ:
        return "not sent"
    if call.arguments is not None:
        return "private"
    return "expired" if call.at < time.time() - retention_days * 86_400 else "not kept"


def _why(call: usage.LedgerCall) -> str:
    if call.surface == "hook":
        return f"A hook sent it, because {_PUSHED[call.tool]}." if call.tool in _PUSHED else "A hook sent it."
    return _ASKED.get(call.surface, "It was asked for as {tool}.").format(tool=call.tool)
