"""Turn a ranking into an answer: read each result from disk, and check it against the index."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest
from context_mcp.base.redaction import redact
from context_mcp.config.tables import Budget
from context_mcp.routing.code_links import CodeLink
from context_mcp.routing.edition_choice import OtherEditions, other_editions
from context_mcp.routing.exact import ExactString
from context_mcp.routing.inbound_links import MatchedLink, Trigger
from context_mcp.routing.matching import Candidate
from context_mcp.routing.query import Query, unknown_words
from context_mcp.routing.rank_experts import RankedExpert
from context_mcp.routing.ranking import Ranking
from context_mcp.routing.selection import MOST_SECTIONS
from context_mcp.tree import inline_images
from context_mcp.tree.editions.pages import Edition
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.live import Stale
from context_mcp.tree.parsing import front_matter
from context_mcp.tree.parsing.document import section_id, without_heading
from context_mcp.tree.parsing.ranges import Range
from context_mcp.tree.reading import read_text
from context_mcp.tree.secret_values import mask_secrets_before
from context_mcp.tree.snapshot import Tree

_MOST_UNKNOWN_WORDS = 5
_USUAL_PAGE_BUDGET = Budget().page


class FoundSection(NamedTuple):
    """One section in an answer, with its current text and the reasons for its rank."""

    id: str
    entry: IndexedFile
    trail: str  # The headings that lead to it.
    lines: tuple[int, int]
    text: str  # Its heading and its own text.
    page_text: str  # What `page` sends for its id, budget aside. That includes its subsections.
    is_continued: bool  # Whether a later part of it follows.
    page_budget: int  # The most tokens that `page` sends by default.
    file_text: str  # The whole file up to here at least, with any secret values masked. Quote from this.
    start: int  # An offset in `file_text`.
    body: Range  # What lies below its heading.
    matched_words: frozenset[int]  # The places of the query's words that it holds.
    heading_words: frozenset[int]  # The places of the query's words that its headings or its path hold.
    score: float
    leads_part: bool  # Whether it is the best for a part of the task that better sections leave out.
    trigger: Trigger | None
    link: CodeLink | None  # The evidence that it describes the files that were asked about.
    signals: dict[str, float]  # By the value of each `Signal`.
    query: Query  # The task as its own tree read it. The places of words are places in this.
    exact_strings: list[ExactString]
    source: str = ""  # The name of its source, which then also starts its id and its path. Empty for the root.
    is_personal: bool = False  # Whether that source is the user's own.
    edition: Edition | None = None  # None if its page has no versions or translations.
    others: OtherEditions = OtherEditions()
    inbound: Sequence[MatchedLink] = ()  # The links to it whose text matches the task, best first.

    def line_at(self, offset: int) -> int:
        """Return the number of the file's line that holds an offset."""
        if offset < self.start:
            return self.lines[0] - self.file_text.count("\n", offset, self.start)
        return self.lines[0] + self.file_text.count("\n", self.start, offset)


class FoundExpert(NamedTuple):
    """One expert in an answer."""

    ranked: RankedExpert
    handle: str  # The argument of `open_manifest` that opens it.
    manifest_text: str  # Empty if it has no manifest.
    source: str = ""  # As for a section.
    is_personal: bool = False


class Answer(NamedTuple):
    """What `route` found, best first, before it is fitted to a budget.

    `confident` says that the tree seems to cover the task. `embedding` says that some vectors were not ready.
    """

    results: list[FoundSection]  # At most five.
    further: list[FoundSection]  # The next best, which a reply names only if it quotes them.
    experts: list[FoundExpert]
    confident: bool
    overview: list[str]  # The top-level experts, where the task does not seem to be covered.
    indexing: bool  # The index is still being built, so results may be missing.
    embedding: bool
    experts_are_declared: bool  # False where top-level folders stand in for them.
    unknown_words: list[str]  # Of the task. No document that the caller may see holds them.
    query: Query
    exact_strings: list[ExactString]
    texts: dict[str, str]  # The whole text of each result's file, by path, with no secret masked. Do not quote it.
    history: bool = False  # Git's history has not yet been read up to HEAD.
    section_count: int = 0  # Of the tree, with one edition of each page.
    is_held_by_within: bool = False  # Whether `within` keeps the task from choosing an edition.
    searched_root: bool = True
    sources: Sequence[str] = ()  # The names of those that were searched.
    unsearched: Sequence[tuple[str, str]] = ()  # The name of each that was not, with the reason in a few words.
    has_personal: bool = False  # Whether it tells of the user's own sources, apart from its sections and experts.

    @property
    def all_results(self) -> list[FoundSection]:
        """The results, then the further ones."""
        return self.results + self.further


def answer(tree: Tree, ranking: Ranking, *, embedding: bool = False, page_budget: int = _USUAL_PAGE_BUDGET) -> Answer:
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
        _found(candidate, texts[candidate.entry.path], ranking, page_budget)._replace(
            edition=tree.editions.by_path.get(candidate.entry.path), others=other_editions(tree, candidate.entry.path)
        )
        for candidate in ranking.sections
        if candidate.entry.path in texts
    ]
    experts = [
        FoundExpert(ranked, tree.experts.handle(ranked.expert), texts.get(ranked.expert.manifest, ""))
        for ranked in ranking.experts
    ]
    overview = [] if ranking.confident else tree.experts.overview()
    return Answer(
        results=results[:MOST_SECTIONS],
        further=results[MOST_SECTIONS:],
        experts=experts,
        confident=ranking.confident,
        overview=overview,
        indexing=tree.indexing,
        embedding=embedding,
        experts_are_declared=tree.experts.declared,
        unknown_words=[] if tree.indexing else _not_in_any_document(ranking),
        query=ranking.query,
        exact_strings=ranking.exact_strings,
        texts={found.entry.path: texts[found.entry.path] for found in results},
        section_count=ranking.section_count,
        is_held_by_within=ranking.is_held_by_within,
    )


def _current_text(tree: Tree, entry: IndexedFile) -> str | None:
    """Return the file's text, or None if it is unreadable or has changed since it was indexed."""
    try:
        text = read_text(tree.root, entry.path, tree.listing.scope.document_bytes)
    except ContextError:
        return None
    return inline_images.named(entry.path, text) if digest(text) == entry.digest else None


def _found(candidate: Candidate, file_text: str, ranking: Ranking, page_budget: int) -> FoundSection:
    entry, section = candidate.entry, candidate.section
    text = file_text[section.start : section.end]
    body = text
    if section.trail and "~" not in section.anchor:
        body = without_heading(text)
    elif section.start == 0 and not entry.is_data:
        body = front_matter.without(text) or text
    position = ranking.query.position
    heading_terms = f"{section.heading}{section.context}".split()
    return FoundSection(
        id=section_id(entry.path, section.anchor),
        entry=entry,
        trail=section.trail or ("" if entry.is_data else entry.title),
        lines=(section.first_line, section.last_line),
        text=text,
        page_text=file_text[section.start : section.page_end],
        is_continued=section.is_continued,
        page_budget=page_budget,
        file_text=mask_secrets_before(entry.path, file_text, section.end, section.start),
        start=section.start,
        body=Range(section.end - len(body), section.end),
        matched_words=frozenset(candidate.matched),
        heading_words=frozenset(position[term] for term in heading_terms if term in position),
        score=candidate.score,
        leads_part=candidate.leads_part,
        trigger=ranking.triggers.get(candidate.id),
        link=candidate.link,
        inbound=ranking.inbound.get(candidate.id, ()),
        signals={signal.value: value for signal, value in candidate.signals.items()},
        query=ranking.query,
        exact_strings=ranking.exact_strings,
    )


def _not_in_any_document(ranking: Ranking) -> list[str]:
    """Return the first few of the task's names and distinctive words that no section holds."""
    absent = [string.text for string in ranking.exact_strings if string.is_absent and not string.is_phrase]
    words = [word for word in unknown_words(ranking.query) if not any(word in string for string in absent)]
    # A piece of a secret would no longer be recognised, and would reach the ledger.
    harmless = redact(ranking.query.task)
    return [word for word in absent + words if word in harmless][:_MOST_UNKNOWN_WORDS]
