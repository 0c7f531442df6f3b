"""Tell whether a task names a source, as in "what does the handbook say about leave"."""

import re
from collections.abc import Iterable
from functools import lru_cache

from context_mcp.routing.common_words import is_common_word
from context_mcp.tree.analyzer import stem
from context_mcp.tree.languages import ENGLISH, is_stop_word

_PAGES = r"(?:'s)? (?:docs?|documentation|source|repo|repository|package|library)\b"


def is_named(task: str, names: Iterable[str]) -> bool:
    """Return whether the task has one of these names of a source: its own, or that of its package.

    A name that is also an everyday word, such as `next`, must be written as a name is.
    """
    for name in filter(None, names):
        word = _pattern(name)
        if _is_everyday(name):
            as_name = rf"(?i:\b{word}(?:\.?js\b|:|{_PAGES})|`{word}[`/])|(?<=[a-z,] ){re.escape(name.title())}\b"
            if re.search(as_name, task):
                return True
        elif re.search(rf"(?i)(?<![\w-]){word}(?:js)?(?![\w-])", task):
            return True
    return False


def without_name(task: str, name: str) -> str:
    """Return the task without the words that only say where to look. In that source they would match its title."""
    word = _pattern(name)
    phrase = (
        rf"(?i)^{word}: |\b(?:in|from|per|according to) (?:the|our|my) {word}(?:{_PAGES}|(?=\s*(?:$|[,.:;?!])))"
        rf"|\b(?:the|our|my) {word}(?:{_PAGES})? says?(?: about| on)?\b"
    )
    rest = re.sub(phrase, " ", task).strip()
    return rest if re.search(r"\w", rest) else task


@lru_cache(maxsize=100)
def _pattern(name: str) -> str:
    return "[-_ ]?".join(map(re.escape, re.split(r"[-_]", name)))


def _is_everyday(name: str) -> bool:
    word = name.lower()
    return len(word) < 2 or is_stop_word(word, ENGLISH) or is_common_word(stem(word, ENGLISH))
