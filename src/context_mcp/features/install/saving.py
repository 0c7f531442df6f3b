"""Write an installation's changes, all checked before the first is made, and undo them exactly.

Removing our entries cannot tell which files, folders, empty containers and spacing were there before them. So the first
install keeps a receipt for each file: the lines in which the original differs from what uninstalling would leave, and
the nearest folder that existed. Receipts are private to the user, outside the repository.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations, upward
from context_mcp.base.redaction import redact
from context_mcp.features.install.settings import EditedFile, differences


class SettingsChange(NamedTuple):
    """What happens to one settings file."""

    path: str
    action: str  # create, update, remove or keep
    diff: str


class Changes:
    """The files that one command changes. Name each with `adding` or `removing` once it is edited, then `apply`."""

    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self._files: list[EditedFile] = []
        self._removed: dict[EditedFile, str] = {}  # With the folder above each that must stay.
        self._receipts: dict[str, dict[str, Any] | None] = {}  # By path. None drops one.

    def adding(self, file: EditedFile, stripped: str, *, is_first: bool) -> None:
        """Include a file that has our entries. `stripped` is its text without them; `is_first` if it had none."""
        self._files.append(file)
        if not is_first:
            return
        receipt: dict[str, Any] = {}
        folder = _nearest_folder(file.absolute)
        with suppress(OSError):
            # A project's folder that holds something may have been made for another client, and goes once it is empty.
            if file.is_users or not os.listdir(folder):
                receipt["folder"] = folder
        if file.file.exists:
            before = file.opened.splitlines(keepends=True)
            changed = differences(stripped.splitlines(keepends=True), before)
            edits = [(start, end, before[first:last]) for start, end, first, last in changed]
            receipt |= {"of": digest(stripped), "edits": edits}
        self._receipts[self._receipt_path(file)] = receipt

    def removing(self, files: Iterable[EditedFile]) -> None:
        """Include files from which our entries were removed. Each gets its original text back, or goes if empty."""
        for file in files:
            self._files.append(file)
            if not file.is_edited:
                file.text = file.opened
                continue
            receipt = self._read_receipt(file)
            self._receipts[self._receipt_path(file)] = None
            if (original := _original_text(receipt, file.text)) is not None:
                file.text = original
            elif file.holds_nothing and not file.is_linked:  # Removing it would cut the link.
                file.text = ""
                usual = os.path.dirname(file.absolute) if file.is_users else file.root
                self._removed[file] = str(receipt.get("folder", usual))

    def apply(self, *, dry_run: bool) -> list[SettingsChange]:
        """Check that every changed file can be written, then save or remove each. Returns the changes."""
        changes = [self._change(file) for file in self._files]
        if dry_run:
            return changes
        for file in self._files:
            if file in self._removed:
                _remove(file, self._removed[file])
            else:
                file.save()
        for path, receipt in self._receipts.items():
            with suppress(OSError):  # Uninstalling is correct without one.
                if receipt is None:
                    os.unlink(path)
                else:
                    os.makedirs(os.path.dirname(os.path.dirname(path)), mode=0o700, exist_ok=True)  # As for a store.
                    write_atomically(path, json.dumps(receipt).encode())
        return changes

    def _change(self, file: EditedFile) -> SettingsChange:
        """Return what happens to a file. Raises RefusedError if it changes and cannot be written."""
        edited = file.edited_file()
        if file in self._removed:
            action = "remove"
        elif not edited.changed:
            action = "keep"
        else:
            action = "update" if edited.exists else "create"
        if action != "keep":
            _require_writable(file)
        # The lines around ours in a user's settings may hold their keys.
        diff = redact(edited.diff()) if file.is_users else edited.diff()
        shown = file.path if file.root == self._locations.root else file.absolute
        return SettingsChange(shown, action, diff)

    def _receipt_path(self, file: EditedFile) -> str:
        folder = self._locations.state if file.is_users else self._locations.state_dir
        return os.path.join(folder, "receipts", digest(os.path.join(file.root, file.path) + file.part))

    def _read_receipt(self, file: EditedFile) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError), open(self._receipt_path(file), "rb") as stream:
            return dict(json.load(stream))
        return {}


def _original_text(receipt: dict[str, Any], stripped: str) -> str | None:
    """Return the text from before installing, or None if there was none or the user has since edited it."""
    with suppress(ValueError, LookupError, TypeError):
        lines = stripped.splitlines(keepends=True)
        if receipt["of"] == digest(stripped):
            for start, end, original in reversed(receipt["edits"]):
                lines[start:end] = original
            return "".join(lines)
    return None


def _nearest_folder(path: str) -> str:
    return next(folder for folder in upward(os.path.dirname(path)) if os.path.exists(folder))


def _require_writable(file: EditedFile) -> None:
    real = os.path.realpath(file.absolute)
    if not os.access(_nearest_folder(real), os.W_OK) or (os.path.exists(real) and not os.access(real, os.W_OK)):
        raise RefusedError(
            f"{file.path} cannot be written. No file was changed. Check its permissions and its folder's."
        )


def _remove(file: EditedFile, kept_folder: str) -> None:
    """Delete a file, and the folders between it and `kept_folder` that are left empty."""
    try:
        os.unlink(file.absolute)
    except OSError as error:
        raise RefusedError(f"{file.path} cannot be removed: {error.strerror}.") from None
    with suppress(OSError):  # A folder that holds anything else stays.
        for folder in upward(os.path.dirname(file.absolute)):
            if folder != kept_folder and folder.startswith(os.path.join(kept_folder, "")):
                os.rmdir(folder)
