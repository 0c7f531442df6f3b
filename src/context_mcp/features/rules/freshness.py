"""Tell cheaply whether a change on disk could have changed the rules. Most cannot: agents edit all the time."""

import os
from collections.abc import Iterable

from context_mcp.base.files import decode, digest, fingerprint, unchanged
from context_mcp.tree.conventions import is_document

# For a document: its stamp, and a mark if it is or may be a rule. For a folder: its stamp, and `names_in` it.
Stamps = dict[str, tuple[str, str]]

_GLOB_KEYS = ("paths", "glob", "applyto", "filematchpattern", "alwaysapply")
_HEAD_BYTES = 131_072


def packed(stamps: Stamps) -> str:
    """As lines, so that a few can be picked from a large tree's without loading the rest. No path holds a tab."""
    return "".join(f"\n{path}\t{known}\t{mark}" for path, (known, mark) in stamps.items()) + "\n"


def unpacked(text: str) -> Stamps:
    return {path: (known, mark) for path, known, mark in (line.split("\t") for line in text.split("\n") if line)}


def picked(text: str, paths: Iterable[str]) -> Stamps:
    starts = (text.find(f"\n{path}\t") for path in paths)
    return unpacked("".join(text[at : text.index("\n", at + 1)] for at in starts if at >= 0))


def may_declare_globs(root: str, path: str) -> bool:
    """Without the parser, so it errs towards yes."""
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
    try:
        with open(f"{root}/{path}", "rb", buffering=0, opener=lambda name, mode: os.open(name, mode | flags)) as file:
            opening = file.read(64) or b""
            if b"-" not in opening and b"+" not in opening:
                return False
            head = decode(opening + (file.read(_HEAD_BYTES) or b"")).lstrip()
    except OSError:
        return False
    block = head[3:].partition(f"\n{head[:3]}")[0].lower() if head.startswith(("---", "+++")) else ""
    return any(key in block for key in _GLOB_KEYS)


def names_in(folder: str) -> str:
    """Stands for those of a folder's entries that could be, hold or hide a rule."""
    try:
        with os.scandir(folder) as entries:
            names = [
                f"{one.name} {one.is_symlink() and os.readlink(one)}"
                for one in entries
                if one.name in (".gitignore", ".git") or is_document(one.name) or not one.is_file(follow_symlinks=False)
            ]
    except OSError:
        return "unreadable"
    return digest("/".join(sorted(names)))


def same_rules(root: str, files: Stamps, folders: Stamps) -> bool:
    """Whether nothing that matters has changed. Harmless changes are taken into the stamps."""
    for path, (known, is_rule) in files.items():
        if not unchanged(f"{root}/{path}", known):
            now = fingerprint(f"{root}/{path}")
            if is_rule or may_declare_globs(root, path):
                return False
            files[path] = now, ""
    for folder, (known, names) in folders.items():
        if not unchanged(f"{root}/{folder}", known):
            now = fingerprint(f"{root}/{folder}")
            if names != names_in(f"{root}/{folder}"):
                return False
            folders[folder] = now, names
    return True
