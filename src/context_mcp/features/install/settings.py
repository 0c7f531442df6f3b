"""One of a client's settings files, as values that can be read and changed."""

import difflib
import os
from typing import Any, TypeVar

from context_mcp.base import jsonc, toml
from context_mcp.base.errors import RefusedError
from context_mcp.base.jsonc import Path
from context_mcp.tree.editing import TextFile

_Container = TypeVar("_Container", dict[str, Any], list[Any])


class Settings:
    """A JSON or TOML settings file. Edits keep its comments and layout, and nothing is written here.

    `opened` is the text as it was read, and `text` is the text with the edits so far. Both have Unix line ends:
    `edited_file` restores the file's own. Raises RefusedError if the file cannot be parsed.
    """

    def __init__(self, root: str, path: str) -> None:
        self.root = root
        self.path = path
        self.file = TextFile.open(root, path)
        self.opened = self.text = "".join(f"{line}\n" for line in self.file.lines)
        self._is_toml = path.endswith(".toml")
        self._format = toml if self._is_toml else jsonc
        if not self._is_toml and jsonc.is_blank(self.text):
            self.text += "{}\n"
        self.get((), dict)  # Refuses a file that cannot be used.

    def get(self, path: Path, kind: type[_Container]) -> _Container:
        """Return the dict or list at `path`, or an empty one. Raises RefusedError if something else is there."""
        try:
            value = self._format.loads(self.text)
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
        self.text = self._format.put(self.text, path, value)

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
        self.text = self._format.delete(self.text, path)
        if len(path) > 1 and not self._is_toml and jsonc.is_hollow(self.text, path[:-1]):
            self.delete(path[:-1])

    @property
    def holds_nothing(self) -> bool:
        """Whether the text has neither settings nor comments."""
        return "".join(self.text.split()) in ("", "{}")

    @property
    def is_linked(self) -> bool:
        """Whether the file is reached through a symbolic link, or has other names through hard links."""
        if self.file.path != self.path:
            return True
        return self.file.exists and os.stat(os.path.join(self.root, self.path)).st_nlink > 1

    def edited_file(self) -> TextFile:
        """Apply the edits to `file`, changing only the lines that differ, and return it ready to save."""
        file = self.file
        lines = self.text.split("\n")
        if not lines[-1]:
            lines.pop()
        matcher = difflib.SequenceMatcher(None, file.lines, lines, autojunk=False)
        for action, start, end, new_start, new_end in matcher.get_opcodes():
            if action != "equal":
                new = lines[new_start:new_end]
                for number in range(start + 1, end + 1):
                    if new:
                        file.replace_line(number, new.pop(0))
                    else:
                        file.delete_line(number)
                file.insert_after(end, new)
        return file

    def _wrong_shape(self, path: Path, wanted: type) -> RefusedError:
        where = ".".join(map(str, path)) or "the whole"
        mapping = "a table" if self._is_toml else "an object"
        shape = "a list" if wanted is list else mapping
        return self._refusal(f"has the wrong shape ({where} should be {shape})")

    def _refusal(self, problem: str) -> RefusedError:
        return RefusedError(f"{self.path} {problem}. No file was changed. Mend it, and run this again.")
