"""Save, load and print the report of the latest run. Each root keeps one."""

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

JsonObject = dict[str, Any]


def last_report(workspace: Workspace) -> JsonObject | None:
    """Return the latest report, or None if upkeep has never run here.

    It has `at` (epoch seconds), `time`, `summary` and `left_out` (lines), and `proposals`. Each proposal has `rank`,
    `kind`, `title`, `evidence` (lines), `patch`, `branch`, and `state`: open, applied, dismissed or delegated.
    """
    with workspace.store.transaction(write=False) as connection:
        stored = upkeep.load(connection, _report_key(workspace))
    return stored[0] if stored else None


def load_report(workspace: Workspace) -> tuple[JsonObject, list[JsonObject]]:
    """Return the latest report, and the `Proposal.work` of each proposal. Raises `NotFoundError` if there is none."""
    with workspace.store.transaction(write=False) as connection:
        stored = upkeep.load(connection, _report_key(workspace))
    if stored is None:
        raise NotFoundError("There is no upkeep report yet. `context-mcp upkeep --force` makes one.")
    return stored


def save_report(workspace: Workspace, report: JsonObject, work: list[JsonObject]) -> None:
    """Store a report and its proposals' work, in place of the last one."""
    with workspace.store.transaction() as connection:
        upkeep.save(connection, _report_key(workspace), report, work)


def proposal_at(report: JsonObject, rank: int) -> JsonObject:
    """Return the report's proposal with this number, counted from 1. Raises `NotFoundError` if there is none."""
    proposals: list[JsonObject] = report["proposals"]
    if not 1 <= rank <= len(proposals):
        known = ", ".join(str(proposal["rank"]) for proposal in proposals) or "none"
        raise NotFoundError(f"The last report has no proposal {rank}; it has {known}. `upkeep show` prints it.")
    return proposals[rank - 1]


def new_report(at: float, summary: list[str], proposals: list[JsonObject], left_out: list[str]) -> JsonObject:
    """Assemble the report of a run that started at `at`, in epoch seconds."""
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
    return {"at": at, "time": when, "summary": summary, "proposals": proposals, "left_out": left_out}


def size_of(data: JsonObject) -> int:
    """Return an upper bound on the bytes that `data` takes when printed, as JSON or as text."""
    # JSON is the longer form, except that it leaves DEL unescaped, which text prints as three bytes.
    text = json.dumps(data, ensure_ascii=False, indent=2).replace("\x7f", "   ")
    return len(text.encode("utf-8", "replace"))


def as_text(report: JsonObject) -> Iterator[str]:
    """Yield the lines of a report, for a terminal."""
    yield f"Upkeep, {report['time']}"
    yield from report["summary"]
    for proposal in report["proposals"]:
        state = ""
        if proposal["state"] != "open":
            state = f" [{proposal['state']} {proposal['branch']}".rstrip() + "]"
        yield f"\n{proposal['rank']}. {proposal['title']}{state}"
        yield from (f"   * {line}" for line in proposal["evidence"])
        yield "\n" + proposal["patch"].replace("\r\n", "\n").removesuffix("\n")
    if report["left_out"]:
        yield "\nLeft out:"
        yield from (f"   * {line}" for line in report["left_out"])
    if any(proposal["state"] == "open" for proposal in report["proposals"]):
        yield "\nAct on one with `context-mcp upkeep apply N` or `context-mcp upkeep dismiss N`."
    elif not report["proposals"]:
        yield "\nNothing to propose."


def _report_key(workspace: Workspace) -> str:
    return digest(ascii(workspace.locations.root))
