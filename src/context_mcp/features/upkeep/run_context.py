"""What the makers of proposals share during one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from context_mcp.base.plurals import counted
from context_mcp.features.upkeep.proposal import Proposal, bundle
from context_mcp.features.upkeep.tree_copy import Scratch
from context_mcp.routing.evaluation import Case
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.config.tables import Upkeep

T = TypeVar("T")


@dataclass
class Trial:
    settings: "Upkeep"
    tree: Tree
    scratch: Scratch
    cases: list[Case]
    tests_problem: str
    dismissed: set[str]
    room_bytes: int = 0  # For the proposal in hand.
    left_out: list[str] = field(default_factory=list)
    passed_over: set[str] = field(default_factory=set)

    @cached_property
    def passing(self) -> list[Case]:
        """The routing tests that pass today, and so must pass afterwards. Ask before making any edit."""
        return self.scratch.passing(self.cases)

    def is_dismissed(self, *keys: str) -> bool:
        known = self.dismissed.intersection(keys)
        self.passed_over.update(sorted(known)[:1])
        return bool(known)

    def bundle(self, fixes: Sequence[T], make: Callable[[list[T]], Proposal | None], rest: str) -> Proposal | None:
        """`make` starts from a clean copy each time. `rest` says where the fixes that are left out can be had."""

        def build(some: list[T]) -> Proposal | None:
            self.scratch.restore()
            made = None if self.scratch.is_late else make(some)
            return made if made and made.patch and made.fits(self.room_bytes) else None

        proposal, left = bundle(fixes, build)
        if left:
            self.left_out.append(f"{counted(left, 'fix', 'fixes')} that did not fit, or did not prove safe: {rest}.")
        return proposal
