"""Choose the memories that bear on a task. A poor match costs tokens in every reply, so the bar is high."""

from collections.abc import Sequence, Set
from functools import cache, lru_cache
from typing import NamedTuple

from context_mcp.base.files import encodable
from context_mcp.routing.common_words import is_common_word
from context_mcp.store.memories import Memory
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.languages import language_of

_COMMON_WORD_WEIGHT = 0.3


class _Scored(NamedTuple):
    score: float  # The share of the task's weight that the memory has too.
    memory: Memory


def best_matches(candidates: Sequence[Memory], task: str) -> list[Memory]:
    """Return the memories that match a task well: best first, then the more important, then as given."""

    @cache
    def asked(language: str) -> tuple[frozenset[str], float]:
        terms = frozenset(analyse(encodable(task), language).split())
        return terms, _weight(terms)

    scored = []
    for memory in candidates:
        language, terms = _terms_of(memory.text)
        wanted, total = asked(language)
        shared = terms & wanted
        if all(map(is_common_word, shared)):
            continue
        weight = _weight(shared)
        # Half of what was asked; or several distinctive words, which are a fair part of the task or of the memory.
        if weight >= total / 2 or (weight >= 2 and weight >= min(total, _weight(terms)) / 4):
            scored.append(_Scored(weight / total, memory))
    scored.sort(key=lambda match: (-match.score, -match.memory.importance))
    return [match.memory for match in scored if match.score > scored[0].score / 2]


@lru_cache(maxsize=20_000)
def _terms_of(text: str) -> tuple[str, frozenset[str]]:
    """Return a text's language and its search terms."""
    language = language_of(text)
    return language, frozenset(analyse(text, language).split())


def _weight(terms: Set[str]) -> float:
    """Count terms, with a common word worth less than a distinctive one."""
    return sum(_COMMON_WORD_WEIGHT if is_common_word(term) else 1 for term in terms)
