"""Find the forms of a word that its stem does not reach: in compounds, and in documents of uncertain language.

The tree's own words are the only dictionary. They come from `tree/index/vocabulary.py`, so English text gives none.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from context_mcp.tree.analyzer import fold, stem
from context_mcp.tree.index.search import Searcher
from context_mcp.tree.index.vocabulary import COMPOUND_KEY, LONG_WORD, SPELLING_KEY
from context_mcp.tree.languages import COMPOUNDING, LATIN

_SHORTEST_PART = 3
_TELLING_PART = 4  # A shorter one turns up inside longer words by chance.
_LONGEST_COMPOUND = 45
_JOINTS = ("", "s", "e", "n", "en", "es", "er")  # What may stand between two parts, as in "Verbindung-s-aufbau".


class Occurrence(NamedTuple):
    """Where a word stands within a compound's term."""

    start: int
    end: int
    is_telling: bool  # Whether it is unlikely to be there by chance.


class WordForms:
    """Looks words up in the vocabulary of the documents that a searcher sees."""

    def __init__(self, searcher: Searcher, languages: list[str], *, is_english_task: bool) -> None:
        """`languages` are the tree's. An English task is not matched with documents that may well be English too."""
        self._searcher = searcher
        self._others = [language for language in languages if language in LATIN]
        self._compounding = [language for language in languages if language in COMPOUNDING]
        self._is_english_task = is_english_task
        self._spellings: dict[str, list[str]] = {}

    def inflections(self, word: str) -> list[str]:
        """Return the terms that share a stem with `word` in one of the tree's languages, or in a short document's."""
        return sorted({*self._searcher.known({stem(word, other) for other in self._others}), *self._in_short(word)})

    def compounds_with(self, word: str) -> dict[str, Occurrence]:
        """Return the terms that have `word` as a part, the commonest first."""
        if not self._terms or not word.isalpha():
            return {}
        forms = {fold(word), *(stem(word, language) for language in self._compounding or COMPOUNDING)}
        found: dict[str, Occurrence] = {}
        for form in sorted(forms, key=lambda form: (-len(form), form)):
            for term in self._terms_holding(form) if len(form) >= _SHORTEST_PART else ():
                if term not in found and (occurrence := self._occurrence(form, term)):
                    found[term] = occurrence
        return dict(sorted(found.items(), key=lambda item: -self._terms[item[0]]))

    def parts_of(self, word: str) -> list[str]:
        """Return the two or three words of the tree that `word` is made of, or nothing."""
        may_be_compound = self._compounding or (len(word) >= LONG_WORD and not self._is_english_task)
        if not may_be_compound or not word.isalpha() or len(word) > _LONGEST_COMPOUND:
            return []
        splits = list(self._splits(word))
        whole = [[head, tail] for head, tail in splits if self._is_word(head) and self._is_word(tail)]
        whole = whole or [
            [head, middle, tail]
            for head, rest in splits
            if self._is_word(head)
            for middle, tail in self._splits(rest)
            if self._is_word(middle) and self._is_word(tail)
        ]
        # One of the two may be known only from other compounds.
        whole = whole or [
            [head, tail]
            for head, tail in splits
            if (self._is_word(head) and self._is_part(tail)) or (self._is_word(tail) and self._is_part(head))
        ]
        return max(whole, key=lambda parts: min(map(len, parts)), default=[])

    def _in_short(self, word: str) -> Iterator[str]:
        """Yield the terms of short documents that some stemmer takes for forms of `word`."""
        opening = fold(word)[:_SHORTEST_PART]
        if self._is_english_task or len(opening) < _SHORTEST_PART:
            return
        if opening not in self._spellings:
            self._spellings[opening] = [opening + key for key in self._searcher.keys_after(SPELLING_KEY + opening)]
        for spelling in self._spellings[opening]:
            term, _, other = spelling.partition("=")
            shortest = _TELLING_PART if (word + other).isascii() and not self._others else _SHORTEST_PART
            stems = ((stem(word, language), stem(other, language)) for language in LATIN)
            if word == other or any(own == theirs and len(own) >= shortest for own, theirs in stems):
                yield term

    @cached_property
    def _terms(self) -> dict[str, int]:
        """The terms that may be compounds or their parts, each with the number of documents that have it."""
        return {} if self._is_english_task and not self._compounding else self._searcher.keys_after(COMPOUND_KEY)

    @cached_property
    def _all_terms(self) -> str:
        return f" {' '.join(self._terms)} "

    def _terms_holding(self, form: str) -> Iterator[str]:
        text, end = self._all_terms, 0
        while (at := text.find(form, end)) >= 0:
            end = text.find(" ", at)
            yield text[text.rfind(" ", 0, at) + 1 : end]

    def _occurrence(self, form: str, term: str) -> Occurrence | None:
        """Return where `form` stands in `term`, if what is on either side of it could be another part."""
        head, _, tail = term.partition(form)
        languages = self._compounding or COMPOUNDING
        is_last = not tail or (len(tail) <= 3 and any(stem(form + tail, one) == stem(form, one) for one in languages))
        others = [other for other in (head, "" if is_last else tail) if other]
        if not others or min(map(len, others)) < _SHORTEST_PART:
            return None
        # The shorter the word or the more it is enclosed, the more its neighbours must be words themselves.
        is_plain = len(form) >= _TELLING_PART + 2 * (len(others) - 1) and min(map(len, others)) >= _TELLING_PART
        is_telling = is_plain or all(map(self._is_joined_term, others))
        return Occurrence(len(head), len(head) + len(form), is_telling)

    def _is_joined_term(self, piece: str) -> bool:
        return any(
            piece.removesuffix(joint) in self._terms or piece.removeprefix(joint) in self._terms for joint in _JOINTS
        )

    def _splits(self, word: str) -> Iterator[tuple[str, str]]:
        for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1):
            heads = (word[:at].removesuffix(joint) for joint in _JOINTS if word.endswith(joint, 0, at))
            yield from ((head, word[at:]) for head in heads if len(head) >= _SHORTEST_PART)

    def _is_word(self, part: str) -> bool:
        return any(stem(part, language) in self._terms for language in self._compounding) or any(self._in_short(part))

    def _is_part(self, part: str) -> bool:
        return len(part) > _TELLING_PART and any(found.is_telling for found in self.compounds_with(part).values())
