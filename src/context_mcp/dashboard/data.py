"""What the pages read from. Whatever takes a pass over the tree is kept until the tree changes."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from context_mcp.base.errors import UsageError
from context_mcp.base.files import fingerprint
from context_mcp.core.workspace import Workspace
from context_mcp.features.drift.api import (
    BASELINE,
    CheckContext,
    Finding,
    read_baseline,
    review,
    strict_indexes,
    unreachable_documents,
)
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.reports.tree import tree_report
from context_mcp.store import usage

Query = Mapping[str, str]
T = TypeVar("T")


class DocumentRow(NamedTuple):
    """What the treemap needs to know of one document."""

    path: str
    tokens: int
    private: bool
    unreachable: bool


def whole_number(query: Query, name: str) -> int:
    """Return a query's parameter as a number, or 0 if it is left out. Raises `UsageError` for anything else."""
    text = query.get(name) or "0"
    if not (text.isdecimal() and len(text) < 18):
        raise UsageError(f"{name} must be a whole number. Follow a link from another page.")
    return int(text)


class DashboardData:
    """The workspace that the pages read, with a cache of the results that take a pass over the whole tree."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self._cache: dict[str, tuple[object, Any]] = {}

    def ledger_state(self) -> object:
        """Return a value that changes whenever a call is recorded."""
        with self.workspace.store.transaction(write=False) as connection:
            return usage.latest_id(connection)

    def tree_state(self) -> object:
        """Return a value that changes with the tree, the drift baseline, the configuration or the way of counting."""
        workspace = self.workspace
        tree = workspace.live().refresh()
        accepted = fingerprint(os.path.join(tree.root, BASELINE))
        names = hash(frozenset(tree.listing.files))  # A link can break by the loss of a file that is not indexed.
        return tree.view.generation, tree.indexing, names, accepted, workspace.loaded.text, workspace.counter().exact

    def documents(self) -> list[DocumentRow]:
        """Return every served file that is not a copy of another."""

        def measure() -> list[DocumentRow]:
            context = CheckContext(self.workspace.live().refresh(), self.workspace.counter())
            unreachable = unreachable_documents(context, strict_indexes(context))
            return [
                DocumentRow(document["path"], document["tokens"], document["private"], document["path"] in unreachable)
                for document in tree_report(self.workspace)["documents"]
                if not document["copy_of"]
            ]

        return self._cached("documents", measure)

    def drift(self) -> tuple[list[Finding], int]:
        """Return what `check --notes` finds, and how many findings are silenced."""

        def check() -> tuple[list[Finding], int]:
            workspace = self.workspace
            policy = PolicyChecks(workspace, workspace.local_caller("cli"))
            accepted = read_baseline(workspace.locations.root)
            found = review(workspace.live(), workspace.counter(), accepted, None, policy)
            return found.findings, found.silenced

        return self._cached("drift", check)

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        """Return what `make` last gave under `name`, calling it again if `tree_state` has changed."""
        with self._lock:
            state = self.tree_state()
            if name not in self._cache or self._cache[name][0] != state:
                self._cache[name] = state, make()
            value: T = self._cache[name][1]
            return value
