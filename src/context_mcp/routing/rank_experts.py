"""Rank the experts, from their sections' scores and what they declare."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query, rarity
from context_mcp.routing.weights import Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import name_of
from context_mcp.tree.experts import Expert, Experts
from context_mcp.tree.index.catalog import first_id
from context_mcp.tree.snapshot import Tree

_WINNING = 3.0  # More than text and description can earn, so that a declared route is obeyed.
_FLOOR = 0.6  # Of the best score: a weaker expert is noise.


class Claims(NamedTuple):
    """What speaks for each expert, by its scope, besides its sections."""

    described: Mapping[str, float]
    triggers: Mapping[str, Trigger]
    owning: Sequence[str]  # They own files that are about to be touched.


class RankedExpert(NamedTuple):
    expert: Expert
    score: float
    trigger: Trigger | None
    owns_files: bool


def rank_experts(
    experts: Experts, candidates: Sequence[Candidate], claims: Claims, weights: Weights
) -> list[RankedExpert]:
    """`candidates` come best first."""
    earned: dict[str, list[float]] = defaultdict(list)
    for candidate in candidates:
        if expert := experts.owner(candidate.entry.path):
            shared = candidate.signals["description"] + candidate.signals["route"] * (expert.scope in claims.triggers)
            earned[expert.scope].append(candidate.score - shared)
    scores = {}
    for scope in {*earned, *claims.triggers, *claims.owning}:
        best, *rest = earned.get(scope) or [0.0]
        trigger = claims.triggers.get(scope)
        # One lucky section is what a large expert has for any task.
        following = sum(rest[:3]) / 3 if experts.by_scope[scope].manifest != scope or len(rest) > 2 else best * 0.7
        scores[scope] = (
            (1 - weights.depth) * best
            + weights.depth * following
            + 3 * weights.description * claims.described.get(scope, 0.0)
            + weights.route * (trigger.strength + _WINNING * trigger.wins if trigger else 0.0)
            + 3 * weights.files * (scope in claims.owning)
        )
    for scope in list(scores) if weights.nested else ():
        # A skill inside a skill is a step of the outer one, which is where a client enters.
        expert = experts.by_scope[scope]
        while (outer := experts.parent(expert)) and _is_skill(expert) and _is_skill(outer):
            scores[outer.scope], expert = max(scores.get(outer.scope, 0.0), scores[scope]), outer
    unforced = (
        score - weights.route * _WINNING * (scope in claims.triggers and claims.triggers[scope].wins)
        for scope, score in scores.items()
    )
    floor = _FLOOR * max((*unforced, *(0.6 * one.score for one in candidates[:1])), default=0.0)
    ranked = (
        RankedExpert(experts.by_scope[scope], round(score, 9), claims.triggers.get(scope), scope in claims.owning)
        for scope, score in scores.items()
        if score >= floor > 0 or scope in claims.owning
    )
    return sorted(ranked, key=lambda one: (-one.score, one.expert.scope))


def _is_skill(expert: Expert) -> bool:
    return name_of(expert.manifest).lower() == "skill.md"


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
