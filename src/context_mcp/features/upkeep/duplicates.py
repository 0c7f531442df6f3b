"""Propose merges of memories that say the same thing, and make them. A proposal names ids, and never shows text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from context_mcp.base.errors import RefusedError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.api import supersede
from context_mcp.features.upkeep.proposal import Proposal, fix_key
from context_mcp.features.upkeep.run_context import RunContext
from context_mcp.store import memories
from context_mcp.store.memories import Memory
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.languages import language_of

_MOST_COMPARED = 2000
_SHARE = 0.75  # Of the fuller memory's words, which a duplicate must have.
_DECISIVE = re.compile(r"\d+|\b(?:not|no|never|without|before|after)\b|n['’]t\b")


def propose_merges(workspace: Workspace, run: RunContext) -> Proposal | None:
    """Propose merging the local user's duplicate memories. Returns None if there are none."""
    with workspace.store.transaction(write=False) as connection:
        known = [memory for memory in memories.every(connection, workspace.locations.user) if memory.status == "open"]
    if len(known) > _MOST_COMPARED:
        run.left_out.append(f"Only the latest {_MOST_COMPARED:,} memories were compared.")

    def make(pairs: list[tuple[str, str]]) -> Proposal:
        evidence = [
            f"memory:{duplicate} says nothing that memory:{kept} does not; `page` shows each."
            for duplicate, kept in pairs
        ]
        title = f"Merge {counted(len(pairs), 'duplicate memory', 'duplicate memories')}"
        return Proposal("memories", title, evidence, [_key(pair) for pair in pairs], merges=pairs)

    pairs = [pair for pair in _duplicates(known[:_MOST_COMPARED]) if not run.is_dismissed(_key(pair))]
    return run.propose(pairs, make, "a later run offers the other merges")


def merge_memories(workspace: Workspace, pairs: Sequence[Sequence[str]]) -> None:
    """Supersede the first memory of each pair by the second, in one transaction. Both must still be open."""
    with workspace.store.transaction() as connection:
        for pair in pairs:
            duplicate, kept = (memories.find(connection, workspace.locations.user, memory_id) for memory_id in pair)
            if not (duplicate and kept and duplicate.status == kept.status == "open"):
                raise RefusedError(
                    f"memory:{pair[0]} or memory:{pair[1]} is no longer open, so nothing was merged. "
                    "`context-mcp upkeep --force` proposes afresh."
                )
            importance = max(kept.importance, duplicate.importance)
            mentions = kept.mentions + duplicate.mentions
            memories.save(connection, kept._replace(importance=importance, mentions=mentions))
            supersede(connection, [duplicate], kept)


def _key(pair: tuple[str, str]) -> str:
    return fix_key("merge", *sorted(pair))


def _duplicates(known: list[Memory]) -> Iterator[tuple[str, str]]:
    """Yield the ids of each duplicate and of the memory that stays, which is the fuller one, or else the newer.

    Two memories are compared only if their kinds, owners, audiences, numbers and negations all agree.
    """
    worded = [(memory, frozenset(analyse(memory.text, language_of(memory.text)).split())) for memory in known]
    staying: dict[object, list[tuple[str, frozenset[str]]]] = defaultdict(list)
    for memory, words in sorted(worded, key=lambda pair: -len(pair[1])):
        alike = staying[
            memory.kind, memory.principal, memory.shared, memory.agent, *_DECISIVE.findall(memory.text.lower())
        ]
        kept = next(
            (other_id for other_id, theirs in alike if len(words) >= _SHARE * len(theirs) and words <= theirs), None
        )
        if kept and words:
            yield memory.id, kept
        else:
            alike.append((memory.id, words))
