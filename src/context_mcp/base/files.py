"""Small file operations that every layer needs."""

import os
import sys
import time
from contextlib import suppress
from hashlib import blake2b
from zlib import crc32

from context_mcp.base.letter_case import is_same_place

TOO_RECENT = "unsettled"
_FINE_CLOCK_NS = 20_000_000
_COARSE_CLOCK_NS = 2_000_000_000
_REPLACE_PAUSES = (0.005, 0.02, 0.075, 0.2, 0.4)  # In seconds.


def cautious_opener(path: str, flags: int) -> int:
    """An `opener` for `open` that does not wait on a pipe, and does not follow a file that has just become a link."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0))


def fingerprint(path: str) -> str:
    """Return a short value that changes when the file does, without reading it. It is empty if the file is absent.

    A file that has only just changed gives `TOO_RECENT`. File systems keep time in ticks, so a second write within
    the same tick could leave no trace.
    """
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return ""
    changed = status.st_ctime_ns if os.name == "posix" else status.st_mtime_ns
    # A time in whole seconds suggests a file system that keeps nothing finer.
    tick = _FINE_CLOCK_NS if changed % 1_000_000_000 else _COARSE_CLOCK_NS
    if abs(time.time_ns() - changed) < tick:
        return TOO_RECENT
    return f"{status.st_mtime_ns:x}.{changed:x}.{status.st_size:x}.{status.st_ino:x}"


def unchanged(path: str, known: str) -> bool:
    """Return whether the file certainly has not changed since its fingerprint was `known`."""
    return known != TOO_RECENT and fingerprint(path) == known


def inside(root: str, path: str) -> str | None:
    """Return where `path` really is, relative to `root` and with forward slashes, or None if that is outside it.

    Links are followed, so this is the check that keeps reads within the root. `root` must be a real path.
    """
    try:
        real = os.path.realpath(os.path.join(root, path))
    except (OSError, ValueError):
        return None
    if real == root:
        return ""
    prefix = os.path.join(root, "")
    if real.startswith(prefix):
        return real[len(prefix) :].replace(os.sep, "/")
    # macOS accepts the root in any letter case, and `realpath` leaves it as it was written.
    names = real.split(os.sep)
    depth = prefix.count(os.sep)
    return "/".join(names[depth:]) if is_same_place(os.sep.join(names[:depth]), root) else None


def rename(source: str, target: str) -> None:
    """Rename a file or folder, as `os.replace` does. Raises OSError.

    Windows refuses while a reader or a virus scanner has either open, so there it is tried for a moment longer.
    """
    for pause in _REPLACE_PAUSES if sys.platform == "win32" else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)


def write_atomically(path: str, data: bytes, mode: int = 0o600) -> None:
    """Replace `path` so that a reader, or a crash, sees the old content or the new and never a mixture."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        rename(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


def write_cache(path: str, data: bytes) -> None:
    """Write a cache file with a checksum, since a damaged one might still parse. A failure to write is ignored."""
    with suppress(OSError):
        write_atomically(path, crc32(data).to_bytes(4) + data)


def read_cache(path: str) -> bytes | None:
    """Return the data that `write_cache` wrote, or None if the file is missing or damaged."""
    with suppress(OSError), open(path, "rb") as file:
        checksum = file.read(4)
        data = file.read()
        if checksum == crc32(data).to_bytes(4):
            return data
    return None


def digest(text: str) -> str:
    """Return a short hash of `text`, which is the same in every process and version."""
    return blake2b(text.encode("utf-8", "replace"), digest_size=12).hexdigest()


def encodable(text: str) -> str:
    """Return `text` with `?` for each lone surrogate. JSON and command lines allow those, and UTF-8 does not."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def storable(text: str) -> str:
    """Return `text` as a store accepts it, with lone surrogates and NULs replaced."""
    return encodable(text).replace("\0", "\ufffd")


def encoding_of(data: bytes) -> str:
    """Return the name of the codec that reads `data`. That codec leaves a byte-order mark in place."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16-le" if data[0] == 0xFF else "utf-16-be"
    if data.isascii() or data.startswith(b"\xef\xbb\xbf"):
        return "utf-8"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        # A UTF-8 file with a stray byte still has more good sequences than bad; Windows-1252 has next to none.
        text = data.decode("utf-8", "replace")
        bad = text.count("\ufffd")
        good = len(text) - len(text.encode("ascii", "ignore")) - bad
        return "utf-8" if good > bad else "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, with `\\n` line ends and no byte-order mark."""
    text = data.decode(encoding_of(data), "replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
