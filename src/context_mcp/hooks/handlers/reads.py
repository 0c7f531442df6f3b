"""Record the documents that an agent opens by itself, so that the operator sees what bypassed routing."""

import os
import re

from context_mcp.core.delivery.outside_reads import record_read
from context_mcp.hooks.context import HookContext
from context_mcp.tree import conventions

_BYTES_PER_TOKEN = 4  # Rough, in any script, and quick: this hook follows every read.
_MOST_FILES = 20
_PRINTING_COMMANDS = ("cat", "head", "tail", "less", "more", "bat", "nl", "sed")


def record_reads(hook: HookContext) -> None:
    """Add a row to the ledger for each document that the tool read, in the root or in a source."""
    for path, tokens in documents_read(hook).items():
        record_read(hook.ledger, hook.config, hook.caller, path, tokens)
    others = {file: tokens for file, tokens in _files_read(hook).items() if not _path_in_root(hook, file)}
    entries = hook.workspace.sources.visible_to(hook.caller) if others else []
    if entries:
        from context_mcp.core.source_files import in_sources  # Most reads are in the root.

        for file, (entry, path) in in_sources(hook.workspace, hook.caller, entries, others).items():
            record_read(hook.ledger, hook.config, hook.caller, path, others[file], private=entry.is_personal)


def documents_read(hook: HookContext) -> dict[str, int]:
    """Return the path of each of the root's documents that the tool read, with a rough count of its tokens."""
    return {path: tokens for file, tokens in _files_read(hook).items() if (path := _path_in_root(hook, file))}


def _path_in_root(hook: HookContext, file: str) -> str | None:
    path = hook.path_of(file)
    is_ours = path and conventions.is_document(path) and conventions.NEVER_DOCUMENTS.isdisjoint(path.split("/"))
    return path if is_ours else None


def _files_read(hook: HookContext) -> dict[str, int]:
    """Return the real path of each document that the tool read, wherever it is, with a rough count of its tokens."""
    event = hook.event
    found = {}
    files = files_shown_by(event.text) if event.action == "shell" else event.files
    for file in files[:_MOST_FILES]:
        absolute = os.path.join(hook.root, event.cwd, file)
        real = os.path.realpath(absolute) if os.path.isfile(absolute) else ""
        if real and conventions.is_document(real.replace(os.sep, "/")):
            shown = event.output if len(files) == 1 else None
            size = os.path.getsize(real) if shown is None else len(shown.encode("utf-8", "replace"))
            found[real] = size // _BYTES_PER_TOKEN
    return found


def files_shown_by(command: str) -> list[str]:
    """Return the arguments of commands such as `cat` in a shell command. Not all of them need be files."""
    found: list[str] = []
    folder = ""
    for step in re.split(r"[;&|\n]", command[:10_000]):
        words = [word.strip("'\"") for word in re.findall(r"'[^']*'|\"[^\"]*\"|\S+", step)]
        if len(words) == 2 and words[0] == "cd":
            folder = os.path.join(folder, words[1])
        elif words and words[0] in _PRINTING_COMMANDS and ">" not in step and "-i" not in words:
            found += [os.path.join(folder, word) for word in words[1:] if not word.startswith("-")]
    return list(dict.fromkeys(found))
