"""One of a client's settings files, as values that can be read and changed."""

import difflib
import json
import os
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from context_mcp.base import jsonc, toml
from context_mcp.base.errors import RefusedError
from context_mcp.base.jsonc import Path
from context_mcp.base.locations import upward
from context_mcp.tree.editing import TextFile

_Container = TypeVar("_Container", dict[str, Any], list[Any])


class EditedFile:
    """A file that is being edited as text. Nothing is written until `save`.

    `path` is from `root`, and may not lead out of it; or it is absolute, for a file of the user's own, which may be a
    link to anywhere. `opened` is the text as it was read, and `text` is the text with the edits so far. Both have Unix
    line ends: `edited_file` restores the file's own.
    """

    def __init__(self, root: str, path: str) -> None:
        self.root = root
        self.path = path
        self.part = ""  # Names the part that is edited, in a file that holds several installations.
        self.absolute = os.path.normpath(os.path.join(root, path))
        self.is_users = os.path.isabs(path)
        self.file = TextFile.open(upward(os.path.realpath(path))[-1] if self.is_users else root, path)
        self.opened = self.text = self._unedited = "".join(f"{line}\n" for line in self.file.lines)

    @property
    def is_edited(self) -> bool:
        """Whether an edit has changed the text."""
        return self.text != self._unedited

    @property
    def holds_nothing(self) -> bool:
        """Whether the text has neither settings nor comments."""
        return "".join(self.text.split()) in ("", "{}")

    @property
    def is_linked(self) -> bool:
        """Whether the file is reached through a symbolic link, or has other names through hard links."""
        if os.path.islink(self.path) if self.is_users else self.file.path != self.path:
            return True
        return self.file.exists and os.stat(self.absolute).st_nlink > 1

    def edited_file(self) -> TextFile:
        """Apply the edits to `file`, changing only the lines that differ, and return it ready to save."""
        file = self.file
        lines = self.text.split("\n")
        if not lines[-1]:
            lines.pop()
        for start, end, new_start, new_end in differences(file.lines, lines):
            new = lines[new_start:new_end]
            for number in range(start + 1, end + 1):
                if new:
                    file.replace_line(number, new.pop(0))
                else:
                    file.delete_line(number)
            file.insert_after(end, new)
        return file

    def save(self) -> None:
        """Write what `edited_file` prepared. A new file of the user's is private, since clients add secrets to it."""
        self.file.save()
        if self.is_users and self.file.changed and not self.file.exists:
            os.chmod(self.absolute, 0o600)


def differences(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Return the start and end of each run of lines that differs, in `old` and then in `new`."""
    # Matching costs the square of the length, and a client's state can run to many thousands of lines.
    head = _shared_lines(old, new)
    tail = _shared_lines(old[head:][::-1], new[head:][::-1])
    matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail], autojunk=False)
    return [
        (head + start, head + end, head + new_start, head + new_end)
        for action, start, end, new_start, new_end in matcher.get_opcodes()
        if action != "equal"
    ]


def _shared_lines(first: list[str], second: list[str]) -> int:
    """Return how many lines two lists have in common at their start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


@lru_cache(maxsize=8)
def _parse(text: str, is_toml: bool) -> Any:
    """Return the value of a file's text. It is shared between callers, so it must not be changed."""
    if is_toml:
        return toml.loads(text)
    with suppress(ValueError):  # Most files have no comments, and this parser is far quicker.
        return json.loads(text)
    return jsonc.loads(text)


class Settings(EditedFile):
    """A JSON or TOML settings file. Edits keep its comments and layout.

    Every path is taken from `within`. Raises RefusedError if the file cannot be parsed.
    """

    def __init__(self, root: str, path: str, within: Path = ()) -> None:
        super().__init__(root, path)
        self.part = " ".join(map(str, within))
        self._within = within
        self._is_toml = path.endswith(".toml")
        self._format = toml if self._is_toml else jsonc
        if not self._is_toml and jsonc.is_blank(self.text):
            self.text = self._unedited = f"{self.text}{{}}\n"
        self.get((), dict)  # Refuses a file that cannot be used.

    def get(self, path: Path, kind: type[_Container]) -> _Container:
        """Return the dict or list at `path`, or an empty one. Raises RefusedError if something else is there."""
        path = (*self._within, *path)
        try:
            value = _parse(self.text, self._is_toml)
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"cannot be parsed ({error})") from None
        for depth in range(len(path) + 1):
            wanted: type = kind
            if depth < len(path):
                wanted = list if isinstance(path[depth], int) else dict
            is_right: bool = isinstance(value, wanted)  # Apart from the `if`, so that mypy keeps `value` as Any.
            if not is_right:
                raise self._wrong_shape(path[:depth], wanted)
            if depth < len(path):
                if wanted is dict and path[depth] not in value:
                    return kind()
                value = value[path[depth]]
        found: _Container = value
        return found

    def put(self, path: Path, value: Any) -> None:
        """Set the value at `path`."""
        try:
            self.text = self._format.put(self.text, (*self._within, *path), value)
        except ValueError as error:
            raise self._refusal(f"cannot be edited ({error})") from None

    def append(self, path: Path, value: Any) -> None:
        """Add `value` to the list at `path`, making the list if need be."""
        self.put((*path, len(self.get(path, list))), value)

    def update(self, path: Path, values: dict[str, Any]) -> None:
        """Set these keys of a table, and leave its others."""
        present = self.get(path, dict)
        if not present:
            self.put(path, values)
            return
        for key, value in values.items():
            if present.get(key) != value:
                self.put((*path, key), value)

    def delete(self, path: Path) -> None:
        """Remove the value at `path`, and any container that is left with nothing, not even a comment."""
        path = (*self._within, *path)
        try:
            self.text = self._format.delete(self.text, path)
            while (path := path[:-1]) and not self._is_toml and jsonc.is_hollow(self.text, path):
                self.text = jsonc.delete(self.text, path)
        except ValueError as error:
            raise self._refusal(f"cannot be edited ({error})") from None

    def _wrong_shape(self, path: Path, wanted: type) -> RefusedError:
        where = ".".join(map(str, path)) or "the whole"
        mapping = "a table" if self._is_toml else "an object"
        shape = "a list" if wanted is list else mapping
        return self._refusal(f"has the wrong shape ({where} should be {shape})")

    def _refusal(self, problem: str) -> RefusedError:
        return RefusedError(f"{self.path} {problem}. No file was changed. Mend it, and run this again.")
