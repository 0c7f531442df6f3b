"""The `index_reminder` action: say which index lines to change for the documents that a turn added or removed.

The drift feature is imported late here, because it loads the parsers and few turns need it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from context_mcp.base.git import git
from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import ActionRun
from context_mcp.features.actions.turns import turn_of
from context_mcp.tree import conventions
from context_mcp.tree.formats import is_editable

if TYPE_CHECKING:
    from context_mcp.features.drift.api import CheckContext


def stale_indexes(run: ActionRun) -> list[Note]:
    """Return a note with the edits that index files need after this turn, or no note if they need none."""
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


def _documents_before(run: ActionRun, root: str, now: set[str]) -> set[str] | None:
    """Return the documents as the turn began or, outside a conversation, at the last commit. None if unknown."""
    if not run.caller.conversation:
        listed = git(root, "ls-tree", "-r", "-z", "--name-only", "HEAD")
        if listed is None:
            return None
        return {path for path in listed.split("\0") if path in now or conventions.is_document(path)}
    with turn_of(run.workspace, run.caller, write=False) as turn:
        kept = turn.get("documents")
    if not kept:
        return None
    kept_root, *documents = kept
    return set(documents) if kept_root == root else None


def _advice(context: "CheckContext", came: set[str], went: set[str]) -> Iterator[str]:
    """Yield one instruction for each link to change or remove, and then for each entry to add."""
    from context_mcp.features.drift.api import (
        AddEntry,
        Relink,
        RemoveEntry,
        add_entries,
        find_missing,
        find_unlisted,
        without_silenced,
    )

    missing = (
        [finding for finding in find_missing(context) if finding.target in went and finding.severity != "note"]
        if went
        else []
    )
    relinked = set()
    for finding in without_silenced(context, missing):
        if not (conventions.is_guide(finding.path) or conventions.is_router(finding.path)):
            continue
        if isinstance(finding.repair, Relink):
            yield f"In {finding.path}, line {finding.line}, change {finding.repair.old} to {finding.repair.new}"
            old = next(
                reference for reference, _ in context.links(finding.path) if reference.target == finding.repair.old
            )
            if target := context.tree.resolve(finding.path, old._replace(target=finding.repair.new)):
                relinked.add((finding.path, target.path))
        elif finding.fix.startswith("Did you mean") and finding.repair is None:
            yield f"In {finding.path}, line {finding.line}: {finding.message} {finding.fix}"
        else:
            verb = "remove" if isinstance(finding.repair, RemoveEntry) else f"take {finding.target} out of"
            line = context.text(finding.path).split("\n")[finding.line - 1]
            yield f"In {finding.path}, {verb} line {finding.line}:\n{line[:300]}"
    unlisted = [finding for finding in find_unlisted(context) if finding.target in came] if came else []
    wanted: dict[str, dict[str, frozenset[int]]] = {}
    for finding in without_silenced(context, unlisted):
        if finding.severity == "note" or (finding.path, finding.target) in relinked:
            continue
        if isinstance(finding.repair, AddEntry):
            wanted.setdefault(finding.path, {})[finding.target] = finding.repair.like
        elif not is_editable(finding.path):
            yield f"In {finding.path}, add an entry for {finding.target}."
    for index, entries in wanted.items():
        insertions, added = add_entries(context, index, entries, lambda _text: True)
        for number, lines in sorted(insertions.items()):
            yield f"In {index}, add after line {number}:\n" + "\n".join(lines).strip("\n")
        yield from (f"In {index}, add an entry for {path}." for path in sorted(entries.keys() - added))
