"""Tell which documents reach the model without a pointer: entry files, what they import, and rules."""

import os
import re
from collections.abc import Callable

from context_mcp.base.clients import Client
from context_mcp.base.files import inside
from context_mcp.features.file_pointers.plain_text import text_of
from context_mcp.tree.conventions import FOLDER_INSTRUCTIONS, folder_of, folders_above, is_rule, name_of

_IMPORT = r"(?<!\S)@([\w./-]*\w)"
_MOST_FILES = 100
_LARGEST_BYTES = 1_000_000


def is_instruction_file(path: str) -> bool:
    """Return whether a document is one that a client loads, or else the boot bundle or the rules hook delivers."""
    return name_of(path).lower() in FOLDER_INSTRUCTIONS or is_rule(path)


def loaded_for_source(client: Client, root: str, source: str, may_read: Callable[[str], bool]) -> set[str]:
    """Return the entry files that `client` loads for the file at `source`, and the documents that they import.

    Links are resolved. `may_read` says whether the document at a path may be opened, to look for imports.
    `tree.preloaded.loaded_by` covers only the root's entry files, and needs the index, which a tool event cannot load.
    """
    names = [*client.entry_files, client.fallback_entry] if client.fallback_entry else client.entry_files
    pending = [os.path.join(folder, name) for folder in folders_above(source) for name in names]
    found: set[str] = set()
    while pending and len(found) < _MOST_FILES:
        written = pending.pop()
        path = inside(root, written) if os.path.isfile(os.path.join(root, written)) else None
        if not path or path in found:
            continue
        found.add(path)
        text = text_of(root, path, _LARGEST_BYTES) if client.expands_imports and may_read(path) else ""
        if "@" in text:
            pending += [os.path.join(folder_of(path), target) for target in re.findall(_IMPORT, text)]
    return found
