"""Recognise the question words, pronouns and particles of languages other than English.

They come from the stopwords-iso lists, which are slow to load, and so are left alone for a task in English.
"""

import re
from functools import cache

from context_mcp.tree.languages import languages_with_stop_word

_UNSPACED_LANGUAGES = ("ko", "ja", "zh", "th")
# Korean attaches its polite endings and question particles to the verb, so no list of whole words has them all.
_KOREAN_ENDING = "[요까죠]$|^니다$|^[이그저][거게걸건]$|^[뭐뭔]"
# The same goes for what makes a verb of a noun, and joins it to the next: "in order to", "if", "when".
_KOREAN_VERB = (
    "^(?:하[려면는기고여지나겠]|합니|했[는을습]|되[면는지나었어]|됩니|[려으]면|려[고는]|[는은]데|습니|나요|[할될]때)$"
)
_LEAST_TELLING_WORDS = 3


def is_function_word(word: str) -> bool:
    """Return whether a word in lower case, of a script with spaces, is a stop word of some language."""
    return not word.isascii() and word in _spaced_words()


def function_words_among(words: list[str]) -> set[str]:
    """Return those of a task's lower-case words that are stop words of its language, if enough are to tell which.

    This finds the words in ASCII, such as "soll" and "jak", which alone might be English or the names of things.
    """
    distinct = {word for word in words if len(word) > 1 and word.isalpha()}
    signs = sum(2 if not word.isascii() else bool(languages_with_stop_word(word)) for word in distinct)
    if len(distinct) < _LEAST_TELLING_WORDS or signs < 2:
        return set()
    found = max((distinct & listed for listed in _words_by_language()), key=len)
    return found if len(found) >= max(_LEAST_TELLING_WORDS, len(distinct) / 3) else set()


def is_function_pair(pair: str) -> bool:
    """Return whether two characters of a script without spaces are, or are a piece of, a stop word."""
    return pair in _unspaced_pairs() or re.search(f"{_KOREAN_ENDING}|{_KOREAN_VERB}", pair) is not None


@cache
def _words_by_language() -> list[set[str]]:
    import stopwordsiso

    return [stopwordsiso.stopwords(code) for code in sorted(stopwordsiso.langs() - {"en", *_UNSPACED_LANGUAGES})]


@cache
def _spaced_words() -> frozenset[str]:
    import stopwordsiso

    return frozenset(stopwordsiso.stopwords(stopwordsiso.langs().difference(_UNSPACED_LANGUAGES)))


@cache
def _unspaced_pairs() -> frozenset[str]:
    import stopwordsiso

    words = stopwordsiso.stopwords(_UNSPACED_LANGUAGES)
    pieces = (piece for word in words for piece in word.split())
    return frozenset(piece[at : at + 2] for piece in pieces for at in range(max(1, len(piece) - 1)))
