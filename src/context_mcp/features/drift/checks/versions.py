"""The committed versions of documents. Git reads only objects, never the working files, so no filter can run."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from context_mcp.base.files import decode
from context_mcp.base.git import git
from context_mcp.tree.conventions import DOCUMENT_SUFFIXES

_MOST_COMMITS = 1000
_BLOBS_PER_CALL = 400  # What a Windows command line holds.
# Along first parents, a merged branch is one change. Finding exact renames reads no content.
_LOG = (
    "log --first-parent --diff-merges=first-parent --root --raw -z --no-abbrev -M100% --relative --format=%h"
    " --no-textconv --no-ext-diff --no-notes --no-color"
).split()
# The one command that prints many blobs, each line labelled, without needing stdin.
_PRINT = (
    "grep --no-textconv --no-color --no-line-number --no-column --no-recurse-submodules --full-name -a -z -G -e ^"
).split()


class Version(NamedTuple):
    age: int  # In commits before the newest.
    blob: str


def committed_versions(root: str) -> dict[str, list[Version]]:
    """Each committed document's versions, newest first, through renames. Empty without git."""
    listed = git(root, "ls-tree", "-r", "-z", "HEAD")
    if not listed:
        return {}
    suffixes = (*DOCUMENT_SUFFIXES, "llms.txt")
    rows = (row.partition("\t") for row in listed.split("\0"))
    earliest = {path: facts.split()[2] for facts, _, path in rows if path.lower().endswith(suffixes)}
    log = git(root, *_LOG, f"-n{_MOST_COMMITS}", "HEAD", "--", *(f":(icase)*{suffix}" for suffix in suffixes))
    if log is None:
        return {}
    versions: dict[str, list[Version]] = {path: [] for path in earliest}
    names = {path: path for path in earliest}  # From a file's name at the time to its name now.
    fields, age = iter(log.split("\0")), -1
    for field in fields:
        if not field.lstrip().startswith(":"):
            age += 1
            continue
        _, _, before, after, status = field.split()
        old_name = next(fields)
        path = names.pop(next(fields), None) if status.startswith("R") else names.get(old_name)
        if path is not None:
            names[old_name], earliest[path] = path, before
            if before != after and after.strip("0"):
                versions[path].append(Version(age, after))
    for path, blob in earliest.items():
        if blob.strip("0"):  # It is older than the commits that were read.
            versions[path].append(Version(sys.maxsize, blob))
    return {path: found for path, found in versions.items() if found}


def blob_at(versions: list[Version], age: int) -> str:
    """The file as it then was, or as it first appeared if that was later."""
    return next((version.blob for version in versions if version.age >= age), versions[-1].blob)


def is_blob(text: str, blob: str) -> bool:
    """False too where line ends or the encoding differ, which costs only a closer look."""
    data = text.encode("utf-8", "replace")
    name = "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(name, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == blob


def read_blobs(root: str, blobs: Iterable[str]) -> dict[str, str]:
    """Without those that are empty, or that git cannot give."""
    wanted = sorted(set(blobs))
    lines: dict[str, list[str]] = defaultdict(list)
    for start in range(0, len(wanted), _BLOBS_PER_CALL):
        for row in (git(root, *_PRINT, *wanted[start : start + _BLOBS_PER_CALL], "--") or "").split("\n")[:-1]:
            blob, _, line = row.partition("\0")
            lines[blob].append(line)
    return {blob: decode("\n".join(text).encode("utf-8", "surrogateescape")) for blob, text in lines.items()}
