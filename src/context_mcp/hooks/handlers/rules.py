"""Push the rules for the files that a tool reads or writes, once in each window.

Rules that the model already has, from us or from its own client, are left out.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from context_mcp.base.files import inside
from context_mcp.base.locations import root_for
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.delivery.sender import Compose
from context_mcp.features.rules.events import (
    Match,
    current_rows,
    has_text,
    keys_of,
    matches_in,
    pushed_rows,
    rules_reply,
    without_copies,
)
from context_mcp.hooks.context import HookContext, unconfirmed
from context_mcp.hooks.handlers.reads import files_shown_by

if TYPE_CHECKING:
    from context_mcp.features.rules.events import Match

_MOST_FILES = 50
_PUSHED = "context-mcp: rules for the files that you are working on:\n"
_DENIED = "context-mcp: nothing was written, because a binding rule applies. Follow it, then make the edit again.\n"
_RECORDING = "rules:recording"


def guard_write(hook: HookContext) -> None:
    """Deny a write once if a binding rule for it is still unseen. A push would arrive only after the edit."""
    if matches := [match for match in _matches(hook) if match.rule.binding]:
        _deny(hook, matches)


def send_rules(hook: HookContext) -> None:
    """After a read or a write, push the rules for its files."""
    if not hook.carries_context:
        return
    if matches := _matches(hook):
        _push(hook, matches)


def send_rules_early(hook: HookContext) -> None:
    """Before a read, push its rules, if the client would not wait for them afterwards."""
    if "after_tool" in hook.client.unawaited_events and not hook.response.refusals:
        send_rules(hook)


def _matches(hook: HookContext) -> list[Match]:
    """Return the rules for the files that the event's tool touches."""
    event, files = hook.event, hook.event.files
    if event.action == "shell":
        files = [file for file in files_shown_by(event.text) if os.path.isfile(os.path.join(event.cwd, file))]
    if not (files and event.session and hook.config.rules.push):
        return []
    files = [os.path.join(event.cwd, file) for file in files[:_MOST_FILES]]
    # An agent may work in another worktree by absolute paths, without moving there.
    caller = hook.caller._replace(workdir=os.path.dirname(files[0]))
    root = root_for(hook.locations.root, caller.workdir)
    if root == hook.locations.root and not inside(root, files[0]):
        caller, root = hook.caller, hook.root
    paths = [path for file in files if (path := inside(root, file))]
    if not paths:
        return []
    rows = current_rows(hook.locations, hook.config, caller, root, paths, lambda: hook.workspace)
    return matches_in([*rows, *pushed_rows(hook.workspace, caller)], paths, private=False)


def _deny(hook: HookContext, matches: list[Match]) -> None:
    """Refuse the tool call, giving as the reason those rules that the model lacks."""
    due = _due(hook, matches)
    if not due:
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


def _push(hook: HookContext, matches: list[Match]) -> None:
    """Push the binding rules, and then the others, which get half the budget if there are both."""
    due = _due(hook, matches)
    binding = [match for match in due if match.rule.binding]
    others = [match for match in due if not match.rule.binding]
    budget = hook.config.budget.rules
    if binding:
        compose = _composer(binding, _PUSHED)
        # A rule that may come too late must still deny the next write.
        hook.push(
            "rules", _arguments(binding), budget, compose if hook.is_awaited else unconfirmed(compose), binding=True
        )
        budget //= 2
    if others:
        hook.push("rules", _arguments(others), budget, _composer(others, _PUSHED), binding=False)


def _due(hook: HookContext, matches: list[Match]) -> list[Match]:
    """Return the rules that the model still lacks, and record those that its client is loading by itself."""
    own = hook.client.own_rules
    event = hook.event
    if not hook.config.rules.foreign_always:
        matches = [match for match in matches if match.weight or match.rule.binding or match.rule.client in ("", *own)]
    starting = [
        match
        for match in matches
        if match.rule.at_start and hook.client.entry_files and _loads(hook, match.rule.client, match.rule.place)
    ]
    from_start = {key for match in starting for key in keys_of(match.rule)}
    matches = [match for match in matches if match.rule.key not in from_start]
    if not matches:
        return []
    with hook.window(write=False) as window:
        due = _unsent(matches, window.has)
        is_guarding = (event.kind, event.action) == ("before_tool", "write")
        is_loading = not is_guarding and event.action in hook.client.loads_rules_after
        is_loading = is_loading and (hook.client.reloads_rules or window.number == 1)
        native = [
            match for match in due if is_loading and (_is_own(match, matches, hook) or _is_fallback_entry(match, hook))
        ]
        # The client loads each of its rules once, so we must push a later change.
        loaded = [match for match in native if not window.has(keys_of(match.rule)[-1])]
    if loaded:
        with hook.window() as window:
            window.add(0, [key for match in loaded for key in keys_of(match.rule)])
    return without_copies(match for match in due if match not in loaded)


def _is_own(match: Match, matches: list[Match], hook: HookContext) -> bool:
    """Whether the client loads this rule, or a copy of it that matches too."""
    matched = {other.rule.path for other in matches}
    copies = [(label, path) for _, label, path in match.rule.copies if path in matched]
    return any(_loads(hook, label, path) for label, path in [(match.rule.client, match.rule.place), *copies])


def _loads(hook: HookContext, label: str, path: str) -> bool:
    """Whether the client loads a rule that has this label and lies at this path."""
    client = hook.client
    is_ignored = label in client.rule_folders.values() and not path.lower().endswith(client.rule_suffixes)
    return label in client.own_rules and not is_ignored


def _is_fallback_entry(match: Match, hook: HookContext) -> bool:
    """Claude Code loads a nested AGENTS.md at a read, where neither the root nor that folder has a CLAUDE.md."""
    client, rule = hook.client, match.rule
    if hook.event.action != "read" or not client.fallback_entry or rule.place != f"{rule.base}/{client.fallback_entry}":
        return False
    entries = (os.path.join(hook.root, folder, name) for folder in ("", rule.base) for name in client.entry_files)
    return not any(map(os.path.exists, entries))


def _unsent(matches: list[Match], was_sent: Callable[[str], bool]) -> list[Match]:
    return [match for match in matches if not was_sent(match.rule.key) and not has_text(match.rule, was_sent)]


def _composer(matches: list[Match], header: str) -> Compose:
    """Return the function that words these rules once the sender knows the allowance."""

    def compose(allowance: Allowance) -> Draft:
        # Asked again within the sender's transaction, since a parallel hook may have sent them meanwhile.
        draft = rules_reply(_unsent(matches, allowance.was_sent), allowance, header)
        return draft if draft.keys else NOTHING

    return compose


def _arguments(matches: list[Match]) -> dict[str, list[str]]:
    """Return what the ledger records as the arguments of a push."""
    return {"files": list(dict.fromkeys(match.file for match in matches))}
