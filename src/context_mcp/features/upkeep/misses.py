"""Find misses in the ledger: `route` did not offer a document, and the agent then opened it by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from context_mcp.base import source_ids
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
class Search:
    """A call of `route`, the documents that it named, and the first call that opened each document after it."""

    route: PastCall
    named: list[str]  # Only weak matches, if it found nothing.
    opened: dict[str, PastCall] = field(default_factory=dict)

    @property
    def found_nothing(self) -> bool:
        """Whether `route` said that it had no confident match."""
        return self.route.outcome == NO_MATCH

    @property
    def missed(self) -> list[str]:
        """The first documents opened afterwards that it did not offer. None, if it was told where to look."""
        if self.route.arguments.get("within") or self.route.outcome not in ("ok", NO_MATCH):
            return []
        # Indexes are opened on the way to something, unless nothing else is.
        opened = [path for path in self.opened if not is_guide(path)]
        opened = opened or [path for path in list(self.opened)[-1:] if "/" in path and self.found_nothing]
        return [path for path in opened[:_MOST_OPENED] if self.found_nothing or path not in self.named]


def find_misses(tree: Tree, calls: Sequence[PastCall]) -> list[Miss]:
    """Return the misses of one tree whose task is known. The calls must be in order of time."""
    return [
        Miss(search.route.id, task_of(search.route), path, conversation_of(search.route))
        for search in find_searches({"": tree}, calls)
        for path in search.missed
        if task_of(search.route)
    ]


def find_searches(trees: Mapping[str, Tree], calls: Sequence[PastCall]) -> list[Search]:
    """Pair each call of `route` with what was opened after it. The calls must be in order of time.

    `trees` are by the name of their source, which is empty for the root. Only their public documents count.
    """
    path_of = cache(partial(public_path, trees))
    searches: list[Search] = []
    latest: dict[tuple[str, str], Search] = {}
    for call in calls:
        caller = call.principal, call.conversation
        paths = dict.fromkeys(filter(None, map(path_of, call.sections)))
        if call.tool == "route":
            latest[caller] = Search(call, list(paths))
            searches.append(latest[caller])
        elif call.tool == "pointers":  # A new prompt, and so another subject.
            latest.pop(caller, None)
        elif call.outcome == "ok" and (search := _search_before(call, latest)):
            for path in paths:
                search.opened.setdefault(path, call)
    return searches


def task_of(call: PastCall) -> str:
    """Return a call's task, or an empty string if none was recorded."""
    task = call.arguments.get("task")
    return task if isinstance(task, str) else ""


def conversation_of(call: PastCall) -> str:
    """Return a key for a call's conversation. Calls that name none share one for each half hour."""
    return ascii((call.principal, call.conversation or call.at // _CONVERSATION_SECONDS))


def _search_before(call: PastCall, latest: dict[tuple[str, str], Search]) -> Search | None:
    """Return the search that a read belongs to, if any, preferring one in the same conversation.

    An agent may route on the command line, where no conversation is known, and then read within a conversation.
    """
    if call.conversation:
        own = [latest.get((call.principal, name)) for name in (call.conversation, "")]
    else:
        own = [search for (principal, _), search in latest.items() if principal == call.principal]

    def is_recent(search: Search) -> bool:
        limit = _CONVERSATION_SECONDS if call.conversation and search.route.conversation else _NEAR_SECONDS
        return call.at - search.route.at <= limit

    def preference(search: Search) -> tuple[bool, float]:
        is_same_conversation = call.conversation != "" and search.route.conversation == call.conversation
        return is_same_conversation, search.route.at

    return max((search for search in own if search and is_recent(search)), key=preference, default=None)


def public_path(trees: Mapping[str, Tree], section: str) -> str:
    """Return the path of a section's document, after its source's name. It is empty if that is private or gone."""
    for source, name in filter(None, (("", section), source_ids.split(section))):
        if source in trees:
            for path, _ in path_selector_pairs(name):
                entry = trees[source].current.original(path)
                if entry and not entry.private:
                    return source_ids.qualified(source, entry.path)
    return ""
