"""Keep the user's own sources out of a report. They are read only to learn what must not be said."""

from functools import cached_property

from context_mcp.base.caller import Caller
from context_mcp.base.errors import NOT_INSTALLED
from context_mcp.core.workspace import Workspace
from context_mcp.store.upkeep import PastCall
from context_mcp.tree import analyzer
from context_mcp.tree.snapshot import Tree


class PersonalSources:
    """Tells which tasks and words may come from the user's own sources, even in a run that has no principal."""

    def __init__(self, workspace: Workspace) -> None:
        self._sources = workspace.sources
        self._entries = workspace.sources.of_user()
        self._names = {entry.name for entry in self._entries}
        self._name_terms = set(analyzer.analyse(" ".join(self._names)).split())

    def without_task(self, call: PastCall) -> PastCall:
        """Return the call, with no task if a personal source was its scope or gave its best answer."""
        return call._replace(arguments={}) if self.answered(call) else call

    def answered(self, call: PastCall) -> bool:
        """Say whether a personal source was a call's scope, or gave its best answer."""
        places = [str(call.arguments.get("within", "")).strip(), *call.sections[:1]]
        return any(place.partition(":")[0] in self._names for place in places)

    def has_term(self, term: str) -> bool:
        """Say whether a personal source may hold a term of the index. One that cannot be read may hold any."""
        if self._trees is None or term in self._name_terms:
            return True
        return any(tree.view.searcher.frequency(term) > 0 for tree in self._trees)

    @cached_property
    def _trees(self) -> list[Tree] | None:
        reading = self._sources.read_each(self._entries, Caller("cli"), lambda source: source.live.refresh())
        is_unknown = any(error.brief != NOT_INSTALLED for _, error in reading.errors)
        return None if is_unknown or self._sources.user_problem else [tree for _, tree in reading.values]
