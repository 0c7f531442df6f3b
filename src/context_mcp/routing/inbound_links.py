"""Match a task against the text that points at documents: declared routes, index entries and links."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from context_mcp.routing.query import Query, rarity
from context_mcp.tree import analyzer
from context_mcp.tree.conventions import folder_of, is_guide, is_test, is_within
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.parsing.references import Reference, phrases
from context_mcp.tree.snapshot import Tree

_CANDIDATES = 40
_EXAMPLE_SHARE = 0.3
_READING_STRENGTH = 0.35  # Of declared reading whose subject comes up. A list names several documents, so none wins.
# The words of an occasion that say what is being done, and not to what.
_ACTIVITY = re.compile(
    r"(?i)\b(?:(?:add|edit|touch|work|start|extend|implement|alter)(?:s|ing)?|(?:chang|updat|creat|mak|writ)(?:es?|ing)"
    r"|modif(?:y|ying|ications?)|any(?:thing)?|new|code|files?|src|you|under)\b"
)


class Trigger(NamedTuple):
    """A declared route that the task matches."""

    strength: float  # Up to 1; more where a declared phrase is there whole.
    phrases: list[str]
    source: str
    whole: bool  # Whether the task holds a phrase of several words, or is little more than the phrase.

    @property
    def wins(self) -> bool:
        """Whether the match is strong enough to put its expert first, whatever the text says."""
        return self.strength > 1


class MatchedLink(NamedTuple):
    """A link or an index entry whose text holds words of the task."""

    score: float
    source: str  # The document that it stands in.
    reference: Reference


class InboundLinks:
    """The link scores and matching routes of a task. Each key is a target's path and anchor, which may be empty."""

    def __init__(self) -> None:
        self.links: dict[tuple[str, str], float] = {}
        self.triggers: dict[tuple[str, str], Trigger] = {}
        self.evidence: dict[tuple[str, str], list[MatchedLink]] = defaultdict(list)  # None is in a private file.


def follow_links(tree: Tree, query: Query, files: Sequence[str] = ()) -> InboundLinks:
    """Search the text of links and declared routes for the query, and credit each match to its target.

    Declared reading also matches if its heading names a folder above one of `files`.
    """
    wording = set(query.wording)
    # A short task may match a trigger that is made only of stop words, so those are searched for too.
    boosts = dict.fromkeys(sorted(wording), 0.3) if len(wording) < 20 else {}
    boosts |= query.boosts()
    # Without a task, the query holds only the files' names, and they would match the text of links by chance.
    rows = tree.view.catalog.pointers(tree.view.searcher.best("pointer", boosts, _CANDIDATES)) if wording else {}
    found = InboundLinks()
    scores: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    matches: dict[tuple[str, str], list[Trigger]] = defaultdict(list)
    for row_id, (reference, pointer_terms) in rows.items():
        source = tree.by_id.get(file_of(row_id))
        if source is None or source.demotion_reason:
            continue
        target = tree.resolve(source.path, reference)
        if target is None:
            continue
        original = tree.original(target.path)
        path = original.path if original else target.path
        key = (path, target.anchor)
        score = scores[key][pointer_terms] = _link_score(pointer_terms.split(), query)
        if score and not source.private:
            found.evidence[key].append(MatchedLink(score, source.path, reference))
        # An arrow or a table in an ordinary document describes its target, and declares no route.
        is_declared = reference.routing and (reference.form == "trigger" or is_guide(source.path))
        if is_declared or (source.path, reference.line) in tree.experts.route_lines:
            matches[key] += _matching_phrases(tree, reference, source.path, source.language, query)
    folders = sorted({folder_of(path) for path in files if not is_test(path)})
    for key, trigger in _declared_reading(tree, query, folders):
        matches[key].append(trigger)
    for key, by_text in scores.items():
        ordered = sorted(by_text.values(), reverse=True)
        found.links[key] = ordered[0] + 0.25 * sum(ordered[1:3])
    for key, triggers in matches.items():
        if triggers:
            triggers.sort(key=lambda trigger: (-trigger.strength, trigger.source.count("/"), trigger))
            best = triggers[0]
            said = list(dict.fromkeys(trigger.phrases[0] for trigger in triggers if trigger.source == best.source))
            found.triggers[key] = best._replace(phrases=said[:3])
    return found


def _declared_reading(tree: Tree, query: Query, folders: list[str]) -> Iterator[tuple[tuple[str, str], Trigger]]:
    """Yield the target and the trigger of each entry of declared reading that the task or these folders call for."""
    for file_id, reference in tree.view.catalog.declared_reading():
        source = tree.by_id.get(file_id)
        if source is None or source.demotion_reason or source.private:
            continue
        subjects = _subjects(reference.occasion, source.language)
        # A guide in a folder speaks only for the files beneath that folder.
        near = " ".join(folder for folder in folders if is_within(folder, folder_of(source.path)))
        folder_terms = _terms(near, source.language)
        if not any(subject <= query.position.keys() or subject <= folder_terms for subject in subjects):
            continue
        if target := tree.resolve(source.path, reference):
            original = tree.original(target.path)
            key = original.path if original else target.path, target.anchor
            yield key, Trigger(_READING_STRENGTH, [reference.occasion], source.path, whole=False)


@lru_cache(maxsize=1000)
def _subjects(occasion: str, language: str) -> list[frozenset[str]]:
    """Return the terms of each thing that an occasion names. "Changing a tool or the API client" names two."""
    parts = re.split(r"(?i),|\b(?:and|or)\b", _ACTIVITY.sub(" ", occasion))
    return [terms for part in parts if (terms := _terms(part, language))]


@lru_cache(maxsize=100)
def _terms(text: str, language: str) -> frozenset[str]:
    return frozenset(analyzer.analyse(text, language).split())


def _link_score(pointer_terms: list[str], query: Query) -> float:
    """Return the value of the query's words in one link's text. A long text counts for less."""
    matched = {query.position[term] for term in pointer_terms if term in query.position}
    return sum(query.known[word].value for word in matched) / (0.8 + 0.2 * max(1.0, len(pointer_terms) / 6))


def _matching_phrases(tree: Tree, reference: Reference, source: str, language: str, query: Query) -> list[Trigger]:
    """Return a `Trigger` for each phrase of a declared route that the task holds, in any word order."""
    spoken = f" {' '.join(query.wording)} "
    total = sum(word.value for word in query.known) or 1.0
    specific = 1.5 * rarity(1, tree.section_count)
    found = []
    declared = [reference.about] if reference.form == "trigger" else phrases(reference.about)
    for phrase in declared:
        wording = analyzer.analyse(phrase, language, keep_stop_words=True)
        content = set(analyzer.analyse(phrase, language).split())
        is_verbatim = bool(wording) and f" {wording}" in spoken
        if not is_verbatim and (len(content) < 2 or not content <= query.position.keys()):
            continue
        length = wording.count(" ")
        value = sum(query.known[query.position[term]].value for term in content if term in query.position)
        # A phrase is distinctive as far as it is rare and long, or is most of what was asked.
        distinctiveness = max(value / total, min(1.0, value / specific + 0.12 * (length - 1)))
        whole = is_verbatim and ((length > 1 and bool(content)) or value >= total / 2)
        if reference.entry == "example":  # It illustrates a description, and claims less than a declared trigger.
            strength = _EXAMPLE_SHARE * distinctiveness
            if not is_verbatim:
                strength *= 0.6
        elif whole:
            strength = 1 + distinctiveness / 2
        elif is_verbatim:
            strength = distinctiveness
        else:
            strength = 0.6 * distinctiveness
        found.append(Trigger(strength, [phrase], source, whole))
    return found
