"""What removing our entries cannot tell: which empty containers, and which spacing, were there before them.

A receipt holds only the lines that differ, and is private to the user, outside the repository.
"""

import difflib
import json
import os
from contextlib import suppress

from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations


def keep_receipt(locations: Locations, path: str, original: str, stripped: str) -> None:
    """`stripped` is what uninstalling would leave of the file."""
    before, after = original.splitlines(keepends=True), stripped.splitlines(keepends=True)
    differences = difflib.SequenceMatcher(None, after, before).get_opcodes()
    edits = [(start, end, before[at:to]) for action, start, end, at, to in differences if action != "equal"]
    with suppress(OSError):  # Uninstalling is correct without one.
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)  # The store will be kept here too.
        write_atomically(_place(locations, path), json.dumps({"of": digest(stripped), "edits": edits}).encode())


def restored(locations: Locations, path: str, stripped: str) -> str | None:
    """The text before installing, if the file was there then and nothing else has changed since."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(_place(locations, path), "rb") as file:
        receipt, lines = json.load(file), stripped.splitlines(keepends=True)
        if receipt["of"] == digest(stripped):
            for start, end, original in reversed(receipt["edits"]):
                lines[start:end] = original
            return "".join(lines)
    return None


def drop_receipt(locations: Locations, path: str) -> None:
    with suppress(OSError):
        os.unlink(_place(locations, path))


def _place(locations: Locations, path: str) -> str:
    return os.path.join(locations.state_dir, "receipts", digest(os.path.join(locations.root, path)))
