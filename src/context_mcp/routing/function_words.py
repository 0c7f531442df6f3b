"""Recognise the question words, pronouns and particles of languages other than English.

They come from the stopwords-iso lists, which are loaded only for a task that is not plain ASCII.
"""

import re
from functools import cache

_UNSPACED_LANGUAGES = ("ko", "ja", "zh", "th")
# Korean attaches its polite endings and question particles to the verb, so no list of whole words has them all.
_KOREAN_ENDING = "[요까죠]$|^니다$|^[이그저][거게걸건]$|^[뭐뭔]"


def is_function_word(word: str) -> bool:
    """Return whether a word in lower case, of a script with spaces, is a stop word of some language."""
    return not word.isascii() and word in _spaced_words()


def is_function_pair(pair: str) -> bool:
    """Return whether two characters of a script without spaces are, or are a piece of, a stop word."""
    return pair in _unspaced_pairs() or re.search(_KOREAN_ENDING, pair) is not None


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
