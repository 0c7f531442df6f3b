"""One run: pass the gate, do the work, and keep the report."""

import time
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import Job, job
from context_mcp.features.plans.api import reclaim
from context_mcp.features.upkeep.apply import Busy, locked
from context_mcp.features.upkeep.delegating import delegate
from context_mcp.features.upkeep.proposing import propose
from context_mcp.features.upkeep.reports import Data, keep, last_report, new_report
from context_mcp.store import memories, upkeep, usage

_DAY_SECONDS = 86_400
_BATCH_ROWS = 10_000
_LIFETIMES = {"upkeep.event_days", "upkeep.ledger_days", "retention_days"}


class UpkeepResult(NamedTuple):
    report: Data | None
    skipped: str = ""  # Why there is no report.
    problem: str = ""  # Why no branch was left.


def run(workspace: Workspace, *, force: bool) -> UpkeepResult:
    try:
        with locked(workspace), job(workspace, "upkeep") as running:
            workspace.reload_config()
            if not force and (reason := _not_due(workspace)):
                return UpkeepResult(None, f"{reason} --force runs it anyway.")
            return _work(workspace, running)
    except Busy as error:
        return UpkeepResult(None, str(error))


def _not_due(workspace: Workspace) -> str:
    settings, last = workspace.config.upkeep, last_report(workspace)
    since = last["at"] if last and last["at"] <= time.time() else 0  # A clock that was wrong must not stop it for good.
    if since and (hours := (time.time() - since) / 3600) < settings.hours:
        ago = f"{hours:.1f} hours" if hours >= 1 else "less than an hour"
        return f"The last run was {ago} ago, and it waits for {settings.hours:g} (upkeep.hours)."
    with workspace.store.transaction(write=False) as connection:
        seen = upkeep.conversations_since(connection, since, settings.conversations)
    if seen < settings.conversations:
        return f"It has seen {seen} of the {settings.conversations} conversations it waits for (upkeep.conversations)."
    return ""


def _work(workspace: Workspace, running: Job) -> UpkeepResult:
    settings, started = workspace.config.upkeep, time.time()
    deadline = time.monotonic() + 60 * settings.max_minutes
    running.doing("while it prepared its report")
    summary, proposals, left_out = propose(workspace, deadline)
    reclaim(workspace)
    summary.append(expire(workspace, max(deadline, time.monotonic() + 10)))
    if not workspace.loaded.trusted and "upkeep.delegate" in workspace.loaded.needs_trust:
        left_out.append("A branch, until `context-mcp trust` approves upkeep.delegate.")
    shown = [one.shown(rank) for rank, one in enumerate(proposals, 1)]
    keep(workspace, new_report(started, summary, shown, left_out), [one.work() for one in proposals])
    running.succeeded()
    problem = ""
    if settings.delegate and proposals and proposals[0].changes:
        running.doing("while an agent worked on its top proposal")
        try:
            delegate(workspace, 1)
        except ContextError as error:
            problem = str(error)
            running.failed(problem)
    return UpkeepResult(last_report(workspace), problem=problem)


def expire(workspace: Workspace, deadline: float) -> str:
    """Gives the line for the report."""
    config, loaded = workspace.config, workspace.loaded
    stated = _LIFETIMES & loaded.needs_trust.keys()
    if stated and not loaded.trusted:  # The defaults would delete what the file may ask to keep.
        return f"Expired: nothing, until `context-mcp trust` approves {', '.join(sorted(stated))}."
    settings, now = config.upkeep, time.time()
    days = settings.ledger_days if "upkeep.ledger_days" in stated else max(settings.ledger_days, config.retention_days)
    with workspace.store.transaction() as connection:
        events = upkeep.events_before(connection, now - settings.event_days * _DAY_SECONDS, settings.max_rows)
        for memory_id in events:
            memories.delete(connection, memory_id)
    before, rows = now - days * _DAY_SECONDS, 0
    while time.monotonic() < deadline:  # In batches, so that other writers get their turn.
        with workspace.store.transaction() as connection:
            deleted = usage.delete_before(connection, upkeep.batch_end(connection, before, _BATCH_ROWS))
        rows += deleted
        if not deleted:
            break
    return f"Expired: {counted(len(events), 'event')} and {counted(rows, 'ledger row')}."
