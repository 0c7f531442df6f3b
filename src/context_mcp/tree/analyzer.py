"""Turn text into search terms: identifiers whole and split, words stemmed, accents folded, CJK as bigrams."""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from context_mcp.tree import inline_images

ENGLISH = "english"
# The languages in Latin script that tantivy has both a stemmer and stop words for.
_DETECTED = ("german", "french", "spanish", "portuguese", "italian", "dutch", "swedish", "danish", "norwegian")
_BY_SCRIPT = (("\u0370", "\u03ff", "greek"), ("\u0400", "\u052f", "russian"), ("\u0600", "\u06ff", "arabic"))

STOP_WORDS = frozenset(
    """a about also am an and any are aren as at be because been being but by can cannot could couldn d did didn do
    does doesn doing don for from had has hasn have haven having he her here hers him his how i if in into is isn it
    its itself just ll m may me might my myself nor not of on or our ours please re s shall she should shouldn so
    such t than that the their theirs them then there these they this those to too us ve very was wasn we were weren
    what when where whether which while who whom whose why will with would wouldn you your yours""".split()
)

_ONLY_ENGLISH = frozenset({"the", "and", "with", "that", "this", "you", "your", "from", "are", "when", "or", "to"})

# Scripts written without spaces: Thai, Lao, kana, Han; and Hangul, whose words carry their particles.
UNSPACED = "\u0e00-\u0eff\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af"
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_WORD = rf"([{UNSPACED}]+)|({_LETTER}+(?:[-_]+{_LETTER}+)*(?:\+\+|(?<=\b[cfCF])#)?)"
_ASCII_WORD = re.compile(r"()([A-Za-z0-9]+(?:[-_]+[A-Za-z0-9]+)*(?:\+\+|(?<=\b[cfCF])#)?)")
_JOINT = re.compile(r"[-_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_ADDRESS = re.compile(r"://\S+")
_LIGATURES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "ё": "е"})
_PUNCTUATION = "!\"'()*,.:;<=>?[]`{|}"
_LONGEST_WORD = 60
_REMEMBERED = 400_000


class _TermCache(dict[str, str]):
    """Maps each run of non-space characters to its terms. Runs repeat, so most text costs one lookup for each."""

    def __init__(self, language: str, keep_stop_words: bool) -> None:
        self._language = language
        self._keep_stop_words = keep_stop_words
        self._words: dict[str, str] = {}

    def __missing__(self, run: str) -> str:
        if len(self) > _REMEMBERED or len(self._words) > _REMEMBERED:
            self.clear()
            self._words.clear()
        bare = run.strip(_PUNCTUATION)
        if bare.isalpha() and bare.isascii():  # By far the commonest.
            terms = self._word(bare)
        else:
            terms = "".join([_bigrams(unspaced) if unspaced else self._word(word) for unspaced, word in words_in(run)])
        if len(run) <= _LONGEST_WORD:
            self[run] = terms
        return terms

    def _word(self, word: str) -> str:
        terms = self._words.get(word)
        if terms is None:
            kept = (form for form in forms_of(word) if self._keep_stop_words or not is_stop_word(form, self._language))
            terms = self._words[word] = "".join([f"{stem(form, self._language)} " for form in kept])
        return terms


_term_cache = cache(_TermCache)


def analyse(text: str, language: str = ENGLISH, *, keep_stop_words: bool = False) -> str:
    """Return the search terms of `text` in order, each followed by a space. Link targets and URLs give none."""
    if "](" in text:
        text = _LINK_TARGET.sub(" ", text)
    if "data:" in text:
        text = inline_images.NAME.sub(" ", text)
    if "://" in text:
        text = _ADDRESS.sub(" ", text)
    return "".join(map(_term_cache(language, keep_stop_words).__getitem__, text.split()))


def words_in(text: str) -> list[tuple[str, str]]:
    """Return a pair for each word: (a run of unspaced script, "") or ("", a word or identifier)."""
    text = text.replace("\\_", "_")
    return _ASCII_WORD.findall(text) if text.isascii() else re.findall(_WORD, unicodedata.normalize("NFKC", text))


def is_unspaced(term: str) -> bool:
    """Return whether a term is of a script that is searched by pairs of characters."""
    return not term.isascii() and re.match(f"[{UNSPACED}]", term) is not None


def forms_of(word: str) -> list[str]:
    """Return a word in lower case; or, for an identifier, its parts joined and then each of them."""
    if word.isalpha() and (word.islower() or word.istitle()):
        return [word.casefold()] if len(word) <= _LONGEST_WORD else []
    parts = [part.casefold() for part in _JOINT.split(word) if part]
    forms = ["".join(parts), *parts] if len(parts) > 1 else parts
    return [form for form in forms if len(form) <= _LONGEST_WORD]


def _bigrams(run: str) -> str:
    """Return each pair of adjacent characters as a term. A single character is its own term."""
    return "".join([f"{run[at : at + 2]} " for at in range(max(1, len(run) - 1))])


@lru_cache(maxsize=100_000)
def stem(word: str, language: str) -> str:
    """Return the stem of a lower-case word, without accents. A script such as Greek overrides `language`."""
    if not word.isascii():
        language = next((name for low, high, name in _BY_SCRIPT if low <= word[0] <= high), language)
        word = word.translate(_LIGATURES)
        if word[0] < "\u0400" or "\u1e00" <= word[0] < "\u2000":  # In other scripts, marks make different letters.
            word = "".join(
                character for character in unicodedata.normalize("NFD", word) if not unicodedata.combining(character)
            )
    return (_stemmer(language).analyze(word) or [word])[0]


def is_stop_word(word: str, language: str) -> bool:
    """Return whether a lower-case word is too common in `language` to search for."""
    if "\u0400" <= word[0] <= "\u052f":
        language = "russian"
    return word in STOP_WORDS if language == ENGLISH else not _stop_filter(language).analyze(word)


def language_of(text: str) -> str:
    """Return the language of a text, judged by its stop words. It is English unless another clearly leads."""
    words = text[:2500].lower().split()
    if sum(map(_ONLY_ENGLISH.__contains__, words)) * 30 >= len(words):
        return ENGLISH
    votes = Counter(
        language for word in set(words) if 1 < len(word) < 7 for language in _languages_with_stop_word(word)
    )
    language, count = min(votes.items(), key=lambda vote: (-vote[1], vote[0]), default=(ENGLISH, 0))
    return language if count >= 4 and count > len(STOP_WORDS.intersection(words)) else ENGLISH


@lru_cache(maxsize=30_000)
def _languages_with_stop_word(word: str) -> tuple[str, ...]:
    if not word.isalpha() or word[0] > "\u0250" or word in STOP_WORDS:
        return ()
    return tuple(language for language in _DETECTED if is_stop_word(word, language))


@cache
def _stemmer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build()


@cache
def _stop_filter(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(language)).build()
