"""Rank the passages of the sections that were found, so that a reply can spend its budget on the best."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.parsing.passages import Passage, passages_in

_SECTION_POWER = 2.5  # A section with three quarters of the best score gives its passages half the weight.
_BASE = 0.25  # What any passage is worth, where the best match of all is worth 1.
_OPENING = 0.3  # A section's first passage usually says what the rest is about.
_NEIGHBOUR = 0.2  # The share of a match that the passages on either side get.
_CODE = 0.8
_LENGTH_POWER = 0.15  # A long passage must match somewhat better than a short one.
_CONTINUATION = 0.9  # The least share that a passage gets of the one before it, if that ends with a colon.

_LONGEST_LABEL = 80  # Characters.
_NAMED_CODE = 2.0  # In the units of BM25, where a fairly rare word is worth about 4.
_USUAL_TERMS = 20
_PLAIN_COVERAGE = 0.9
_PLAIN_LEAD = 1.25

# Related tasks find the same sections. An entry holds its file's text, so these limits bound the memory.
_LONGEST_REMEMBERED = 40_000  # Characters.
_remembered_passages = lru_cache(maxsize=512)(passages_in)
_remembered_terms = lru_cache(maxsize=4096)(analyse)


class RankedPassage(NamedTuple):
    """One passage, with what it is worth to the reader. The best is worth 1."""

    worth: float
    section: FoundSection
    passage: Passage
    coverage: float  # The share of the task's words, by value, that it and its headings hold.


def rank_passages(sections: Sequence[FoundSection]) -> list[RankedPassage]:
    """Return the passages of these sections, best first. Private files have none."""
    quotable = [section for section in sections if not section.entry.private]
    passages = [_passages_of(section, is_best=section is sections[0]) for section in quotable]
    matches = [[_match(section, passage) for passage in own] for section, own in zip(quotable, passages, strict=True)]
    best_match = max((match for own in matches for match, _ in own), default=0.0) or 1.0
    best_score = max((section.score for section in quotable), default=0.0) or 1.0
    ranked = []
    for section, own, own_matches in zip(quotable, passages, matches, strict=True):
        weight = 1.0 if section.leads_part else max(0.0, section.score / best_score) ** _SECTION_POWER
        worths = _worths(section, own, [match / best_match for match, _ in own_matches])
        for worth, passage, (_, coverage) in zip(worths, own, own_matches, strict=True):
            ranked.append(RankedPassage(weight * worth, section, passage, coverage))
    ranked.sort(key=lambda found: -found.worth)
    ranked = _without_repeats(ranked)
    best_worth = ranked[0].worth if ranked else 0.0
    return [
        RankedPassage(worth / (best_worth or 1.0), owner, passage, share) for worth, owner, passage, share in ranked
    ]


def _without_repeats(ranked: list[RankedPassage]) -> list[RankedPassage]:
    """Give no worth to a paragraph that a better section has word for word, as reference pages do."""
    first_in: dict[str, str] = {}
    kept = []
    for found in ranked:
        text = found.section.file_text[found.passage.range.start : found.passage.range.end]
        is_repeat = found.passage.kind == "prose" and first_in.setdefault(text, found.section.id) != found.section.id
        kept.append(found._replace(worth=0.0) if is_repeat else found)
    return sorted(kept, key=lambda found: -found.worth)


def plainly_answers(answer: Answer, best: RankedPassage) -> bool:
    """Return whether the best passage holds the whole task, and no other section comes near its own."""
    first, *others = answer.results
    is_clear_lead = all(first.score >= _PLAIN_LEAD * other.score for other in others)
    return best.section is first and best.coverage >= _PLAIN_COVERAGE and is_clear_lead


def first_match(found: RankedPassage) -> int:
    """Return the offset in the file of the task's most valuable word in a passage, or else the passage's start."""
    query, section = found.section.query, found.section
    best_value, offset = 0.0, found.passage.range.start
    for word in re.compile(r"\w{1,30}").finditer(section.file_text, *found.passage.range):
        for term in analyse(word[0], section.entry.language).split():
            if term in query.position and (value := query.known[query.position[term]].value) > best_value:
                best_value, offset = value, word.start()
    return offset


def _passages_of(section: FoundSection, *, is_best: bool) -> list[Passage]:
    """Return a section's passages without markup, unless it is the best section and was found for its markup."""
    cut = _remembered_passages if len(section.file_text) <= _LONGEST_REMEMBERED else passages_in
    found = list(cut(section.entry.path, section.file_text, *section.body))
    readable = [passage for passage in found if passage.kind != "markup"]
    if not is_best or any(_match(section, passage)[0] for passage in readable):
        return readable
    if not readable:
        has_text = section.file_text[section.body.start : section.body.end].strip()
        return found or ([Passage("code", section.body)] if has_text else [])
    if section.heading_words:
        return readable
    return [passage for passage in found if passage.kind != "markup" or _match(section, passage)[0]]


def _match(section: FoundSection, passage: Passage) -> tuple[float, float]:
    """Return a passage's BM25 score, with the task's exact strings counted as words, and its coverage of the task."""
    query = section.query
    text = section.file_text[passage.range.start : passage.range.end]
    terms = query.split(_remembered_terms(text, section.entry.language))
    counts: dict[int, int] = {}
    for term in filter(query.position.__contains__, terms):
        counts[query.position[term]] = counts.get(query.position[term], 0) + 1
    saturation = 0.6 + 0.6 * len(terms) / _USUAL_TERMS
    score = sum(query.known[place].value * 2.2 * count / (count + saturation) for place, count in counts.items())
    strings = [string for string in section.exact_strings if string.is_in(text, 0, len(text))]
    if not (counts or strings or section.link):
        return 0.0, 0.0
    score += sum(string.value * string.share for string in strings)
    if section.link:  # The lines that name the files' code are the ones to read.
        names = (section.link.named_path, *(name for _, name in section.link.names))
        score += _NAMED_CODE * min(2, sum(name in text for name in names if name))
    places = counts.keys() | section.heading_words
    if counts and passage.kind == "row":  # A row is read with its header.
        header = " ".join(section.file_text[start:end] for start, end in passage.frame)
        header_terms = analyse(header, section.entry.language).split()
        places |= {query.position[term] for term in header_terms if term in query.position}
    held = sum(query.known[place].value for place in places)
    return score, max([held / query.asked_value if counts else 0.0, *(string.share for string in strings)])


def _worths(section: FoundSection, passages: list[Passage], matches: list[float]) -> list[float]:
    """Return what each of one section's passages is worth, from its match, its place and its length."""
    worths: list[float] = []
    follows_colon = False
    for place, passage in enumerate(passages):
        text = section.file_text[passage.range.start : passage.range.end]
        is_prose = passage.kind == "prose"
        neighbours = [*matches[max(0, place - 1) : place], *matches[place + 1 : place + 2]]
        worth = _BASE + matches[place]
        if passage.kind != "row":  # The rows of a table are about different things.
            worth += _NEIGHBOUR * max(neighbours, default=0.0)
        if place == 0 and is_prose and "~" not in section.id:
            worth += _OPENING
        if passage.kind == "code":
            worth *= _CODE
        worth /= (len(text.encode("utf-8", "replace")) / 4 + 30) ** _LENGTH_POWER
        if follows_colon and passage.kind == "code":
            worth = max(worth, _CONTINUATION * worths[-1])
        worths.append(worth)
        follows_colon = text.rstrip().endswith((":", "："))
    for place, (passage, following) in enumerate(pairwise(passages)):
        # "Steps:" or a term in bold says nothing alone, and comes with whatever it introduces.
        text = section.file_text[passage.range.start : passage.range.end]
        is_label = len(text) <= _LONGEST_LABEL and text.rstrip().endswith((":", "：", "**"))
        if is_label and passage.kind == "prose" and passage.range in following.frame:
            worths[place + 1] = max(worths[place + 1], _CONTINUATION * worths[place])
            worths[place] = 0.0
    return worths
