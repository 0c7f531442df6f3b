"""Decide, for each section, whether it is worth the agent's attention unasked.

This is stricter than `route`'s confidence, which only tells a tree's subjects from other subjects. Most prompts that
need no document are on the subject: they answer the agent, or follow up on its work.

After a few plain rules comes a logistic model of whether a section is a right pointer. Its coefficients were fitted
on five trees of different kinds, and its observations chosen by how they did on a tree that was left out of the fit.
"""

import math

from context_mcp.features.leads.exclusions import Exclusions
from context_mcp.features.leads.prompts import subject_words
from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.routing.query import rarity
from context_mcp.routing.weights import Signal
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_within

FILES_WEIGHT = 0.3  # The files touched so far say less than those that an agent passes to `route` for a task.
_TOUCHED_BONUS = 0.7  # It doubles the odds. No labelled prompts came with files, so this was chosen, not fitted.
_LEAST_LOG_ODDS = -1.4
_MOST_LEADS = 2
_MOST_WHEN_EAGER = 3
_MOST_JUDGED = 4
# Every file of its kind has such a term in its path, so it names none of them.
_KINDS_OF_FILE = frozenset({"skill", "expert", "doc", "readm", "md"})


def choose_leads(answer: Answer, exclusions: Exclusions, *, eager: bool) -> list[FoundSection]:
    """Return the sections of one tree's answer to push. With `eager`, those are the best of any confident answer."""
    admitted = list(filter(exclusions.admits, answer.all_results))
    if answer.indexing:
        return []
    if eager:
        return admitted[:_MOST_WHEN_EAGER] if answer.confident else []
    return worth_pushing(answer, admitted)


def worth_pushing(answer: Answer, sections: list[FoundSection]) -> list[FoundSection]:
    """Return the one or two of an answer's `sections` that bear on the prompt; usually none."""
    fitting = [section for section in sections[:_MOST_JUDGED] if _is_about_prompt(answer, section)]
    fitting = [section for section in fitting if not _is_bare_heading(section)] or fitting
    odds = {section.id: _log_odds(answer, section) for section in fitting}
    fitting.sort(key=lambda section: -odds[section.id])
    return [section for section in fitting[:_MOST_LEADS] if odds[section.id] >= _LEAST_LOG_ODDS]


def objection(answer: Answer, section: FoundSection) -> str:
    """Return a sentence on why a section is not worth pushing, or an empty string if it is, taken by itself."""
    if not _is_about_prompt(answer, section):
        return "It shares too little of the prompt's subject: that takes two words, its name or a declared route."
    if _log_odds(answer, section) < _LEAST_LOG_ODDS:
        return "It is on the subject, but matches too weakly to be pushed unasked."
    return "It is only a heading." if _is_bare_heading(section) else ""


def _is_about_prompt(answer: Answer, section: FoundSection) -> bool:
    """Return whether a declared route leads here, or the section shares a subject with the prompt."""
    query = answer.query
    triggers = [section.trigger]
    triggers += (found.ranked.trigger for found in answer.experts if _is_in(section, found.ranked.expert.scope))
    if any(trigger and trigger.whole for trigger in triggers):
        return True
    subject = subject_words(query)
    held = [place for place in section.matched_words if query.known[place] in subject]
    if len(held) > 1:
        return True
    # One shared word is chance, unless it names the section or is an identifier.
    is_named = not _naming_words(answer, section).isdisjoint(held) and len(subject) <= 3
    if is_named or (held and section.signals.get(Signal.EXACT)):
        return True
    # A chore can have its own section, as "How we name branches" is for "what should I name the branch".
    heading = set(analyse(section.trail.rpartition(" > ")[2], section.entry.language).split())
    return len(heading) > 1 and heading <= query.position.keys()


def _naming_words(answer: Answer, section: FoundSection) -> set[int]:
    """Return the places of the prompt's words that name the section, in its headings or its path."""
    known = answer.query.known
    in_headings = analyse(section.trail, section.entry.language).split()
    only_in_path = _KINDS_OF_FILE.difference(in_headings)
    return {place for place in section.heading_words if only_in_path.isdisjoint(known[place].terms)}


def _is_bare_heading(section: FoundSection) -> bool:
    return section.text.startswith("#") and "\n" not in section.text.strip()


def _is_in(section: FoundSection, scope: str) -> bool:
    return is_within(section.entry.path, scope)


def _log_odds(answer: Answer, section: FoundSection) -> float:
    """Return the model's log odds that the section is a right pointer for the prompt."""
    query = answer.query
    rarest = rarity(1, answer.section_count)
    subject = subject_words(query)
    values = {place: min(1.0, word.weight) * word.rarity / rarest for place, word in enumerate(query.known)}
    held = sum(values[place] for place in section.matched_words if query.known[place] in subject)
    named = sum(values[place] for place in _naming_words(answer, section) if query.known[place].is_distinctive)
    score = _score_by_words(section)
    # The fit finds that a score counts for more when the best score of the answer is high too.
    share_of_best = score / max(0.01, score, _score_by_words(answer.results[0]))
    return (
        -5.93
        + 2.53 * score
        - 2.02 * share_of_best
        + 1.22 * math.log1p(held)
        + 1.17 * math.log1p(named)
        + 2.75 * section.signals.get(Signal.PROXIMITY, 0.0)
        + 1.01 * answer.confident
        + _TOUCHED_BONUS * min(1.0, section.signals.get(Signal.FILES, 0.0) / FILES_WEIGHT)
    )


def _score_by_words(section: FoundSection) -> float:
    return section.score - section.signals.get(Signal.FILES, 0.0)
