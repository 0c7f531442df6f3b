"""Read a task as weighted words."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from context_mcp.routing.common_words import is_common_word
from context_mcp.routing.weights import Weights
from context_mcp.tree import analyzer as terms
from context_mcp.tree.analyzer import stem
from context_mcp.tree.index.search import Searcher
from context_mcp.tree.snapshot import Tree

_MOST_WORDS_READ = 400
_MOST_WORDS_KEPT = 32
_MOST_CORRECTIONS = 4
_HINT_WEIGHT = 0.4

_SHORTEST = 5  # Shorter words are one slip away from too many others.


@dataclass
class Word:
    text: str
    terms: list[str]  # What it may be in the index: one stem for each language, or a corrected spelling.
    weight: float  # Less than 1 for a part of an identifier, or a guess.
    sections: int = 0  # How many hold it.
    rarity: float = 0.0
    corrected: bool = False
    everyday: bool = False
    variant: bool = False  # Not in the task: a hint, or another way to write something that is.

    @property
    def is_distinctive(self) -> bool:
        """Whether the task's own use of this word says something about its subject."""
        return not (self.everyday or self.variant or self.text.isdigit())

    @property
    def value(self) -> float:
        return self.weight * self.rarity


@dataclass
class Query:
    task: str
    language: str
    words: list[Word]  # All of them, in order, whether or not the tree has them.
    wording: list[str]  # Every term in order, stop words too, for matching triggers.
    known: list[Word] = field(init=False)  # The ones that are searched for.
    position: dict[str, int] = field(init=False)  # From a term to its word's place in `known`.

    def __post_init__(self) -> None:
        found = [word for word in self.words if word.sections]
        best = {id(word) for word in sorted(found, key=lambda word: -word.value)[:_MOST_WORDS_KEPT]}
        self.known = [word for word in found if id(word) in best]
        self.position = {term: at for at, word in enumerate(self.known) for term in word.terms}

    def boosts(self) -> dict[str, float]:
        return {term: word.weight for word in self.known for term in word.terms}


def rarity(sections: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (total - sections + 0.5) / (sections + 0.5))


def read_task(tree: Tree, task: str, weights: Weights, hints: str = "") -> Query:
    """`hints` are further words, such as the names of files, which count less than the task's own."""
    languages = tree.languages[:3] or [terms.ENGLISH]
    forms = _forms(task)
    language = max(languages, key=lambda one: sum(terms.is_stop_word(form, one) for form, _ in forms))
    words: dict[str, Word] = {}
    repeats: Counter[str] = Counter()
    for form, weight in (*forms, *((form, _HINT_WEIGHT) for form, _ in _forms(hints))):
        if not terms.is_stop_word(form, language):
            stems = list(dict.fromkeys(terms.stem(form, one) for one in (language, *languages)))
            word = words.setdefault(stems[0], Word(form, stems, weight, variant=weight == _HINT_WEIGHT))
            word.weight = max(word.weight, weight)
            repeats[stems[0]] += 1
    searcher, corrections = tree.view.searcher, _MOST_CORRECTIONS * weights.typos
    for key, word in words.items():
        word.sections = sum(map(searcher.frequency, word.terms))
        word.everyday = is_common_word(key)
        if not word.sections and corrections and word.weight == 1 and not word.everyday:
            corrections -= 1
            if (term := nearest_term(searcher, word.text, language)) and term not in words:
                word.terms, word.sections, word.weight, word.corrected = [term], searcher.frequency(term), 0.7, True
        word.weight *= (1 + 0.4 * math.log(repeats[key])) * (weights.everyday if word.everyday else 1)
    for term, weight in _variants(tree, forms, words, language) if weights.variants else ():
        words.setdefault(term, Word(term, [term], weight * weights.variants, searcher.frequency(term), variant=True))
    for word in words.values():
        word.rarity = rarity(min(word.sections, tree.section_count), tree.section_count)
    wording = terms.analyse(task, language, keep_stop_words=True).split()[: _MOST_WORDS_READ * 2]
    return Query(task, language, list(words.values()), wording)


def _variants(
    tree: Tree, forms: list[tuple[str, float]], words: dict[str, Word], language: str
) -> list[tuple[str, float]]:
    """What the stemmer misses: two words that the tree writes as one, and the root of a word that it seldom uses."""
    searcher = tree.view.searcher
    plain = [
        form for form, weight in forms[:60] if weight == 1 and form.isalpha() and not terms.is_stop_word(form, language)
    ]
    joined = searcher.known(
        terms.stem(first + second, language) for first, second in pairwise(plain) if len(first) > 1 < len(second)
    )
    rare = [word for word in words.values() if word.sections < 3 and not word.corrected and not word.everyday][:8]
    roots = [(root, word.weight) for word in rare if (root := root_term(searcher, word.text, language))]
    return [(term, 1.0) for term in joined] + roots


def _forms(task: str) -> list[tuple[str, float]]:
    forms: list[tuple[str, float]] = []
    for unspaced, word in terms.words_in(task):
        if unspaced:
            forms += [(pair, 1.0) for pair in terms.analyse(unspaced).split()]
        elif spellings := terms.forms_of(word):
            forms += [(spellings[0], 1.0 if len(spellings) == 1 else 0.8), *((part, 0.7) for part in spellings[1:])]
    half = _MOST_WORDS_READ // 2  # The request is at the start or the end of a pasted log.
    return forms if len(forms) <= _MOST_WORDS_READ else forms[:half] + forms[-half:]


def nearest_term(searcher: Searcher, word: str, language: str) -> str | None:
    """The commonest term that is one slip of the keyboard away, keeping the first letter."""
    if len(word) < _SHORTEST or len(word) > 24 or not word.isalpha():
        return None
    letters = "abcdefghijklmnopqrstuvwxyz" if word.isascii() else _alphabet(word)
    splits = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    slips = {head + tail[1:] for head, tail in splits if tail}
    slips |= {head + tail[1] + tail[0] + tail[2:] for head, tail in splits if len(tail) > 1}
    slips |= {head + letter + tail for head, tail in splits for letter in letters}
    if len(stem(word, language)) > _SHORTEST:  # In a short word, another letter usually makes another word.
        slips |= {head + letter + tail[1:] for head, tail in splits if tail for letter in letters}
    counts = {term: searcher.frequency(term) for term in searcher.known({stem(slip, language) for slip in slips})}
    return max(sorted(term for term in counts if counts[term]), key=counts.__getitem__, default=None)


def root_term(searcher: Searcher, word: str, language: str) -> str | None:
    """The longest term that the word starts with and is mostly made of: `format` for `formatter`."""
    own = stem(word, language)
    lengths = range(len(word) - 1, max(_SHORTEST, len(word) - 4) - 1, -1)
    return next((term for term in searcher.known(stem(word[:at], language) for at in lengths) if term != own), None)


def _alphabet(word: str) -> str:
    return "абвгдежзийклмнопрстуфхцчшщъыьэюя" if "а" <= word[0] <= "я" else "abcdefghijklmnopqrstuvwxyz" + word
