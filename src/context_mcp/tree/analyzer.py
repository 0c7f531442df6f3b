"""Turn text into search terms: identifiers whole and split, words stemmed, accents folded, CJK as bigrams."""

import re
import unicodedata
from functools import cache, lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from context_mcp.tree import inline_images
from context_mcp.tree.languages import ENGLISH, LATIN, is_stop_word

_BY_SCRIPT = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u052f", "russian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0b80", "\u0bff", "tamil"),
    ("\u1f00", "\u1fff", "greek"),
)

# Marks that most writers leave out: the vowels and accents of Hebrew, Arabic and Syriac, and the stroke that stretches
# an Arabic word. Soft hyphens and word joiners are as optional. In the scripts of India, marks make different letters.
_OPTIONAL = (
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc"
    "\u06df-\u06e8\u06ea-\u06ed\u0730-\u074a\u00ad\u2060"
)
# Scripts written without spaces: Thai, Lao, kana, Han; and Hangul, whose words carry their particles.
UNSPACED = "\u0e00-\u0eff\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af"
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u07a6-\u07b0{_OPTIONAL}])"
_WORD = rf"([{UNSPACED}]+)|({_LETTER}+(?:[-_]+{_LETTER}+)*(?:\+\+|(?<=\b[cfCF])#)?)"
_ASCII_WORD = re.compile(r"()([A-Za-z0-9]+(?:[-_]+[A-Za-z0-9]+)*(?:\+\+|(?<=\b[cfCF])#)?)")
_JOINT = re.compile(r"[-_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_ADDRESS = re.compile(r"://\S+")
_LIGATURES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "ё": "е", "\u0301": ""})
# Letters that are written for one another in Arabic and Persian, and those scripts' digits.
_ARABIC_VARIANTS = str.maketrans("أإآٱىیکۀة٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ااااييكهه" + "0123456789" * 2)
# The stemmers know Romanian's letters with a cedilla. A capital dotted I leaves its dot behind in lower case.
_AS_STEMMERS_SPELL = str.maketrans({"ș": "ş", "ț": "ţ", "\u0307": ""})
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
    if not word.isascii():
        word = re.sub(f"[{_OPTIONAL}]", "", word)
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
    if word.isascii():
        return _stemmed(word, language)
    language = next((name for low, high, name in _BY_SCRIPT if low <= word[0] <= high), language)
    if language in LATIN and LATIN[language].stems_with_accents:
        return fold(_stemmed(word.translate(_AS_STEMMERS_SPELL), language))
    if language == "arabic":
        return _stemmed(_bare_arabic(fold(word)), language)
    return _stemmed(fold(word), language)


def _bare_arabic(word: str) -> str:
    """Remove the article and the feminine endings. The stemmer treats a word differently with them and without."""
    word = re.sub("^(?:[وفبك]?ال|لل)(?=...)", "", word)
    return re.sub("(?<=...)(?:ات|ه)$", "", word)


def fold(word: str) -> str:
    """Return a lower-case word without the accents and variants of letters that people may not type."""
    if word.isascii():
        return word
    if "\u0600" <= word[0] <= "\u06ff":
        return word.translate(_ARABIC_VARIANTS)
    if word[0] < "\u0400" or "\u1e00" <= word[0] < "\u2000":  # In other scripts, marks make different letters.
        letters = (one for one in unicodedata.normalize("NFD", word) if not unicodedata.combining(one))
        return "".join(letters).translate(_LIGATURES) or word
    return word.translate(_LIGATURES)


def _stemmed(word: str, language: str) -> str:
    return (_stemmer(language).analyze(word) or [word])[0]


@cache
def _stemmer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build()
