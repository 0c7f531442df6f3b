"""Decide whether the tree covers a task at all.

A logistic model over five observations. Its coefficients were fitted across trees from 5 to 800 documents, in three
languages, and checked on each tree with that tree left out of the fit.
"""

import math
from collections.abc import Sequence

from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query, Word
from context_mcp.routing.weights import Signal
from context_mcp.tree.snapshot import Tree

_CANDIDATES = 20
_LARGE_SECTIONS = 8000  # Past this, a tree already holds nearly every common word.


def is_covered(tree: Tree, query: Query, candidates: Sequence[Candidate], triggers: Sequence[Trigger]) -> bool:
    """Say whether the tree seems to cover the task. `candidates` are scored, and sorted best first.

    It does if a declared phrase matches whole, or one section holds every distinctive word. Otherwise the model
    decides.
    """
    if any(trigger.whole for trigger in triggers):
        return True
    distinctive = {id(word): word for word in query.words if word.is_distinctive}
    best = candidates[:_CANDIDATES]
    if not distinctive or not best:
        # "Getting started" is made of common words, and is a heading all the same.
        asked = {word.terms[0] for word in query.words}
        return len(asked) > 1 and any(asked == set(candidate.section.heading.split()) for candidate in best)
    total = sum(map(_share, distinctive.values()))
    found = []
    for candidate in best:
        words = (query.known[index] for index in candidate.matched)
        found.append([word for word in words if id(word) in distinctive])
    together = max(found, key=lambda words: sum(map(_share, words)))
    is_whole = len(together) == len(distinctive) and not any(word.corrected for word in together)
    if is_whole and (len(distinctive) > 1 or len(query.wording) == 1):
        return True
    heading_terms: set[str] = set()
    for candidate in best:
        section = candidate.section
        heading_terms.update(f"{section.heading}{section.context}{section.about}".split())
    in_headings = sum(_share(word) for word in distinctive.values() if not heading_terms.isdisjoint(word.terms))
    usual = math.log(2 + math.sqrt(min(tree.section_count, _LARGE_SECTIONS)))
    familiar = sum(_share(word) * min(1.0, math.log(1 + word.sections) / usual) for word in distinctive.values())
    proximity = max(candidate.signals[Signal.PROXIMITY] for candidate in best)
    log_odds = (
        3.6 * math.log(1 + sum(map(_share, together)))  # How many of its words one section holds.
        + 2.8 * in_headings / total  # Whether they are in headings, paths and descriptions.
        + 2.9 * familiar / total  # Whether the tree uses them often.
        + 2.6 * min(1.0, 5 * proximity)  # Whether they stand side by side.
        - 1.2 * math.log(min(tree.section_count, _LARGE_SECTIONS))  # A larger tree matches more by chance,
        - 0.6 * math.log(max(1.0, total / 5))  # and so does a longer task.
    )
    return log_odds > -1.65


def _share(word: Word) -> float:
    """Return how much of the task a word is. Unspaced scripts are read as overlapping bigrams, which count less."""
    return word.weight * (0.7 if word.text >= "\u0e00" else 1.0)
