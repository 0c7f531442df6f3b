"""The page "Try a task", which runs the real `route` through a sender that records nothing."""

import copy
from typing import Any

from context_mcp.core.delivery.allowance import Allowance, size_for
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.section_summary import describe
from context_mcp.core.delivery.sender import Call, Compose, ReplySender
from context_mcp.core.lookup import find_answer
from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.repository import ReadOperations
from context_mcp.routing.answer import FoundSection

_SIGNAL_LABELS = {
    "words": "Words in the section",
    "document": "Words in its document",
    "proximity": "Words side by side",
    "passage": "Words in one passage",
    "title": "Its heading",
    "links": "Links to it",
    "route": "A route in an index",
    "description": "Its expert's description",
    "exact": "The exact string",
    "history": "Commits on the same subject",
    "files": "Near your files",
    "meaning": "Similar meaning",
}


class _UnrecordedSender(ReplySender):
    """Renders a reply as for a new conversation, and leaves the store alone."""

    def deliver(self, call: Call, compose: Compose) -> Reply:
        return self.preview(call, compose)


def try_task(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return what `route` answers to the query's `task` and `files`, and why each result ranks where it does."""
    task = query.get("task", "").strip()
    typed_files = query.get("files", "")
    content: dict[str, Any] = {"task": task, "files": typed_files, "reply": None, "reasons": []}
    if not task:
        return content
    data.workspace.live()  # Before the copy is made, so that both share the one tree.
    workspace = copy.copy(data.workspace)
    workspace.sender = _UnrecordedSender(workspace.store, workspace.config, workspace.counter)
    caller = data.caller
    files = [name.strip() for name in typed_files.split(",") if name.strip()]
    reply = content["reply"] = ReadOperations(workspace, caller).route(task, files)
    if reply.error is None:
        sent = {section["id"] for section in reply.meta["sections"]}
        budget = reply.meta["budget"]
        allowance = Allowance(budget, size_for(caller.client), workspace.counter(), budget, lambda _key: False)
        results = find_answer(workspace, caller, task, files).results
        content["reasons"] = [_reason(result, allowance) for result in results if result.id in sent]
    return content


def _reason(result: FoundSection, allowance: Allowance) -> dict[str, Any]:
    """Describe one result: its cost, and each signal's share of its score."""
    described = describe(result, allowance, explain=True)
    signals = [(_SIGNAL_LABELS.get(name, f"Marked {name}"), share) for name, share in described["signals"].items()]
    return {"result": result, "tokens": described["tokens"], "signals": signals}
