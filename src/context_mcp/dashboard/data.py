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
    dark_documents,
    read_baseline,
    review,
    strict_indexes,
)
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.reports.tree import tree_report
from context_mcp.store import usage

Query = Mapping[str, str]
T = TypeVar("T")


class DocumentRow(NamedTuple):
    path: str
    tokens: int
    private: bool
    unreachable: bool


def whole_number(query: Query, name: str) -> int:
    """Zero when it is left out."""
    text = query.get(name) or "0"
    if not (text.isdecimal() and len(text) < 18):
        raise UsageError(f"{name} must be a whole number. Follow a link from another page.")
    return int(text)


class DashboardData:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[object, Any]] = {}

    def ledger_state(self) -> object:
        with self.workspace.store.transaction(write=False) as connection:
            return usage.latest_id(connection)

    def tree_state(self) -> object:
        workspace = self.workspace
        tree = workspace.live().refresh()
        accepted = fingerprint(os.path.join(tree.root, BASELINE))
        names = hash(frozenset(tree.listing.files))  # A link can break by the loss of a file that is not indexed.
        return tree.view.generation, tree.indexing, names, accepted, workspace.loaded.text, workspace.counter().exact

    def documents(self) -> list[DocumentRow]:
        def measure() -> list[DocumentRow]:
            context = CheckContext(self.workspace.live().refresh(), self.workspace.counter())
            dark = dark_documents(context, strict_indexes(context))
            return [
                DocumentRow(one["path"], one["tokens"], one["private"], one["path"] in dark)
                for one in tree_report(self.workspace)["documents"]
                if not one["copy_of"]
            ]

        return self._while_unchanged("documents", measure)

    def drift(self) -> tuple[list[Finding], int]:
        """What `check --notes` finds, and how many findings are silenced."""

        def check() -> tuple[list[Finding], int]:
            workspace = self.workspace
            policy = PolicyChecks(workspace, workspace.local_caller("cli"))
            accepted = read_baseline(workspace.locations.root)
            found = review(workspace.live(), workspace.counter(), accepted, None, policy)
            return found.findings, found.silenced

        return self._while_unchanged("drift", check)

    def _while_unchanged(self, name: str, make: Callable[[], T]) -> T:
        with self._lock:
            state = self.tree_state()
            if name not in self._kept or self._kept[name][0] != state:
                self._kept[name] = state, make()
            value: T = self._kept[name][1]
            return value
