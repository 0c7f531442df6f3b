"""The languages that have a stemmer: their stop words, and which of them a text is in.

A language is known by its stemmer's name. Only those in Latin script are told apart here, since the script of any other
word says which stemmer it needs.
"""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer


class Language(NamedTuple):
    """What sets a language in Latin script apart."""

    letters: str = ""  # A pattern for letters that suggest it.
    compounds: bool = False  # Whether it writes compound nouns as one word.
    stems_with_accents: bool = False  # Whether its stemmer fails on a word that has lost its accents.
    stop_list: str = ""  # Its code in stopwords-iso, if tantivy has no stop words for it.


ENGLISH = "english"
LATIN = {
    "german": Language("[äöüß]", compounds=True),
    "french": Language("[êœû]"),
    "spanish": Language("[ñ¿]"),
    "portuguese": Language("[ãõ]"),
    "italian": Language(),
    "dutch": Language(compounds=True),
    "swedish": Language("[åäö]", compounds=True),
    "danish": Language("[åæø]", compounds=True),
    "norwegian": Language("[åæø]", compounds=True),
    "finnish": Language("[äö]", compounds=True),
    "hungarian": Language("[őű]", compounds=True, stems_with_accents=True),
    "romanian": Language(r"[șțţ]|ă\b", stems_with_accents=True, stop_list="ro"),
    "turkish": Language("[ğış]", stems_with_accents=True, stop_list="tr"),
}
COMPOUNDING = tuple(name for name, language in LATIN.items() if language.compounds)

STOP_WORDS = frozenset(
    """a about also am an and any are aren as at be because been being but by can cannot could couldn d did didn do
    does doesn doing don for from had has hasn have haven having he her here hers him his how i if in into is isn it
    its itself just ll m may me might my myself nor not of on or our ours please re s shall she should shouldn so
    such t than that the their theirs them then there these they this those to too us ve very was wasn we were weren
    what when where whether which while who whom whose why will with would wouldn you your yours""".split()
)

_TYPICALLY_ENGLISH = frozenset({"the", "and", "with", "that", "this", "you", "your", "from", "are", "when", "or", "to"})
_CONTRACTIONS = frozenset({"ll", "re", "ve"})  # Alone, these are not English.
_SAMPLE_CHARACTERS = 2500
_ENOUGH_STOP_WORDS = 4
_FEW_WORDS = 40  # In a text this short, half as many will do.
_LONGEST_LISTED = 4  # Among the longer words of stopwords-iso are ordinary nouns.


def is_stop_word(word: str, language: str) -> bool:
    """Return whether a lower-case word is too common in `language` to search for."""
    if "\u0400" <= word[0] <= "\u052f":
        language = "russian"
    if language == ENGLISH:
        return word in STOP_WORDS
    if language in LATIN and LATIN[language].stop_list:
        return word in _listed_stop_words(LATIN[language].stop_list)
    return not _stop_filter(language).analyze(word)


def language_of(text: str) -> str:
    """Return a text's language, judged by its stop words and letters. It is English unless another clearly leads."""
    sample = text[:_SAMPLE_CHARACTERS].lower()
    words = sample.split()
    typical = sum(map(_TYPICALLY_ENGLISH.__contains__, words))
    if typical * 30 >= len(words) and (typical > 1 or sample.isascii()):
        return ENGLISH
    suggested = {name for name, one in LATIN.items() if one.letters and re.search(one.letters, sample)}
    # The longer lists hold many short English words, so they count only beside their languages' letters.
    candidates = tuple(name for name, one in LATIN.items() if name in suggested or not one.stop_list)
    votes = Counter(name for word in set(words) - STOP_WORDS for name in languages_with_stop_word(word, candidates))
    votes.update(suggested)
    language, count = min(votes.items(), key=lambda vote: (-vote[1], vote[0]), default=(ENGLISH, 0))
    english = STOP_WORDS.intersection(words)
    if count >= _ENOUGH_STOP_WORDS:
        return language if count > len(english) else ENGLISH
    is_short_and_foreign = len(words) <= _FEW_WORDS and all(is_stop_word(word, language) for word in english)
    return language if count * 2 >= _ENOUGH_STOP_WORDS and is_short_and_foreign else ENGLISH


def has_english_word(words: list[str]) -> bool:
    """Return whether one of these lower-case words is a stop word of English, and seldom a word of another language."""
    english = STOP_WORDS.intersection(words) - _CONTRACTIONS
    return any(len(word) > 1 and not languages_with_stop_word(word) for word in english)


@lru_cache(maxsize=30_000)
def languages_with_stop_word(word: str, among: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Return the languages that have this short stop word: of those `among`, or else of those that tantivy lists."""
    if not (1 < len(word) < 7 and word.isalpha()) or word[0] > "\u0250":
        return ()
    names = among or (name for name, one in LATIN.items() if not one.stop_list)
    return tuple(name for name in names if is_stop_word(word, name))


@cache
def _stop_filter(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(language)).build()


@cache
def _listed_stop_words(code: str) -> frozenset[str]:
    import stopwordsiso

    return frozenset(word for word in stopwordsiso.stopwords(code) if len(word) <= _LONGEST_LISTED)
