"""Rank a tree's sections and experts for a task.

The tree is first narrowed to one version and language of each page, so that the others take no candidate's place, and
make no word seem common. The search engine only proposes candidates. Every score is computed here, as a sum of
signals, in four phases:

1. Raw signals (`_raw_signals`) are in BM25's units, and are divided by the best candidate's `words` signal.
2. Scaled signals (`_scaled_signals`) already run from about 0 to 1, and are added as they are.
3. The document signal is costly, so it is computed only for the best candidates so far.
4. Demotion takes a share of the total from archives, changelogs and the like.

To add a signal, add a member to `Signal` and a field to `Weights`, and return its value from phase 1 or 2.
"""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.routing.code_links import section_name
from context_mcp.routing.confidence import is_covered
from context_mcp.routing.edition_choice import choose, holders_of_lacking_words
from context_mcp.routing.exact import ExactString, find_exact_strings
from context_mcp.routing.file_affinity import FileAffinity
from context_mcp.routing.inbound_links import MatchedLink, Trigger, follow_links
from context_mcp.routing.matching import Candidate, match_document, match_section, match_title
from context_mcp.routing.past_commits import match_past_commits
from context_mcp.routing.query import Query, rarity, read_task
from context_mcp.routing.rank_experts import Claims, RankedExpert, match_descriptions, rank_experts
from context_mcp.routing.selection import MOST_SECTIONS, one_edition_of_each, select, task_parts
from context_mcp.routing.weights import Signal, Signals, Weights
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_guide, is_within, name_of
from context_mcp.tree.history.database import HistoryDatabase
from context_mcp.tree.index.catalog import file_of, first_id, id_range
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.index.search import Among
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:  # It needs numpy, which is optional.
    from context_mcp.routing.semantic.embedder import Similarity

MOST_EXPERTS = 3

_CANDIDATES = 80
_FAVOURED_CANDIDATES = 15  # Further ones, from where a declared route or `files` points.
_MOST_OF_TASK = 0.6
_VERSION = r"(?i)\bv?\d+(?:\.\d+)+"
_LEAST_CHANGELOG_SHARE = 0.4  # So that the entry for that version is still named.
_PLAINLY_LINKED = 0.5
_FILE_NAMES_SHARE = 0.15  # What words count for when they are only the files' names.
_DOCUMENTS_WEIGHED = 25
_DOCUMENT_REACH = 40  # Sections either side. Beyond that, a document is no longer one subject.
# A kind of document is not demoted when the task matches its pattern.
_ASKS_FOR = {
    Signal.ARCHIVED: r"archiv|deprecat|obsolete|legacy|\bold\b|former|previous|histor",
    Signal.SUPERSEDED: r"supersed|deprecat|obsolete|reject|\bold\b|former|previous|histor|original|used to",
    # Not a version number, nor "release": a question about policy holds those as often.
    Signal.CHANGELOG: (
        r"change ?log|release notes?|histor|\bchanged\b|changes (?:in|since|between)|\bnew in\b|what(?:'?s| is) new"
        r"|(?:which|what|since) (?:version|release)|when (?:was|were|did)|^\W*v?\d+(?:\.\d+)+\W*$"
    ),
    Signal.FIXTURE: r"fixture|template|mock|snapshot|test ?(?:data|suite|case|input)",
    Signal.GENERATED: r"generat",
}


class RankingRequest(NamedTuple):
    """What to rank for: the task, the paths that the agent is about to touch, and where to look."""

    task: str
    files: Sequence[str] = ()
    within: str = ""  # A folder or a document.
    private: bool = False  # Whether private files may be found.
    similarity: "Similarity | None" = None
    history: HistoryDatabase | None = None


class Ranking:
    """The best sections and experts, best first, and whether the tree seems to cover the task at all."""

    def __init__(self, query: Query, exact_strings: list[ExactString], searched: Tree) -> None:
        self.section_count = searched.section_count  # Of the editions that were searched.
        self.average_length = searched.average_length
        self.query = query
        self.exact_strings = exact_strings
        self.sections: list[Candidate] = []
        self.experts: list[RankedExpert] = []
        self.triggers: dict[int, Trigger] = {}  # The routes that lead straight to a section's document.
        self.inbound: dict[int, list[MatchedLink]] = {}  # The matching links to each section, best first.
        self.confident = False
        self.is_held_by_within = False  # Whether `within` keeps the task from choosing an edition.


def rank(tree: Tree, request: RankingRequest, weights: Weights) -> Ranking:
    """Rank `tree` for the request, from the index alone.

    `core.lookup` calls this, and passes the result to `answer.answer`, which reads the text of each section.
    """
    return _Ranker(tree, request, weights).run()


class _Ranker:
    """The state of one call of `rank`. `run` lists the steps."""

    def __init__(self, tree: Tree, request: RankingRequest, weights: Weights) -> None:
        self._whole_tree = tree
        self._wanted, task = choose(tree, request.task, request.within)
        self._request = request._replace(task=task)
        self._weights = weights
        self._affinity = FileAffinity(tree.narrowed(self._wanted), request.files, request.history)
        self._has_task = bool(analyse(task))
        self._read_task(tree.narrowed(self._wanted))
        added = holders_of_lacking_words(tree, self._wanted, self._query) if self._has_task else set()
        if added:
            self._read_task(tree.narrowed(self._wanted, besides=added))
        tree = self._tree
        self._past_commits = match_past_commits(request.history, self._query) if request.history else {}
        self._exact_strings = find_exact_strings(tree, self._query, self._searcher) if weights.exact else []
        self._inbound = follow_links(tree, self._query, request.files)
        self._description_scores = match_descriptions(tree, self._query)
        self._copies_in_scope = self._find_copies_in_scope()
        self._expert_triggers = self._find_expert_triggers()

    def _read_task(self, tree: Tree) -> None:
        """Make `tree` the one that is searched, and read the task as a query for it."""
        self._tree = tree
        # To a caller who may not see private files, not even the rarity of a word may show that they hold it.
        self._searcher = tree.view.searcher.without([] if self._request.private else tree.private_ids)
        # The files' names only stand in for a missing task. Beside one, they lead away from it.
        hints = "" if self._has_task else self._affinity.words
        self._query = read_task(tree, self._searcher, self._request.task, self._weights, hints)

    def run(self) -> Ranking:
        candidates = self._find_candidates()
        ranking = Ranking(self._query, self._exact_strings, self._tree)
        ranking.is_held_by_within = bool(self._request.within) and any(
            not self._in_scope(edition.path)
            for candidate in candidates
            for edition in self._tree.editions.of_same_page(candidate.entry.path)
        )
        if candidates:
            self._score(candidates)
            candidates = one_edition_of_each(candidates, self._tree.editions)
            ranking.sections = select(candidates, self._query, self._weights)
            ranking.triggers = self._section_triggers(candidates)
            ranking.inbound = {section.id: self._links_to(section) for section in ranking.sections}
        ranking.experts = self._best_experts(candidates)
        triggers = list(ranking.triggers.values())
        triggers += [ranked.trigger for ranked in ranking.experts if ranked.trigger]
        ranking.confident = (
            self._holds_task_exactly(candidates)
            or self._describes_files(candidates)
            or is_covered(self._tree, self._query, candidates, triggers)
        )
        return ranking

    def _describes_files(self, candidates: list[Candidate]) -> bool:
        """Return whether the best section plainly belongs with the files, and matches the task if there is one."""
        if not candidates or candidates[0].signals[Signal.FILES] < _PLAINLY_LINKED * self._weights.files:
            return False
        return not self._has_task or any(self._query.known[place].is_distinctive for place in candidates[0].matched)

    def _holds_task_exactly(self, candidates: list[Candidate]) -> bool:
        """Return whether a candidate holds a string that is most of the task, and that is no mere pleasantry."""
        has_subject = any(word.is_distinctive or word.text.isdigit() for word in self._query.words)
        held = [string for string in self._exact_strings if any(found.id in string.sections for found in candidates)]
        return any(string.share >= _MOST_OF_TASK and (has_subject or not string.is_phrase) for string in held)

    def _in_scope(self, path: str) -> bool:
        return is_within(path, self._request.within)

    def _find_copies_in_scope(self) -> dict[int, IndexedFile]:
        """Map an original's id to its copy inside `within`. Only the original is indexed, and it may lie outside."""
        if not self._request.within:
            return {}
        paths = filter(self._in_scope, sorted(self._tree.copies, reverse=True))
        return {self._tree.copies[path].id: self._tree.files[path] for path in paths}

    def _find_expert_triggers(self) -> dict[str, Trigger]:
        """Map an expert's scope to the strongest matching route that leads to its folder or manifest."""
        found = {}
        for (path, anchor), trigger in sorted(self._inbound.triggers.items(), key=lambda item: item[1]):
            expert = self._tree.experts.owner(path)
            if expert and path in (expert.scope, expert.manifest) and not anchor:
                found[expert.scope] = trigger
        return found

    # Finding candidates

    def _find_candidates(self) -> list[Candidate]:
        """Load the sections that are worth scoring, without those that are out of scope or private."""
        tree = self._tree
        candidates = []
        for row_id, section in tree.view.catalog.sections(set(self._candidate_ids())).items():
            entry = tree.by_id.get(file_of(row_id))
            if entry is not None and not self._in_scope(entry.path):
                entry = self._copies_in_scope.get(entry.id)
            if entry is not None and (self._request.private or not entry.private):
                candidates.append(Candidate(row_id, entry, section))
        return candidates

    def _candidate_ids(self) -> list[int]:
        """Collect section ids from the word index, from routes, links and descriptions, and from embeddings."""
        search = self._searcher.best
        boosts = self._boosts()
        among = self._among([self._request.within], self._copies_in_scope) if self._request.within else None
        ids = search("section", boosts, _CANDIDATES, among)
        for part in task_parts(self._query):
            words = [self._query.known[place] for place in part]
            part_boosts = {term: word.weight for word in words for term in word.terms}
            ids += search("section", part_boosts, _FAVOURED_CANDIDATES, among)
        for string in self._exact_strings:
            if len(string.sections) <= _CANDIDATES:  # If more hold it, the word index has proposed the best of them.
                ids += string.sections

        triggers = self._inbound.triggers
        routed = sorted(triggers, key=lambda target: -triggers[target].strength)[:3]
        favoured = [self._scope_of(path) for path, _ in routed] + self._affinity.scopes
        if favoured:
            ids += search("section", boosts, _FAVOURED_CANDIDATES, self._among(favoured))

        links = self._inbound.links
        linked = sorted(links, key=lambda target: (-links[target], target))[:10]
        scores = self._description_scores
        described = sorted(scores, key=lambda scope: (-scores[scope], scope))[:MOST_EXPERTS]
        manifests = [(self._tree.experts.by_scope[scope].manifest, "") for scope in described]
        for path, anchor in (*routed, *linked, *manifests):
            if section_id := self._section_at(path, anchor):
                ids.append(section_id)

        ids += self._affinity.best_sections()
        ids += self._tree.section_ids(sorted(self._past_commits, key=lambda name: -self._past_commits[name])[:5])

        if self._request.similarity:
            ids += self._request.similarity.nearest(self._tree.by_id)
        return ids

    def _boosts(self) -> dict[str, float]:
        """Return the weight of each term to search for.

        The engine measures rarity in all editions, where a plain word of one language seems as rare as a name.
        """
        whole = self._whole_tree
        if whole is self._tree:
            return self._query.boosts()
        searcher = whole.view.searcher.without([] if self._request.private else whole.private_ids)
        return {
            term: word.value / rarity(min(searcher.frequency(term), whole.section_count), whole.section_count)
            for word in self._query.known
            for term in word.terms
        }

    def _among(self, scopes: list[str], file_ids: Iterable[int] = ()) -> Among:
        """Make a search filter that admits these documents, everything beneath these folders, and further files."""
        files = [*file_ids, *(self._tree.files[scope].id for scope in scopes if scope in self._tree.files)]
        beneath = tuple(f"{scope}/" for scope in scopes if scope in self._tree.by_folder)
        return Among(files, [folder for folder in self._tree.by_folder if f"{folder}/".startswith(beneath)])

    def _scope_of(self, path: str) -> str:
        """Return the expert's scope if `path` is a manifest, and otherwise the path itself."""
        expert = self._tree.experts.owner(path)
        return expert.scope if expert and expert.manifest == path else path

    def _section_at(self, path: str, anchor: str) -> int | None:
        """Return the id of the section that a link leads to. A link to a folder leads to the folder's guide."""
        tree = self._tree
        entry = tree.original(path) or tree.original(next(iter(tree.guides(path)), ""))
        if entry is None:
            return None
        if not anchor:
            return first_id(entry.id)
        catalog = tree.view.catalog
        return catalog.section_id(entry.id, anchor) or catalog.section_id(entry.id, slug(anchor)) or first_id(entry.id)

    # Scoring

    def _score(self, candidates: list[Candidate]) -> None:
        """Give each candidate its signals and score, and sort the list with the best first.

        The module's docstring explains the four phases.
        """
        raw = [self._raw_signals(candidate) for candidate in candidates]
        unit = max(signals[Signal.WORDS] for signals in raw) or 1.0
        for candidate, signals in zip(candidates, raw, strict=True):
            candidate.signals = {signal: value / unit for signal, value in signals.items()}

        for candidate in candidates:
            candidate.signals |= self._scaled_signals(candidate)
        _total_and_sort(candidates)

        self._add_document_signal(candidates)

        for candidate in candidates:
            if not self._has_task and self._request.files:
                for signal in candidate.signals.keys() - {Signal.FILES, Signal.ROUTE}:
                    candidate.signals[signal] *= _FILE_NAMES_SHARE
            self._demote(candidate)
            self._demote_other_edition(candidate)
        _total_and_sort(candidates)

    def _raw_signals(self, candidate: Candidate) -> Signals:
        """Phase 1: return the signals that are in BM25's units. The caller normalises every one of them."""
        signals = match_section(candidate, self._query, self._weights, self._tree.average_length)
        link_score = sum(self._inbound.links.get(target, 0.0) for target in _link_targets(candidate))
        signals[Signal.LINKS] = self._weights.links * link_score
        # A name within a long question counts for much less than one that is the whole of it.
        held = (string.value * string.share for string in self._exact_strings if candidate.id in string.sections)
        signals[Signal.EXACT] = self._weights.exact * max(held, default=0.0)
        return signals

    def _scaled_signals(self, candidate: Candidate) -> Signals:
        """Phase 2: return the signals that have a scale of their own, about 0 to 1. They are not normalised."""
        weights = self._weights
        expert = self._tree.experts.owner(candidate.entry.path) if self._description_scores else None
        description_score = self._description_scores.get(expert.scope if expert else "", 0.0)
        strengths = [trigger.strength for trigger in self._triggers_of(candidate) if trigger]
        signals = {
            Signal.ROUTE: weights.route * max(strengths, default=0.0),
            Signal.DESCRIPTION: weights.description * description_score,
            # In proportion to the words, or any section would score well for the name of its file alone.
            Signal.TITLE: weights.title * candidate.signals[Signal.WORDS] * match_title(candidate, self._query),
        }
        if self._request.similarity:
            signals[Signal.SEMANTIC] = weights.semantic * self._request.similarity.of(candidate.id)
        path, anchor = candidate.entry.path, candidate.section.anchor
        signals[Signal.HISTORY] = weights.history * self._past_commits.get(section_name(path, anchor), 0.0)
        signals[Signal.FILES] = weights.files * self._affinity.closeness(path, anchor)
        candidate.link = self._affinity.link_to(path, anchor)
        return signals

    def _add_document_signal(self, candidates: list[Candidate]) -> None:
        """Phase 3: score the text around each of the best candidates, which must come first in the list."""
        tree = self._tree
        average_length = max(1.0, tree.term_count / len(tree.by_id))
        scores: dict[int, float] = {}
        for candidate in candidates:
            file_id = file_of(candidate.id)
            if file_id not in scores and len(scores) < _DOCUMENTS_WEIGHED:
                low, high = id_range(file_id)
                first = max(low, candidate.id - _DOCUMENT_REACH)
                last = min(high, candidate.id + _DOCUMENT_REACH)
                terms = tree.view.catalog.terms_between(first, last)
                scores[file_id] = match_document(terms, self._query, average_length)
        unit = max(scores.values()) or 1.0
        for candidate in candidates:
            candidate.signals[Signal.DOCUMENT] = self._weights.document * scores.get(file_of(candidate.id), 0.0) / unit

    def _demote(self, candidate: Candidate) -> None:
        """Phase 4: give a demoted document a negative signal, unless the task asks for its kind or sets `within`."""
        if not candidate.entry.demotion_reason or self._request.within:
            return
        reason = Signal(candidate.entry.demotion_reason)
        asks_for = re.escape(name_of(candidate.entry.path)) if reason is Signal.SOURCE else _ASKS_FOR[reason]
        if not re.search(asks_for, self._query.task, re.I):
            kept = self._weights.demoted
            if reason is Signal.CHANGELOG and kept < 1:
                kept *= self._share_without_version(candidate)
            candidate.signals[reason] = (kept - 1) * sum(candidate.signals.values())

    def _demote_other_edition(self, candidate: Candidate) -> None:
        """Phase 4: do the same for a page that is there only because the wanted version or language lacks it."""
        edition = self._tree.editions.by_path.get(candidate.entry.path)
        if edition is None:
            return
        if not self._wanted.has_version_of(edition):
            candidate.signals[Signal.OTHER_VERSION] = (self._weights.demoted - 1) * sum(candidate.signals.values())
        elif not self._wanted.has_language_of(edition):
            candidate.signals[Signal.OTHER_LANGUAGE] = (self._weights.demoted - 1) * sum(candidate.signals.values())

    def _share_without_version(self, candidate: Candidate) -> float:
        """Return the share of a match that is not due to a version number, since a changelog holds every one."""
        numbers = {part for version in re.findall(_VERSION, self._query.task) for part in version.lower().split(".")}
        words = [self._query.known[place] for place in candidate.matched]
        if not numbers or not words:
            return 1.0
        share = sum(word.value for word in words if word.text not in numbers) / sum(word.value for word in words)
        return max(share, _LEAST_CHANGELOG_SHARE)

    def _triggers_of(self, candidate: Candidate) -> tuple[Trigger | None, Trigger | None]:
        """Return the best matching route to the section or its document, and the one to its expert."""
        triggers = self._inbound.triggers
        if not triggers:
            return None, None
        direct = max((triggers[target] for target in _link_targets(candidate) if target in triggers), default=None)
        expert = self._tree.experts.owner(candidate.entry.path)
        inherited = self._expert_triggers.get(expert.scope) if expert else None
        return direct, inherited

    def _links_to(self, candidate: Candidate) -> list[MatchedLink]:
        """Return the matching links to the section or its document, best first."""
        links = (link for target in _link_targets(candidate) for link in self._inbound.evidence.get(target, ()))
        return sorted(links, key=lambda link: (-link.score, link.source, link.reference))

    # Choosing the results

    def _section_triggers(self, candidates: list[Candidate]) -> dict[int, Trigger]:
        """Map a section's id to the route that leads straight to it, and not merely to its expert."""
        found = {}
        for candidate in candidates:
            direct, inherited = self._triggers_of(candidate)
            if direct and direct is not inherited:
                found[candidate.id] = direct
        return found

    def _best_experts(self, candidates: list[Candidate]) -> list[RankedExpert]:
        """Return the best experts that lie inside `within`, or contain it."""
        claims = Claims(self._description_scores, self._expert_triggers, self._affinity.scopes)
        ranking = rank_experts(self._tree.experts, candidates, claims, self._weights)
        scopes = {ranked.expert.scope for ranked in ranking}
        scopes = {scope for scope in scopes if self._in_scope(scope) or is_within(self._request.within, scope)}
        best = [candidate.entry.path for candidate in candidates[:MOST_SECTIONS]]
        if best and self._tree.experts.owner(best[0]) is None and not is_guide(best[0]):
            # The answer lies outside every expert, so the best of them may have nothing to do with it.
            claimed = {*self._expert_triggers, *self._affinity.scopes}
            scopes = {scope for scope in scopes if scope in claimed or any(is_within(path, scope) for path in best)}
        return [ranked for ranked in ranking if ranked.expert.scope in scopes][:MOST_EXPERTS]


def _link_targets(candidate: Candidate) -> set[tuple[str, str]]:
    """Return the (path, anchor) pairs by which a link can point at the candidate: its document, and its section."""
    path = candidate.entry.path
    return {(path, ""), (path, candidate.section.anchor.partition("~")[0])}


def _total_and_sort(candidates: list[Candidate]) -> None:
    """Set each score to the sum of its signals, and put the best first. Ties go by path and position."""
    for candidate in candidates:
        candidate.score = round(sum(candidate.signals.values()), 9)
    candidates.sort(key=lambda candidate: (-candidate.score, candidate.entry.path, candidate.section.start))
