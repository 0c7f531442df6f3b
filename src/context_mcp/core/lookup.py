"""Find the answer to a task, the text of a section or a manifest, without sending or recording anything.

A prompt's hook names no file or section, so `locate` and `browse` are imported only where they are used.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError, SourceError, UsageError
from context_mcp.base.files import encodable
from context_mcp.config.sources import SourceEntry
from context_mcp.core.delivery.arguments import NAME_CHARACTERS, check_arguments
from context_mcp.core.sources import OpenSource
from context_mcp.core.workspace import Workspace
from context_mcp.routing.answer import Answer, answer
from context_mcp.routing.ranking import Ranking, RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.routing.browse import OpenedManifest
    from context_mcp.routing.locate import Span

T = TypeVar("T")

_BROKEN_USER_CONFIG = ("your own config.toml", "is invalid")
_SOURCE_PREFIX = r"([\w-]{1,40}):(?![\s\d:]|//)"  # Not a heading, a range of lines, a symbol or a URL.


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

    def search(own: LiveTree, tree: Tree, request: RankingRequest) -> tuple[Ranking, Answer]:
        embedder = None if caller.hurried else workspace.embedder(own)
        similarity, pending = embedder.compare(tree, request.task) if embedder else (None, False)
        ranking = rank(tree, request._replace(similarity=similarity), Weights())
        return ranking, answer(tree, ranking, embedding=pending, page_budget=workspace.config.budget.page)

    def search_root(tree: Tree) -> tuple[Ranking, Answer]:
        scope = _scope(tree, within) if within.strip() else ""
        with workspace.history(live.root).read() as (history, is_behind):
            ranking, found = search(live, tree, RankingRequest(text, paths, scope, private, history=history))
        return ranking, found._replace(history=is_behind)

    def search_within(source: OpenSource, place: str) -> Answer:
        from context_mcp.routing.sources.qualifying import qualify_answer

        _, found = source.live.read(
            lambda tree: search(source.live, tree, RankingRequest(text, within=_scope(tree, place) if place else ""))
        )
        found = qualify_answer(found, source.entry.name, is_personal=source.entry.is_personal)
        return found._replace(sources=[source.entry.name], searched_root=False)

    if within.strip():
        place = checked_name("within", within)
        return _in_root_or_source(workspace, caller, place, lambda: live.read(search_root)[1], search_within)
    ranking, found = live.read(search_root)
    entries = workspace.sources.searched_for(caller) if text.strip() else []
    if entries:
        from context_mcp.core.source_search import SourceSearch

        sources = SourceSearch(
            workspace.sources, caller, text, lambda own, tree, task: search(own, tree, RankingRequest(task))
        )
        found = sources.merged_with(ranking, found, entries)
    if caller.sees_private_files and not caller.unasked and workspace.sources.user_problem:
        found = found._replace(unsearched=[*found.unsearched, _BROKEN_USER_CONFIG])
    return found


def find_section(workspace: Workspace, caller: Caller, section: str, *, private: bool) -> Span:
    """Return the text that `section` names, in the root or in one of the caller's sources.

    `private` is whether the answer may be a private file, or lie in one of the user's own sources.
    """
    name = checked_name("section", section)
    live = workspace.live_for(caller)
    reader = caller if private else caller._replace(principal=None)
    return _in_root_or_source(
        workspace, reader, name, lambda: find_file_span(live, name, private=private), find_source_span
    )


def find_source_span(source: OpenSource, section: str) -> Span:
    """Return the text of a source that `section` names, given without the source's name. No private file is served."""
    from context_mcp.routing.sources.qualifying import qualify_span

    name = source.entry.name
    if not section:
        raise UsageError(f'Name one of its sections or documents. open_manifest("{name}:") lists them.')
    span = _locate(source.live, section)
    if span.private:
        raise RefusedError(f"{span.document.path} is ignored by git, and is not served.")
    return qualify_span(span, name, is_personal=source.entry.is_personal)


def find_manifest(workspace: Workspace, caller: Caller, expert: str) -> tuple[OpenedManifest, LiveTree]:
    """Open the place that `expert` names, in the root or in a source. Returns it with the tree that it is in."""
    from context_mcp.core.source_listing import with_sources
    from context_mcp.routing.browse import open_place
    from context_mcp.routing.sources.qualifying import qualify_manifest

    name = checked_name("expert", expert)

    def in_root() -> tuple[OpenedManifest, LiveTree]:
        live = workspace.live_for(caller)
        opened = live.read(lambda tree: open_place(tree, name, private=caller.sees_private_files), sweep=True)
        return (opened if opened.place.scope else with_sources(workspace.sources, caller, opened)), live

    def in_source(source: OpenSource, place: str) -> tuple[OpenedManifest, LiveTree]:
        opened = source.live.read(lambda tree: open_place(tree, place, private=False), sweep=True)
        return qualify_manifest(opened, source.entry.name, is_personal=source.entry.is_personal), source.live

    return _in_root_or_source(workspace, caller, name, in_root, in_source)


def _in_root_or_source(
    workspace: Workspace,
    caller: Caller,
    argument: str,
    in_root: Callable[[], T],
    in_source: Callable[[OpenSource, str], T],
) -> T:
    """Look an argument up where it belongs. `in_source` takes a source, and what follows its name and colon.

    An argument that resolves in the root keeps that meaning, except that a repository cannot shadow a personal source.
    """
    sources = workspace.sources
    named = sources.named_in(caller, argument) or sources.named_in(caller, f"{argument}:")
    if named is None:
        try:
            return in_root()
        except NotFoundError as error:
            raise _no_such_source(sources.visible_to(caller), argument) or error from None
    entry, rest = named
    if not (entry.is_personal and ":" in argument):
        with suppress(ContextError):
            return in_root()
    return read_source(workspace, caller, entry, lambda source: in_source(source, rest))


def _no_such_source(entries: list[SourceEntry], argument: str) -> NotFoundError | None:
    """Return an error that lists the sources, if there are any and `argument` starts like the id of another."""
    prefix = re.match(_SOURCE_PREFIX, argument)
    if not (entries and prefix):
        return None
    names = ", ".join(f"{entry.name}:" for entry in entries)
    error = NotFoundError(f"{argument} names nothing, and there is no source {prefix[1]}. The sources are {names}")
    error.is_private = any(entry.is_personal for entry in entries)
    return error


def read_source(workspace: Workspace, caller: Caller, entry: SourceEntry, reader: Callable[[OpenSource], T]) -> T:
    """Return what `reader` makes of a source. Its errors name the source, as do the ids that they suggest."""
    from context_mcp.routing.sources.qualifying import qualify_suggestions

    try:
        return workspace.sources.read(entry, caller, reader)
    except SourceError:
        raise
    except ContextError as error:
        error.args = (f"In the source {entry.name}: {qualify_suggestions(str(error), entry.name)}",)
        raise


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
