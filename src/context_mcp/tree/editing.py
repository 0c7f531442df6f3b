"""Change some lines of a person's file, and no other byte."""

import difflib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from context_mcp.base.errors import RefusedError, UnreadableError
from context_mcp.base.files import decode, encoding_of, inside
from context_mcp.tree.rewriting import rewrite

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)")
_UNDECODABLE = re.compile("[\ud800-\udfff\ufffd]+")
_NOT_ASCII = re.compile("[^\x00-\x7f\ufffd]+|\ufffd+")
_MARKDOWN = (".md", ".markdown", ".mdx", ".mdc")


class TextFile:
    """Line numbers are 1-based and always mean the file as opened, so edits can be made in any order."""

    def __init__(self, root: str, path: str, data: bytes | None) -> None:
        self.path = path
        self.exists = data is not None
        self._root, self._data = root, data or b""
        self._encoding = encoding_of(self._data)
        is_wide = self._encoding.startswith("utf-16")
        self._lossless = "surrogatepass" if is_wide else "surrogateescape"
        whole = len(self._data) - (len(self._data) % 2 if is_wide else 0)
        self._odd_byte = self._data[whole:]
        text = self._data[:whole].decode(self._encoding, self._lossless)
        body = text.lstrip("\ufeff")
        self._mark = text[: len(text) - len(body)]
        self._opened = [(line or last, end) for line, end, last in _LINE.findall(body)]
        self.lines: list[str] = decode(self._data[:whole]).split("\n")[: len(self._opened)]
        self._replaced: dict[int, list[str]] = {}
        self._inserted: dict[int, list[str]] = {}

    @classmethod
    def open(cls, root: str, path: str) -> "TextFile":
        """Follows a link within the root to the real file. An absent file is empty UTF-8."""
        root = os.path.realpath(root)
        real = inside(root, path)
        if real is None:
            raise RefusedError(f"{path} leads out of the root, so it is not written. Make it a file within the root.")
        return cls(root, real, _read(root, real))

    @property
    def is_read_only(self) -> bool:
        """Whether its mode lets nobody write it. Neither root nor an atomic replacement is stopped by that."""
        try:
            return not os.stat(os.path.join(self._root, self.path)).st_mode & 0o222
        except OSError:
            return False

    def can_hold(self, text: str) -> bool:
        """Whether `text` can be written as it is. Only ASCII is safe in a file that is not UTF-8 or UTF-16."""
        if not self._encoding.startswith("utf-"):
            return text.isascii()
        return text.encode(self._encoding, "ignore").decode(self._encoding) == text

    def replace_line(self, number: int, text: str) -> None:
        self._require(number, 1)
        # `lines` shows undecodable bytes as U+FFFD. Where the new text keeps those marks, it keeps the bytes.
        unread = iter(_UNDECODABLE.findall(self._opened[number - 1][0]))
        parts = re.split("(\ufffd+)", text)
        kept = (next(unread, "") if at % 2 else "" for at in range(len(parts)))
        spelled = "".join(raw or self._spelled(part) for raw, part in zip(kept, parts, strict=True))
        self._replaced[number] = _split(spelled)

    def insert_after(self, number: int, lines: Iterable[str]) -> None:
        """After line 0 is the top. Several insertions at one place keep their order."""
        self._require(number, 0)
        added = [part for line in lines for part in _split(self._spelled(line))]
        self._inserted.setdefault(number, []).extend(added)

    def delete_line(self, number: int) -> None:
        self._require(number, 1)
        self._replaced[number] = []

    @property
    def changed(self) -> bool:
        return self._edited() != self._data

    def diff(self) -> str:
        before, after = (re.findall(r".*\n|.+", decode(data)) for data in (self._data, self._edited()))
        lines = difflib.unified_diff(before, after, f"a/{self.path}" if self.exists else "/dev/null", f"b/{self.path}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def save(self) -> None:
        """Write the edits, if there are any. To edit further, open the file again."""
        if not self.changed:
            return
        root, path = self._root, self.path
        if inside(root, path) != path or _read(root, path) != (self._data if self.exists else None):
            raise RefusedError(f"{path} changed while it was being edited, so it was left alone. Run this again.")
        try:
            rewrite(os.path.join(root, path), self._edited())
        except OSError as error:
            raise RefusedError(f"{path} cannot be written: {error.strerror}.") from None

    def _require(self, number: int, least: int) -> None:
        if not least <= number <= len(self.lines):
            raise IndexError(f"{self.path} has no line {number}.")

    def _spelled(self, text: str) -> str:
        """`text` in characters that the encoding has. Markdown can name the others by number."""
        return _NOT_ASCII.sub(lambda match: self._spelled_run(match[0]), text)

    def _spelled_run(self, run: str) -> str:
        # What was read from this file goes back as the same bytes, whatever its true encoding is.
        if self.can_hold(run) or ("\ufffd" not in run and run in self._own_runs):
            return run
        if not self.path.lower().endswith(_MARKDOWN):
            lacking = next(character for character in run if not self.can_hold(character))
            raise RefusedError(f"{self.path} is in an encoding that may lack {lacking!a}. Save it as UTF-8.")
        return "".join(one if self.can_hold(one) else f"&#{ord(one)};" for one in run)

    @cached_property
    def _own_runs(self) -> set[str]:
        return {run for line in self.lines for run in _NOT_ASCII.findall(line)}

    def _edited(self) -> bytes:
        ends = Counter(end for _, end in self._opened if end)
        usual = max(ends, key=ends.__getitem__, default="\n")
        lines = [(text, usual) for text in self._inserted.get(0, ())]
        for number, (line, end) in enumerate(self._opened, 1):
            lines += [(text, end or usual) for text in self._replaced.get(number, [line])]
            lines += [(text, usual) for text in self._inserted.get(number, ())]
        if lines and self._opened and not self._opened[-1][1]:
            lines[-1] = lines[-1][0], ""
        text = self._mark + "".join(line + end for line, end in lines)
        return text.encode(self._encoding, self._lossless) + self._odd_byte


def _split(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _read(root: str, path: str) -> bytes | None:
    absolute = os.path.join(root, path)
    try:
        if not stat.S_ISREG(os.stat(absolute).st_mode):  # Opening a pipe would block.
            raise UnreadableError(f"{path or 'The root'} is not a regular file, so it cannot be edited.")
        with open(absolute, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None
