"""The `status` report: what is indexed, configured, stored and installed, and what is wrong with any of it."""

import os
from contextlib import suppress
from typing import Any

from context_mcp.base.errors import StoreError
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.api import ignored_boot_entries, servers_to_probe
from context_mcp.features.init.api import suggested_sources
from context_mcp.features.install.api import attached_clients
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.features.sources.api import source_states
from context_mcp.store.recovery import store_notices
from context_mcp.store.trust import is_trusted
from context_mcp.tree.history.live import LiveHistory
from context_mcp.tree.history.paths import HistoryPaths, git_fingerprint
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree
from context_mcp.tree.unread import globs_outside_root, unread_documentation
from context_mcp.version import __version__


def _semantic(workspace: Workspace, live: LiveTree, tree: Tree) -> dict[str, Any] | None:
    """Return the state of semantic routing, or None if it is off."""
    embedder = workspace.embedder(live)
    if embedder is None:
        return None
    embedder.follow(tree)
    return {
        "model": workspace.semantic_model,
        "pending": embedder.is_pending(tree),
        "problem": embedder.problem or None,
    }


def _history(history: LiveHistory) -> dict[str, Any]:
    """Return how much of git's history is known. `state` is whole, shallow, reading, no_commits, no_git or failed."""
    has_git = bool(git_fingerprint(history.paths.root))
    # The cause of a failure may have been mended since, and whoever asks wants to know.
    problem = history.wait().problem if has_git and history.problem() else ""
    with history.read() as (_, is_behind):
        known = history.state() if has_git else None
    if not has_git:
        state = "no_git"
    elif problem:
        state = "failed"
    elif is_behind or known is None:
        state = "reading"
    elif not known.head:
        state = "no_commits"
    else:
        state = "shallow" if known.shallow else "whole"
    return {
        "state": state,
        "commits": known.commits if known else 0,
        "problem": problem or None,
        "path": history.paths.folder,
    }


def _servers_awaiting_trust(workspace: Workspace, tree: Tree) -> list[str]:
    return [server.name for server in servers_to_probe(tree) if not is_trusted(workspace.store, server.digest)]


def _problems(tree: Tree) -> list[tuple[str, str]]:
    """Return the path and the reason for each file that is served, but not in full."""
    limit = f"imported past the limit of {tree.listing.scope.import_depth} deep (limits.import_depth)"
    deep = [(path, f"{limit}; its routes are not read") for path in tree.experts.too_deep]
    return sorted(deep + [(path, entry.problem) for path, entry in tree.files.items() if entry.problem])


def _useless_globs(tree: Tree) -> list[str]:
    return [f"{found.message} {found.fix}" for found in globs_outside_root(tree.listing.scope.include, tree.root)]


def _sources(workspace: Workspace) -> dict[str, Any]:
    """Return the report's keys about sources."""
    sources, user_config = workspace.sources, workspace.locations.user_config
    states = source_states(workspace, workspace.local_caller("cli"))
    return {
        "sources": [{**state.as_json(), "summary": state.summary()} for state in states],
        "suggested_sources": [suggestion.as_json() for suggestion in suggested_sources(workspace)],
        "user_config": {
            "path": user_config if os.path.exists(user_config) else None,
            "problem": sources.user_problem or None,
        },
    }


def status_report(workspace: Workspace) -> dict[str, Any]:
    """Refresh the tree, and return the report as `status --json` prints it. A store that is down is reported in it."""
    log = os.path.join(workspace.locations.state_dir, "hooks.log")
    live = workspace.live()
    history = workspace.history(live.root)
    with history.read():  # So that it is read while the tree is refreshed.
        pass
    count = workspace.counter()
    loaded = workspace.loaded
    tree = live.refresh()
    vocabulary = workspace.vocabulary
    policy = PolicyChecks(workspace, workspace.local_caller("cli"))
    store_problem = None
    servers = []
    try:
        with workspace.store.transaction(wait_seconds=1):
            pass
        servers = _servers_awaiting_trust(workspace, tree)
    except StoreError as error:
        store_problem = str(error)
    return {
        "version": __version__,
        "root": tree.root,
        "documents": len(tree.distinct_documents),
        "data_files": sum(entry.is_data for entry in tree.by_id.values()),
        "copies": len(tree.copies),
        "sections": tree.section_count,
        "experts": len(tree.experts.by_scope),
        "routes": len(tree.experts.routes),
        "skipped": [{"path": path, "reason": reason} for path, reason in tree.skipped.items()],
        "problems": [{"path": path, "reason": reason} for path, reason in _problems(tree)],
        "unread": [
            {"kind": kind, "count": len(paths), "paths": paths, "remedy": remedy}
            for kind, paths, remedy in unread_documentation(tree.listing, {*tree.files, *tree.skipped})
        ],
        "config": {
            "path": CONFIG if os.path.exists(os.path.join(tree.root, CONFIG)) else None,
            "untrusted": [] if loaded.trusted else sorted(loaded.needs_trust),
        },
        "untrusted_servers": servers,
        **_sources(workspace),
        "policy": [finding.as_json() for finding in live.read(lambda tree: policy(tree, []))],
        "tokenizer": {
            "encoding": vocabulary.encoding,
            "exact": count.exact,
            "scale": workspace.config.token_scale,
            "vocabulary": vocabulary.path,
            "problem": vocabulary.problem or None,
        },
        "semantic": _semantic(workspace, live, tree),
        "index": {"path": live.index.folder, "generation": tree.view.generation},
        "history": _history(history),
        "store": {"engine": workspace.store.engine, "path": workspace.store.name, "problem": store_problem},
        "attached": attached_clients(workspace.locations),
        "hooks_log": log if os.path.exists(log) else None,
        "ignored_boot_entries": ignored_boot_entries(workspace, tree),
        "notices": [*store_notices(workspace.locations), *tree.listing.notices, *_useless_globs(tree)],
        "disk": _disk_usage(workspace.locations, history.paths),
    }


def _disk_usage(locations: Locations, history: HistoryPaths) -> dict[str, int]:
    """Return the bytes used by this root's index and history, by this repository's state, and by all repositories."""
    return {
        "index_bytes": _folder_bytes(locations.index),
        "history_bytes": sum(map(_folder_bytes, {history.folder, history.shared_folder})),
        "state_bytes": _folder_bytes(locations.state_dir),
        "total_bytes": _folder_bytes(locations.cache) + _folder_bytes(locations.state),
    }


def _folder_bytes(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Another process may remove a file meanwhile.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
