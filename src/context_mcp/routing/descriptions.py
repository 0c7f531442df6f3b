"""Match a task against what each expert says that it is for.

A word's rarity is taken among the experts: one that every description uses cannot choose between them.
"""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import pairwise

from context_mcp.routing.query import Query, rarity
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.index.catalog import first_id
from context_mcp.tree.snapshot import Tree


def match_descriptions(tree: Tree, query: Query) -> dict[str, float]:
    """From 0 to 1, by the expert's scope."""
    postings, count = _postings(tree)
    scores: dict[str, float] = defaultdict(float)
    attainable = 0.0
    singles = [(word.terms, word.weight) for word in query.known]
    phrases = [([f"{one.terms[0]} {two.terms[0]}"], min(one.weight, two.weight)) for one, two in pairwise(query.known)]
    for terms, weight in (*singles, *(phrase for phrase in phrases if phrase[0][0] in postings)):
        holders = {scope: share for term in terms for scope, share in postings.get(term, {}).items()}
        value = weight * rarity(max(1, len(holders)), count)
        attainable += value
        for scope, share in holders.items():
            scores[scope] += value * share
    # The best description earns full marks only if it answers a fair part of the task.
    unit = max((*scores.values(), attainable / 3))
    return {scope: score / unit for scope, score in scores.items()}


@lru_cache(maxsize=2)
def _postings(tree: Tree) -> tuple[dict[str, dict[str, float]], int]:
    """Each term's saturated frequency in each description, and the number of descriptions."""
    experts = [one for one in tree.experts if one.manifest] if tree.experts.declared else []
    entries = {one.scope: tree.original(one.manifest) or tree.files[one.manifest] for one in experts}
    openings = tree.view.catalog.sections(first_id(entry.id) for entry in entries.values())
    described = {}
    for expert in experts:
        entry = entries[expert.scope]
        about = opening.about if (opening := openings.get(first_id(entry.id))) else ""
        described[expert.scope] = (analyse(expert.name) + (about or analyse(entry.summary, entry.language))).split()
    average = sum(map(len, described.values())) / max(1, len(described)) or 1.0
    postings: dict[str, dict[str, float]] = defaultdict(dict)
    for scope, terms in described.items():
        k = 1.2 * (0.6 + 0.4 * len(terms) / average)
        for term, frequency in Counter((*terms, *map(" ".join, pairwise(terms)))).items():
            postings[term][scope] = frequency / (frequency + k)
    return dict(postings), max(1, len(described))
