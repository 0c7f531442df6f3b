"""Deliver the rules for the files that a tool reads or writes, once in each window."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from context_mcp.base.files import inside
from context_mcp.base.locations import root_for
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.delivery.sender import Compose
from context_mcp.features.rules.catalog import current_rows
from context_mcp.features.rules.entry import Match
from context_mcp.features.rules.governing import without_copies
from context_mcp.features.rules.reply import has_text, keys_of, rules_reply
from context_mcp.hooks.context import HookContext

if TYPE_CHECKING:
    from context_mcp.features.rules.entry import Match

_MOST_FILES = 50
_PUSHED = "context-mcp: rules for the files that you are working on:\n"
_DENIED = "context-mcp: nothing was written, because a binding rule applies. Follow it, then make the edit again.\n"
_RECORDING = "rules:recording"


def guard_write(hook: HookContext) -> None:
    """Context added before an edit arrives only after it, so a binding rule that is still unseen denies it once."""
    if matches := [match for match in _matches(hook) if match.rule.binding]:
        deny(hook, matches)


def send_rules(hook: HookContext) -> None:
    if hook.carries_context and (matches := _matches(hook)):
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


def deny(hook: HookContext, matches: list[Match]) -> None:
    if not (due := _due(hook, matches)):
        return
    with hook.window() as window:
        window.add(0, [_RECORDING])
    compose = _composer(due, _DENIED)
    # Without the store no key reads as sent. A denial that cannot be recorded would be repeated for ever.
    hook.refuse(
        "rules",
        _arguments(due),
        hook.config.budget.rules,
        lambda allowance: compose(allowance) if allowance.was_sent(_RECORDING) else NOTHING,
    )


def push(hook: HookContext, matches: list[Match]) -> None:
    due, budget = _due(hook, matches), hook.config.budget.rules
    for binding in (True, False):
        if some := [match for match in due if match.rule.binding == binding]:
            share = budget // 2 if len(some) < len(due) and not binding else budget
            hook.push("rules", _arguments(some), share, _composer(some, _PUSHED), binding=binding)


def _due(hook: HookContext, matches: list[Match]) -> list[Match]:
    own, event = hook.client.own_rules, hook.event
    if not hook.config.rules.foreign_always:
        matches = [one for one in matches if one.weight or one.rule.binding or one.rule.client in ("", *own)]
    starting = [one for one in matches if one.rule.at_start and one.rule.client in own and hook.client.entry_files]
    from_start = {key for one in starting for key in keys_of(one.rule)}
    if not (matches := [one for one in matches if one.rule.key not in from_start]):
        return []
    with hook.window(write=False) as window:
        due = _unsent(matches, window.has)
        is_loading = event.kind == "after_tool" and event.action in hook.client.loads_rules_after
        native = [one for one in due if is_loading and (_is_own(one, matches, own) or _stands_in(one, hook))]
        # The client loads each of its own once. A later change to one is ours to tell.
        loaded = [one for one in native if not window.has(keys_of(one.rule)[-1])]
    if loaded:
        with hook.window() as window:
            window.add(0, [key for one in loaded for key in keys_of(one.rule)])
    return without_copies(one for one in due if one not in loaded)


def _is_own(match: Match, matches: list[Match], own: tuple[str, ...]) -> bool:
    """Whether the client loads this rule, or a copy of it that matches too."""
    matched = {one.rule.path for one in matches}
    return match.rule.client in own or any(client in own and path in matched for _, client, path in match.rule.copies)


def _stands_in(match: Match, hook: HookContext) -> bool:
    """Claude Code loads a nested AGENTS.md at a read, where neither the root nor that folder has a CLAUDE.md."""
    client, rule = hook.client, match.rule
    if hook.event.action != "read" or not client.fallback_entry or rule.place != f"{rule.base}/{client.fallback_entry}":
        return False
    entries = (os.path.join(hook.root, folder, name) for folder in ("", rule.base) for name in client.entry_files)
    return not any(map(os.path.exists, entries))


def _unsent(matches: list[Match], was_sent: Callable[[str], bool]) -> list[Match]:
    return [one for one in matches if not was_sent(one.rule.key) and not has_text(one.rule, was_sent)]


def _composer(matches: list[Match], header: str) -> Compose:
    def compose(allowance: Allowance) -> Draft:
        # Asked again within the exit's transaction, since a parallel hook may have sent them meanwhile.
        draft = rules_reply(_unsent(matches, allowance.was_sent), allowance, header)
        return draft if draft.keys else NOTHING

    return compose


def _arguments(matches: list[Match]) -> dict[str, list[str]]:
    return {"files": list(dict.fromkeys(match.file for match in matches))}
