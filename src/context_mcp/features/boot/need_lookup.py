"""Find the documents that a manifest `needs`, and those that they need in turn.

A document of the repository may name a source's section. A source's document reaches only its own source.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.accents import as_on_disk
from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError
from context_mcp.base.hints import page_call
from context_mcp.base.source_ids import qualified, unqualified
from context_mcp.config.sources import SourceEntry
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.personal_access import check_approved
from context_mcp.routing.locate import Span, select
from context_mcp.routing.sources.qualifying import qualify_span, qualify_suggestions
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.resolver import join
from context_mcp.tree.snapshot import Tree

_MOST_NEEDS = 50


class Need(NamedTuple):
    """Some text that is to be read with a manifest."""

    id: str
    span: Span


def need_names(document: Document) -> list[str]:
    """Return the names under `needs` in a document's front matter, which is a list or one line with commas."""
    value = document.front.values.get("needs") or document.front.values.get("metadata.needs") or []
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


class NeedLookup:
    """One search for a manifest's needs. `gather` fills in the attributes."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self.needs: list[Need] = []
        self.problems: list[str] = []  # A line for each need that cannot be met.
        self.has_personal = False  # Whether one of the user's own sources was read.
        self._workspace = workspace
        self._caller = caller
        self._entries = {entry.name: entry for entry in workspace.sources.visible_to(caller)}
        self._trees: dict[str, Tree] = {}  # By source, so that each is compared with the disk once.

    def gather(self, manifest: Document, source: str) -> None:
        """Follow the needs of `manifest`, which lies in the source of this name, or in the root if that is ""."""
        pending = [(source, manifest.path, name) for name in need_names(manifest)]
        for position, (within, holder, name) in enumerate(pending):
            if position == _MOST_NEEDS:
                self.problems.append(f"Only {_MOST_NEEDS} needs are followed. For the rest: {page_call(holder)}")
                break
            try:
                need = self._find(within, holder, name)
            except ContextError as error:
                whose = "" if holder == manifest.path else f" of {holder}"
                self.problems.append(f"Unmet need {shorten(name, 80)}{whose}: {error}")
                continue
            span, path = need.span, need.span.document.path
            if path == manifest.path or any(need.id == known.id for known in self.needs):
                continue
            self.needs.append(need)
            if need.id == path and (span.source or not span.private):
                pending += [(span.source, path, further) for further in need_names(span.document)]

    def _find(self, within: str, holder: str, name: str) -> Need:
        """Return what `name` means in the document `holder`, which lies in the source `within`."""
        prefix, colon, rest = name.partition(":")
        named = self._entries.get(prefix) if colon else None
        if within:
            if within not in self._entries:
                raise NotFoundError(f"the source {within} is no longer declared.")
            if named and named.name != within:
                raise RefusedError("a source's needs are looked for only within that source.")
            start, wanted = ("", rest.strip()) if named else (unqualified(within, holder), name)
            return self._in_source(self._entries[within], start, wanted)
        if named is None:
            return self._in_root(holder, name)
        if named.is_personal:
            check_approved(self._workspace, name)
        else:
            with suppress(ContextError):  # A name that resolves in the root keeps that meaning.
                return self._in_root(holder, name)
        return self._in_source(named, "", rest.strip())

    def _in_root(self, holder: str, name: str) -> Need:
        live = self._workspace.live_for(self._caller)
        return live.read(self._reader(None, holder, name), just_read=self._trees.get(""))

    def _in_source(self, entry: SourceEntry, holder: str, name: str) -> Need:
        self.has_personal |= entry.is_personal
        reader, known = self._reader(entry, holder, name), self._trees.get(entry.name)
        return self._workspace.sources.read(
            entry, self._caller, lambda source: source.live.read(reader, just_read=known)
        )

    def _reader(self, entry: SourceEntry | None, holder: str, name: str) -> Callable[[Tree], Need]:
        """Return the function that finds `name` in the tree of the source `entry`, or of the root if that is None."""
        source = entry.name if entry else ""

        def read(tree: Tree) -> Need:
            self._trees[source] = tree
            path, selector = _resolve(tree, holder, name, source)
            is_private = tree.files[path].private
            if is_private and (entry or not self._caller.sees_private_files):
                raise RefusedError("it is private.")
            try:
                span = select(tree.document(path), selector, is_private)
            except NotFoundError as error:
                raise NotFoundError(qualify_suggestions(str(error), source)) from None
            if entry:
                span = qualify_span(span, source, is_personal=entry.is_personal)
            return Need(qualified(source, path + selector), span)

        return read


def _resolve(tree: Tree, holder: str, name: str, source: str) -> tuple[str, str]:
    """Return the path and the `#anchor` that `name` means in the document `holder`. `source` names the tree.

    It may be a path from that document, a path from the top, or an expert's name. Raises a ContextError if it is none.
    """
    target, mark, anchor = re.sub(r"^(?:skill|expert):\s*|^@", "", name).partition("#")
    if not target and holder:
        return holder, mark + anchor
    folder = folder_of(holder)
    bases = [""] if target.startswith("/") else [folder, ""]
    spelled = [join(base, target.replace("\\", "/").lstrip("/")) for base in bases]
    paths = [tree.listing.real(as_on_disk(tree.root, path)) for path in spelled if path is not None]
    if not paths:
        raise RefusedError(f"it is outside the {'source' if source else 'root'}.")
    experts = [expert.manifest for expert in tree.experts.named(target)]
    siblings = [path for path in experts if folder_of(folder_of(path)) == folder_of(folder)]
    unique = experts if len(experts) == 1 else siblings
    guides = [guide for path in paths for guide in tree.guides(path)]
    for path in (*paths, *unique, *(f"{path}.md" for path in paths), *guides):
        if path in tree.files:
            return path, mark + anchor
    if len(experts) > 1:
        raise NotFoundError(f"it is ambiguous: {', '.join(qualified(source, path) for path in experts[:3])}.")
    raise NotFoundError("no document or expert of that name is served.")
