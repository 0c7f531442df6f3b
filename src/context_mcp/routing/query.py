"""Read a task as a query: weighted words, with compounds split, typos corrected and variant spellings added."""

import copy
import math
import string
from collections import Counter
from collections.abc import Callable
from itertools import islice, pairwise

from context_mcp.routing.common_words import is_common_word
from context_mcp.routing.function_words import function_words_among, is_function_pair, is_function_word
from context_mcp.routing.separable_verbs import joined_verbs
from context_mcp.routing.weights import Weights
from context_mcp.routing.word_forms import Occurrence, WordForms
from context_mcp.tree import analyzer as terms
from context_mcp.tree.analyzer import stem
from context_mcp.tree.index.search import Searcher
from context_mcp.tree.languages import COMPOUNDING, ENGLISH, has_english_word, is_stop_word, languages_with_stop_word
from context_mcp.tree.snapshot import Tree

_MOST_WORDS_READ = 400
_MOST_WORDS_KEPT = 32
_MOST_CORRECTIONS = 4
_HINT_WEIGHT = 0.4
_LONGEST_UNSPACED_WORD = 4
_MOST_WORDS_VARIED = 16  # Of those whose other forms are looked for.
_MOST_COMPOUNDS = 8  # For each word.
_RARE_SECTIONS = 5
_PART_WEIGHT = 0.8  # Of a word that is found only in parts, or only as a part.
_RELATED_WEIGHT = 0.35  # Of the parts and compounds of a word that is also found as it is.

_SHORTEST = 5  # Shorter words are one slip away from too many others.


class Word:
    """One word of a query, with what the index knows about it."""

    def __init__(self, text: str, terms: list[str], weight: float, sections: int = 0, *, variant: bool = False) -> None:
        self.text = text
        self.terms = terms  # What it may be in the index: one stem for each language, or a corrected spelling.
        self.weight = weight  # Less than 1 for a part of an identifier, or a guess.
        self.sections = sections  # How many sections hold it.
        self.variant = variant  # Not in the task: a hint, or another way to write something that is.
        self.rarity = 0.0
        self.corrected = False
        self.common = False

    @property
    def is_distinctive(self) -> bool:
        """Whether the task's own use of this word says something about its subject."""
        return not (self.common or self.variant or self.text.isdigit())

    @property
    def value(self) -> float:
        """How much a match of this word is worth: its weight in the task, times its rarity in the tree."""
        return self.weight * self.rarity


class Query:
    """A task, analysed for one tree. `read_task` makes it, and every signal reads it."""

    def __init__(
        self, task: str, language: str, words: list[Word], wording: list[str], compounds: dict[str, list[str]]
    ) -> None:
        self.task = task
        self.language = language
        self.words = words  # All of them, in order, whether or not the tree has them.
        self.wording = wording  # Every term in order, stop words too, for matching triggers.
        self._compounds = compounds  # Terms of the tree that are made of several of the words, with those words' terms.
        found = [word for word in self.words if word.sections]
        best = {id(word) for word in sorted(found, key=lambda word: -word.value)[:_MOST_WORDS_KEPT]}
        self.known = [word for word in found if id(word) in best]  # The ones that are searched for.
        # From a term to its word's place in `known`.
        self.position = {term: at for at, word in enumerate(self.known) for term in word.terms}

    @property
    def asked_value(self) -> float:
        """The value of all the words that the task itself uses. It is never zero."""
        return sum([word.value for word in self.words if not word.variant]) or 1.0

    def split(self, text_terms: str) -> list[str]:
        """Return analysed text as a list of terms, in which a compound of the query's words stands for each of them."""
        terms = text_terms.split()
        if not self._compounds or self._compounds.keys().isdisjoint(terms):
            return terms
        return [part for term in terms for part in self._compounds.get(term, (term,))]

    def hits_in(self, text_terms: str) -> tuple[list[tuple[int, int]], int]:
        """Return where the query's words stand in analysed text, and how many terms it has.

        Each hit is a position in the text, and the place in `known` of the word that stands there.
        """
        terms = self.split(text_terms)
        position = self.position
        return [(at, position[term]) for at, term in enumerate(terms) if term in position], len(terms)

    def with_rarities(self, rarity_of: Callable[[Word], float]) -> "Query":
        """Return a copy in which each word has another rarity. Every word keeps its place."""
        words = {word: copy.copy(word) for word in self.words}
        for word in words.values():
            word.rarity = rarity_of(word)
        query = copy.copy(self)
        query.words = list(words.values())
        query.known = [words[word] for word in self.known]
        return query

    def boosts(self) -> dict[str, float]:
        """Return the weight of each term to search for."""
        return {term: word.weight for word in self.known for term in word.terms}


def rarity(sections: int, total: int) -> float:
    """Return BM25's inverse document frequency for a term that `sections` of `total` sections hold."""
    return math.log(1 + (total - sections + 0.5) / (sections + 0.5))


def read_task(tree: Tree, searcher: Searcher, task: str, weights: Weights, hints: str = "") -> Query:
    """Turn a task into a query for the part of `tree` that `searcher` sees.

    `hints` are further words, such as file names, which count less.
    """
    languages = tree.languages[:3] or [ENGLISH]
    forms = _forms(task)
    language = max(languages, key=lambda language: sum(is_stop_word(form, language) for form, _ in forms))
    is_english = language == ENGLISH and has_english_word([form for form, _ in forms])
    hint_forms = [(form, _HINT_WEIGHT) for form, _ in _forms(hints)]
    words, repeats = _words_by_stem(forms + hint_forms, language, languages)
    function_words = set() if is_english else function_words_among([form for form, _ in forms])
    for stem_key, word in words.items():
        word.sections = sum(map(searcher.frequency, word.terms))
        is_function = is_function_pair(word.text) if terms.is_unspaced(word.text) else is_function_word(word.text)
        # A stop word of another of the tree's languages is missing from the index, and not from the documents.
        is_unindexed = not word.sections and any(is_stop_word(word.text, spoken) for spoken in tree.languages)
        word.common = is_function or is_unindexed or word.text in function_words or is_common_word(stem_key)
    if weights.variants:
        _join_split_verbs(searcher, task, words, language)
    word_forms = WordForms(searcher, tree.languages, is_english_task=is_english)
    compounds = _OtherForms(searcher, word_forms, words, language).add() if weights.variants else {}
    if weights.typos:
        _correct_typos(searcher, words, language)
    for stem_key, word in words.items():
        commonness = weights.common_words if word.common else 1
        word.weight *= (1 + 0.4 * math.log(repeats[stem_key] or 1)) * commonness
    if weights.variants:
        for term, weight in _variants(searcher, tree.section_count, forms, words, language):
            variant = Word(term, [term], weight * weights.variants, searcher.frequency(term), variant=True)
            if term not in compounds:
                words.setdefault(term, variant)
    for word in words.values():
        word.rarity = rarity(min(word.sections, tree.section_count), tree.section_count)
    wording = terms.analyse(task, language, keep_stop_words=True).split()[: _MOST_WORDS_READ * 2]
    return Query(task, language, list(words.values()), wording, compounds)


def unknown_words(query: Query) -> list[str]:
    """Return the task's distinctive words and names that no section holds, spelt as in the task."""
    known = {term for word in query.words if word.sections and not word.corrected for term in word.terms}
    lacking = {word.text for word in query.words if word.is_distinctive and known.isdisjoint(word.terms)}
    lacking |= {word.text for word in query.words if word.corrected}
    found: dict[str, str] = {}
    for unspaced, word in terms.words_in(query.task)[:_MOST_WORDS_READ]:
        # "soft-deprecate" is two ordinary words, where `max_retries` is one name.
        for spelling in word.split("-") if word.replace("-", "").isalpha() else [word]:
            forms = terms.forms_of(spelling) if len(spelling) > 2 else []
            if forms and forms[0] in lacking:
                found.setdefault(forms[0], spelling)
        # A script without spaces is searched by pairs of characters, which are no words. A short run may be one.
        if 2 <= len(unspaced) <= _LONGEST_UNSPACED_WORD and lacking.issuperset(terms.analyse(unspaced).split()):
            found.setdefault(unspaced, unspaced)
    return list(found.values())


def _words_by_stem(
    forms: list[tuple[str, float]], language: str, languages: list[str]
) -> tuple[dict[str, Word], Counter[str]]:
    """Group the forms that are not stop words by their stem in `language`, and count how often each stem occurs."""
    words: dict[str, Word] = {}
    repeats: Counter[str] = Counter()
    for form, weight in forms:
        if not is_stop_word(form, language):
            stems = list(dict.fromkeys(stem(form, spoken) for spoken in (language, *languages)))
            word = words.setdefault(stems[0], Word(form, stems, weight, variant=weight == _HINT_WEIGHT))
            word.weight = max(word.weight, weight)
            repeats[stems[0]] += 1
    return words, repeats


def _join_split_verbs(searcher: Searcher, task: str, words: dict[str, Word], language: str) -> None:
    """Add each split verb that the tree has as one word. Its two halves mean other things, and so count less."""
    for verb, particle, spellings in joined_verbs(task, language):
        found = list(searcher.known(dict.fromkeys(stem(spelling, language) for spelling in spellings)))
        if not found or stem(verb, language) not in words:
            continue
        words.setdefault(found[0], Word(spellings[0], found, 1.0, sum(map(searcher.frequency, found))))
        for half in filter(None, (words.get(stem(text, language)) for text in (verb, particle))):
            half.weight, half.variant = _RELATED_WEIGHT, True


class _OtherForms:
    """Adds to a task's words the forms that the tree has of them: other inflections, their parts, and compounds."""

    def __init__(self, searcher: Searcher, forms: WordForms, words: dict[str, Word], language: str) -> None:
        self._searcher = searcher
        self._forms = forms
        self._words = words
        self._language = language

    def add(self) -> dict[str, list[str]]:
        """Change the words, and return the compounds that hold several of them, each with those words' terms."""
        asked = [word for word in self._words.values() if word.is_distinctive and word.text[0] < "\u0250"]
        unknown = [word for word in asked if not word.sections]
        searched = []
        for word in asked[:_MOST_WORDS_VARIED]:
            if not word.sections or not word.text.isascii() or self._language != ENGLISH:
                self._extend(word, self._forms.inflections(word.text))
            searched += self._split(word)
        compounds = self._add_compounds(searched)
        if any(word.sections or word.variant for word in unknown):
            # The task may be in a language that no document is known to be in, and so have kept its stop words.
            for word in unknown:
                word.common = not word.sections and bool(languages_with_stop_word(word.text))
        return compounds

    def _extend(self, word: Word, found: list[str]) -> None:
        added = [term for term in found if term not in word.terms]
        word.terms += added
        word.sections += sum(map(self._searcher.frequency, added))

    def _may_be_compounded(self, word: Word) -> bool:
        """Whether to look for a word's parts and compounds. One that an English task shares with the tree is left."""
        return not word.sections or self._language in COMPOUNDING

    def _split(self, word: Word) -> list[Word]:
        """Add the parts of a compound that the tree lacks, or seldom uses. Returns the words that now stand for it."""
        is_rare = word.sections < _RARE_SECTIONS and self._may_be_compounded(word)
        texts = self._forms.parts_of(word.text) if is_rare else []
        weight = word.weight * (_RELATED_WEIGHT if word.sections else _PART_WEIGHT)
        parts = []
        for text in texts:
            key = stem(text, self._language)
            if key not in self._words:
                part = self._words[key] = Word(text, [], weight, variant=bool(word.sections))
                self._extend(part, [key, *(term for term in self._forms.inflections(text) if term != key)])
                parts.append(part)
        if word.sections or not texts:
            return [word]
        word.variant = True  # Its parts have taken its place.
        return parts

    def _add_compounds(self, words: list[Word]) -> dict[str, list[str]]:
        """Let the compounds that hold the words match them. Returns those that hold several, as `add` does."""
        own = {term for word in self._words.values() for term in word.terms}
        holding = {word: self._forms.compounds_with(word.text) for word in words}
        joint = {term: parts for term, parts in _made_of_several(holding).items() if term not in own}
        for word, compounds in holding.items():
            others = (term for term, at in compounds.items() if at.is_telling and term not in joint and term not in own)
            found = list(islice(others, _MOST_COMPOUNDS)) if self._may_be_compounded(word) else []
            if found and word.sections:
                related = Word(found[0], [], word.weight * _RELATED_WEIGHT, variant=True)
                self._extend(self._words.setdefault(found[0], related), found)
            elif found:
                self._extend(word, found)
                word.weight *= _PART_WEIGHT
            self._extend(word, [term for term, parts in joint.items() if word in parts][:_MOST_COMPOUNDS])
        return {term: [word.terms[0] for word in parts] for term, parts in joint.items()}


def _made_of_several(holding: dict[Word, dict[str, Occurrence]]) -> dict[str, list[Word]]:
    """Given the compounds that hold each word, return those that hold several side by side, with them in order."""
    held: dict[str, list[tuple[Occurrence, Word]]] = {}
    for word, compounds in holding.items():
        for term, occurrence in compounds.items():
            held.setdefault(term, []).append((occurrence, word))
    several = {}
    for term, parts in held.items():
        parts.sort(key=lambda part: part[0])
        if len(parts) > 1 and all(first.end <= second.start for (first, _), (second, _) in pairwise(parts)):
            several[term] = [word for _, word in parts]
    return several


def _correct_typos(searcher: Searcher, words: dict[str, Word], language: str) -> None:
    """Point the first few words that the tree lacks at the nearest term that it has."""
    unknown = [
        word for word in words.values() if not (word.sections or word.common or word.variant) and word.weight == 1
    ]
    for word in unknown[:_MOST_CORRECTIONS]:
        term = _nearest_term(searcher, word.text, language)
        if term and term not in words:
            word.terms = [term]
            word.sections = searcher.frequency(term)
            word.weight = 0.7
            word.corrected = True


def _variants(
    searcher: Searcher, total: int, forms: list[tuple[str, float]], words: dict[str, Word], language: str
) -> list[tuple[str, float]]:
    """Return weighted terms that stemming misses: two words that the tree joins, and the root of a rare word.

    `total` is the number of sections in the tree.
    """
    plain = [form for form, weight in forms[:60] if weight == 1 and form.isalpha() and not is_stop_word(form, language)]
    pairs = {
        stem(first + second, language): (first, second)
        for first, second in pairwise(plain)
        if len(first) > 1 and len(second) > 1
    }
    rare = [word for word in words.values() if word.sections < 3 and not word.corrected and not word.common][:8]
    variants = []
    for term in searcher.known(pairs):
        # A rare spelling of two commonplace words says no more than they do.
        apart = sum(rarity(min(words[stem(form, language)].sections, total), total) for form in pairs[term])
        variants.append((term, min(1.0, apart / rarity(min(searcher.frequency(term), total), total))))
    for word in rare:
        if root := _root_term(searcher, word.text, language):
            variants.append((root, word.weight))
    return variants


def _forms(task: str) -> list[tuple[str, float]]:
    """Split a task into weighted forms: each word, the parts of identifiers, and bigrams of unspaced scripts."""
    forms: list[tuple[str, float]] = []
    for unspaced, word in terms.words_in(task):
        if unspaced:
            pairs = terms.analyse(unspaced).split()
            if not all(map(is_function_pair, pairs)):  # Otherwise it is a whole stop word.
                forms += [(pair, 1.0) for pair in pairs]
        elif spellings := terms.forms_of(word):
            whole, *parts = spellings
            forms.append((whole, 0.8 if parts else 1.0))
            forms += [(part, 0.7) for part in parts]
    half = _MOST_WORDS_READ // 2  # The request is at the start or the end of a pasted log.
    if len(forms) > _MOST_WORDS_READ:
        return forms[:half] + forms[-half:]
    return forms


def _nearest_term(searcher: Searcher, word: str, language: str) -> str | None:
    """Return the tree's commonest term that is one typo away from `word` and starts alike, or None."""
    if len(word) < _SHORTEST or len(word) > 24 or not word.isalpha():
        return None
    letters = _alphabet(word)
    splits = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    slips = {head + tail[1:] for head, tail in splits if tail}
    slips |= {head + tail[1] + tail[0] + tail[2:] for head, tail in splits if len(tail) > 1}
    slips |= {head + letter + tail for head, tail in splits for letter in letters}
    if len(stem(word, language)) > _SHORTEST:  # In a short word, another letter usually makes another word.
        slips |= {head + letter + tail[1:] for head, tail in splits if tail for letter in letters}
    counts = {term: searcher.frequency(term) for term in searcher.known({stem(slip, language) for slip in slips})}
    return max(sorted(term for term in counts if counts[term]), key=counts.__getitem__, default=None)


def _root_term(searcher: Searcher, word: str, language: str) -> str | None:
    """Return the longest term that makes up most of the word's start, such as `format` for `formatter`."""
    own = stem(word, language)
    lengths = range(len(word) - 1, max(_SHORTEST, len(word) - 4) - 1, -1)
    return next((term for term in searcher.known(stem(word[:at], language) for at in lengths) if term != own), None)


def _alphabet(word: str) -> str:
    """Return the letters that a typo in this word may have replaced or dropped."""
    if "а" <= word[0] <= "я":
        return "абвгдежзийклмнопрстуфхцчшщъыьэюя"
    if word.isascii():
        return string.ascii_lowercase
    return string.ascii_lowercase + word
