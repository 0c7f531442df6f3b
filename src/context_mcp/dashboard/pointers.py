"""The page "Pointers": each section that the hooks pointed to, and whether agents then opened it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.dashboard.recent_lists import Choices, one_page
from context_mcp.features.upkeep.api import public_path
from context_mcp.store.pointer_use import PUSHING_TOOLS, PushedPointer, push_arguments, pushed_pointers
from context_mcp.store.stretches import stretch_before


class Push(NamedTuple):
    """A pointer, and the prompt or the source files that brought it. Both are empty if that text is not kept."""

    pointer: PushedPointer
    prompt: str
    files: list[str]


class PointedSection(NamedTuple):
    """A section, and its pushes with the latest first."""

    id: str
    pushes: list[Push]

    @property
    def opened(self) -> int:
        """How many of the pushes were followed."""
        return sum(bool(push.pointer.opened_by) for push in self.pushes)

    @property
    def tokens(self) -> int:
        """What the pushes cost."""
        return sum(push.pointer.tokens for push in self.pushes)


_SHOWS: dict[str, Callable[[PushedPointer], bool]] = {
    "": lambda _pointer: True,
    "prompts": lambda pointer: pointer.tool == "pointers",
    "files": lambda pointer: pointer.tool == "file_pointers",
}
_SORTS: dict[str, Callable[[PointedSection], float]] = {
    "": lambda section: len(section.pushes) - section.opened,
    "opened": lambda section: section.opened,
    "cost": lambda section: section.tokens,
    "latest": lambda section: section.pushes[0].pointer.at,
}


def pointers(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of the sections that were pointed to in a stretch of the ledger."""
    choices = Choices.of(query, _SHOWS, _SORTS)
    with data.workspace.store.transaction(write=False) as connection:
        stretch = stretch_before(connection, choices.before)
        pushed = list(pushed_pointers(connection, stretch.rows, stretch.with_sequel))
        arguments = push_arguments(connection, stretch.rows)
    principals = {pointer.principal for pointer in pushed}
    pushed = [pointer for pointer in pushed if choices.principal in ("", pointer.principal)]
    names = _shown_names(data, {pointer.section for pointer in pushed})
    personal = {entry.name for entry in data.workspace.sources.of_user()}

    matching = []
    for pointer in sorted(pushed, key=lambda pointer: (pointer.at, pointer.call), reverse=True):
        kept = {} if pointer.section.partition(":")[0] in personal else arguments.get(pointer.call, {})
        push = Push(pointer, kept.get("task", ""), kept.get("files", []))
        if choices.matches(names[pointer.section], push.prompt, *push.files):
            matching.append(push)
    by_section: dict[str, list[Push]] = defaultdict(list)
    for push in matching:
        if _SHOWS[choices.show](push.pointer):
            by_section[names[push.pointer.section]].append(push)
    sections = sorted(map(PointedSection._make, by_section.items()), key=_SORTS[choices.sort], reverse=True)
    followed = {tool: [bool(one.opened_by) for one in pushed if one.tool == tool] for tool in PUSHING_TOOLS}
    return one_page(sections, choices, stretch) | {
        "use": {tool: (sum(marks), len(marks)) for tool, marks in followed.items()},
        "pushed": len(pushed),
        "counts": {show: sum(admits(push.pointer) for push in matching) for show, admits in _SHOWS.items()},
        "without_text": sum(pointer.call not in arguments for pointer in pushed),
        "hooks": data.workspace.config.hooks,
        "principals": sorted(filter(None, principals)),
    }


def _shown_names(data: DashboardData, sections: set[str]) -> dict[str, str]:
    """Map each id to the name to show. A file that is no longer public loses its anchor, since a heading is text."""
    trees = {"": data.workspace.live().refresh(), **data.sources()[0]}
    return {section: section if public_path(trees, section) else section.partition("#")[0] for section in sections}
