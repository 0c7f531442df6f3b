"""Describe each source in a line, for the root's manifest and for the bundle."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.base.hidden_characters import one_line
from context_mcp.base.plurals import counted
from context_mcp.config.sources import SourceEntry
from context_mcp.core.sources import OpenSource, Sources
from context_mcp.routing.browse import Item, OpenedManifest, find_place
from context_mcp.tree.conventions import guide_rank, is_guide
from context_mcp.tree.reading import read_document
from context_mcp.tree.snapshot import Tree

_VERSION = r"[0-9][0-9A-Za-z.+!_-]{0,39}"  # A package chooses its own, so anything else could be a message.


class SourceLine(NamedTuple):
    """What an agent is told of one source."""

    entry: SourceEntry
    holds: str  # Its version and size, or why it cannot be read.
    title: str = ""  # That of its entry file or README. It is someone else's text.


def describe_sources(sources: Sources, caller: Caller) -> list[SourceLine]:
    """Return a line for each source that the caller may read, in the order in which they are declared."""
    return _lines(sources, caller, lambda source: source.live.read(lambda tree: _line(source, tree)))


def summarise_sources(sources: Sources, caller: Caller) -> list[SourceLine]:
    """Return such lines for a push. No index is waited for, and only a source that pushes has its title."""
    return _lines(sources, caller, _summary)


def _lines(sources: Sources, caller: Caller, describe: Callable[[OpenSource], SourceLine]) -> list[SourceLine]:
    entries = sources.visible_to(caller)
    reading = sources.read_each(entries, caller, describe)
    lines = {source.entry: line for source, line in reading.values}
    lines |= {entry: SourceLine(entry, error.brief) for entry, error in reading.errors}
    return [lines[entry] for entry in entries]


def with_sources(sources: Sources, caller: Caller, root: OpenedManifest) -> OpenedManifest:
    """Return the root's manifest with an item for each source. They come first, since no search would find them."""
    lines = describe_sources(sources, caller)
    items = [Item("source", f"{line.entry.name}:", "", line.title, holds=line.holds) for line in lines]
    return root._replace(items=items + root.items, has_personal=any(line.entry.is_personal for line in lines))


def served_documents(tree: Tree) -> list[str]:
    """Return the paths that count towards a source's size. Data files do not, as in the root's count."""
    return [path for path, file in tree.files.items() if not (file.private or file.is_data)]


def _line(source: OpenSource, tree: Tree) -> SourceLine:
    size = "still being indexed" if tree.indexing else counted(len(served_documents(tree)), "document")
    guide = tree.files.get(find_place(tree, "").manifest)
    title = " — ".join(filter(None, (guide.title, guide.summary))) if guide else ""
    return SourceLine(source.entry, _holds(source, size), title)


def _summary(source: OpenSource) -> SourceLine:
    listing = source.live.listing()
    documents = listing.documents - listing.private
    guides = [path for path in documents if "/" not in path and is_guide(path)]
    title = ""
    if guides and source.entry.table.push:
        with suppress(ContextError):
            guide = read_document(listing.root, min(guides, key=guide_rank), listing.scope)
            title = one_line(guide.description or guide.title)
    return SourceLine(source.entry, _holds(source, counted(len(documents), "document")), title)


def _holds(source: OpenSource, size: str) -> str:
    """Return `size`, after a package's name and version."""
    package, version = source.entry.table.package, source.copy.version
    if not package:
        return size
    return f"{package} {version}, {size}" if re.fullmatch(_VERSION, version) else f"{package}, {size}"
