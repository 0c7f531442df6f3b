"""Forget memories, and erase the copies that the ledger and the store's files hold."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.matching import best_matches
from context_mcp.features.memory.recall import named
from context_mcp.store import memories
from context_mcp.store.database import PATIENT_SECONDS

_OPENING_CHARACTERS = 40  # Enough to know a copy that was cut short.
_FEWEST_CHARACTERS = 8  # A shorter text occurs by chance, and would take unrelated payloads with it.


class Forgotten(NamedTuple):
    ids: list[str]
    payloads: int
    scrubbed: bool  # False while the write-ahead log may still hold the text.


def forget(workspace: Workspace, principal: str | None, ids: Sequence[str]) -> Forgotten:
    """Our own copies carry `memory:ID`. Those that came in as a task or a prompt are known by their opening."""
    with workspace.sender.ledger.writing(PATIENT_SECONDS) as connection:  # Takes in the spooled rows first.
        found = {memory.id: memory for memory in (named(connection, principal, one) for one in ids)}
        signs = [f"memory:{one}" for one in found]
        for memory in found.values():
            memories.delete(connection, memory.id)
            if len(opening := _folded(memory.text)[:_OPENING_CHARACTERS].rstrip(" .!?")) >= _FEWEST_CHARACTERS:
                signs.append(opening)
        pattern = re.compile("|".join(re.escape(_folded(sign)) for sign in signs))
        payloads = memories.erase_copies(
            connection,
            lambda text: bool(pattern.search(_folded(text))),
            lambda task: bool(task and best_matches(list(found.values()), task)),
        )
    return Forgotten(list(found), payloads, workspace.store.empty_log())


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
