"""Find the answer to a task, or the text of a section, without sending or recording anything.

A prompt's hook names no file or section, so `locate` and `browse` are imported only where they are used.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import encodable
from context_mcp.core.delivery.arguments import NAME_CHARACTERS, check_arguments
from context_mcp.core.workspace import Workspace
from context_mcp.routing.answer import Answer, answer
from context_mcp.routing.ranking import RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.routing.locate import Span


def find_answer(workspace: Workspace, caller: Caller, task: str, files: Sequence[str] = (), within: str = "") -> Answer:
    """Return the sections and experts that `route` would name for these arguments, each checked against the disk.

    Raises a ContextError if an argument is past its limit, or `within` names nothing.
    """
    workspace.reload_config()  # Hooks and briefs enter here directly, so these checks cannot be left to an operation.
    check_arguments(workspace.config, caller, {"task": task, "files": files, "within": within})
    live = workspace.live_for(caller)
    paths = _paths_from_root(live.root, files) if files else []
    text = encodable(task)
    private = caller.sees_private_files and not caller.unasked

    def read(tree: Tree) -> Answer:
        scope = _scope(tree, within) if within.strip() else ""
        embedder = None if caller.hurried else workspace.embedder(live)
        similarity, pending = embedder.compare(tree, text) if embedder else (None, False)
        with workspace.history(live.root).read() as (history, is_behind):
            ranking = rank(tree, RankingRequest(text, paths, scope, private, similarity, history), Weights())
        found = answer(tree, ranking, embedding=pending, page_budget=workspace.config.budget.page)
        return found._replace(history=is_behind)

    return live.read(read)


def _paths_from_root(root: str, files: Sequence[str]) -> list[str]:
    """Return the path from `root` of each file that lies inside it."""
    from context_mcp.routing import locate

    return [path for file in files if (path := locate.from_root(root, file))]


def _scope(tree: Tree, within: str) -> str:
    """Return the folder or document that the argument `within` names."""
    from context_mcp.routing.browse import find_place

    return find_place(tree, checked_name("within", within)).scope


def find_file_span(live: LiveTree, section: str, *, private: bool) -> Span:
    """Return the text of the tree that `section` names. `private` is whether a private file may be the answer."""
    span = _locate(live, checked_name("section", section))
    if span.private and not private:
        raise RefusedError(f"{span.document.path} is private, and is served only to the local user.")
    return span


def checked_name(argument: str, value: str) -> str:
    """Return the value of an argument that names something, trimmed. Raises a UsageError if it cannot be a name."""
    if len(value) > NAME_CHARACTERS or "\0" in value:
        raise UsageError(
            f"{argument} is not a name or a path: it is over {NAME_CHARACTERS:,} characters, or holds a NUL."
        )
    return encodable(value).strip()


def _locate(live: LiveTree, section: str) -> Span:
    from context_mcp.routing import locate

    if not section:
        raise UsageError("section is empty. Pass an id from route, a path, or path:10-40.")
    # A document that is named by its own path needs no index.
    for spelling, selector in locate.path_selector_pairs(section):
        path = locate.from_root(live.root, spelling)
        if path and os.path.isfile(os.path.join(live.root, path)):
            if span := locate.locate_in_listing(live.listing(path), path, selector):
                return span
            break
    return live.read(lambda tree: locate.locate(tree, section), sweep=True)
