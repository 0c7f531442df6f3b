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
    """Add a row to the ledger for each document that the tool read."""
    for path, tokens in documents_read(hook).items():
        record_read(hook.ledger, hook.config, hook.caller, path, tokens)


def documents_read(hook: HookContext) -> dict[str, int]:
    """Return the path of each document that the tool read, with a rough count of its tokens."""
    event = hook.event
    found = {}
    files = files_shown_by(event.text) if event.action == "shell" else event.files
    for file in files[:_MOST_FILES]:
        path = hook.path_of(file)
        if path and conventions.is_document(path) and conventions.NEVER_DOCUMENTS.isdisjoint(path.split("/")):
            absolute = os.path.join(hook.root, path)
            if os.path.isfile(absolute):
                shown = event.output if len(files) == 1 else None
                size = os.path.getsize(absolute) if shown is None else len(shown.encode("utf-8", "replace"))
                found[path] = size // _BYTES_PER_TOKEN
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
