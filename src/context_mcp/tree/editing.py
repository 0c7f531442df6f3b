"""Change some lines of a person's file and no other byte, keeping its owner, mode and hard links."""

import difflib
import os
import re
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from context_mcp.base.errors import RefusedError, UnreadableError
from context_mcp.base.files import decode, encoding_of, inside, rename, write_atomically
from context_mcp.tree.formats import format_in, syntax_of


def rewrite(path: str, data: bytes) -> None:
    """Make the file at `path` hold `data`, creating it if it is absent. Raises OSError.

    The file is replaced atomically where a new one can stand in for it. Where it has other names, or an owner that
    this process cannot give to a new file, it is written in place.
    """
    try:
        status = os.stat(path)
    except FileNotFoundError:
        write_atomically(path, data, 0o666)
        return
    if status.st_nlink > 1 or not _replace(path, data, status):
        _write_in_place(path, data)


def _replace(path: str, data: bytes, status: os.stat_result) -> bool:
    """Swap in a new file with the old one's owner and mode. Returns False if the owner cannot be given."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            created = os.fstat(file.fileno())
            if sys.platform != "win32" and (created.st_uid, created.st_gid) != (status.st_uid, status.st_gid):
                try:
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                except OSError:
                    return False
            shutil.copystat(path, temporary)  # For extended attributes, which hold access control lists.
            file.write(data)
        os.chmod(temporary, stat.S_IMODE(status.st_mode))  # Writing clears the set-id bits.
        rename(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)
    return True


def _write_in_place(path: str, data: bytes) -> None:
    """Overwrite a file. It grows first, so that a full disk stops the write before any old byte is lost."""
    size = os.path.getsize(path)
    try:
        with open(path, "ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()


_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)")
_UNDECODABLE = re.compile("[\ud800-\udfff\ufffd]+")
_NOT_ASCII = re.compile("[^\x00-\x7f\ufffd]+|\ufffd+")


class TextFile:
    """A file opened for editing by line. Its encoding, line endings and undecodable bytes are kept.

    Get one from `open`, make edits, then call `diff` or `save`. Line numbers count from 1 and always mean the file as
    it was opened, as does `lines`, so edits can be made in any order. Editing a document in a format that is
    only read, such as a notebook, raises RefusedError.
    """

    def __init__(self, root: str, path: str, data: bytes | None) -> None:
        self.path = path
        self.exists = data is not None
        self._root = root
        self._data = data or b""
        self._encoding = encoding_of(self._data)
        is_wide = self._encoding.startswith("utf-16")
        self._error_handler = "surrogatepass" if is_wide else "surrogateescape"
        whole = len(self._data)
        if is_wide:
            whole -= whole % 2  # A truncated UTF-16 file may end in half a character.
        self._odd_byte = self._data[whole:]
        text = self._data[:whole].decode(self._encoding, self._error_handler)
        body = text.lstrip("\ufeff")
        self._byte_order_mark = text[: len(text) - len(body)]
        self._opened = [(line or last, end) for line, end, last in _LINE.findall(body)]
        self.lines: list[str] = decode(self._data[:whole]).split("\n")[: len(self._opened)]
        self._replaced: dict[int, list[str]] = {}
        self._inserted: dict[int, list[str]] = {}

    @classmethod
    def open(cls, root: str, path: str) -> "TextFile":
        """Open `path`, following a link within the root. An absent file opens as empty UTF-8.

        Raises RefusedError if the path leads out of the root, and UnreadableError if the file cannot be read.
        """
        root = os.path.realpath(root)
        real = inside(root, path)
        if real is None:
            raise RefusedError(f"{path} leads out of the root, so it is not written. Make it a file within the root.")
        return cls(root, real, _read(root, real))

    @property
    def is_read_only(self) -> bool:
        """Whether the file's mode lets nobody write it. Callers must ask, since `save` can replace it all the same."""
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
        """Replace line `number` with `text`, which may hold several lines."""
        self._require(number, 1)
        # `lines` shows undecodable bytes as U+FFFD. Where the new text keeps those marks, it keeps the bytes.
        unread = iter(_UNDECODABLE.findall(self._opened[number - 1][0]))
        pieces = []
        for piece in re.split("(\ufffd+)", text):
            original_bytes = next(unread, "") if piece.startswith("\ufffd") else ""
            pieces.append(original_bytes or self._encodable(piece))
        self._replaced[number] = _split("".join(pieces))

    def insert_after(self, number: int, lines: Iterable[str]) -> None:
        """Insert `lines` after line `number`, where 0 is the top. Several insertions at one place keep their order."""
        self._require(number, 0)
        added = [part for line in lines for part in _split(self._encodable(line))]
        self._inserted.setdefault(number, []).extend(added)

    def delete_line(self, number: int) -> None:
        """Delete line `number`."""
        self._require(number, 1)
        self._replaced[number] = []

    @property
    def changed(self) -> bool:
        """Whether the edits make any difference to the file's bytes."""
        return self._edited() != self._data

    def diff(self) -> str:
        """Return the edits as a unified diff."""
        before, after = (re.findall(r".*\n|.+", decode(data)) for data in (self._data, self._edited()))
        lines = difflib.unified_diff(before, after, f"a/{self.path}" if self.exists else "/dev/null", f"b/{self.path}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def save(self) -> None:
        """Write the edits, if there are any. To edit further, open the file again.

        Raises RefusedError if the file has changed since it was opened, or cannot be written.
        """
        if not self.changed:
            return
        path = self.path
        as_opened = self._data if self.exists else None
        if inside(self._root, path) != path or _read(self._root, path) != as_opened:
            raise RefusedError(f"{path} changed while it was being edited, so it was left alone. Run this again.")
        try:
            rewrite(os.path.join(self._root, path), self._edited())
        except OSError as error:
            raise RefusedError(f"{path} cannot be written: {error.strerror}.") from None

    @cached_property
    def _foreign_format(self) -> str:
        """The name of the file's format, if it is one that this program only reads; else ""."""
        known = format_in(self.path, decode(self._data))
        return known.name if known and not known.is_editable else ""

    def _require(self, number: int, least: int) -> None:
        if self._foreign_format:
            raise RefusedError(
                f"{self.path} is in a format that is only read ({self._foreign_format}). Edit it by hand."
            )
        if not least <= number <= len(self.lines):
            raise IndexError(f"{self.path} has no line {number}.")

    def _encodable(self, text: str) -> str:
        """`text` in characters that the encoding has. Markdown can name the others by number."""
        return _NOT_ASCII.sub(lambda match: self._encodable_run(match[0]), text)

    def _encodable_run(self, run: str) -> str:
        # What was read from this file goes back as the same bytes, whatever its true encoding is.
        if self.can_hold(run) or ("\ufffd" not in run and run in self._own_runs):
            return run
        if syntax_of(self.path) != "markdown":
            lacking = next(character for character in run if not self.can_hold(character))
            raise RefusedError(f"{self.path} is in an encoding that may lack {lacking!a}. Save it as UTF-8.")
        return "".join(character if self.can_hold(character) else f"&#{ord(character)};" for character in run)

    @cached_property
    def _own_runs(self) -> set[str]:
        return {run for line in self.lines for run in _NOT_ASCII.findall(line)}

    def _edited(self) -> bytes:
        """Return the file's bytes with the edits made. New lines get the file's commonest line ending."""
        ends = Counter(end for _, end in self._opened if end)
        usual = max(ends, key=ends.__getitem__, default="\n")
        lines = [(text, usual) for text in self._inserted.get(0, ())]
        for number, (line, end) in enumerate(self._opened, 1):
            lines += [(text, end or usual) for text in self._replaced.get(number, [line])]
            lines += [(text, usual) for text in self._inserted.get(number, ())]
        if lines and self._opened and not self._opened[-1][1]:
            lines[-1] = lines[-1][0], ""
        text = self._byte_order_mark + "".join(line + end for line, end in lines)
        return text.encode(self._encoding, self._error_handler) + self._odd_byte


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
