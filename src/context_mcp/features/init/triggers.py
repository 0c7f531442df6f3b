"""Choose the words that stand beside each expert in the generated table."""

import re
from collections import defaultdict
from collections.abc import Callable

from context_mcp.tree.analyzer import analyse
from context_mcp.tree.experts import Expert
from context_mcp.tree.parsing.prose import SENTENCE_END, plain, shorten
from context_mcp.tree.parsing.references import phrases
from context_mcp.tree.snapshot import Tree

_MOST_PHRASES = 12
_PREAMBLE = re.compile(
    r"(?i)^(?:use(?: this(?: skill)?)?|this skill should be used) (?:when|for|to) (?:the user (?:asks|wants) to )?"
)

_Key = frozenset[str]


class Triggers:
    """The table is read back as routes, so it may only use a phrase that leads nowhere else."""

    def __init__(self, tree: Tree, can_hold: Callable[[str], bool]) -> None:
        self._tree, self._can_hold = tree, can_hold
        self._claims: dict[_Key, set[str]] = defaultdict(set)
        self._routed: dict[str, list[str]] = defaultdict(list)
        for route in tree.experts.routes:
            self._routed[route.target].append(route.about)
            self._claim(route.about, route.target)
        for expert in tree.experts:
            for trigger in self._declared(expert):
                self._claim(trigger, expert.path)

    def describe(self, experts: list[Expert], characters: int) -> list[str]:
        """For each expert its own triggers, else those of people's routes, else its summary, else its name."""
        used: set[_Key] = set()
        return [self._describe(expert, characters, used) for expert in experts]

    def _describe(self, expert: Expert, characters: int, used: set[_Key]) -> str:
        summary = _PREAMBLE.sub("", SENTENCE_END.split(plain(expert.summary), maxsplit=1)[0])
        # Kept as one phrase. Each clause would otherwise be a trigger, and outrank better matches.
        summary = " · ".join(_clauses([summary]))
        routed = self._routed.get(expert.path) or self._routed.get(expert.scope, [])
        for texts in (self._declared(expert), routed, [summary], [expert.name]):
            chosen: list[str] = []
            for whole in _clauses(texts)[:_MOST_PHRASES]:
                phrase = shorten(whole, characters)
                if len(", ".join([*chosen, phrase])) > characters:
                    break
                if (key := _key(phrase)) not in used and self._is_free(key, expert) and self._can_hold(phrase):
                    used.add(key)
                    chosen.append(phrase)
            if chosen:
                return ", ".join(chosen)
        return ""

    def _is_free(self, key: _Key, expert: Expert) -> bool:
        return bool(key) and self._claims.get(key, set()) <= {expert.path, expert.scope}

    def _declared(self, expert: Expert) -> list[str]:
        return [one.about for one in self._tree.references(expert.manifest) if one.form == "trigger" and not one.entry]

    def _claim(self, about: str, target: str) -> None:
        for phrase in (*phrases(about), *_clauses([about])):
            self._claims[_key(phrase)].add(target)


def _clauses(texts: list[str]) -> list[str]:
    """Phrases that read back as themselves when joined by commas."""
    unquoted = (re.sub(r"[\"“”「」«»()]", "", one) for text in texts for one in phrases(plain(text)))
    return [clause for one in unquoted for clause in phrases(one) if clause.isprintable()]


def _key(phrase: str) -> _Key:
    return frozenset(analyse(phrase).split() or phrase.casefold().split())
