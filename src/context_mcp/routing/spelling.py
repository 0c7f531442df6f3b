"""Guess which of the tree's words a misspelled one was meant to be."""

from context_mcp.tree.analyzer import stem
from context_mcp.tree.index.search import Searcher

_SHORTEST = 5  # Shorter words are one slip away from too many others.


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
