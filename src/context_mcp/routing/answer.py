"""Turn a ranking into an answer: read each result from disk, and pick the passage that shows why it matched."""

import re
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest
from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query
from context_mcp.routing.rank_experts import RankedExpert
from context_mcp.routing.ranking import Ranking
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.live import Stale
from context_mcp.tree.parsing.document import section_id, without_heading
from context_mcp.tree.parsing.prose import SENTENCE_END, plain, shorten
from context_mcp.tree.reading import read_text
from context_mcp.tree.secret_values import mask_secrets, show_masks
from context_mcp.tree.snapshot import Tree

_CHARACTERS = 130
_BREAK = re.compile(r"\n(?:\s*\n|(?=[ \t>]*(?:[-*+|#]|\d+\.|```|~~~)))")
_NOT_PROSE = re.compile(r"\s*(?:```|~~~|\.\. |[-=|: ]+$|<!--)")


class FoundSection(NamedTuple):
    """One section in an answer, with its current text and the reasons for its rank."""

    id: str
    entry: IndexedFile
    trail: str  # The headings that lead to it.
    lines: tuple[int, int]
    text: str
    quotable: str  # The text without a data file's secret values.
    evidence: str  # The passage that matched best. It is empty for a private file.
    trigger: Trigger | None
    signals: dict[str, float]  # By the value of each `Signal`.


class FoundExpert(NamedTuple):
    """One expert in an answer."""

    ranked: RankedExpert
    handle: str  # The argument of `open_manifest` that opens it.
    manifest_text: str  # Empty if it has no manifest.


class Answer(NamedTuple):
    """What `route` found, best first, before it is fitted to a budget.

    `confident` says that the tree seems to cover the task. `embedding` says that some vectors were not ready.
    """

    results: list[FoundSection]
    experts: list[FoundExpert]
    confident: bool
    overview: list[str]  # The top-level experts, where the task does not seem to be covered.
    indexing: bool  # The index is still being built, so results may be missing.
    embedding: bool


def answer(tree: Tree, ranking: Ranking, *, embedding: bool = False) -> Answer:
    """Read the text of a ranking's sections and manifests.

    Raises `Stale` if a file no longer matches the index, so that `LiveTree.read` updates the index and tries again.
    While the index is still being built, such a file is left out instead.
    """
    paths = {candidate.entry.path for candidate in ranking.sections}
    paths |= {ranked.expert.manifest for ranked in ranking.experts if ranked.expert.manifest}
    texts = {}
    for path in paths:
        text = _current_text(tree, tree.files[path])
        if text is not None:
            texts[path] = text
    if len(texts) < len(paths) and not tree.indexing:
        raise Stale(paths - texts.keys())
    results = [
        _result(candidate, texts[candidate.entry.path], ranking)
        for candidate in ranking.sections
        if candidate.entry.path in texts
    ]
    experts = [
        FoundExpert(ranked, tree.experts.handle(ranked.expert), texts.get(ranked.expert.manifest, ""))
        for ranked in ranking.experts
    ]
    overview = [] if ranking.confident else tree.experts.overview()
    return Answer(results, experts, ranking.confident, overview, tree.indexing, embedding)


def _current_text(tree: Tree, entry: IndexedFile) -> str | None:
    """Return the file's text, or None if it is unreadable or has changed since it was indexed."""
    try:
        text = read_text(tree.root, entry.path, tree.listing.scope.document_bytes)
    except ContextError:
        return None
    return text if digest(text) == entry.digest else None


def _result(candidate: Candidate, document_text: str, ranking: Ranking) -> FoundSection:
    entry, section = candidate.entry, candidate.section
    text = document_text[section.start : section.end]
    quotable = show_masks(mask_secrets(entry.path, document_text)[section.start : section.end])
    has_heading = section.trail and "~" not in section.anchor
    body = without_heading(quotable) if has_heading else quotable
    if not has_heading and body.startswith("---\n"):
        body = body.partition("\n---\n")[2]
    if section.about and entry.summary:
        body = f"{body}\n\n{entry.summary}"
    trail = section.trail
    if not trail and not entry.is_data:
        trail = entry.title
    evidence = "" if entry.private else _evidence(body, ranking.query, entry.language)
    return FoundSection(
        section_id(entry.path, section.anchor),
        entry,
        trail,
        (section.first_line, section.last_line),
        text,
        quotable,
        evidence,
        ranking.triggers.get(candidate.id),
        {signal.value: value for signal, value in candidate.signals.items()},
    )


def _evidence(text: str, query: Query, language: str) -> str:
    """Return the sentence, list item or row that holds most of the query, shortened around the match."""
    best, best_score = "", -1.0
    for block in _BREAK.split(text):
        block_value = _value(block, query, language)
        if block_value <= best_score:
            continue
        is_prose = not _NOT_PROSE.match(block)
        passages = SENTENCE_END.split(block) if is_prose else block.split("\n")
        for passage in passages:
            if not re.search(r"\w", passage) or _NOT_PROSE.match(passage):
                continue
            score = block_value if passage is block else _value(passage, query, language)
            if not is_prose:
                score *= 0.8
            if score > best_score:
                best, best_score = passage, score
    return _around_match(plain(best).strip("| "), query, language)


def _value(text: str, query: Query, language: str) -> float:
    """Return the summed value of the query's words that `text` holds."""
    found = {query.position[term] for term in query.position.keys() & analyse(text, language).split()}
    return sum(query.known[word].value for word in found)


def _around_match(line: str, query: Query, language: str) -> str:
    """Shorten a long line to the stretch that holds most of the query."""
    # Unspaced scripts say as much in a third of the characters, and cost as much.
    characters = _CHARACTERS if len(line.encode()) < 2.2 * len(line) else _CHARACTERS // 2
    if len(line) <= characters:
        return line
    step = characters // 3
    starts = [0]
    for offset in range(step, len(line) - step, step):
        space = line.find(" ", offset, offset + 15)
        starts.append(space + 1 if space >= 0 else offset)
    start = max(starts[:60], key=lambda at: _value(line[at : at + characters - 10], query, language))
    shortened = shorten(line[start:], characters)
    return f"…{shortened}" if start else shortened
