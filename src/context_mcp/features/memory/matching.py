"""Choose the memories that bear on a task. A poor match costs tokens in every reply, so the bar is high."""

from collections.abc import Sequence, Set
from functools import cache, lru_cache

from context_mcp.base.files import encodable
from context_mcp.routing.common_words import is_common_word
from context_mcp.store.memories import Memory
from context_mcp.tree.analyzer import analyse, language_of

_EVERYDAY_WEIGHT = 0.3


def best_matches(candidates: Sequence[Memory], task: str) -> list[Memory]:
    """Best first; among equals, the more important, and then in the order given."""

    @cache
    def asked(language: str) -> tuple[frozenset[str], float]:
        terms = frozenset(analyse(encodable(task), language).split())
        return terms, _weight(terms)

    scored = []
    for memory in candidates:
        language, terms = _terms_of(memory.text)
        wanted, total = asked(language)
        common = terms & wanted
        if all(map(is_common_word, common)):
            continue
        weight = _weight(common)
        # Half of what was asked; or several telling words, which are a fair part of the task or of the memory.
        if weight >= total / 2 or (weight >= 2 and weight >= min(total, _weight(terms)) / 4):
            scored.append((weight / total, memory))
    scored.sort(key=lambda pair: (-pair[0], -pair[1].importance))
    return [memory for score, memory in scored if score > scored[0][0] / 2]


@lru_cache(maxsize=20_000)
def _terms_of(text: str) -> tuple[str, frozenset[str]]:
    language = language_of(text)
    return language, frozenset(analyse(text, language).split())


def _weight(terms: Set[str]) -> float:
    return sum(_EVERYDAY_WEIGHT if is_common_word(term) else 1 for term in terms)
