"""A proposal: related fixes, offered as one patch that is small enough to read."""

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
    """The bytes of one file before and after a proposal."""

    path: str
    before: bytes | None  # None for a new file.
    after: bytes

    @property
    def is_utf8(self) -> bool:
        """Whether the file was valid UTF-8, which `git apply` needs."""
        data = self.before or b""
        return encoding_of(data) == "utf-8" and data.decode("utf-8", "ignore").encode() == data

    def diff(self) -> str:
        """Return a unified diff. It keeps the file's line ends and byte-order mark, or git would refuse it."""
        read = bytes.decode if self.is_utf8 else decode
        before, after = (re.findall(r".*\n|.+", read(data)) for data in (self.before or b"", self.after))
        old = "/dev/null" if self.before is None else _diff_label(f"a/{self.path}")
        lines = difflib.unified_diff(before, after, old, _diff_label(f"b/{self.path}"), n=1)
        patch = []
        for line in lines:
            patch.append(line)
            if not line.endswith("\n"):
                patch.append("\n\\ No newline at end of file\n")
        return "".join(patch)


@dataclass
class Proposal:
    """Fixes of one kind, with the evidence for them. It changes either files or memories."""

    kind: str
    title: str
    evidence: list[str]
    keys: list[str]  # One or more for each fix, by which a dismissed fix is recognised in a later run.
    changes: list[FileChange] = field(default_factory=list)
    merges: list[tuple[str, str]] = field(default_factory=list)  # A duplicate memory, and the one that stays.

    @property
    def patch(self) -> str:
        """The diffs of all changed files, and two lines for each merge of memories."""
        merges = (f"-memory:{duplicate}\n memory:{kept}\n" for duplicate, kept in self.merges)
        return "".join((*(change.diff() for change in self.changes), *merges))

    def for_report(self, rank: int) -> dict[str, Any]:
        """Return the proposal as the report shows it, with its evidence shortened and redacted."""
        evidence = [report_line(line) for line in self.evidence[:_MOST_EVIDENCE]]
        if more := len(self.evidence) - len(evidence):
            evidence.append(f"And {more} more, all in the patch.")
        if not_utf8 := [change.path for change in self.changes if not change.is_utf8]:
            evidence.append(
                report_line(f"`upkeep apply` takes this patch, but git may not: {', '.join(not_utf8)} is not UTF-8.")
            )
        header = {"rank": rank, "kind": self.kind, "title": self.title, "state": "open", "branch": ""}
        return {**header, "evidence": evidence, "patch": self.patch}

    def work(self) -> dict[str, Any]:
        """Return what `apply` and `dismiss` need later. It is stored beside the report, and never shown."""
        files = [
            {"path": path, "before": None if before is None else decode(before), "after": decode(after)}
            for path, before, after in self.changes
        ]
        return {"keys": self.keys, "files": files, "merges": self.merges}

    def fits(self, allowance_bytes: int) -> bool:
        """Say whether the proposal may go in the report: it is small enough, and its patch shows no secret."""
        patch = self.patch
        return size_of({"proposals": [self.for_report(1)]}) <= allowance_bytes and redact(patch) == patch


def fix_key(*parts: str) -> str:
    """Return a stable identifier for the fix that `parts` describe."""
    return digest(ascii(parts))


def report_line(line: str) -> str:
    """Redact a line, and shorten it in both characters and bytes."""
    encoded = shorten(redact(line), _LONGEST_LINE).encode("utf-8", "replace")
    return encoded[: _LONGEST_LINE + 3].decode("utf-8", "ignore")  # An ellipsis takes three bytes.


def combine_fixes(fixes: Sequence[T], build: Callable[[list[T]], Proposal | None]) -> tuple[Proposal | None, int]:
    """Return a proposal of as many fixes as `build` accepts together, and the number left out.

    `build` returns None to refuse a list. A refused batch is halved and tried again, so one bad fix costs only
    itself.
    """
    best: Proposal | None = None
    taken: list[T] = []
    pending = [list(fixes[:MOST_FIXES])] if fixes else []
    while pending:
        batch = pending.pop()
        if built := build(taken + batch):
            best = built
            taken = taken + batch
        elif len(batch) > 1:
            middle = len(batch) // 2
            pending += [batch[middle:], batch[:middle]]
    return best, len(fixes) - len(taken)


def _diff_label(path: str) -> str:
    """Quote a path for a diff's header, as git does."""
    if re.search(r'["\\\t\n]', path):
        return json.dumps(path, ensure_ascii=False)
    return f"{path}\t" if " " in path else path
