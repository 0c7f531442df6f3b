"""Take short phrases from what people asked, and leave behind whatever may be private."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from context_mcp.base.redaction import redact
from context_mcp.routing.common_words import is_common_word
from context_mcp.tree import analyzer

_MOST_WORDS, _MOST_CHARACTERS = 3, 600
_LONGEST_WORD, _LONGEST_UNSPACED = 18, 6
_BREAK = re.compile(r"[,;!?()、，。！？]+(?=\s|$)|[、，。！？]|[.:](?=\s|$)|\n")
# What follows one of these is often a name, even in lower case.
_BEFORE_NAME = re.compile(
    r"for|from|to|by|with|at|cc|mrs?|ms|dr|named?|called|customer|client|user|patient|colleague|ask|tell|dear|hi"
)
_AFTER_NAME = re.compile(r"says|said|asks|asked|wrote|wants|reports|reported|called|street|road|lane|avenue")
_SECRET_FOLLOWS = re.compile(r"(?i)\b(?:password|passphrase|passcode|secret|token|key|pin|address)\s*(?:is|was|[:=]).*")


class Phrasebook:
    """`said` pairs each task with its conversation. `is_public` says whether the shared documents use a term."""

    def __init__(self, said: Iterable[tuple[str, str]], private: Iterable[str], is_public: Callable[[str], bool]):
        self._is_public = cache(is_public)
        self._private = {term for text in private for term in analyzer.analyse(text).split()}
        self._lower: set[str] = set()
        self._named: set[str] = set()
        self._conversations: dict[str, set[str]] = defaultdict(set)
        pairs = set(said)
        for task, _ in pairs:
            for clause in _clauses(task):
                self._lower.update(word for word in clause if word == word.lower())
                self._named.update(word.lower() for word in clause[1:] if word.istitle())
        self.phrases = cache(self._phrases)
        for task, conversation in pairs:
            for phrase in self.phrases(task):
                self._conversations[phrase].add(conversation)

    def conversations(self, phrase: str) -> int:
        return len(self._conversations[phrase])

    def best(self, task: str) -> list[str]:
        """Those that recur come first, and then those of two telling words. A word alone claims too much."""

        def merit(phrase: str) -> tuple[bool, int, bool, bool, int]:
            words = phrase.split()
            is_new = not all(map(self._is_known, words))
            return (
                len(words) == 1,
                -self.conversations(phrase),
                not is_new,
                sum(map(_is_telling, words)) < 2,
                len(words),
            )

        return sorted(self.phrases(task), key=lambda phrase: (self.conversations(phrase) < 2, merit(phrase)))

    def _phrases(self, task: str) -> list[str]:
        found = []
        for clause in _clauses(task):
            safe = list(self._safe(clause))
            for start in range(len(safe)):
                for end in range(start + 1, min(start + _MOST_WORDS, len(safe)) + 1):
                    words = safe[start:end]
                    if all(words) and _term(words[0]) and _term(words[-1]) and any(map(_is_telling, words)):
                        found.append(" ".join(words))
        return [phrase for phrase in dict.fromkeys(found) if wording(phrase) != wording(task)]

    def _safe(self, clause: list[str]) -> Iterator[str]:
        """Each word in lower case, or nothing in its place."""
        may_be_name = False
        for at, word in enumerate(clause):
            lower, following = word.lower(), "".join(clause[at + 1 : at + 2])
            if not _is_plain(word):
                yield ""
                may_be_name = False
            elif self._is_known(lower):
                yield lower if not (at and word.istitle() and _is_telling(lower)) else ""
                may_be_name = bool(_BEFORE_NAME.fullmatch(lower))
            else:
                is_ordinary = (word == lower or (not at and lower in self._lower)) and lower not in self._named
                may_be_name = may_be_name or bool(_AFTER_NAME.fullmatch(following))
                yield lower if is_ordinary and not may_be_name and _term(lower) not in self._private else ""
                may_be_name = may_be_name or bool(_BEFORE_NAME.fullmatch(lower))

    def _is_known(self, word: str) -> bool:
        return not _is_telling(word) or all(map(self._is_public, _term(word).split()))


def wording(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _clauses(task: str) -> list[list[str]]:
    text = re.sub(r"\[redacted[^\]]*\]|`[^`]*`|\"[^\"]*\"|“[^”]*”", " # ", _SECRET_FOLLOWS.sub("", redact(task)))
    text = text[:_MOST_CHARACTERS]
    whole = text if len(text) < _MOST_CHARACTERS else text.rpartition(" ")[0]
    return [words for clause in _BREAK.split(whole) if (words := clause.split())]


def _is_plain(word: str) -> bool:
    """Letters only, which rules out numbers, ids, addresses, paths and possessives."""
    longest = _LONGEST_UNSPACED if max(word) >= "\u0e00" and not "\u1e00" <= max(word) < "\u2000" else _LONGEST_WORD
    return len(word) <= longest and all(unicodedata.category(character)[0] in "LM" for character in word)


@cache
def _term(word: str) -> str:
    """Empty for a stop word."""
    return analyzer.analyse(word).strip()


def _is_telling(word: str) -> bool:
    return bool(_term(word)) and not is_common_word(_term(word))
