"""Compare texts by what they say, whatever their layout."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# Scripts without spaces count by the character.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")
_UNSAID = re.compile(r"<!--.{0,2000}?-->|(?<=\])\([^()\s]*\)|^[ \t>]*\d+[.)](?=\s)", re.M | re.S)
_OPENER = re.compile(r"[ \t>]*(?:[-*+]\s|\d+[.)]\s|#|```|~~~)|.*(?:[|│├└→]|[-=]>)")


class Overlap(NamedTuple):
    """The lengths of two texts, and how much they share.

    Each is counted in pairs of neighbouring words, since any two texts share their common words.
    """

    first: int
    second: int
    shared: int

    @property
    def likeness(self) -> float:
        """The share of the longer text that is also in the other, from 0 to 1."""
        return self.shared / max(self.first, self.second, 1)


def words(text: str) -> list[str]:
    """Return a text's words in lower case, without markup, comments, link addresses and list numbers."""
    return _WORD.findall(_UNSAID.sub(" ", text).casefold())


def repeats_name(description: str, path: str) -> bool:
    """Return whether a description has words, and all of them are in the name of the file at `path`."""
    said = set(words(description))
    return bool(said) and said <= set(words(path.rpartition("/")[2]))


def overlap(first: list[str], second: list[str]) -> Overlap:
    """Compare two lists of words."""
    first_pairs, second_pairs = (Counter(pairwise(["", *side])) for side in (first, second))
    return Overlap(len(first), len(second), (first_pairs & second_pairs).total())


def blocks(text: str) -> Iterator[tuple[range, str]]:
    """Yield each paragraph, list item, row and heading, as the numbers of its lines and its text."""
    held: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if held and (not line.strip() or _OPENER.match(line) or held[0].startswith("#")):
            yield range(number - len(held), number), "\n".join(held)
            held = []
        if line.strip():
            held.append(line)


def line_of(text: str, pattern: str) -> int:
    """Return the number of the first line that matches `pattern` in any letter case, or 1 if none does."""
    found = re.search(pattern, text, re.I | re.M)
    return text.count("\n", 0, found.start()) + 1 if found else 1
