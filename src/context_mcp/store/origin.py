"""Record, beside a store, where its repository is and how to know that repository again after a move."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import ORIGIN, checkout_of, common_git_folder

_REFRESH_SECONDS = 3600
_MOST_ENTRIES = 50


class Origin(NamedTuple):
    """Where a store's repository was last seen, and the marks by which to recognise it elsewhere."""

    root: str
    marks: list[str]  # See `marks_of`.


def record_origin(folder: str, root: str) -> None:
    """Note in `folder` that its store belongs to `root`. Costs one `stat` while the note is recent."""
    path = os.path.join(folder, ORIGIN)
    with suppress(OSError):
        if time.time() - os.path.getmtime(path) < _REFRESH_SECONDS:
            return
    with suppress(OSError):  # The store works without it.
        write_atomically(path, json.dumps({"root": root, "marks": marks_of(root)}).encode())


def read_origin(folder: str) -> Origin | None:
    """Return what `record_origin` noted in `folder`, or None if that is missing or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(os.path.join(folder, ORIGIN), "rb") as file:
        noted = json.load(file)
        return Origin(str(noted["root"]), [str(mark) for mark in noted["marks"]])
    return None


def marks_of(root: str) -> list[str]:
    """Return digests of things that survive a move, and that an unrelated repository would not share.

    They are the times of the root's own entries, git's first record of the checkout, and the address of its
    `origin`. Inode numbers would not do, since a new folder is often given those of a deleted one. Raises OSError.
    """
    marks = []
    for name in sorted(os.listdir(root))[:_MOST_ENTRIES]:
        with suppress(OSError):
            marks.append(f"{name} {os.lstat(os.path.join(root, name)).st_mtime_ns}")
    if not marks:
        marks.append(f". {os.stat(root).st_mtime_ns}")
    checkout = checkout_of(root)
    if checkout is not None:
        git = common_git_folder(checkout)
        first_log_line = _start_of(os.path.join(git, "logs", "HEAD")).partition("\n")[0]
        remote = _start_of(os.path.join(git, "config")).partition('[remote "origin"]')[2].partition("\n[")[0]
        addresses = [line.strip() for line in remote.split("\n") if line.strip().startswith("url")]
        marks += [f"{os.path.relpath(root, checkout)} {sign}" for sign in (first_log_line, *addresses) if sign]
    return [digest(mark) for mark in marks]


def _start_of(path: str) -> str:
    if os.path.isfile(path):  # Opening a pipe would wait.
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.read(16_384)
    return ""
