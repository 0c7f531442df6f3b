"""Make one answer of the answers of several trees."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.routing.answer import Answer, FoundExpert, FoundSection
from context_mcp.routing.ranking import MOST_EXPERTS
from context_mcp.routing.selection import MOST_QUOTED, MOST_SECTIONS
from context_mcp.routing.sources.fit import Pool, Sample
from context_mcp.tree.analyzer import forms_of

ROOT_FAVOUR = 1.3  # A task is likelier to be about the repository, so a source must fit clearly better to lead.
NAMED_FAVOUR = 1.8
_ROUTE_FAVOUR = 1.3  # A declared route matches the task whole.
_UNCOVERED = 0.6  # What is left of the fit of a tree that does not seem to cover the task.
# Within a tree, the fifth section often scores three quarters of the first. Between trees, that much is a wide gap.
_SHARPNESS = 2.0
_LEAST_WEIGHT = 0.25  # A tree that weighs less than this, where the best weighs 1, adds nothing.
_LEAST_WEIGHT_FOR_EXPERTS = 0.6


class TreeAnswer(NamedTuple):
    """One tree's answer, with its ids qualified, and what is needed to compare it with the others."""

    answer: Answer
    sample: Sample
    favour: float  # Multiplies its fit.
    routes_bind: bool = True  # Whether a declared route earns it a favour, beyond what it adds to a score.


def merge(root: TreeAnswer, sources: Sequence[TreeAnswer], pool: Pool) -> Answer:
    """Return the best sections and experts of all the trees. The order within each tree is kept."""
    trees = [root, *sources]
    weights = _weights(trees, pool)
    weighted = sorted(zip(weights, trees, strict=True), key=lambda pair: -pair[0])
    leader = weighted[0][1].answer
    lists = [_rescored(tree.answer, weight, pool) for weight, tree in weighted if weight >= _LEAST_WEIGHT]
    sections = _without_copies(list(heapq.merge(*lists, key=lambda section: -section.score)))[:MOST_QUOTED]
    shown = {section.source for section in sections[:MOST_SECTIONS]}
    experts = [
        (weight, tree.answer)
        for weight, tree in weighted
        if weight >= _LEAST_WEIGHT_FOR_EXPERTS
        and (tree.answer is leader or any(found.source in shown for found in tree.answer.experts))
        and tree.answer.experts_are_declared == leader.experts_are_declared
    ]
    answers = [tree.answer for tree in trees]
    return leader._replace(
        results=sections[:MOST_SECTIONS],
        further=sections[MOST_SECTIONS:],
        experts=_best_experts(experts),
        overview=[] if leader.confident else root.answer.overview,
        indexing=any(answer.indexing for answer in answers),
        embedding=any(answer.embedding for answer in answers),
        history=root.answer.history,
        unknown_words=[word for word in leader.unknown_words if _is_in_no_tree(word, answers, pool)],
        texts={path: text for answer in answers for path, text in answer.texts.items()},
    )


def _weights(trees: Sequence[TreeAnswer], pool: Pool) -> list[float]:
    """Return what each tree's best section is worth, where the best of all is worth 1. The root comes first."""
    fits = []
    for tree in trees:
        fit = pool.fit(tree.sample) * tree.favour * (1.0 if tree.answer.confident else _UNCOVERED)
        fits.append(fit * _ROUTE_FAVOUR if tree.sample.has_route and tree.routes_bind else fit)
    leader = trees[fits.index(max(fits))]
    if trees[0].sample.has_route and leader.sample.has_route and leader.favour <= ROOT_FAVOUR:
        fits[0] = max(fits)  # Where both declare a route for the task, the repository's is the one that binds.
    if not any(fits):  # No word matched, so whatever was found was found by meaning, or by the caller's files.
        return [1.0 if tree.answer.results else 0.0 for tree in trees]
    return [(fit / max(fits)) ** _SHARPNESS for fit in fits]


def _rescored(answer: Answer, weight: float, pool: Pool) -> list[FoundSection]:
    """Return an answer's sections, with scores of which the best is `weight`, and words valued as in the pool."""
    scale = weight / (max((section.score for section in answer.all_results), default=0.0) or 1.0)
    query = pool.reweigh(answer.query)
    return [
        section._replace(
            score=section.score * scale,
            signals={signal: value * scale for signal, value in section.signals.items()},
            query=query,
            leads_part=section.leads_part and weight == 1,
        )
        for section in answer.all_results
    ]


def _without_copies(sections: list[FoundSection]) -> list[FoundSection]:
    """Drop a section whose text a better one of another tree has word for word."""
    holders: dict[str, str] = {}
    return [found for found in sections if holders.setdefault(found.text.strip(), found.source) == found.source]


def _best_experts(answers: list[tuple[float, Answer]]) -> list[FoundExpert]:
    """Return the best experts of these answers, each of which comes with its tree's weight."""
    scored = [
        (weight * found.ranked.score / (answer.experts[0].ranked.score or 1.0), found)
        for weight, answer in answers
        for found in answer.experts
    ]
    return [found for _, found in sorted(scored, key=lambda pair: -pair[0])[:MOST_EXPERTS]]


def _is_in_no_tree(word: str, answers: Sequence[Answer], pool: Pool) -> bool:
    """Return whether a word or a string that the leading tree lacks is in no other either."""
    forms = forms_of(word)
    is_one_word = len(forms) == 1
    return all(word in answer.unknown_words for answer in answers) and not (is_one_word and pool.holds(forms[0]))
