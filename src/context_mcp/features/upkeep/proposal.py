"""A proposal: related fixes as one patch, small enough to read."""

import difflib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from context_mcp.base.files import decode, digest, encoding_of
from context_mcp.base.redaction import redact
from context_mcp.features.upkeep.reports import size_of
from context_mcp.tree.parsing.prose import shorten

T = TypeVar("T")

MOST_FIXES = 60
_MOST_EVIDENCE = 8
_LONGEST_LINE = 300


class FileChange(NamedTuple):
    path: str
    before: bytes | None  # None for a new file.
    after: bytes

    @property
    def is_utf8(self) -> bool:
        data = self.before or b""
        return encoding_of(data) == "utf-8" and data.decode("utf-8", "ignore").encode() == data

    def diff(self) -> str:
        """With the file's own line ends and byte-order mark, or git would refuse it."""
        read = bytes.decode if self.is_utf8 else decode
        before, after = (re.findall(r".*\n|.+", read(data)) for data in (self.before or b"", self.after))
        old = "/dev/null" if self.before is None else _label(f"a/{self.path}")
        lines = difflib.unified_diff(before, after, old, _label(f"b/{self.path}"), n=1)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@dataclass
class Proposal:
    kind: str
    title: str
    evidence: list[str]
    keys: list[str]  # One or more for each fix, so that a dismissed one is known in any later bundle.
    changes: list[FileChange] = field(default_factory=list)
    merges: list[tuple[str, str]] = field(default_factory=list)  # A duplicate memory, and the one that stays.

    @property
    def patch(self) -> str:
        merges = (f"-memory:{duplicate}\n memory:{kept}\n" for duplicate, kept in self.merges)
        return "".join((*(one.diff() for one in self.changes), *merges))

    def shown(self, rank: int) -> dict[str, Any]:
        evidence = [brief(line) for line in self.evidence[:_MOST_EVIDENCE]]
        if more := len(self.evidence) - len(evidence):
            evidence.append(f"And {more} more, all in the patch.")
        if odd := [one.path for one in self.changes if not one.is_utf8]:
            evidence.append(brief(f"`upkeep apply` takes this patch, but git may not: {', '.join(odd)} is not UTF-8."))
        what = {"rank": rank, "kind": self.kind, "title": self.title, "state": "open", "branch": ""}
        return {**what, "evidence": evidence, "patch": self.patch}

    def work(self) -> dict[str, Any]:
        files = [
            {"path": path, "before": None if before is None else decode(before), "after": decode(after)}
            for path, before, after in self.changes
        ]
        return {"keys": self.keys, "files": files, "merges": self.merges}

    def fits(self, room_bytes: int) -> bool:
        """Nor may it show a secret that stands beside a changed line."""
        patch = self.patch
        return size_of({"proposals": [self.shown(1)]}) <= room_bytes and redact(patch) == patch


def key(*parts: str) -> str:
    return digest(ascii(parts))


def brief(line: str) -> str:
    return (
        shorten(redact(line), _LONGEST_LINE).encode("utf-8", "replace")[: _LONGEST_LINE + 3].decode("utf-8", "ignore")
    )


def bundle(fixes: Sequence[T], build: Callable[[list[T]], Proposal | None]) -> tuple[Proposal | None, int]:
    """As many of `fixes` as `build` accepts together, and how many were left. One bad fix does not sink the rest."""
    best: Proposal | None = None
    taken: list[T] = []
    pending = [list(fixes[:MOST_FIXES])] if fixes else []
    while pending:
        some = pending.pop()
        if built := build(taken + some):
            best, taken = built, taken + some
        elif len(some) > 1:
            pending += [some[len(some) // 2 :], some[: len(some) // 2]]
    return best, len(fixes) - len(taken)


def _label(path: str) -> str:
    if re.search(r'["\\\t\n]', path):
        return json.dumps(path, ensure_ascii=False)
    return f"{path}\t" if " " in path else path
