"""Turn a ranking into an answer that is true of the disk: each result is read, and checked against the index."""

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
    id: str
    entry: IndexedFile
    trail: str
    lines: tuple[int, int]
    text: str
    quotable: str  # The text without a data file's secret values.
    evidence: str
    trigger: Trigger | None
    signals: dict[str, float]


class Answer(NamedTuple):
    results: list[FoundSection]
    experts: list[tuple[RankedExpert, str, str]]  # Each with the argument that opens it, and its manifest's text.
    confident: bool
    overview: list[str]  # The top-level experts, where the task does not seem to be covered.
    indexing: bool
    embedding: bool


def answer(tree: Tree, ranking: Ranking, *, embedding: bool = False) -> Answer:
    paths = {one.entry.path for one in ranking.sections} | {one.expert.manifest for one in ranking.experts} - {""}
    texts = {path: text for path in paths if (text := _current_text(tree, tree.files[path])) is not None}
    if len(texts) < len(paths) and not tree.indexing:
        raise Stale(paths - texts.keys())
    return Answer(
        [_result(one, texts[one.entry.path], ranking) for one in ranking.sections if one.entry.path in texts],
        [(one, tree.experts.handle(one.expert), texts.get(one.expert.manifest, "")) for one in ranking.experts],
        ranking.confident,
        [] if ranking.confident else tree.experts.overview(),
        tree.indexing,
        embedding,
    )


def _current_text(tree: Tree, entry: IndexedFile) -> str | None:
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
    return FoundSection(
        section_id(entry.path, section.anchor),
        entry,
        section.trail or ("" if entry.is_data else entry.title),
        (section.first_line, section.last_line),
        text,
        quotable,
        "" if entry.private else evidence(body, ranking.query, entry.language),
        ranking.triggers.get(candidate.id),
        candidate.signals,
    )


def evidence(text: str, query: Query, language: str) -> str:
    """The sentence, list item or row that holds most of the query, shortened around the match."""
    best, best_score = "", -1.0
    for block in _BREAK.split(text):
        if (block_value := _value(block, query, language)) <= best_score:
            continue
        is_prose = not _NOT_PROSE.match(block)
        for passage in SENTENCE_END.split(block) if is_prose else block.split("\n"):
            if not re.search(r"\w", passage) or _NOT_PROSE.match(passage):
                continue
            score = (block_value if passage is block else _value(passage, query, language)) * (1 if is_prose else 0.8)
            if score > best_score:
                best, best_score = passage, score
    return _around_match(plain(best).strip("| "), query, language)


def _value(text: str, query: Query, language: str) -> float:
    found = {query.position[term] for term in query.position.keys() & analyse(text, language).split()}
    return sum(query.known[word].value for word in found)


def _around_match(line: str, query: Query, language: str) -> str:
    # Unspaced scripts say as much in a third of the characters, and cost as much.
    characters = _CHARACTERS if len(line.encode()) < 2.2 * len(line) else _CHARACTERS // 2
    if len(line) <= characters:
        return line
    step = characters // 3
    starts = [0, *(line.find(" ", at, at + 15) + 1 or at for at in range(step, len(line) - step, step))]
    start = max(starts[:60], key=lambda at: _value(line[at : at + characters - 10], query, language))
    return "…" * bool(start) + shorten(line[start:], characters)
