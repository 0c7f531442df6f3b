"""One run of upkeep: check that it is due, make proposals, expire old records, and save the report."""

import time
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import Job, job
from context_mcp.features.plans.api import reclaim
from context_mcp.features.upkeep.apply import Busy, locked
from context_mcp.features.upkeep.delegating import delegate_while_locked
from context_mcp.features.upkeep.proposing import propose
from context_mcp.features.upkeep.reports import JsonObject, last_report, new_report, save_report
from context_mcp.store import memories, upkeep, usage

_DAY_SECONDS = 86_400
_BATCH_ROWS = 10_000
_LIFETIMES = {"upkeep.event_days", "upkeep.ledger_days", "retention_days"}


class UpkeepResult(NamedTuple):
    """The outcome of a run: its report, or the reason why it was skipped."""

    report: JsonObject | None
    skipped: str = ""  # Why there is no report.
    problem: str = ""  # Why no branch was left.


def run(workspace: Workspace, *, force: bool) -> UpkeepResult:
    """Run upkeep if it is due or `force` is set, unless another run holds the lock. It changes no file of the tree."""
    try:
        with locked(workspace), job(workspace, "upkeep") as running:
            workspace.reload_config()
            if not force:
                reason = _why_not_due(workspace)
                if reason:
                    return UpkeepResult(None, f"{reason} --force runs it anyway.")
            return _run_now(workspace, running)
    except Busy as error:
        return UpkeepResult(None, str(error))


def _why_not_due(workspace: Workspace) -> str:
    """Return the reason why no run is due yet, or an empty string if one is."""
    settings = workspace.config.upkeep
    last = last_report(workspace)
    now = time.time()
    since = last["at"] if last and last["at"] <= now else 0  # A clock that was wrong must not stop upkeep for good.
    hours = (now - since) / 3600
    if since and hours < settings.hours:
        ago = f"{hours:.1f} hours" if hours >= 1 else "less than an hour"
        return f"Upkeep is not due: the last run was {ago} ago, and it needs {settings.hours:g} hours (upkeep.hours)."
    with workspace.store.transaction(write=False) as connection:
        seen = upkeep.conversations_since(connection, since, settings.conversations)
    if seen < settings.conversations:
        return (
            f"Upkeep is not due: {counted(seen, 'conversation')} since the last run, "
            f"and it needs {settings.conversations} (upkeep.conversations)."
        )
    return ""


def _run_now(workspace: Workspace, running: Job) -> UpkeepResult:
    settings = workspace.config.upkeep
    started = time.time()
    deadline = time.monotonic() + 60 * settings.max_minutes
    running.doing("while it prepared its report")
    summary, proposals, left_out = propose(workspace, deadline)
    reclaim(workspace)
    summary.append(_expire(workspace, max(deadline, time.monotonic() + 10)))
    if not workspace.loaded.trusted and "upkeep.delegate" in workspace.loaded.needs_trust:
        left_out.append("A branch, until `context-mcp trust` approves upkeep.delegate.")
    shown = [proposal.for_report(rank) for rank, proposal in enumerate(proposals, 1)]
    work = [proposal.work() for proposal in proposals]
    save_report(workspace, new_report(started, summary, shown, left_out), work)
    running.succeeded()
    problem = ""
    if settings.delegate and proposals and proposals[0].changes:
        running.doing("while an agent worked on its top proposal")
        try:
            delegate_while_locked(workspace, 1)
        except ContextError as error:
            problem = str(error)
            running.failed(problem)
    return UpkeepResult(last_report(workspace), problem=problem)


def _expire(workspace: Workspace, deadline: float) -> str:
    """Delete old event memories and ledger rows, and return a line for the report. `deadline` is monotonic time."""
    config = workspace.config
    loaded = workspace.loaded
    stated = _LIFETIMES & loaded.needs_trust.keys()
    if stated and not loaded.trusted:  # The defaults would delete what the file may ask to keep.
        return f"Expired: nothing, until `context-mcp trust` approves {', '.join(sorted(stated))}."
    settings = config.upkeep
    now = time.time()
    days = settings.ledger_days
    if "upkeep.ledger_days" not in stated:  # The default must not cut a longer `retention_days` short.
        days = max(days, config.retention_days)
    with workspace.store.transaction() as connection:
        events = upkeep.events_before(connection, now - settings.event_days * _DAY_SECONDS, settings.max_rows)
        for memory_id in events:
            memories.delete(connection, memory_id)
    before = now - days * _DAY_SECONDS
    rows = 0
    while time.monotonic() < deadline:  # In batches, so that other writers get their turn.
        with workspace.store.transaction() as connection:
            deleted = usage.delete_before(connection, upkeep.batch_end(connection, before, _BATCH_ROWS))
        rows += deleted
        if not deleted:
            break
    return f"Expired: {counted(len(events), 'event')} and {counted(rows, 'ledger row')}."
