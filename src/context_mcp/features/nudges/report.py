"""How often each facet fired, and how often the agent then opened its policy."""

import json
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from context_mcp.core.workspace import Workspace
from context_mcp.store import nudges as stored
from context_mcp.store.database import Store
from context_mcp.store.ledger import READ

MINIMUM_FIRINGS = 10  # Fewer say too little to flag a facet.
MOST_PER_CONVERSATION = 3
_BATCH = 500
_WRITERS_TURN_SECONDS = 0.03


def nudge_report(workspace: Workspace) -> dict[str, Any]:
    """Return the JSON of `spend --nudges`: each configured facet, and each former one that is still retained."""
    config = workspace.config
    _catch_up(workspace.store)
    with workspace.store.transaction(write=False) as connection:
        yields = stored.yields(connection, time.time() - config.retention_days * 86_400)
    sections = {facet.name: facet.section for facet in config.nudges.facets}
    listed = {name: yields.get(name, stored.Yield()) for name in [*sections, *sorted(yields.keys() - sections.keys())]}
    facets = [
        {
            "name": name,
            "section": sections.get(name),
            "configured": name in sections,
            **totals._asdict(),
            "yield": round(totals.opened / totals.firings, 3) if totals.firings else None,
            "flags": _flags(totals.firings, totals.opened, totals.conversations),
        }
        for name, totals in listed.items()
    ]
    return {
        "facets": facets,
        "firings": sum(totals.firings for totals in yields.values()),
        "opened": sum(totals.opened for totals in yields.values()),
        "days": config.retention_days,
        "thresholds": {"minimum_firings": MINIMUM_FIRINGS, "most_per_conversation": MOST_PER_CONVERSATION},
    }


def _catch_up(store: Store) -> None:
    """Count what has happened since the last report, a few conversations at a time so that writers get their turn."""
    with store.transaction(write=False) as connection:
        owners, after_id, latest = stored.awaiting_count(connection)
    for start in range(0, len(owners), _BATCH):
        if start:
            time.sleep(_WRITERS_TURN_SECONDS)
        with store.transaction() as connection:
            for owner in owners[start : start + _BATCH]:
                firings = stored.pending_firings(connection, owner)
                openings = stored.openings(connection, owner, firings[0].at, after_id) if firings else ()
                stored.add_to_sums(connection, firings, set(_followed(firings, openings)))
    if latest:
        with store.transaction() as connection:
            stored.mark_counted(connection, latest)


def _followed(firings: list[stored.Firing], openings: Iterable[tuple[float, str, str]]) -> Iterator[str]:
    """Yield the uid of each firing whose policy was newly opened. Only a facet's latest firing gets the credit."""
    coming = firings[::-1]
    waiting: dict[str, stored.Firing] = {}
    for at, tool, sections in openings:
        while coming and coming[-1].at < at:
            firing = coming.pop()
            waiting[firing.facet] = firing
        seen = _ids(sections)
        for facet, firing in list(waiting.items()):
            # The ledger records a read by its path, and a page by its sections.
            wanted = (firing.path,) if tool == READ else _ids(firing.sections)
            if not seen.isdisjoint(wanted):
                del waiting[facet]
                if not firing.opened:
                    yield firing.uid
        if not (coming or waiting):
            return


@lru_cache(maxsize=4096)
def _ids(sections: str) -> frozenset[str]:
    return frozenset(json.loads(sections))


def _flags(firings: int, opened: int, conversations: int) -> list[str]:
    """Return the warnings that a facet's figures earn."""
    if firings < MINIMUM_FIRINGS:
        return []
    flags = []
    if firings > MOST_PER_CONVERSATION * conversations:
        flags.append("over-fires")
    if not opened:
        flags.append("yields nothing")
    return flags
