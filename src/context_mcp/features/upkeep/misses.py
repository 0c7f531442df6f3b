"""Find where somebody became the router: `route` missed a document, which was then opened by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from context_mcp.routing.locate import readings
from context_mcp.store.upkeep import PastCall
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.snapshot import Tree

NO_MATCH = "no match"

_CONVERSATION_SECONDS, _NEAR_SECONDS = 1800, 300
_MOST_OPENED = 2  # Later reads are more likely the work itself than the search for it.


class Miss(NamedTuple):
    call: int  # The ledger's row.
    task: str
    path: str
    conversation: str


@dataclass
class _Search:
    route: PastCall
    opened: list[str] = field(default_factory=list)


def find_misses(tree: Tree, calls: Sequence[PastCall]) -> list[Miss]:
    searches: list[_Search] = []
    latest: dict[tuple[str, str], _Search] = {}
    for call in calls:
        own = call.principal, call.conversation
        if call.tool == "route":
            latest[own] = _Search(call)
            searches.append(latest[own])
        elif call.tool == "pointers":  # A new prompt, and so another subject.
            latest.pop(own, None)
        elif call.outcome == "ok" and call.sections and (path := _public_path(tree, call.sections[0])):
            search = _search_before(call, latest)
            if search and path not in search.opened:
                search.opened.append(path)
    return [miss for search in searches for miss in _misses(tree, search)]


def task_of(call: PastCall) -> str:
    task = call.arguments.get("task")
    return task if isinstance(task, str) else ""


def conversation_of(call: PastCall) -> str:
    """Where none is named, calls that are near in time share one."""
    return ascii((call.principal, call.conversation or call.at // _CONVERSATION_SECONDS))


def _search_before(call: PastCall, latest: dict[tuple[str, str], _Search]) -> _Search | None:
    """An agent may route on the command line, where no conversation is known, and read in a conversation."""
    if call.conversation:
        own = [latest.get((call.principal, name)) for name in (call.conversation, "")]
    else:
        own = [search for (principal, _), search in latest.items() if principal == call.principal]
    near = [
        one
        for one in own
        if one
        and call.at - one.route.at
        <= (_CONVERSATION_SECONDS if call.conversation and one.route.conversation else _NEAR_SECONDS)
    ]
    return max(near, key=lambda one: (one.route.conversation == call.conversation != "", one.route.at), default=None)


def _misses(tree: Tree, search: _Search) -> list[Miss]:
    route = search.route
    if not task_of(route) or route.arguments.get("within") or route.outcome not in ("ok", NO_MATCH):
        return []
    offered = {_public_path(tree, one) for one in route.sections} if route.outcome == "ok" else set()
    # Indexes are opened on the way to something, unless nothing else is.
    opened = [path for path in search.opened if not is_guide(path)]
    opened = opened or [path for path in search.opened[-1:] if "/" in path and route.outcome == NO_MATCH]
    missed = (path for path in opened[:_MOST_OPENED] if path not in offered)
    return [Miss(route.id, task_of(route), path, conversation_of(route)) for path in missed]


def _public_path(tree: Tree, section: str) -> str:
    entries = (tree.original(path) for path, _ in readings(section))
    return next((entry.path for entry in entries if entry and not entry.private), "")
