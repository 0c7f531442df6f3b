"""The parts that say whether the tree and the machine can be relied on."""

import os
import time
from contextlib import suppress

from context_mcp.base.caller import Caller
from context_mcp.base.deadline import OutOfTimeError, finish_within
from context_mcp.base.errors import ContextError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import Line, Lines, Part, bullets
from context_mcp.features.boot.requirements.check import missing_requirements
from context_mcp.features.drift.api import (
    Baseline,
    DriftCounts,
    begin_attempt,
    end_attempt,
    load_counts,
    read_baseline,
    review,
    save_counts,
)
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.store.recovery import set_aside_stores
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.snapshot import Tree

# Past any of these, looking for drift would hold up the start of a conversation.
_CHECKED_DOCUMENTS = 150
_CHECKED_FILES = 5000
_CHECKED_BYTES = 3_000_000
_WORK_SECONDS = 1.5  # Of processor time, so that a busy machine gives the same answer as an idle one.
_WAIT_SECONDS = 6  # By the clock, which also covers git and a slow disk.


def self_test(workspace: Workspace, caller: Caller, tree: Tree | None) -> Part:
    """Return the bundle's first part: the state of the index, the count of drift, and any corrupt store."""
    if tree is None:
        state = "index unavailable; drift unchecked"
    elif tree.indexing:
        state = "index still being built, so routes may be missing; drift unchecked"
    else:
        files = counted(sum(not entry.private for entry in tree.files.values()), "file")
        state = f"index fresh, {files}; {_drift(workspace, caller, tree)}"
    lines = [Line(f"context-mcp self-test: {state}."), *_set_aside(workspace, caller)]
    return Part("self-test", Lines("", lines), share=1)


def _set_aside(workspace: Workspace, caller: Caller) -> list[Line]:
    """A line about the stores that were set aside as corrupt, if there are any. A remote caller gets no path."""
    stores = set_aside_stores(workspace.locations)
    if not stores:
        return []
    where = "on the server" if caller.remote else f"as {stores[-1]}"
    others = f" (and {len(stores) - 1} before it)" if len(stores) > 1 else ""
    advice = "its memories and plans are not in use. Tell the user to see `context-mcp status`."
    return [Line(f"A corrupt store was set aside {where}{others}: {advice}")]


def requirements_part(workspace: Workspace, caller: Caller, tree: Tree | None) -> Part:
    """Return the part that lists what manifests require and this machine lacks. Its released name is `devices`."""
    lines = missing_requirements(workspace, caller, tree) if tree else []
    return Part("devices", bullets("Requirements", lines))


def _drift(workspace: Workspace, caller: Caller, tree: Tree) -> str:
    """Describe the drift, from a saved count if one is current, or else by checking a small tree now."""
    live = workspace.live_for(caller)
    config_text = workspace.loaded.text
    try:
        baseline = read_baseline(tree.root)
        found = load_counts(live.index.folder, tree, baseline, config_text)
        # A probe trusts no source, so its count must not be saved for real conversations.
        may_check = found is None and not workspace.locations.flag("CONTEXT_MCP_PROBING") and _is_small(tree)
        if may_check and begin_attempt(live.index.folder, tree, baseline, config_text):
            found = finish_within(_WAIT_SECONDS, lambda: _count_drift(workspace, caller, baseline))
            end_attempt(live.index.folder)
    except ContextError:  # It ran out of time, or failed in a way that `check` will explain.
        found = None
    if found is None:
        return "drift unchecked (run `context-mcp check`)"
    counts = [counted(count, noun) for count, noun in zip(found, ("error", "warning"), strict=True) if count]
    return f"drift: {', '.join(counts)} (see `context-mcp check`)" if counts else "no drift"


def _is_small(tree: Tree) -> bool:
    """Whether the tree can be checked for drift without holding up the start of a conversation."""
    if len(tree.files) > _CHECKED_DOCUMENTS or len(tree.listing.files) > _CHECKED_FILES:
        return False
    size = 0
    for path, entry in tree.files.items():
        if not entry.listed:
            with suppress(OSError):
                size += os.path.getsize(os.path.join(tree.root, path))
    return size <= _CHECKED_BYTES


def _count_drift(workspace: Workspace, caller: Caller, baseline: Baseline) -> DriftCounts:
    """Run the checks and keep their counts. Raises OutOfTimeError once they have used their share of work."""

    limit = time.thread_time() + _WORK_SECONDS

    def stop_if_late() -> None:
        if time.thread_time() > limit:
            raise OutOfTimeError("The drift check took too long.")

    live = workspace.live_for(caller)
    count = TokenCounter(None, workspace.config.token_scale)
    policy = PolicyChecks(workspace, caller)
    checked = review(live, count, baseline, None, policy, stop_if_late, sources=workspace.sources)
    return save_counts(live.index.folder, checked, baseline, workspace.loaded.text)
