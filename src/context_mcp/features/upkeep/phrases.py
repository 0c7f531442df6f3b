"""Take short phrases from people's tasks for use as triggers, leaving out whatever may be private."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from context_mcp.base.redaction import redact
from context_mcp.routing.common_words import is_common_word
from context_mcp.routing.evaluation import wording
from context_mcp.tree import analyzer

_MOST_WORDS = 3
_MOST_CHARACTERS = 600
_LONGEST_WORD = 18
_LONGEST_UNSPACED = 6
_BREAK = re.compile(r"[,;!?()、，。！？]+(?=\s|$)|[、，。！？]|[.:](?=\s|$)|\n")
# What follows one of these is often a name, even in lower case.
_BEFORE_NAME = re.compile(
    r"for|from|to|by|with|at|cc|mrs?|ms|dr|named?|called|customer|client|user|patient|colleague|ask|tell|dear|hi"
)
_AFTER_NAME = re.compile(r"says|said|asks|asked|wrote|wants|reports|reported|called|street|road|lane|avenue")
_SECRET_FOLLOWS = re.compile(r"(?i)\b(?:password|passphrase|passcode|secret|token|key|pin|address)\s*(?:is|was|[:=]).*")


class Phrasebook:
    """The phrases of past tasks that are safe to publish, and how many conversations used each.

    `said` pairs each task with its conversation. `private` holds texts whose words must not leak. `is_public` says
    whether the shared documents use a term, and `is_personal` whether one of the user's own sources does.
    `phrases(task)` returns a task's safe phrases.
    """

    def __init__(
        self,
        said: Iterable[tuple[str, str]],
        private: Iterable[str],
        is_public: Callable[[str], bool],
        is_personal: Callable[[str], bool] = lambda _term: False,
    ):
        self._is_personal = cache(is_personal)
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
        """Return how many conversations used the phrase."""
        return len(self._conversations[phrase])

    def best(self, task: str) -> list[str]:
        """Return a task's safe phrases, with those that would make the best triggers first."""

        def order(phrase: str) -> tuple[bool, bool, int, bool, bool, int]:
            words = phrase.split()
            conversations = self.conversations(phrase)
            return (
                conversations < 2,
                len(words) == 1,  # A single word would match too many tasks.
                -conversations,
                all(map(self._is_known, words)),  # A word that the documents lack adds more.
                sum(map(_is_distinctive, words)) < 2,
                len(words),
            )

        return sorted(self.phrases(task), key=order)

    def _phrases(self, task: str) -> list[str]:
        """Return each run of safe words that has a distinctive word, and no stop word at either end."""
        found = []
        for clause in _clauses(task):
            safe = list(self._safe_words(clause))
            for start in range(len(safe)):
                for end in range(start + 1, min(start + _MOST_WORDS, len(safe)) + 1):
                    words = safe[start:end]
                    if all(words) and _term(words[0]) and _term(words[-1]) and any(map(_is_distinctive, words)):
                        found.append(" ".join(words))
        return [phrase for phrase in dict.fromkeys(found) if wording(phrase) != wording(task)]

    def _safe_words(self, clause: list[str]) -> Iterator[str]:
        """Yield each word in lower case, or an empty string if it may be a name or private."""
        may_be_name = False
        for at, word in enumerate(clause):
            lower = word.lower()
            following = clause[at + 1] if at + 1 < len(clause) else ""
            if not _is_plain(word):
                yield ""
                may_be_name = False
            elif self._is_known(lower):
                looks_like_name = at > 0 and word.istitle() and _is_distinctive(lower)
                yield "" if looks_like_name else lower
                may_be_name = bool(_BEFORE_NAME.fullmatch(lower))
            else:
                is_ordinary = (word == lower or (not at and lower in self._lower)) and lower not in self._named
                may_be_name = may_be_name or bool(_AFTER_NAME.fullmatch(following))
                is_safe = is_ordinary and not may_be_name and not self._is_private(_term(lower))
                yield lower if is_safe else ""
                may_be_name = may_be_name or bool(_BEFORE_NAME.fullmatch(lower))

    def _is_private(self, term: str) -> bool:
        return term in self._private or any(map(self._is_personal, term.split()))

    def _is_known(self, word: str) -> bool:
        """Say whether a word is common, or is used in the shared documents."""
        return not _is_distinctive(word) or all(map(self._is_public, _term(word).split()))


def _clauses(task: str) -> list[list[str]]:
    """Split a task into clauses of words, after removing secrets and quoted text."""
    text = re.sub(r"\[redacted[^\]]*\]|`[^`]*`|\"[^\"]*\"|“[^”]*”", " # ", _SECRET_FOLLOWS.sub("", redact(task)))
    text = text[:_MOST_CHARACTERS]
    if len(text) == _MOST_CHARACTERS:  # The last word may have been cut.
        text = text.rpartition(" ")[0]
    return [clause.split() for clause in _BREAK.split(text) if clause.strip()]


def _is_plain(word: str) -> bool:
    """Say whether a word is short and only letters. That rules out numbers, ids, addresses, paths and possessives."""
    highest = max(word)
    is_unspaced = highest >= "\u0e00" and not "\u1e00" <= highest < "\u2000"  # That range is Latin and Greek.
    longest = _LONGEST_UNSPACED if is_unspaced else _LONGEST_WORD
    return len(word) <= longest and all(unicodedata.category(character)[0] in "LM" for character in word)


@cache
def _term(word: str) -> str:
    """Return a word as the index holds it, which is empty for a stop word."""
    return analyzer.analyse(word).strip()


def _is_distinctive(word: str) -> bool:
    return bool(_term(word)) and not is_common_word(_term(word))
