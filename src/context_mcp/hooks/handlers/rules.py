"""Deliver the rules for the files that a tool reads or writes, once in each window."""

import os
from typing import TYPE_CHECKING

from context_mcp.base.files import inside
from context_mcp.base.paths import root_for
from context_mcp.features.rules.catalog import current_rows
from context_mcp.hooks.context import Occasion

if TYPE_CHECKING:
    from context_mcp.features.rules.entry import Match

_MOST_FILES = 50


def guard_write(occasion: Occasion) -> None:
    """Context added before an edit arrives only after it, so a binding rule that is still unseen denies it once."""
    if matches := [match for match in _matches(occasion) if match.rule.binding]:
        from context_mcp.hooks.handlers.rule_pushing import deny

        deny(occasion, matches)


def send_rules(occasion: Occasion) -> None:
    if occasion.carries_context and (matches := _matches(occasion)):
        from context_mcp.hooks.handlers.rule_pushing import push

        push(occasion, matches)


def _matches(occasion: Occasion) -> "list[Match]":
    event, files = occasion.event, occasion.event.files
    if event.action == "shell":
        from context_mcp.hooks.handlers.reads import files_shown_by

        files = [file for file in files_shown_by(event.text) if os.path.isfile(os.path.join(event.cwd, file))]
    if not (files and event.session and occasion.config.rules.push):
        return []
    files = [os.path.join(event.cwd, file) for file in files[:_MOST_FILES]]
    # An agent may work in another worktree by absolute paths, without moving there.
    caller = occasion.caller._replace(workdir=os.path.dirname(files[0]))
    if (root := root_for(occasion.places.root, caller.workdir)) == occasion.places.root and not inside(root, files[0]):
        caller, root = occasion.caller, occasion.root
    if not (paths := [path for file in files if (path := inside(root, file))]):
        return []
    rows = current_rows(occasion.places, occasion.config, caller, root, paths, lambda: occasion.workspace)
    if not rows:
        return []
    from context_mcp.features.rules.governing import matches_in

    return matches_in(rows, paths, private=False)
