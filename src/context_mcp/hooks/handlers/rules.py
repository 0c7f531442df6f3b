"""Deliver the rules for the files that a tool reads or writes, once in each window."""

import os
from typing import TYPE_CHECKING

from context_mcp.base.files import inside
from context_mcp.base.locations import root_for
from context_mcp.features.rules.catalog import current_rows
from context_mcp.hooks.context import HookContext

if TYPE_CHECKING:
    from context_mcp.features.rules.entry import Match

_MOST_FILES = 50


def guard_write(hook: HookContext) -> None:
    """Context added before an edit arrives only after it, so a binding rule that is still unseen denies it once."""
    if matches := [match for match in _matches(hook) if match.rule.binding]:
        from context_mcp.hooks.handlers.rule_pushing import deny

        deny(hook, matches)


def send_rules(hook: HookContext) -> None:
    if hook.carries_context and (matches := _matches(hook)):
        from context_mcp.hooks.handlers.rule_pushing import push

        push(hook, matches)


def _matches(hook: HookContext) -> "list[Match]":
    event, files = hook.event, hook.event.files
    if event.action == "shell":
        from context_mcp.hooks.handlers.reads import files_shown_by

        files = [file for file in files_shown_by(event.text) if os.path.isfile(os.path.join(event.cwd, file))]
    if not (files and event.session and hook.config.rules.push):
        return []
    files = [os.path.join(event.cwd, file) for file in files[:_MOST_FILES]]
    # An agent may work in another worktree by absolute paths, without moving there.
    caller = hook.caller._replace(workdir=os.path.dirname(files[0]))
    if (root := root_for(hook.locations.root, caller.workdir)) == hook.locations.root and not inside(root, files[0]):
        caller, root = hook.caller, hook.root
    if not (paths := [path for file in files if (path := inside(root, file))]):
        return []
    rows = current_rows(hook.locations, hook.config, caller, root, paths, lambda: hook.workspace)
    if not rows:
        return []
    from context_mcp.features.rules.governing import matches_in

    return matches_in(rows, paths, private=False)
