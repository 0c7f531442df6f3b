"""What a check reports, and the edit that would mend it."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["missing", "unlisted", "unreachable", "outdated", "conflict", "oversized", "invalid", "stale"]
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Relink:
    """A repair: on the finding's line, change the reference `old` to `new`."""

    old: str
    new: str


@dataclass(frozen=True)
class AddEntry:
    """A repair: add the finding's target to the index, in the style of the entries on the lines in `like`."""

    like: frozenset[int]  # Many findings share one set, whose hash is worked out once.


@dataclass(frozen=True)
class RemoveEntry:
    """A repair: remove the finding's line, an index entry that names nothing but the missing target."""


@dataclass(frozen=True)
class Finding:
    """One place where the documents do not match the tree.

    An error is certain, a warning is very likely, and a note is doubtful. `repair` is set where `check --fix` can make
    the edit.
    """

    kind: Kind
    severity: Severity
    path: str  # The file to mend, from the root.
    line: int  # From 1.
    target: str  # The file concerned, from the root; or a stale name.
    message: str
    fix: str  # What to do, in words.
    repair: Relink | AddEntry | RemoveEntry | None = None
    source: str = ""  # The file of code that had a stale name.

    def as_json(self) -> dict[str, Any]:
        """Return the finding as `check --json` prints it."""
        return {name: getattr(self, name) for name in ("kind", "severity", "path", "line", "target", "message", "fix")}
