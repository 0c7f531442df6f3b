"""Rank the experts for a task, by their sections' scores, their descriptions and their declared routes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query, rarity
from context_mcp.routing.weights import Signal, Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import name_of
from context_mcp.tree.experts import Expert, Experts
from context_mcp.tree.index.catalog import first_id
from context_mcp.tree.snapshot import Tree

_WINNING_BONUS = 3.0  # More than text and description can earn, so that a declared route is obeyed.
_FLOOR = 0.6  # Of the best score: a weaker expert is noise.
_known_postings: WeakKeyDictionary[Tree, tuple[dict[str, dict[str, float]], int]] = WeakKeyDictionary()


class Claims(NamedTuple):
    """The evidence for each expert apart from its sections. Experts are named by their scopes."""

    described: Mapping[str, float]
    triggers: Mapping[str, Trigger]
    owning: Sequence[str]  # They own files that are about to be touched.


class RankedExpert(NamedTuple):
    """An expert with its score, the declared route that matched, and whether it owns one of `files`."""

    expert: Expert
    score: float
    trigger: Trigger | None
    owns_files: bool


def rank_experts(
    experts: Experts, candidates: Sequence[Candidate], claims: Claims, weights: Weights
) -> list[RankedExpert]:
    """Return the experts that score well enough to show, best first. `candidates` must be sorted best first."""
    section_scores = _section_scores(experts, candidates, claims)
    scores = {}
    for scope in {*section_scores, *claims.triggers, *claims.owning}:
        scores[scope] = _expert_score(experts.by_scope[scope], section_scores.get(scope, [0.0]), claims, weights)
    if weights.nested:
        _raise_outer_skills(experts, scores)
    floor = _lowest_score_shown(scores, candidates, claims, weights)
    ranking = [
        RankedExpert(experts.by_scope[scope], round(score, 9), claims.triggers.get(scope), scope in claims.owning)
        for scope, score in scores.items()
        if score >= floor > 0 or scope in claims.owning
    ]
    return sorted(ranking, key=lambda ranked: (-ranked.score, ranked.expert.scope))


def _section_scores(experts: Experts, candidates: Sequence[Candidate], claims: Claims) -> dict[str, list[float]]:
    """Group the sections' scores by expert, less the signals that a section only inherits from its expert."""
    scores: dict[str, list[float]] = defaultdict(list)
    for candidate in candidates:
        if expert := experts.owner(candidate.entry.path):
            inherited = candidate.signals[Signal.DESCRIPTION]
            if expert.scope in claims.triggers:
                inherited += candidate.signals[Signal.ROUTE]
            scores[expert.scope].append(candidate.score - inherited)
    return scores


def _expert_score(expert: Expert, section_scores: list[float], claims: Claims, weights: Weights) -> float:
    best, *rest = section_scores
    # A large expert has one lucky section for any task, so the next three count too. A lone file may not have three.
    is_short_file = expert.manifest == expert.scope and len(rest) < 3
    following = best * 0.7 if is_short_file else sum(rest[:3]) / 3
    score = (1 - weights.depth) * best + weights.depth * following
    score += 3 * weights.description * claims.described.get(expert.scope, 0.0)
    if trigger := claims.triggers.get(expert.scope):
        bonus = _WINNING_BONUS if trigger.wins else 0.0
        score += weights.route * (trigger.strength + bonus)
    if expert.scope in claims.owning:
        score += 2 * weights.files
    return score


def _raise_outer_skills(experts: Experts, scores: dict[str, float]) -> None:
    """Give a skill at least the score of any skill inside it, since a client enters by the outer one."""
    for scope in list(scores):
        expert = experts.by_scope[scope]
        outer = experts.parent(expert)
        while outer and _is_skill(expert) and _is_skill(outer):
            scores[outer.scope] = max(scores.get(outer.scope, 0.0), scores[scope])
            expert = outer
            outer = experts.parent(expert)


def _lowest_score_shown(
    scores: dict[str, float], candidates: Sequence[Candidate], claims: Claims, weights: Weights
) -> float:
    """Return a share of the best score. A winning route's bonus is not counted, or it would hide every other expert."""
    rivals = []
    for scope, score in scores.items():
        has_won = scope in claims.triggers and claims.triggers[scope].wins
        rivals.append(score - weights.route * _WINNING_BONUS if has_won else score)
    if candidates:
        rivals.append(0.6 * candidates[0].score)
    return _FLOOR * max(rivals, default=0.0)


def _is_skill(expert: Expert) -> bool:
    return name_of(expert.manifest).lower() == "skill.md"


def match_descriptions(tree: Tree, query: Query) -> dict[str, float]:
    """Score each expert's description against the query, from 0 to 1. The result is keyed by scope.

    A word's rarity is measured among the descriptions: a word that all of them use cannot choose between them.
    """
    if tree not in _known_postings:
        _known_postings[tree] = _postings(tree)
    postings, count = _known_postings[tree]
    scores: dict[str, float] = defaultdict(float)
    attainable = 0.0
    searched = [(word.terms, word.weight) for word in query.known]
    for first, second in pairwise(query.known):
        phrase = f"{first.terms[0]} {second.terms[0]}"
        if phrase in postings:
            searched.append(([phrase], min(first.weight, second.weight)))
    for terms, weight in searched:
        holders = {scope: share for term in terms for scope, share in postings.get(term, {}).items()}
        value = weight * rarity(max(1, len(holders)), count)
        attainable += value
        for scope, share in holders.items():
            scores[scope] += value * share
    # The best description earns full marks only if it answers a fair part of the task.
    unit = max((*scores.values(), attainable / 3))
    return {scope: score / unit for scope, score in scores.items()}


def _postings(tree: Tree) -> tuple[dict[str, dict[str, float]], int]:
    """Return each term's saturated frequency in each expert's description, and the number of descriptions."""
    experts = [expert for expert in tree.experts if expert.manifest] if tree.experts.declared else []
    entries = {expert.scope: tree.original(expert.manifest) or tree.files[expert.manifest] for expert in experts}
    openings = tree.view.catalog.sections(first_id(entry.id) for entry in entries.values())
    described = {}
    for expert in experts:
        entry = entries[expert.scope]
        opening = openings.get(first_id(entry.id))
        about = opening.about if opening else ""
        described[expert.scope] = (analyse(expert.name) + (about or analyse(entry.summary, entry.language))).split()
    average = sum(map(len, described.values())) / max(1, len(described)) or 1.0
    postings: dict[str, dict[str, float]] = defaultdict(dict)
    for scope, terms in described.items():
        k = 1.2 * (0.6 + 0.4 * len(terms) / average)
        for term, frequency in Counter((*terms, *map(" ".join, pairwise(terms)))).items():
            postings[term][scope] = frequency / (frequency + k)
    return dict(postings), max(1, len(described))
