"""Rank the tree for a task. The search engine proposes candidates; every score is computed here, from the records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.routing.confidence import is_covered
from context_mcp.routing.file_affinity import FileAffinity
from context_mcp.routing.inbound_links import InboundLinks, Trigger, follow_links
from context_mcp.routing.matching import Candidate, match, match_document, match_title
from context_mcp.routing.query import Query, read_task
from context_mcp.routing.rank_experts import Claims, RankedExpert, match_descriptions, rank_experts
from context_mcp.routing.weights import Weights
from context_mcp.tree.conventions import is_guide, is_within
from context_mcp.tree.index.catalog import file_of, first_id, id_range
from context_mcp.tree.index.search import Among
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.routing.semantic.embedder import Similarity

MOST_SECTIONS = 5
MOST_EXPERTS = 3

_CANDIDATES = 80
_DOCUMENTS_WEIGHED = 25
_DOCUMENT_REACH = 40  # Sections either side. Beyond that, a document is no longer one subject.
_ASKS_FOR = {
    "archived": r"archiv|deprecat|obsolete|legacy|\bold\b|former|previous|histor",
    "superseded": r"supersed|deprecat|obsolete|reject|\bold\b|former|previous|histor|original|used to",
    "changelog": r"change ?log|release|version|changed|\bv?\d+\.\d+|what'?s new|histor",
    "fixture": r"fixture|template|mock|snapshot|test ?data",
    "generated": r"generat",
}


class RankingRequest(NamedTuple):
    task: str
    files: Sequence[str] = ()
    within: str = ""  # A folder or a document.
    private: bool = False  # Whether private files may be found.
    similarity: "Similarity | None" = None


@dataclass
class Ranking:
    query: Query
    sections: list[Candidate] = field(default_factory=list)
    experts: list[RankedExpert] = field(default_factory=list)
    triggers: dict[int, Trigger] = field(default_factory=dict)  # The routes that lead straight to a section's document.
    confident: bool = False


def rank(tree: Tree, request: RankingRequest, weights: Weights) -> Ranking:
    return _Ranker(tree, request, weights).run()


class _Ranker:
    def __init__(self, tree: Tree, request: RankingRequest, weights: Weights) -> None:
        self._tree, self._request, self._weights = tree, request, weights
        self._touched = FileAffinity(tree, request.files)
        self._query = read_task(tree, request.task, weights, hints=self._touched.words)
        self._pointers = follow_links(tree, self._query) if self._query.wording else InboundLinks()
        # A copy that lies within the scope stands for its original, which may not.
        inside = (path for path in sorted(tree.copies, reverse=True) if request.within and self._in_scope(path))
        self._stand_ins = {tree.copies[path].path: tree.files[path] for path in inside}
        self._described = match_descriptions(tree, self._query)
        self._expert_triggers: dict[str, Trigger] = {}
        for (path, anchor), trigger in sorted(self._pointers.triggers.items(), key=lambda item: item[1]):
            if (expert := tree.experts.owner(path)) and path in (expert.scope, expert.manifest) and not anchor:
                self._expert_triggers[expert.scope] = trigger

    def run(self) -> Ranking:
        candidates = self._candidates()
        ranking = Ranking(self._query)
        if candidates:
            self._score(candidates, ranking)
            ranking.sections = self._distinct(candidates)
        ranking.experts = self._experts(candidates)
        triggers = [*ranking.triggers.values(), *(one.trigger for one in ranking.experts if one.trigger)]
        ranking.confident = is_covered(self._tree, self._query, candidates, triggers)
        return ranking

    def _in_scope(self, path: str) -> bool:
        return is_within(path, self._request.within)

    def _candidates(self) -> list[Candidate]:
        tree, boosts, within = self._tree, self._query.boosts(), self._request.within
        search = tree.view.searcher.best
        ids = search("section", boosts, _CANDIDATES, self._among([within, *self._stand_ins]) if within else None)
        routed = sorted(self._pointers.triggers, key=lambda key: -self._pointers.triggers[key].strength)[:3]
        if favoured := [*(self._scope_of(path) for path, _ in routed), *self._touched.scopes]:
            ids += search("section", boosts, 15, self._among(favoured))
        linked = sorted(self._pointers.links, key=lambda key: (-self._pointers.links[key], key))[:10]
        described = sorted(self._described, key=lambda scope: (-self._described[scope], scope))[:MOST_EXPERTS]
        manifests = [(tree.experts.by_scope[scope].manifest, "") for scope in described]
        ids += filter(None, (self._section_at(*key) for key in (*routed, *linked, *manifests)))
        ids += self._request.similarity.nearest if self._request.similarity else []
        candidates = []
        for row_id, section in tree.view.catalog.sections(set(ids)).items():
            entry = tree.by_id.get(file_of(row_id))
            if entry is not None and not self._in_scope(entry.path):
                entry = self._stand_ins.get(entry.path)
            if entry is not None and (self._request.private or not entry.private):
                candidates.append(Candidate(row_id, entry, section))
        return candidates

    def _among(self, scopes: list[str]) -> Among:
        files = [self._tree.files[scope].id for scope in scopes if scope in self._tree.files]
        beneath = tuple(f"{scope}/" for scope in scopes if scope in self._tree.by_folder)
        return Among(files, [folder for folder in self._tree.by_folder if f"{folder}/".startswith(beneath)])

    def _scope_of(self, path: str) -> str:
        expert = self._tree.experts.owner(path)
        return expert.scope if expert and expert.manifest == path else path

    def _section_at(self, path: str, anchor: str) -> int | None:
        tree = self._tree
        entry = tree.original(path) or tree.original(next(iter(tree.guides(path)), ""))
        if entry is None:
            return None
        named = anchor and (
            tree.view.catalog.section_id(entry.id, anchor) or tree.view.catalog.section_id(entry.id, slug(anchor))
        )
        return named or first_id(entry.id)

    def _score(self, candidates: list[Candidate], ranking: Ranking) -> None:
        tree, weights = self._tree, self._weights
        for candidate in candidates:
            match(candidate, self._query, weights, max(1.0, tree.term_count / tree.section_count))
        unit = max(candidate.signals["words"] for candidate in candidates) or 1.0
        for candidate in candidates:
            path, signals = candidate.entry.path, candidate.signals
            keys = {(path, ""), (path, candidate.section.anchor.partition("~")[0])}
            signals["links"] = weights.links * sum(self._pointers.links.get(key, 0.0) for key in keys)
            signals.update({name: value / unit for name, value in signals.items()})
            direct = max(filter(None, map(self._pointers.triggers.get, keys)), default=None)
            expert = tree.experts.owner(path)
            inherited = self._expert_triggers.get(expert.scope) if expert else None
            signals["route"] = weights.route * max((one.strength for one in (direct, inherited) if one), default=0.0)
            if direct and direct is not inherited:
                ranking.triggers[candidate.id] = direct
            signals["description"] = weights.description * self._described.get(expert.scope if expert else "", 0.0)
            # In proportion to the words, or any section would shine for the name of its file alone.
            signals["title"] = weights.title * signals["words"] * match_title(candidate, self._query)
            if self._request.similarity:
                signals["meaning"] = weights.meaning * self._request.similarity.of(candidate.id)
            signals["files"] = weights.files * self._touched.closeness(candidate.entry.path)
        self._order(candidates)
        self._weigh_documents(candidates)
        for candidate in candidates:
            standing = candidate.entry.standing
            if standing and not self._request.within and not re.search(_ASKS_FOR[standing], self._query.task, re.I):
                candidate.signals[standing] = (weights.demoted - 1) * sum(candidate.signals.values())
        self._order(candidates)

    @staticmethod
    def _order(candidates: list[Candidate]) -> None:
        for candidate in candidates:
            candidate.score = round(sum(candidate.signals.values()), 9)
        candidates.sort(key=lambda one: (-one.score, one.entry.path, one.section.start))

    def _weigh_documents(self, candidates: list[Candidate]) -> None:
        tree = self._tree
        average_length = max(1.0, tree.term_count / len(tree.by_id))
        scores: dict[int, float] = {}
        for candidate in candidates:
            file_id = file_of(candidate.id)
            if file_id not in scores and len(scores) < _DOCUMENTS_WEIGHED:
                low, high = id_range(file_id)
                near = max(low, candidate.id - _DOCUMENT_REACH), min(high, candidate.id + _DOCUMENT_REACH)
                scores[file_id] = match_document(tree.view.catalog.terms_between(*near), self._query, average_length)
        unit = max(scores.values()) or 1.0
        for candidate in candidates:
            candidate.signals["document"] = self._weights.document * scores.get(file_of(candidate.id), 0.0) / unit

    def _distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        """The best sections, leaving out any that only repeats a better one or has no text of its own."""
        kept: list[tuple[Candidate, set[str]]] = []
        for candidate in sorted(candidates, key=lambda one: not (one.section.body or one.section.about)):
            if not (candidate.matched or any(map(candidate.signals.get, ("links", "route", "meaning")))):
                continue
            shingles = set(map(" ".join, pairwise(candidate.section.body.split())))
            repeats = (len(shingles & other) > 0.8 * len(shingles | other) for _, other in kept)
            if not (self._weights.collapse and len(shingles) > 5 and any(repeats)):
                kept.append((candidate, shingles))
            if len(kept) == MOST_SECTIONS:
                break
        return [candidate for candidate, _ in kept]

    def _experts(self, candidates: list[Candidate]) -> list[RankedExpert]:
        claims = Claims(self._described, self._expert_triggers, self._touched.scopes)
        ranked = rank_experts(self._tree.experts, candidates, claims, self._weights)
        scopes = {one.expert.scope for one in ranked}
        scopes = {scope for scope in scopes if self._in_scope(scope) or is_within(self._request.within, scope)}
        best = [candidate.entry.path for candidate in candidates[:MOST_SECTIONS]]
        if best and self._tree.experts.owner(best[0]) is None and not is_guide(best[0]):
            # The answer lies outside every expert, so the best of them may have nothing to do with it.
            claimed = {*self._expert_triggers, *self._touched.scopes}
            scopes = {scope for scope in scopes if scope in claimed or any(is_within(path, scope) for path in best)}
        return [one for one in ranked if one.expert.scope in scopes][:MOST_EXPERTS]
