"""Which index lines the documents that came or went in a turn call for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from context_mcp.base.git import git
from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import Run
from context_mcp.features.actions.turns import turn_of
from context_mcp.tree import conventions

if TYPE_CHECKING:
    from context_mcp.features.drift.api import CheckContext


def stale_indexes(run: Run) -> list[Note]:
    live = run.workspace.live_for(run.caller)
    now = live.listing().documents
    before = _documents_before(run, live.root, now)
    if before is None or before == now:
        return []
    from context_mcp.features.drift.api import CheckContext

    count = run.workspace.counter()
    lines = live.read(
        lambda tree: [] if tree.indexing else list(_advice(CheckContext(tree, count), now - before, before - now)),
        sweep=True,
    )
    text = "\n".join(["Documents came or went in this turn, and their index does not show it.", *lines])
    return [Note("index_reminder", text, "run `context-mcp check`")] if lines else []


def _documents_before(run: Run, root: str, now: set[str]) -> set[str] | None:
    """As the turn began; outside any conversation, as of the last commit."""
    if not run.caller.conversation:
        if (listed := git(root, "ls-tree", "-r", "-z", "--name-only", "HEAD")) is None:
            return None
        return {path for path in listed.split("\0") if path in now or conventions.is_document(path)}
    with turn_of(run.workspace, run.caller, write=False) as turn:
        kept = turn.get("documents")
    return set(kept[1:]) if kept and kept[0] == root else None


def _advice(context: "CheckContext", came: set[str], went: set[str]) -> Iterator[str]:
    from context_mcp.features.drift.api import (
        AddEntry,
        Relink,
        RemoveEntry,
        add_entries,
        find_missing,
        find_unlisted,
        without_silenced,
    )

    missing = [one for one in find_missing(context) if one.target in went and one.severity != "note"] if went else []
    relinked = set()
    for one in without_silenced(context, missing):
        if not (conventions.is_guide(one.path) or conventions.is_router(one.path)):
            continue
        if isinstance(one.repair, Relink):
            yield f"In {one.path}, line {one.line}, change {one.repair.old} to {one.repair.new}"
            old = next(reference for reference, _ in context.links(one.path) if reference.target == one.repair.old)
            if target := context.tree.resolve(one.path, old._replace(target=one.repair.new)):
                relinked.add((one.path, target.path))
        else:
            verb = "remove" if isinstance(one.repair, RemoveEntry) else f"take {one.target} out of"
            line = context.text(one.path).split("\n")[one.line - 1]
            yield f"In {one.path}, {verb} line {one.line}:\n{line[:300]}"
    unlisted = [one for one in find_unlisted(context) if one.target in came] if came else []
    wanted: dict[str, dict[str, frozenset[int]]] = {}
    for one in without_silenced(context, unlisted):
        if isinstance(one.repair, AddEntry) and (one.path, one.target) not in relinked:
            wanted.setdefault(one.path, {})[one.target] = one.repair.like
    for index, entries in wanted.items():
        insertions, added = add_entries(context, index, entries, lambda _text: True)
        for number, lines in sorted(insertions.items()):
            yield f"In {index}, add after line {number}:\n" + "\n".join(lines).strip("\n")
        yield from (f"In {index}, add an entry for {path}." for path in sorted(entries.keys() - added))
