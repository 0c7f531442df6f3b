"""Turn a ranking into an answer that is true of the disk: each result is read, and checked against the index."""

from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest
from context_mcp.routing.evidence import evidence
from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.rank_experts import RankedExpert
from context_mcp.routing.ranking import Ranking
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.live import Stale
from context_mcp.tree.parsing.document import section_id, without_heading
from context_mcp.tree.reading import read_text
from context_mcp.tree.secret_values import mask_secrets, show_masks
from context_mcp.tree.snapshot import Tree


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
