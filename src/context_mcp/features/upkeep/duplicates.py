"""Propose merges of memories that say the same, and make them. A proposal names ids, and never text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from context_mcp.base.errors import RefusedError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.api import supersede
from context_mcp.features.upkeep.proposal import Proposal, key
from context_mcp.features.upkeep.run_context import Trial
from context_mcp.store import memories
from context_mcp.store.memories import Memory
from context_mcp.tree.analyzer import analyse, language_of

_MOST_COMPARED = 2000
_SHARE = 0.75
_DECISIVE = re.compile(r"\d+|\b(?:not|no|never|without|before|after)\b|n['’]t\b")


def propose_merges(workspace: Workspace, trial: Trial) -> Proposal | None:
    with workspace.store.transaction(write=False) as connection:
        known = [one for one in memories.every(connection, workspace.locations.user) if one.status == "open"]
    if len(known) > _MOST_COMPARED:
        trial.left_out.append(f"Only the latest {_MOST_COMPARED:,} memories were compared.")

    def make(pairs: list[tuple[str, str]]) -> Proposal:
        evidence = [f"memory:{one} says nothing that memory:{kept} does not; `page` shows each." for one, kept in pairs]
        title = f"Merge {counted(len(pairs), 'duplicate memory', 'duplicate memories')}"
        return Proposal("memories", title, evidence, [_key(pair) for pair in pairs], merges=pairs)

    pairs = [pair for pair in _duplicates(known[:_MOST_COMPARED]) if not trial.is_dismissed(_key(pair))]
    return trial.bundle(pairs, make, "a later run offers the other merges")


def merge(workspace: Workspace, pairs: Sequence[Sequence[str]]) -> None:
    with workspace.store.transaction() as connection:
        for pair in pairs:
            duplicate, kept = (memories.find(connection, workspace.locations.user, one) for one in pair)
            if not (duplicate and kept and duplicate.status == kept.status == "open"):
                raise RefusedError(
                    f"memory:{pair[0]} or memory:{pair[1]} is no longer open, so nothing was merged. "
                    "`context-mcp upkeep --force` proposes afresh."
                )
            importance, mentions = max(kept.importance, duplicate.importance), kept.mentions + duplicate.mentions
            memories.save(connection, kept._replace(importance=importance, mentions=mentions))
            supersede(connection, [duplicate], kept)


def _key(pair: tuple[str, str]) -> str:
    return key("merge", *sorted(pair))


def _duplicates(known: list[Memory]) -> Iterator[tuple[str, str]]:
    """The fuller one stays, or else the newer. Owners, audiences, numbers and negations must all agree."""
    worded = [(one, frozenset(analyse(one.text, language_of(one.text)).split())) for one in known]
    staying: dict[object, list[tuple[str, frozenset[str]]]] = defaultdict(list)
    for one, words in sorted(worded, key=lambda pair: -len(pair[1])):
        alike = staying[one.kind, one.principal, one.shared, one.agent, *_DECISIVE.findall(one.text.lower())]
        kept = next((id_ for id_, theirs in alike if len(words) >= _SHARE * len(theirs) and words <= theirs), None)
        if kept and words:
            yield one.id, kept
        else:
            alike.append((one.id, words))
