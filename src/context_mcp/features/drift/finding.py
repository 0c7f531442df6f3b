"""What a check reports, and the edit that would mend it."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["missing", "unlisted", "unreachable", "outdated", "conflict", "oversized", "invalid"]
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Relink:
    """On the finding's line, a reference spelled `old` should be spelled `new`."""

    old: str
    new: str


@dataclass(frozen=True)
class AddEntry:
    """The index should list the finding's target. `like` holds the lines of the entries that list its siblings."""

    like: frozenset[int]  # Many findings share one set, whose hash is worked out once.


@dataclass(frozen=True)
class RemoveEntry:
    """The finding's line is an index entry about nothing but the missing target."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    path: str  # The file to mend, from the root.
    line: int  # From 1.
    target: str  # The file concerned, from the root.
    message: str
    fix: str  # What to do, in words.
    repair: Relink | AddEntry | RemoveEntry | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kind", "severity", "path", "line", "target", "message", "fix")}
