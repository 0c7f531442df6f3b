"""Say how much of a change was weighed, and on how much history, so that a short answer is not taken for a sure one."""

import os
from typing import NamedTuple

from context_mcp.core.workspace import Workspace
from context_mcp.features.impact.change import MOST_FILES, ChangeRequest, list_change, may_read, read_change
from context_mcp.routing.code_links import MOST_FILES as MOST_WEIGHED
from context_mcp.tree.conventions import folders_above, is_document, is_test
from context_mcp.tree.history.database import State
from context_mcp.tree.listing import Listing


class Coverage(NamedTuple):
    """What an answer of `find_impact` rests on."""

    source_files: int  # In the change. Any file but a document counts.
    notes: list[str]  # A sentence on each thing that was missing or left out.


def find_coverage(workspace: Workspace, request: ChangeRequest) -> Coverage:
    """Return what the answer for a change rests on. Call it after `find_impact`, which reads the history."""
    live = workspace.live()
    listing = live.listing()
    _, paths = list_change(listing, request)
    sources = [path for path in paths if not is_document(path)]
    notes = _notes_on_named_files(listing, request, paths)
    notes += _notes_on_cut(listing, request, sources)
    documents = len(paths) - len(sources)
    if documents > MOST_FILES:
        notes.append(f"Only {MOST_FILES} of {documents:,} changed documents were read, so an update may be missed.")
    if sources:
        notes += _notes_on_history(workspace.history(live.root).state())
    return Coverage(len(sources), notes)


def _notes_on_named_files(listing: Listing, request: ChangeRequest, paths: list[str]) -> list[str]:
    notes = []
    folders = {folder for path in paths for folder in folders_above(path)} if request.files else set()
    for file in dict.fromkeys(request.files):
        if not may_read(listing, file):
            notes.append(f"{file} is ignored, excluded or named like a secret, so it was not read.")
        elif file not in folders and not os.path.lexists(os.path.join(listing.root, file)):
            notes.append(f"{file} does not exist.")
    return notes


def _notes_on_cut(listing: Listing, request: ChangeRequest, sources: list[str]) -> list[str]:
    wanted = {path for path in sources if not is_test(path)} or set(sources)
    if len(wanted) > MOST_WEIGHED and not request.files:  # A file with no text to compare takes no place.
        wanted -= {file.path for file in read_change(listing, request) if file.before == file.after}
    if len(wanted) <= MOST_WEIGHED:
        return []
    return [f"Only {MOST_WEIGHED} of {len(wanted):,} changed source files were weighed. Name others as arguments."]


def _notes_on_history(state: State | None) -> list[str]:
    if state is None or not state.head or state.problem:
        cause = f" ({state.problem.rstrip('.')})" if state and state.problem else ""
        return [f"There is no git history to learn from{cause}, so only names and words were compared."]
    if state.shallow:
        return ["This clone is shallow, so there is less history to learn from. `git fetch --unshallow` gets it all."]
    return []
