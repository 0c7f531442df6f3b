"""Describe each source in a line, for the root's manifest and for the bundle."""

from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.plurals import counted
from context_mcp.config.sources import SourceEntry
from context_mcp.core.sources import OpenSource, Sources
from context_mcp.routing.browse import Item, OpenedManifest, find_place
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.snapshot import Tree


class SourceLine(NamedTuple):
    """What an agent is told of one source."""

    entry: SourceEntry
    holds: str  # Its version and size, or why it cannot be read.
    title: str = ""  # That of its entry file or README. It is someone else's text.


def describe_sources(sources: Sources, caller: Caller) -> list[SourceLine]:
    """Return a line for each source that the caller may read, in the order in which they are declared."""
    entries = sources.visible_to(caller)
    reading = sources.read_each(entries, caller, lambda source: source.live.read(lambda tree: _line(source, tree)))
    lines = {source.entry: line for source, line in reading.values}
    lines |= {entry: SourceLine(entry, error.brief) for entry, error in reading.errors}
    return [lines[entry] for entry in entries]


def with_sources(sources: Sources, caller: Caller, root: OpenedManifest) -> OpenedManifest:
    """Return the root's manifest with an item for each source. They come first, since no search would find them."""
    lines = describe_sources(sources, caller)
    items = [Item("source", f"{line.entry.name}:", "", line.title, holds=line.holds) for line in lines]
    return root._replace(items=items + root.items, has_personal=any(line.entry.is_personal for line in lines))


def _line(source: OpenSource, tree: Tree) -> SourceLine:
    entry = source.entry
    version = f"{entry.table.package} {source.copy.version}" if entry.kind == "package" else ""
    size = "still being indexed" if tree.indexing else counted(len(tree.current.by_id), "document")
    guide = tree.files.get(find_place(tree, "").manifest)
    title = " — ".join(filter(None, (guide.title, guide.summary))) if guide else ""
    return SourceLine(entry, ", ".join(filter(None, (shorten(version, 80), size))), title)
