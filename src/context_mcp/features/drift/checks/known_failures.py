"""Reuse an earlier run's verdicts on the paths that a document names.

A verdict rests on the document's own text and links, and on the tree's layout: the names of all files, the sites'
configuration and git's history. An edit to one document's prose leaves the layout as it was.
"""

from collections.abc import Callable
from dataclasses import astuple, replace
from typing import Any

from context_mcp.base.files import digest, unchanged
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.mass_failures import Failure
from context_mcp.features.drift.checks.moves import Moves
from context_mcp.features.drift.finding import Finding, Relink, RemoveEntry
from context_mcp.tree.parsing.references import Reference

_SETTINGS = "site settings"

Verdicts = list[Failure | None]  # One for each of a document's links.


class KnownFailures:
    """The verdicts in a context's memo. Call `finish` once every document has been asked about."""

    def __init__(self, context: CheckContext, moves: Moves) -> None:
        self._context = context
        self._memo = context.memo
        self._moves = moves
        self._layout = _layout(context, moves) if context.memo.is_kept else ""
        # Sites read their files on demand, so only an earlier run can say which of them its verdicts rest on.
        settings: dict[str, str] | None = self._memo.get(_SETTINGS, self._layout)
        root = context.tree.root
        self._is_usable = settings is not None and all(unchanged(f"{root}/{path}", settings[path]) for path in settings)
        self._settings = settings if settings and self._is_usable else {}

    def verdicts(self, source: str, judge: Callable[[], Verdicts]) -> Verdicts:
        """Return what `judge` returns for the document `source`, without calling it if that is known."""
        context = self._context
        if not self._memo.is_kept:
            return judge()
        links = context.links(source)
        own = context.digest(source), links, context.tree.editions.is_secondary(source)
        name, premise = f"paths {source}", digest(repr((self._layout, own)))
        if self._is_usable and (known := self._memo.get(name, premise)):
            rows, requests = known
            # Each folder has only so many suggestions, and an earlier document may now take more or fewer of them.
            if all(self._moves.may_suggest(path) == was_allowed for path, was_allowed in requests):
                return [row and _unpacked(row, reference) for row, (reference, _) in zip(rows, links, strict=True)]
        context.recently_read.clear()
        self._moves.requests.clear()
        verdicts = judge()
        is_self_contained = context.recently_read <= {source}
        rows = [failure and _packed(failure) for failure in verdicts]
        self._memo.put(name, premise, (rows, self._moves.requests) if is_self_contained else None)
        return verdicts

    def finish(self) -> None:
        """Record which files of the sites' configuration the verdicts rest on."""
        self._memo.put(_SETTINGS, self._layout, self._context.tree.resolver.sites.files.fingerprints | self._settings)


def _layout(context: CheckContext, moves: Moves) -> str:
    """Return a digest of all that the verdicts on one document take from the rest of the tree."""
    tree, listing = context.tree, context.tree.listing
    labels = tree.view.catalog.labels_starting("")  # They include the addresses that front matter declares.
    groups = (
        listing.files,
        listing.documents,
        listing.folders,
        listing.ignored,
        listing.left_out,
        listing.link_ends.items(),
        ((path, entry.private, entry.listed) for path, entry in tree.files.items()),
        ((path, original.path) for path, original in tree.copies.items()),
        ((tree.by_id[file_id].path, label) for file_id, label in labels if file_id in tree.by_id),
        (expert.name for expert in tree.experts),
    )
    return digest(repr((listing.scope, context.memo.head, moves.staged, [sorted(group) for group in groups])))


def _packed(failure: Failure) -> tuple[Any, ...]:
    finding = failure.finding
    words = finding.kind, finding.severity, finding.path, finding.line, finding.target, finding.message, finding.fix
    return words, finding.repair and astuple(finding.repair), failure.is_built, failure.is_proven


def _unpacked(row: tuple[Any, ...], reference: Reference) -> Failure:
    words, fields, is_built, is_proven = row
    repair: Relink | RemoveEntry | None = None
    if fields is not None:
        repair = Relink(*fields) if fields else RemoveEntry()
    return Failure(replace(Finding(*words), repair=repair), reference, is_built=is_built, is_proven=is_proven)
