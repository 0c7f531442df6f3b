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
    """Every configured facet, and every former one that fired within the ledger's retention."""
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
            **one._asdict(),
            "yield": round(one.opened / one.firings, 3) if one.firings else None,
            "flags": _flags(one.firings, one.opened, one.conversations),
        }
        for name, one in listed.items()
    ]
    return {
        "facets": facets,
        "firings": sum(one.firings for one in yields.values()),
        "opened": sum(one.opened for one in yields.values()),
        "days": config.retention_days,
        "thresholds": {"minimum_firings": MINIMUM_FIRINGS, "most_per_conversation": MOST_PER_CONVERSATION},
    }


def _catch_up(store: Store) -> None:
    """Count what has happened since the last report, a few conversations at a time so that writers get their turn."""
    with store.transaction(write=False) as connection:
        owners, after_id, latest = stored.awaiting_count(connection)
    for start in range(0, len(owners), _BATCH):
        time.sleep(_WRITERS_TURN_SECONDS * bool(start))
        with store.transaction() as connection:
            for owner in owners[start : start + _BATCH]:
                firings = stored.standing(connection, owner)
                openings = stored.openings(connection, owner, firings[0].at, after_id) if firings else ()
                stored.count(connection, firings, set(_followed(firings, openings)))
    if latest:
        with store.transaction() as connection:
            stored.mark_counted(connection, latest)


def _followed(firings: list[stored.Firing], openings: Iterable[tuple[float, str, str]]) -> Iterator[str]:
    """The uid of each firing newly followed. An opening credits only a facet's latest firing before it."""
    coming, waiting = firings[::-1], {}
    for at, tool, sections in openings:
        while coming and coming[-1].at < at:
            firing = coming.pop()
            waiting[firing.facet] = firing
        seen = _ids(sections)
        for facet, firing in list(waiting.items()):
            if firing.path in seen if tool == READ else not seen.isdisjoint(_ids(firing.sections)):
                del waiting[facet]
                if not firing.opened:
                    yield firing.uid
        if not (coming or waiting):
            return


@lru_cache(maxsize=4096)
def _ids(sections: str) -> frozenset[str]:
    return frozenset(json.loads(sections))


def _flags(firings: int, opened: int, conversations: int) -> list[str]:
    if firings < MINIMUM_FIRINGS:
        return []
    return ["over-fires"] * (firings > MOST_PER_CONVERSATION * conversations) + ["yields nothing"] * (not opened)
