"""Find misses in the ledger: `route` did not offer a document, and the agent then opened it by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from context_mcp.routing.locate import path_selector_pairs
from context_mcp.store.upkeep import PastCall
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.snapshot import Tree

NO_MATCH = "no match"

# How long after a `route` a read still belongs to it: in the same conversation, and where none is known.
_CONVERSATION_SECONDS = 1800
_NEAR_SECONDS = 300
_MOST_OPENED = 2  # Later reads are more likely the work itself than the search for it.


class Miss(NamedTuple):
    """A task, and the path of a document that `route` should have offered for it."""

    call: int  # The ledger's row.
    task: str
    path: str
    conversation: str


@dataclass
class _Search:
    """A call of `route`, and the paths that were opened after it."""

    route: PastCall
    opened: list[str] = field(default_factory=list)


def find_misses(tree: Tree, calls: Sequence[PastCall]) -> list[Miss]:
    """Return the misses among the ledger's calls, which must be in order of time."""
    searches: list[_Search] = []
    latest: dict[tuple[str, str], _Search] = {}
    for call in calls:
        caller = call.principal, call.conversation
        if call.tool == "route":
            latest[caller] = _Search(call)
            searches.append(latest[caller])
        elif call.tool == "pointers":  # A new prompt, and so another subject.
            latest.pop(caller, None)
        elif call.outcome == "ok" and call.sections:
            path = _public_path(tree, call.sections[0])
            search = _search_before(call, latest)
            if path and search and path not in search.opened:
                search.opened.append(path)
    return [miss for search in searches for miss in _misses(tree, search)]


def task_of(call: PastCall) -> str:
    """Return a call's task, or an empty string if none was recorded."""
    task = call.arguments.get("task")
    return task if isinstance(task, str) else ""


def conversation_of(call: PastCall) -> str:
    """Return a key for a call's conversation. Calls that name none share one for each half hour."""
    return ascii((call.principal, call.conversation or call.at // _CONVERSATION_SECONDS))


def _search_before(call: PastCall, latest: dict[tuple[str, str], _Search]) -> _Search | None:
    """Return the search that a read belongs to, if any, preferring one in the same conversation.

    An agent may route on the command line, where no conversation is known, and then read within a conversation.
    """
    if call.conversation:
        own = [latest.get((call.principal, name)) for name in (call.conversation, "")]
    else:
        own = [search for (principal, _), search in latest.items() if principal == call.principal]

    def is_recent(search: _Search) -> bool:
        limit = _CONVERSATION_SECONDS if call.conversation and search.route.conversation else _NEAR_SECONDS
        return call.at - search.route.at <= limit

    def preference(search: _Search) -> tuple[bool, float]:
        is_same_conversation = call.conversation != "" and search.route.conversation == call.conversation
        return is_same_conversation, search.route.at

    return max((search for search in own if search and is_recent(search)), key=preference, default=None)


def _misses(tree: Tree, search: _Search) -> list[Miss]:
    """Return a miss for each of the first documents opened after a search that it did not offer."""
    route = search.route
    if not task_of(route) or route.arguments.get("within") or route.outcome not in ("ok", NO_MATCH):
        return []
    offered = set()
    if route.outcome == "ok":
        offered = {_public_path(tree, section) for section in route.sections}
    # Indexes are opened on the way to something, unless nothing else is.
    opened = [path for path in search.opened if not is_guide(path)]
    opened = opened or [path for path in search.opened[-1:] if "/" in path and route.outcome == NO_MATCH]
    missed = (path for path in opened[:_MOST_OPENED] if path not in offered)
    return [Miss(route.id, task_of(route), path, conversation_of(route)) for path in missed]


def _public_path(tree: Tree, section: str) -> str:
    """Return the path of a section's document, or an empty string if that is private or gone."""
    entries = (tree.current.original(path) for path, _ in path_selector_pairs(section))
    return next((entry.path for entry in entries if entry and not entry.private), "")
