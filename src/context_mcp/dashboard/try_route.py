"""Try a task: run the real `route`, through an exit that records nothing."""

import copy
from typing import Any

from context_mcp.core.delivery.allowance import Allowance, size_for
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.route_reply import describe
from context_mcp.core.delivery.sender import Call, Compose, ReplySender
from context_mcp.core.lookup import find_answer
from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.repository import ReadOperations
from context_mcp.routing.answer import FoundSection

_SIGNALS = {
    "words": "Words in the section",
    "document": "Words in its document",
    "proximity": "Words side by side",
    "passage": "Words in one passage",
    "title": "Its heading",
    "links": "Links to it",
    "route": "A route in an index",
    "description": "Its expert's description",
    "files": "Near your files",
    "meaning": "Similar meaning",
}


class _Unrecorded(ReplySender):
    def deliver(self, call: Call, compose: Compose) -> Reply:
        return self._render(call, compose, self.counter(), None, "")[0]


def try_task(sources: DashboardData, query: Query) -> dict[str, Any]:
    task, named = query.get("task", "").strip(), query.get("files", "")
    content: dict[str, Any] = {"task": task, "files": named, "reply": None, "reasons": []}
    if not task:
        return content
    sources.workspace.live()  # Before the copy is made, so that both share the one tree.
    workspace = copy.copy(sources.workspace)
    workspace.sender = _Unrecorded(workspace.store, workspace.config, workspace.counter)
    # As a remote caller, who is shown no private file and causes no command to run.
    caller = workspace.local_caller("api")._replace(remote=True)
    files = [name.strip() for name in named.split(",") if name.strip()]
    reply = content["reply"] = ReadOperations(workspace, caller).route(task, files)
    if reply.error is None:
        sent, budget = {section["id"] for section in reply.meta["sections"]}, reply.meta["budget"]
        allowance = Allowance(budget, size_for(caller.client), workspace.counter(), budget, lambda _key: False)
        results = find_answer(workspace, caller, task, files).results
        content["reasons"] = [_reason(result, allowance) for result in results if result.id in sent]
    return content


def _reason(result: FoundSection, allowance: Allowance) -> dict[str, Any]:
    described = describe(result, allowance, explain=True)
    signals = [(_SIGNALS.get(name, f"Marked {name}"), share) for name, share in described["signals"].items()]
    return {"result": result, "tokens": described["tokens"], "signals": signals}
