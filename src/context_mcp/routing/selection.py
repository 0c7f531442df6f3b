"""Choose which of the scored sections to return, so that they do not all say the same thing.

The best scores alone would often give five sections of one file, or five on the first half of a task.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query
from context_mcp.routing.weights import Signal, Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.editions.pages import Editions

MOST_SECTIONS = 5  # These are always named.
MOST_QUOTED = 10  # The rest are named only if a passage of theirs is shown.

# A section that holds none of the task's words is still a result if it has one of these signals.
_ENOUGH_WITHOUT_WORDS = (Signal.FILES, Signal.HISTORY, Signal.LINKS, Signal.EXACT, Signal.ROUTE, Signal.SEMANTIC)
_SECOND_FILE_SHARE = 0.3  # Of the best score. A weaker section of another file does not earn a place.
_PART_END = re.compile(r"[;?\n；？]|[.!]\s|,\s|\s(?:and|then|also|plus)\s", re.I)
_ALIKE_SHARE = 0.8
_MOST_PARTS = 4
_LONGEST_TASK = 600  # Characters. A longer one is a pasted text, whose clauses are not separate questions.
_PART_ANSWERED = 0.75  # The share of a part's words, by value, that a section must hold to be about it.
_PART_IGNORED = 0.5

Part = frozenset[int]  # The places, among the query's known words, of the words of one part of the task.


def task_parts(query: Query) -> list[Part]:
    """Return the task's clauses that have a subject of their own; nothing if there are fewer than two."""
    if len(query.task) > _LONGEST_TASK:
        return []
    parts = []
    for clause in _PART_END.split(query.task):
        places = {query.position[term] for term in analyse(clause, query.language).split() if term in query.position}
        if any(query.known[place].is_distinctive for place in places):
            parts.append(frozenset(places))
    return list(dict.fromkeys(parts)) if 1 < len(parts) <= _MOST_PARTS else []


def one_edition_of_each(candidates: list[Candidate], editions: Editions) -> list[Candidate]:
    """Return the candidates, which must come best first, without those that stand in for a better one.

    Of each page, only the edition with the best section stays. Translations that could not be paired with their
    originals may be one page too, so one of them stays only if it matches more than those in other languages above it.
    """
    if not editions:
        return candidates
    served: dict[str, str] = {}
    kept: list[Candidate] = []
    for candidate in candidates:
        path = candidate.entry.path
        edition = editions.by_path.get(path)
        if edition and served.setdefault(edition.page, path) != path:
            continue
        if Signal.OTHER_LANGUAGE in candidate.signals:
            language = edition.language if edition else ""
            rivals = (other for other in kept if Signal.OTHER_LANGUAGE in other.signals)
            if any(
                candidate.matched <= other.matched and editions.by_path[other.entry.path].language != language
                for other in rivals
            ):
                continue
        kept.append(candidate)
    return kept


def select(candidates: Sequence[Candidate], query: Query, weights: Weights) -> list[Candidate]:
    """Return up to `MOST_QUOTED` of the candidates, in the order to show them. They must come best first."""
    usable = [found for found in candidates if found.matched or any(map(found.signals.get, _ENOUGH_WITHOUT_WORDS))]
    if not query.task.strip():  # With files alone, several sections of the one page about them are the answer.
        weights = weights._replace(same_file=1.0)
    chosen = _varied(usable, weights)
    if weights.parts:
        _serve_each_part(chosen, usable, query)
    if weights.same_file < 1:
        _admit_second_file(chosen, usable)
    return chosen[:MOST_QUOTED]


def _has_text(candidate: Candidate) -> bool:
    return bool(candidate.section.body or candidate.section.about) or candidate.entry.is_data


def _varied(candidates: list[Candidate], weights: Weights) -> list[Candidate]:
    """Take the best, without near-duplicates, and with a discount for each section already taken from the same file."""
    taken_from: Counter[str] = Counter()
    discounted = []
    for candidate in candidates:
        discounted.append((candidate.score * weights.same_file ** taken_from[candidate.entry.path], candidate))
        taken_from[candidate.entry.path] += _has_text(candidate)
    discounted.sort(key=lambda pair: (not _has_text(pair[1]), -pair[0]))

    kept: list[tuple[Candidate, set[tuple[str, str]]]] = []
    for _, candidate in discounted:
        word_pairs = set(pairwise(candidate.section.body.split()))
        repeats = (_are_alike(word_pairs, other) for _, other in kept)
        if not (weights.collapse and len(word_pairs) > 5 and any(repeats)):
            kept.append((candidate, word_pairs))
        if len(kept) == MOST_QUOTED:
            break
    return [candidate for candidate, _ in kept]


def _are_alike(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> bool:
    """Return whether two texts share most of their pairs of words. Their lengths alone often show that they cannot."""
    if min(len(one), len(other)) <= _ALIKE_SHARE * max(len(one), len(other)):
        return False
    shared = len(one & other)
    return shared > _ALIKE_SHARE * (len(one) + len(other) - shared)


def _serve_each_part(chosen: list[Candidate], candidates: list[Candidate], query: Query) -> None:
    """Move up the best section for each part of the task that the leading sections say little about."""
    leaders = chosen[:1]
    for part in task_parts(query):
        if not leaders or any(_coverage(leader.matched, part, query) > _PART_IGNORED for leader in leaders):
            continue
        about_it = [found for found in candidates if _is_about(found, part, query)]
        if about_it:
            best = max(about_it, key=lambda found: found.score * (1 + _coverage(_named(found, query), part, query)))
            best.leads_part = True
            if best in chosen:
                chosen.remove(best)
            chosen.insert(len(leaders), best)
            leaders.append(best)


def _is_about(candidate: Candidate, part: Part, query: Query) -> bool:
    """A section is about a part if it holds most of its words, and one of them is in its headings or its path."""
    is_named = any(query.known[place].is_distinctive for place in _named(candidate, query) & part)
    has_words = _coverage(candidate.matched, part, query) >= _PART_ANSWERED
    return has_words and _has_text(candidate) and (is_named or len(part) > 1) and not candidate.entry.demotion_reason


def _named(candidate: Candidate, query: Query) -> set[int]:
    terms = f"{candidate.section.heading}{candidate.section.context}".split()
    return {query.position[term] for term in terms if term in query.position}


def _coverage(matched: set[int], part: Part, query: Query) -> float:
    return sum(query.known[place].value for place in matched & part) / sum(query.known[place].value for place in part)


def _admit_second_file(chosen: list[Candidate], candidates: list[Candidate]) -> None:
    """Give the last named place to another file, if one file would otherwise have them all."""
    if len(chosen) < MOST_SECTIONS or len({found.entry.path for found in chosen[:MOST_SECTIONS]}) > 1:
        return
    best = chosen[0]
    other = next((found for found in candidates if found.entry.path != best.entry.path and _has_text(found)), None)
    if other and other.score >= _SECOND_FILE_SHARE * best.score:
        if other in chosen:
            chosen.remove(other)
        chosen.insert(MOST_SECTIONS - 1, other)
