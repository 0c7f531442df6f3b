"""Measure how well each of several trees fits a task, in a unit that is the same for all.

A tree's own scores cannot be compared with another's. They are shares of its best match, however poor, and a word is
worth less in a small tree, where nothing can be rare. So the best sections of each are scored again here, with each
word's rarity counted over all the trees together. A large tree's score is discounted a little, since it has more
chances to match by luck.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from context_mcp.routing.edition_choice import choose
from context_mcp.routing.inbound_links import follow_links
from context_mcp.routing.matching import Candidate, match_section
from context_mcp.routing.query import Query, Word, rarity, read_task
from context_mcp.routing.ranking import Ranking
from context_mcp.routing.weights import Signal, Weights
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.snapshot import Tree

_SECTIONS_COMPARED = 3
_SECTIONS_SAMPLED = 4
_SMALL_TREE_SECTIONS = 100  # Below this, a tree gains nothing more by being small.
_PLAIN_READING = Weights(typos=False, variants=0)


class Sample(NamedTuple):
    """What one tree has for a task: the task as that tree reads it, and a few of its best sections."""

    query: Query
    sections: Sequence[Candidate]
    section_count: int
    average_length: float  # Of a section, in terms.
    has_route: bool  # Whether one of its declared routes matches the task whole.

    @classmethod
    def of_ranking(cls, ranking: Ranking) -> "Sample":
        """Return the sample of a tree that has been ranked in full."""
        triggers = [*ranking.triggers.values(), *(ranked.trigger for ranked in ranking.experts)]
        return cls(
            ranking.query,
            sorted(ranking.sections, key=lambda found: -found.score)[:_SECTIONS_COMPARED],
            ranking.section_count,
            ranking.average_length,
            any(trigger and trigger.wins for trigger in triggers),
        )


def take_sample(tree: Tree, task: str) -> Sample:
    """Return a tree's sample for a small part of the cost of ranking it. Private files are left out."""
    wanted, task = choose(tree, task, "")
    tree = tree.narrowed(wanted)
    searcher = tree.view.searcher.without(tree.private_ids)
    query = read_task(tree, searcher, task, _PLAIN_READING)
    rows = tree.view.catalog.sections(searcher.best("section", query.boosts(), _SECTIONS_SAMPLED))
    sections = [
        Candidate(row_id, tree.by_id[file_of(row_id)], row)
        for row_id, row in rows.items()
        if file_of(row_id) in tree.by_id
    ]
    triggers = follow_links(tree, query).triggers.values() if tree.experts.routes else ()
    has_route = any(trigger.wins for trigger in triggers)
    return Sample(query, sections, tree.section_count, tree.average_length, has_route)


class Pool:
    """The rarity of a task's words in all the trees together, given the sample of each."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._section_count = 0
        self._holders: Counter[str] = Counter()
        for sample in samples:
            self._section_count += sample.section_count
            self._holders.update({word.text: word.sections for word in sample.query.words if not word.corrected})

    def holds(self, word: str) -> bool:
        """Return whether some tree has this form of one of the task's words."""
        return self._holders[word] > 0

    def reweigh(self, query: Query) -> Query:
        """Return one tree's query with the pool's rarities."""
        return query.with_rarities(self._rarity)

    def _rarity(self, word: Word) -> float:
        if word.corrected and self.holds(word.text):
            return 0.0  # It was no typo: another tree has the word as it was written.
        holders = max(word.sections, self._holders[word.text])
        return rarity(min(holders, self._section_count), self._section_count)

    def match(self, sample: Sample) -> float:
        """Return the score of the sample's best section by its words alone. Any sample will do."""
        query = self.reweigh(sample.query)
        scores = (sum(_raw_signals(found, query, sample).values()) for found in sample.sections)
        return max(scores, default=0.0) / _luck(sample)

    def fit(self, sample: Sample) -> float:
        """Return the score of a ranked tree's best section, with all of its signals, in the pool's unit."""
        query = self.reweigh(sample.query)
        scores = [0.0]
        for found in sample.sections:
            if found.signals[Signal.WORDS]:
                unit = _raw_signals(found, query, sample)[Signal.WORDS] / found.signals[Signal.WORDS]
                scores.append(unit * found.score)
        return max(scores) / _luck(sample)


def _luck(sample: Sample) -> float:
    """Return how the best of chance matches grows with a tree's size: as the root of its logarithm."""
    return math.sqrt(math.log(_SMALL_TREE_SECTIONS + sample.section_count))


def _raw_signals(found: Candidate, query: Query, sample: Sample) -> dict[Signal, float]:
    copy = Candidate(found.id, found.entry, found.section)  # Matching writes to its candidate.
    return match_section(copy, query, Weights(), sample.average_length)
