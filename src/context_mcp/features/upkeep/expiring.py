"""Expire old events and ledger rows."""

import time

from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.store import memories, upkeep, usage

_DAY_SECONDS = 86_400
_BATCH_ROWS = 10_000
_LIFETIMES = {"upkeep.event_days", "upkeep.ledger_days", "retention_days"}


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
