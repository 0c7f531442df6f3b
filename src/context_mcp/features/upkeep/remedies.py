"""Say what to change so that a missed task is routed. Nothing is tried on a copy, so it is quick enough for a page."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base import source_ids
from context_mcp.base.errors import ContextError
from context_mcp.core.workspace import Workspace
from context_mcp.features.upkeep.misses import conversation_of, task_of
from context_mcp.features.upkeep.personal import PersonalSources
from context_mcp.features.upkeep.phrases import Phrasebook
from context_mcp.features.upkeep.trigger_proposals import sites_for
from context_mcp.store import upkeep
from context_mcp.store.upkeep import PastCall
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree


class Remedy(NamedTuple):
    """Where a trigger for a document belongs."""

    path: str  # The file to edit. Empty if no file can take a trigger.
    line: int  # Of the entry to add it to, or 0 for the front matter.
    source: str  # The source that holds the document, if any.
    demotion_reason: str  # Why the document ranks low whatever its words, if it does.


def remedy_for(trees: Mapping[str, Tree], path: str) -> Remedy:
    """Return the best place for a trigger. `trees` and `path` are those of `misses.public_path`."""
    source, own_path = ("", path) if path in trees[""].files else source_ids.split(path) or ("", path)
    tree = trees[source]
    reason = tree.files[own_path].demotion_reason
    # A trigger of its expert may lead to any of that expert's documents, which only a trial would show.
    for site in sites_for(tree, own_path, through_expert=False):
        return Remedy(source_ids.qualified(source, site.path), site.entry.line if site.entry else 0, source, reason)
    return Remedy("", 0, source, reason)


def phrasebook_of(workspace: Workspace, tree: Tree, calls: Sequence[PastCall], personal: PersonalSources) -> Phrasebook:
    """Collect phrases from the calls' tasks. Memories, user names, private files and personal sources are private."""
    with workspace.store.transaction(write=False) as connection:
        private = [*upkeep.memory_texts(connection), workspace.locations.user, *{call.principal for call in calls}]
    for path in (path for path, entry in tree.files.items() if entry.private):
        with suppress(ContextError):
            private.append(read_text(tree.root, path, tree.listing.scope.document_bytes))
    public = tree.view.searcher.without(tree.private_ids)
    said = ((task_of(call), conversation_of(call)) for call in calls if call.tool == "route")
    return Phrasebook(said, private, lambda term: public.frequency(term) > 0, personal.has_term)
