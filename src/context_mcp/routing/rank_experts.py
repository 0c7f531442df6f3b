"""Rank the experts, from their sections' scores and what they declare."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.weights import Weights
from context_mcp.tree.conventions import name_of
from context_mcp.tree.experts import Expert, Experts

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
