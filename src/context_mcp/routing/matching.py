"""Measure how well the terms of one section, title or document match a query."""

from functools import lru_cache

from context_mcp.routing.code_links import CodeLink
from context_mcp.routing.query import Query
from context_mcp.routing.weights import Signal, Signals, Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import stem_of
from context_mcp.tree.index.records import IndexedFile, SectionRecord

_PASSAGE_TERMS = 25
_NEAR_TERMS = 4


class Candidate:
    """A section that is being scored. `id` is its row in the index, and `score` is the sum of `signals`."""

    def __init__(self, row_id: int, entry: IndexedFile, section: SectionRecord) -> None:
        self.id = row_id
        self.entry = entry
        self.section = section
        self.matched: set[int] = set()  # Indexes into `Query.known` of the words it holds.
        self.signals: Signals = {}
        self.score = 0.0
        self.leads_part = False  # Whether it is the best for a part of the task that better sections leave out.
        self.link: CodeLink | None = None  # The evidence that it describes the files that were asked about.


def match_section(candidate: Candidate, query: Query, weights: Weights, average_length: float) -> Signals:
    """Return the raw signals that depend only on the section's own terms, and set `candidate.matched`.

    `average_length` is the mean number of terms in a section of the tree.
    """
    section = candidate.section
    words = query.known
    frequency = [0.0] * len(words)
    pairs: dict[int, float] = {}
    heading_words: set[int] = set()
    fields = (section.heading, weights.heading), (section.context, weights.context), (section.about, weights.about)
    for terms, weight in fields:
        hits, _ = query.hits_in(terms)
        if not hits:
            continue
        for word in {word for _, word in hits}:
            frequency[word] += weight
            heading_words.add(word)
        _note_pairs(hits, pairs)
    hits, length = query.hits_in(section.body)
    dilution = 1 - weights.length + weights.length * max(length, average_length / 3) / average_length
    for _, word in hits:
        frequency[word] += 1 / dilution
    _note_pairs(hits, pairs)
    k = weights.saturation
    candidate.matched = {word for word, count in enumerate(frequency) if count}
    word_score = sum(words[at].value * frequency[at] * (k + 1) / (frequency[at] + k) for at in candidate.matched)
    proximity = sum(near * (words[at].value + words[at + 1].value) / 2 for at, near in pairs.items())
    passage = 0.0
    if dilution > 1 and len(candidate.matched) > len(heading_words) + 1:
        # This gives back what a long section lost for its length. In a short one it would count the words twice.
        passage = weights.passage * (1 - 1 / dilution) * _best_passage(hits, heading_words, query)
    return {Signal.WORDS: word_score, Signal.PROXIMITY: weights.proximity * proximity, Signal.PASSAGE: passage}


def _note_pairs(hits: list[tuple[int, int]], pairs: dict[int, float]) -> None:
    """Record in `pairs` how close neighbouring words of the query come: 1 as a phrase, 0.5 if merely near.

    Each hit is a position in the text, and the index of the query's word that stands there.
    """
    last_seen: dict[int, int] = {}
    for at, word in hits:
        if word - 1 in last_seen:
            gap = at - last_seen[word - 1]
            if gap == 1:
                pairs[word - 1] = 1.0
            elif gap <= _NEAR_TERMS:
                pairs.setdefault(word - 1, 0.5)
        if word + 1 in last_seen and at - last_seen[word + 1] <= _NEAR_TERMS:
            pairs.setdefault(word, 0.5)
        last_seen[word] = at


def _best_passage(hits: list[tuple[int, int]], heading_words: set[int], query: Query) -> float:
    """Return the greatest value of query words that one stretch of the body adds to those in the headings.

    A stretch must add at least two words.
    """
    values = [word.value for word in query.known]
    inside = [int(word in heading_words) for word in range(len(values))]  # How often the stretch holds each word.
    added = 0
    best = total = 0.0
    first = 0
    for at, word in hits:
        inside[word] += 1
        if inside[word] == 1:
            total += values[word]
            added += 1
        while hits[first][0] <= at - _PASSAGE_TERMS:
            left = hits[first][1]
            inside[left] -= 1
            if not inside[left]:
                total -= values[left]
                added -= 1
            first += 1
        if total > best and added > 1:
            best = total
    return best


def match_title(candidate: Candidate, query: Query) -> float:
    """Return the share of the heading's terms that are in the query, plus the same for the file's name."""
    entry = candidate.entry
    names = frozenset(candidate.section.heading.split()), _name_terms(entry.path, entry.language)
    return sum([len(name.intersection(query.position)) / (len(name) + 0.75) for name in names])


@lru_cache(maxsize=2000)
def _name_terms(path: str, language: str) -> frozenset[str]:
    return frozenset(analyse(stem_of(path), language).split())


def match_document(terms: str, query: Query, average_length: float) -> float:
    """Return the BM25 score of a document. `terms` holds its terms, each followed by a space."""
    terms = f" {terms}"
    k = 2.0 * (0.4 + 0.6 * terms.count(" ") / average_length)
    counts = ((word, sum([terms.count(f" {term} ") for term in word.terms])) for word in query.known)
    return sum(word.value * count / (count + k) for word, count in counts)
