"""Point to the sections that describe a source file, when the agent first reads or edits it in a window.

A repeat read costs one look at the window. The feature is imported only for a file that has not been looked up yet.
"""

import os
import time

from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers.compaction import EDITED
from context_mcp.hooks.handlers.reads import files_shown_by
from context_mcp.store import ledger
from context_mcp.tree.conventions import is_document, is_source_code

# The window's keys, each followed by a source file's path:
LOOKED_UP = "file-pointers:done:"
_WAITING = "file-pointers:waiting:"  # For the index or the history, or for an event that can carry text.
# The turn's values:
_SHELL_SINCE = "shell_since"  # The time after which a changed file counts as edited in this turn.
_SHELL_USED = "shell_used"

_MOST_FILES = 8  # That one event looks up.


def point_after_tool(hook: HookContext) -> None:
    """Push pointers for the source files that the tool read or edited, and for any that were left waiting."""
    event = hook.event
    files = files_shown_by(event.text) if event.action == "shell" else event.files
    files = [file for file in files if not is_document(file)][:_MOST_FILES]
    if files and _is_on(hook):
        _point(hook, [path for path in map(hook.path_of, files) if path])


def note_start(hook: HookContext) -> None:
    """Note when the conversation began, so that files which had changed before do not count as its edits."""
    if _is_on(hook) and not hook.event.subagent:
        with hook.turn() as turn:
            if hook.event.cause != "compact" or turn.get(_SHELL_SINCE) is None:
                turn.put(_SHELL_SINCE, time.time())


def note_shell(hook: HookContext) -> None:
    """Note that the turn has run a shell command. Only then is the next prompt worth a run of git."""
    if not _is_on(hook):
        return
    with hook.turn(write=False) as turn:
        is_noted = turn.get(_SHELL_USED)
    if not is_noted:
        with hook.turn() as turn:
            turn.put(_SHELL_USED, True)


def point_at_prompt(hook: HookContext) -> None:
    """Push pointers for the files that the last turn edited through the shell, and for any that were left waiting."""
    if not _is_on(hook):
        return
    with hook.turn() as turn:
        since = turn.get(_SHELL_SINCE) if turn.get(_SHELL_USED) else None
        turn.drop(_SHELL_USED)
        turn.put(_SHELL_SINCE, time.time())
    edited = []
    if since is not None:
        from context_mcp.features.file_pointers.events import changed_since

        edited = changed_since(hook.root, since)
    _point(hook, edited)


def _is_on(hook: HookContext) -> bool:
    return bool(hook.event.session) and hook.config.hooks.file_pointers and hook.config.budget.pushed > 0


def _point(hook: HookContext, touched: list[str]) -> None:
    """Look up those of the `touched` and the waiting files that are still due, and record what became of each."""
    with hook.window(write=False) as window:
        waiting = window.keys_under(_WAITING)
        due = [path for path in dict.fromkeys([*touched, *waiting]) if not window.has(LOOKED_UP + path)]
    due = [path for path in due if is_source_code(path) and os.path.isfile(os.path.join(hook.root, path))]
    due = [path for path in due if path.isprintable()][:_MOST_FILES]
    if not (due or waiting):
        return
    done, postponed = _push(hook, due) if due and hook.carries_context else ([], due)
    with hook.window() as window:
        window.take_back(0, [_WAITING + path for path in waiting], pushed=0)
        window.add(0, [LOOKED_UP + path for path in done] + [_WAITING + path for path in postponed])


def _push(hook: HookContext, paths: list[str]) -> tuple[list[str], list[str]]:
    """Push pointers for the first of these files that have any.

    Returns the files that are done with, and those to try again at a later event. A file that is in neither list was
    not reached, and is looked up when it is next touched.
    """
    from context_mcp.features.file_pointers.events import (
        MOST_POINTERS,
        POINTERS_TOKENS,
        Pointer,
        PointerFinder,
        pointers_reply,
    )

    pointers: dict[str, Pointer] = {}
    done, postponed = [], []
    with hook.workspace.history(hook.root).read() as (history, is_behind):
        # A history that has not reached HEAD may be that of another branch.
        finder = PointerFinder(hook.workspace, hook.root, hook.client, None if is_behind else history)
        for path in paths:
            found = finder.pointers_for(path)
            if found is None or (is_behind and not found):
                postponed.append(path)
                continue
            done.append(path)
            known = _known_to_window(hook) if found else set()
            for pointer in found:
                if known.isdisjoint((pointer.id, pointer.section.path)):
                    pointers.setdefault(pointer.id, pointer)
            if len(pointers) >= MOST_POINTERS:
                break
    if pointers:
        chosen = list(pointers.values())
        arguments = {"files": list(dict.fromkeys(pointer.source for pointer in chosen))}
        page_budget = hook.config.budget.page
        hook.push(
            "file_pointers",
            arguments,
            POINTERS_TOKENS,
            lambda allowance: pointers_reply(chosen, allowance, page_budget),
        )
    return done, postponed


def _known_to_window(hook: HookContext) -> set[str]:
    """Return the sections that any reply in this window has named, and the files that the agent has edited."""
    with hook.window(write=False) as window:
        return ledger.sections_named(window.connection, *window.owner, window.number) | set(window.keys_under(EDITED))
