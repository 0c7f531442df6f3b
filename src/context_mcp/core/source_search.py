"""Rank the sources for a task, and merge their answers with the root's."""

from collections.abc import Callable
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import NOT_INSTALLED, SourceError
from context_mcp.config.sources import SourceEntry
from context_mcp.core.sources import SLOW, OpenSource, Sources
from context_mcp.routing.answer import Answer
from context_mcp.routing.ranking import Ranking
from context_mcp.routing.sources.fit import Pool, Sample, take_sample
from context_mcp.routing.sources.mentions import is_named, without_name
from context_mcp.routing.sources.merging import NAMED_FAVOUR, ROOT_FAVOUR, TreeAnswer, merge
from context_mcp.routing.sources.qualifying import qualify_answer
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

_MOST_RANKED = 3  # With more sources than this, each is sampled, and only the likeliest are ranked in full.
_LEAST_MATCH = 0.7  # Of the best sample. A source that matches less is not ranked.

# Ranks one source's tree for a task, and reads the results.
Search = Callable[[LiveTree, Tree, str], tuple[Ranking, Answer]]


class _Sampled(NamedTuple):
    tree: Tree
    sample: Sample


class SourceSearch:
    """One task's search of the sources. `search` ranks one tree."""

    def __init__(self, sources: Sources, caller: Caller, task: str, search: Search) -> None:
        self._sources = sources
        self._caller = caller
        self._task = task
        self._search = search
        self._sampled: dict[str, _Sampled] = {}
        self._errors: list[tuple[SourceEntry, SourceError]] = []

    def merged_with(self, ranking: Ranking, found: Answer, entries: list[SourceEntry]) -> Answer:
        """Return one answer from the root's ranking and answer, and from the sources `entries`."""
        root = TreeAnswer(found, Sample.of_ranking(ranking), ROOT_FAVOUR)
        chosen = self._likeliest(entries, root.sample) if len(entries) > _MOST_RANKED else entries
        reading = self._sources.read_each(chosen, self._caller, self._answer)
        self._errors += reading.errors
        answers = {source.entry.name: answer for source, answer in reading.values}
        samples = {name: sampled.sample for name, sampled in self._sampled.items()}
        samples |= {name: answer.sample for name, answer in answers.items()}
        merged = merge(root, list(answers.values()), Pool([root.sample, *samples.values()]))

        unfinished = {name for name, sampled in self._sampled.items() if sampled.tree.indexing}
        unfinished |= {name for name, answer in answers.items() if answer.answer.indexing}
        # The user may name a package for all of their repositories, of which only some have it.
        errors = [pair for pair in self._errors if not (pair[0].is_personal and pair[1].brief == NOT_INSTALLED)]
        unsearched = [(entry.name, error.brief) for entry, error in errors]
        unsearched += [(name, "is still being indexed") for name in sorted(unfinished)]
        is_partial = bool(unfinished) or any(error.brief == SLOW for _, error in self._errors)
        named = {name for name, _ in unsearched} | (set() if merged.confident else samples.keys())
        names = {entry.name.lower() for entry in entries}
        return merged._replace(
            sources=list(samples),
            unsearched=unsearched,
            indexing=merged.indexing or is_partial,
            unknown_words=[] if is_partial else [word for word in merged.unknown_words if word.lower() not in names],
            has_personal=any(entry.is_personal and entry.name in named for entry in entries),
        )

    def _likeliest(self, entries: list[SourceEntry], root: Sample) -> list[SourceEntry]:
        """Sample each source, and return those that are worth ranking in full."""
        reading = self._sources.read_each(entries, self._caller, self._sample)
        self._errors += reading.errors
        self._sampled = {source.entry.name: sampled for source, sampled in reading.values}
        pool = Pool([root, *(sampled.sample for sampled in self._sampled.values())])
        matches = {
            source.entry: pool.match(sampled.sample) * self._favour(source.entry) for source, sampled in reading.values
        }
        least = _LEAST_MATCH * max([pool.match(root), *matches.values()])
        called_for = [entry for entry in matches if self._sampled[entry.name].sample.has_route]
        likely = sorted((entry for entry in matches if matches[entry] >= least), key=lambda entry: -matches[entry])
        return list(dict.fromkeys([*called_for[:_MOST_RANKED], *likely[:_MOST_RANKED]]))

    def _sample(self, source: OpenSource) -> _Sampled:
        task = without_name(self._task, source.entry.name)
        return source.live.read(lambda tree: _Sampled(tree, take_sample(tree, task)))

    def _answer(self, source: OpenSource) -> TreeAnswer:
        entry = source.entry
        task = without_name(self._task, entry.name)
        sampled = self._sampled.get(entry.name)
        ranking, found = source.live.read(
            lambda tree: self._search(source.live, tree, task), just_read=sampled.tree if sampled else None
        )
        found = qualify_answer(found, entry.name, is_personal=entry.is_personal)
        if not found.experts_are_declared:  # Its top folders, such as a package's `dist`, say nothing beside the ids.
            found = found._replace(experts=[])
        return TreeAnswer(found, Sample.of_ranking(ranking), self._favour(entry), routes_bind=entry.table.push)

    def _favour(self, entry: SourceEntry) -> float:
        return NAMED_FAVOUR if is_named(self._task, (entry.name, entry.table.package)) else 1.0
