"""How well one section's terms match a query."""

from dataclasses import dataclass, field

from context_mcp.routing.query import Query
from context_mcp.routing.weights import Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import stem_of
from context_mcp.tree.index.records import IndexedFile, SectionRecord

_PASSAGE_TERMS = 25
_NEAR_TERMS = 4


@dataclass(eq=False)
class Candidate:
    id: int
    entry: IndexedFile
    section: SectionRecord
    matched: set[int] = field(default_factory=set)  # Places in the query's known words.
    signals: dict[str, float] = field(default_factory=dict)
    score: float = 0.0


def match(candidate: Candidate, query: Query, weights: Weights, average_length: float) -> None:
    """Fill in the signals that need only the section itself, in BM25's units."""
    section, position, words = candidate.section, query.position, query.known
    frequency = [0.0] * len(words)
    pairs: dict[int, float] = {}
    framing: set[int] = set()
    fields = (section.heading, weights.heading), (section.context, weights.context), (section.about, weights.about)
    for terms, weight in fields:
        hits = [(at, position[term]) for at, term in enumerate(terms.split()) if term in position]
        for word in {word for _, word in hits}:
            frequency[word] += weight
            framing.add(word)
        _note_pairs(hits, pairs)
    body = section.body.split()
    hits = [(at, position[term]) for at, term in enumerate(body) if term in position]
    dilution = 1 - weights.length + weights.length * max(len(body), average_length / 3) / average_length
    for _, word in hits:
        frequency[word] += 1 / dilution
    _note_pairs(hits, pairs)
    k = weights.saturation
    candidate.matched = {word for word, count in enumerate(frequency) if count}
    candidate.signals = {
        "words": sum(words[at].value * frequency[at] * (k + 1) / (frequency[at] + k) for at in candidate.matched),
        "proximity": weights.proximity
        * sum(near * (words[at].value + words[at + 1].value) / 2 for at, near in pairs.items()),
        # It gives back what length took. In a short section it would only count the words twice.
        "passage": weights.passage * (1 - 1 / dilution) * _best_passage(hits, framing, query) if dilution > 1 else 0.0,
    }


def _note_pairs(hits: list[tuple[int, int]], pairs: dict[int, float]) -> None:
    """Record how close each two neighbours of the query come in the text: 1 as a phrase, less when merely near."""
    last_seen: dict[int, int] = {}
    for at, word in hits:
        for pair, other, in_order in ((word - 1, word - 1, True), (word, word + 1, False)):
            if other in last_seen and (gap := at - last_seen[other]) <= _NEAR_TERMS:
                pairs[pair] = max(pairs.get(pair, 0.0), 1.0 if in_order and gap == 1 else 0.5)
        last_seen[word] = at


def _best_passage(hits: list[tuple[int, int]], framing: set[int], query: Query) -> float:
    """The most of the query that one stretch of text adds to its headings. A lone word is no passage."""
    inside = dict.fromkeys(framing, 1)
    best = total = 0.0
    first = 0
    for at, word in hits:
        inside[word] = inside.get(word, 0) + 1
        if inside[word] == 1:
            total += query.known[word].value
        while hits[first][0] <= at - _PASSAGE_TERMS:
            left = hits[first][1]
            inside[left] -= 1
            if not inside[left]:
                total -= query.known[left].value
            first += 1
        if total > best and sum(map(bool, inside.values())) > len(framing) + 1:
            best = total
    return best


def match_title(candidate: Candidate, query: Query) -> float:
    """How much of the heading, and of the file's name, the task accounts for: whether this is all that it is about."""
    entry = candidate.entry
    names = set(candidate.section.heading.split()), set(analyse(stem_of(entry.path), entry.language).split())
    return sum(len(name & query.position.keys()) / (len(name) + 0.75) for name in names)


def match_document(terms: str, query: Query, average_length: float) -> float:
    """BM25 over a whole document's terms."""
    terms = f" {terms}"
    k = 2.0 * (0.4 + 0.6 * terms.count(" ") / average_length)
    counts = ((word, sum([terms.count(f" {term} ") for term in word.terms])) for word in query.known)
    return sum(word.value * count / (count + k) for word, count in counts)
