"""The report of a run: keep it, find it again, and spell it out."""

import json
import time
from collections.abc import Iterator
from typing import Any

from context_mcp.base.errors import NotFoundError
from context_mcp.base.files import digest
from context_mcp.core.workspace import Workspace
from context_mcp.store import upkeep

MOST_BYTES = 25_000
MOST_PROPOSALS = 4

Data = dict[str, Any]


def last_report(workspace: Workspace) -> Data | None:
    """`at` (epoch seconds), `time`, `summary` and `left_out` (lines), and `proposals`.

    Each proposal has `rank`, `kind`, `title`, `evidence` (lines), `patch`, `branch`, and `state`: open, applied,
    dismissed or delegated.
    """
    with workspace.store.transaction(write=False) as connection:
        kept = upkeep.load(connection, _name(workspace))
    return kept[0] if kept else None


def kept_report(workspace: Workspace) -> tuple[Data, list[Data]]:
    with workspace.store.transaction(write=False) as connection:
        kept = upkeep.load(connection, _name(workspace))
    if kept is None:
        raise NotFoundError("There is no upkeep report yet. `context-mcp upkeep --force` makes one.")
    return kept


def keep(workspace: Workspace, report: Data, work: list[Data]) -> None:
    with workspace.store.transaction() as connection:
        upkeep.save(connection, _name(workspace), report, work)


def numbered(report: Data, rank: int) -> Data:
    proposals: list[Data] = report["proposals"]
    if not 1 <= rank <= len(proposals):
        known = ", ".join(str(one["rank"]) for one in proposals) or "none"
        raise NotFoundError(f"The last report has no proposal {rank}; it has {known}. `upkeep show` prints it.")
    return proposals[rank - 1]


def new_report(at: float, summary: list[str], proposals: list[Data], left_out: list[str]) -> Data:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
    return {"at": at, "time": when, "summary": summary, "proposals": proposals, "left_out": left_out}


def size_of(data: Data) -> int:
    """As JSON, which is the longer form. A control character is printed as three bytes, and escaped as six."""
    return len(json.dumps(data, ensure_ascii=False, indent=2).replace("\x7f", "   ").encode("utf-8", "replace"))


def as_text(report: Data) -> Iterator[str]:
    yield f"Upkeep, {report['time']}"
    yield from report["summary"]
    for one in report["proposals"]:
        state = "" if one["state"] == "open" else f" [{one['state']} {one['branch']}".rstrip() + "]"
        yield f"\n{one['rank']}. {one['title']}{state}"
        yield from (f"   * {line}" for line in one["evidence"])
        yield "\n" + one["patch"].replace("\r\n", "\n").removesuffix("\n")
    if report["left_out"]:
        yield "\nLeft out:"
        yield from (f"   * {line}" for line in report["left_out"])
    if any(one["state"] == "open" for one in report["proposals"]):
        yield "\nAct on one with `context-mcp upkeep apply N` or `context-mcp upkeep dismiss N`."
    elif not report["proposals"]:
        yield "\nNothing to propose."


def _name(workspace: Workspace) -> str:
    return digest(ascii(workspace.locations.root))
