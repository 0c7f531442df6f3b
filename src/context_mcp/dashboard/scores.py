"""Lay out why each section ranks where it does: its score by signal, and the words and links that matched."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.routing.inbound_links import MatchedLink, Trigger
from context_mcp.routing.weights import Signal
from context_mcp.tree.conventions import is_within

_MOST_LINKS = 3
_LEAST_SHOWN = 0.005  # Less would be shown as 0.00.
# Each signal's label, and the CSS class that colours its kind. Any other signal is a demotion.
_SIGNALS: dict[str, tuple[str, str]] = {
    Signal.WORDS: ("Words in the section", "route"),
    Signal.PROXIMITY: ("Words side by side", "route"),
    Signal.PASSAGE: ("Words in one passage", "route"),
    Signal.EXACT: ("The exact string", "route"),
    Signal.TITLE: ("Its heading", "route"),
    Signal.DOCUMENT: ("Words in its document", "page"),
    Signal.DESCRIPTION: ("Its expert's description", "page"),
    Signal.ROUTE: ("A declared route", "manifest"),
    Signal.LINKS: ("Links to it", "manifest"),
    Signal.FILES: ("Near your files", "pushed"),
    Signal.HISTORY: ("Commits on the same subject", "pushed"),
    Signal.SEMANTIC: ("Similar meaning", "other"),
}


class Part(NamedTuple):
    """What one signal adds to a score, and where its piece of the bar starts. A demotion's value is negative."""

    label: str
    tone: str
    start: float
    value: float


class MatchedWord(NamedTuple):
    """A word of the task, and where a section has it: in its `heading` or path, in its `text`, or `nowhere`."""

    text: str
    place: str
    read_as: str  # The term that was searched for in its place, if it was taken for a typo.


class Scored(NamedTuple):
    """One section, with the reasons for its rank."""

    section: FoundSection
    parts: list[Part]
    words: list[MatchedWord]
    links: Sequence[MatchedLink]
    trigger: Trigger | None  # The declared route to it, or else to its expert.
    is_moved_down: bool  # Whether it stands below a lower score, other than one that leads a part of the task.

    @property
    def earned(self) -> float:
        """Its score before any demotion, which is the length of its bar."""
        return sum(part.value for part in self.parts if part.value > 0)


def scored_sections(answer: Answer) -> list[Scored]:
    """Return the answer's sections in their order, the runners-up included."""
    sections = answer.all_results
    return [
        Scored(
            section,
            list(_parts(section)),
            matched_words(section),
            _links(section),
            section.trigger or _expert_trigger(answer, section),
            any(above.score < section.score and not above.leads_part for above in sections[:at]),
        )
        for at, section in enumerate(sections)
    ]


def matched_words(section: FoundSection) -> list[MatchedWord]:
    """Return the task's words in order, and any other spelling of them that the section holds."""
    query = section.query
    places = {query.known[at]: "text" for at in section.matched_words}
    places |= {query.known[at]: "heading" for at in section.heading_words}
    return [
        MatchedWord(word.text, places.get(word, "nowhere"), word.terms[0] if word.corrected else "")
        for word in query.words
        if word in places or (not word.variant and (word in query.known or not word.sections))
    ]


def _links(section: FoundSection) -> list[MatchedLink]:
    """Return the best links to a section. Its own triggers are left out where they are shown as a route."""
    has_route = bool(section.signals.get(Signal.ROUTE))
    return [link for link in section.inbound if not (has_route and link.reference.form == "trigger")][:_MOST_LINKS]


def _parts(section: FoundSection) -> Iterator[Part]:
    """Lay the signals end to end, in the same order for every section. A demotion is drawn back from the end."""
    end = 0.0
    for name in (*_SIGNALS, *(name for name in section.signals if name not in _SIGNALS)):
        value = section.signals.get(name, 0.0)
        if abs(value) >= _LEAST_SHOWN:
            label, tone = _SIGNALS.get(name, (f"Marked {name}", "over"))
            yield Part(label, tone, min(end, end + value), value)
            end += value


def _expert_trigger(answer: Answer, section: FoundSection) -> Trigger | None:
    """Return the route to the innermost of the answer's experts that holds the section, if that adds to its score."""
    holders = [
        found.ranked
        for found in answer.experts
        if found.source == section.source and is_within(section.entry.path, found.ranked.expert.scope)
    ]
    if not holders or not section.signals.get(Signal.ROUTE):
        return None
    return max(holders, key=lambda ranked: len(ranked.expert.scope)).trigger
