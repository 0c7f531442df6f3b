"""What the pages read from. Whatever takes a pass over the tree is kept until the tree changes."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from context_mcp.base.errors import UsageError
from context_mcp.base.files import fingerprint
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.catalogue import Catalogue
from context_mcp.dashboard.described_code import DescribedCode
from context_mcp.features.drift.api import (
    BASELINE,
    Finding,
    Forecast,
    forecast,
    read_baseline,
    review,
)
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.store import usage
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.listing import Listing
from context_mcp.tree.snapshot import Tree

Query = Mapping[str, str]
T = TypeVar("T")


def whole_number(query: Query, name: str) -> int:
    """Return a query's parameter as a number, or 0 if it is left out. Raises `UsageError` for anything else."""
    text = query.get(name) or "0"
    if not (text.isdecimal() and len(text) < 18):
        raise UsageError(f"{name} must be a whole number. Follow a link from another page.")
    return int(text)


class PrivatePaths:
    """The paths whose text and headings no page shows: private documents, and whatever git now ignores."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def __contains__(self, path: object) -> bool:
        chain = [str(path), *folders_above(str(path))]
        return path in self._listing.private or not self._listing.ignored.isdisjoint(chain)


class DashboardData:
    """The workspace that the pages read, with a cache of the results that take a pass over the whole tree."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        # Remote, and so shown no private file and no personal source, and the cause of no command.
        self.caller = workspace.local_caller("api")._replace(remote=True)
        self.code = DescribedCode(workspace)
        self._lock = threading.Lock()
        self._cache: dict[str, tuple[object, Any]] = {}

    def ledger_state(self) -> object:
        """Return a value that changes whenever a call is recorded."""
        with self.workspace.store.transaction(write=False) as connection:
            return usage.latest_id(connection)

    def tree_state(self) -> object:
        """Return a value that changes with the trees, the drift baseline, the configuration or the counting."""
        workspace = self.workspace
        tree = workspace.live().refresh()
        accepted = fingerprint(os.path.join(tree.root, BASELINE))
        names = hash(frozenset(tree.listing.files))  # A link can break by the loss of a file that is not indexed.
        trees, unread = self.sources()
        versions = [(one.root, one.view.generation, one.indexing) for one in (tree, *trees.values())]
        return versions, unread, names, accepted, workspace.loaded.text, workspace.counter().exact

    def sources(self) -> tuple[dict[str, Tree], dict[str, str]]:
        """Return the tree of each of the repository's sources by name, and why each of the others cannot be read."""
        sources = self.workspace.sources
        reading = sources.read_each(sources.searched_for(self.caller), self.caller, lambda one: one.live.refresh())
        trees = {source.entry.name: tree for source, tree in reading.values}
        return trees, {entry.name: error.brief for entry, error in reading.errors}

    def private_paths(self) -> PrivatePaths:
        """Return the paths that are private now. The ledger may hold their text from before they were."""
        return PrivatePaths(self.workspace.live().listing())

    def catalogue(self) -> Catalogue:
        """Return every served file of the root and its sources."""

        def measure() -> Catalogue:
            return Catalogue({"": self.workspace.live().refresh(), **self.sources()[0]}, self.workspace.counter())

        return self.cached("catalogue", measure)

    def drift(self) -> tuple[list[Finding], int, Forecast]:
        """Return what `check --notes` finds, how many findings are silenced, and which of them fixing would mend."""

        def check() -> tuple[list[Finding], int, Forecast]:
            workspace = self.workspace
            policy = PolicyChecks(workspace, workspace.local_caller("cli"))
            accepted = read_baseline(workspace.locations.root)
            found = review(workspace.live(), workspace.counter(), accepted, None, policy, sources=workspace.sources)
            return found.findings, found.silenced, forecast(found)

        return self.cached("drift", check)

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """Return what `make` last gave under `name`, calling it again if `tree_state` has changed."""
        with self._lock:
            state = self.tree_state()
            if name not in self._cache or self._cache[name][0] != state:
                self._cache[name] = state, make()
            value: T = self._cache[name][1]
            return value
