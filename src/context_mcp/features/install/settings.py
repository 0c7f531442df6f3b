"""One of a client's settings files, as values that can be read and changed."""

import difflib
import os
from typing import Any, TypeVar

from context_mcp.base import jsonc
from context_mcp.base.errors import RefusedError
from context_mcp.base.jsonc import Path
from context_mcp.features.install import toml
from context_mcp.tree.editing import TextFile

_Container = TypeVar("_Container", dict[str, Any], list[Any])


class Settings:
    """Edits change `text`, which has `\\n` line ends. `edited_file` gives them the file's own."""

    def __init__(self, root: str, path: str) -> None:
        self.root, self.path = root, path
        self.file = TextFile.open(root, path)
        self.opened = self.text = "".join(f"{line}\n" for line in self.file.lines)
        self._is_toml = path.endswith(".toml")
        self._format = toml if self._is_toml else jsonc
        if not self._is_toml and jsonc.is_blank(self.text):
            self.text += "{}\n"
        self.get((), dict)

    def get(self, path: Path, kind: type[_Container]) -> _Container:
        """What is at `path`, or an empty one if nothing is."""
        try:
            value = self._format.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"cannot be parsed ({error})") from None
        for depth in range(len(path) + 1):
            wanted = kind if depth == len(path) else list if isinstance(path[depth], int) else dict
            is_right: bool = isinstance(value, wanted)
            if not is_right:
                where = ".".join(map(str, path[:depth])) or "the whole"
                shape = "a list" if wanted is list else "a table" if self._is_toml else "an object"
                raise self._refusal(f"has the wrong shape ({where} should be {shape})")
            if depth < len(path):
                if wanted is dict and path[depth] not in value:
                    return kind()
                value = value[path[depth]]
        found: _Container = value
        return found

    def put(self, path: Path, value: Any) -> None:
        self.text = self._format.put(self.text, path, value)

    def append(self, path: Path, value: Any) -> None:
        self.put((*path, len(self.get(path, list))), value)

    def update(self, path: Path, values: dict[str, Any]) -> None:
        """Set these keys of a table, and leave its others."""
        if not (present := self.get(path, dict)):
            self.put(path, values)
            return
        for key, value in values.items():
            if present.get(key) != value:
                self.put((*path, key), value)

    def delete(self, path: Path) -> None:
        """Also removes the containers that this leaves with nothing, not even a comment."""
        self.text = self._format.delete(self.text, path)
        if len(path) > 1 and not self._is_toml and jsonc.is_hollow(self.text, path[:-1]):
            self.delete(path[:-1])

    @property
    def holds_nothing(self) -> bool:
        return "".join(self.text.split()) in ("", "{}")

    @property
    def is_linked(self) -> bool:
        """Whether the file is reached through a symbolic link, or has other names through hard links."""
        if self.file.path != self.path:
            return True
        return self.file.exists and os.stat(os.path.join(self.root, self.path)).st_nlink > 1

    def edited_file(self) -> TextFile:
        file, lines = self.file, self.text.split("\n")
        lines = lines if lines[-1] else lines[:-1]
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

    def _refusal(self, problem: str) -> RefusedError:
        return RefusedError(f"{self.path} {problem}. No file was changed. Mend it, and run this again.")
