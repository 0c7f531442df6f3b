"""The page "Try a task", which runs the real `route` and the real hooks' judgement, and records nothing."""

import copy
import re
from typing import Any, NamedTuple

from context_mcp.base.clients import CLIENTS
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.sender import Call, Compose, ReplySender
from context_mcp.core.lookup import find_answer
from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.dashboard.hook_preview import preview_file, preview_prompt
from context_mcp.dashboard.scores import MatchedWord, Scored, matched_words, scored_sections
from context_mcp.repository import ReadOperations
from context_mcp.routing.answer import FoundSection

_MOST_FILES_PREVIEWED = 8


class Expected(NamedTuple):
    """How the document that a person expected fares."""

    place: int = 0  # Among the scored sections, from 1; or 0 if it is not among them.
    best: FoundSection | None = None  # Its best section, if any matches at all.
    words: tuple[MatchedWord, ...] = ()
    problem: str = ""


class _UnrecordedSender(ReplySender):
    """Renders a reply as for a new conversation, and leaves the store alone."""

    def deliver(self, call: Call, compose: Compose) -> Reply:
        return self.preview(call, compose)


def try_task(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return what `route` answers to the query's `task`, `files` and `within`, why, and what the hooks would push.

    `expect` names a document whose fate is to be explained, and `client` the client whose hooks run.
    """
    typed = {name: query.get(name, "").strip() for name in ("task", "files", "within", "expect", "client")}
    client = CLIENTS.get(typed["client"] or "claude")
    if client is None:
        raise UsageError(f"client must be one of {', '.join(CLIENTS)}, or be left out.")
    task, within = typed["task"].replace("\r\n", "\n"), typed["within"]
    files = [name.strip() for name in re.split(r"[,\n]", typed["files"]) if name.strip()]
    content: dict[str, Any] = {"typed": typed, "client": client.name, "clients": list(CLIENTS), "reply": None}
    if not (task or files):
        return content
    data.workspace.live()  # Before the copy is made, so that both share the one tree.
    workspace = copy.copy(data.workspace)
    workspace.sender = _UnrecordedSender(workspace.store, workspace.config, workspace.counter)
    nobody = data.caller._replace(principal=None)  # Who is shown only the shared memories.
    reply = content["reply"] = ReadOperations(workspace, nobody).route(task, files, within)
    if reply.error is not None:
        return content
    answer = find_answer(workspace, data.caller, task, files, within)
    scored = scored_sections(answer)
    return content | {
        "scored": scored,
        "scale": max((one.earned for one in scored), default=0.0),
        "sent": {section["id"] for section in reply.meta["sections"]},
        "unknown_words": answer.unknown_words,
        "expected": _expected(data, task, files, typed["expect"], scored) if typed["expect"] else None,
        "prompt_push": preview_prompt(data, client, task, files) if task else None,
        "file_pushes": {file: preview_file(data, client, file) for file in files[:_MOST_FILES_PREVIEWED]},
    }


def _expected(data: DashboardData, task: str, files: list[str], path: str, scored: list[Scored]) -> Expected:
    """Search only the document at `path`, to learn what it has of the task even if it is far down the ranking."""
    try:
        found = find_answer(data.workspace, data.caller, task, files, path).results
    except ContextError as error:
        return Expected(problem=str(error))
    if not found:
        return Expected()
    paths = {section.entry.path for section in found}
    for place, one in enumerate(scored, 1):
        if one.section.entry.path in paths:
            return Expected(place, one.section, tuple(one.words))
    return Expected(0, found[0], tuple(matched_words(found[0])))
