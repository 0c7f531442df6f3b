"""Find the folder that holds a source's documents. Every call does this, so it costs only a few `stat`s."""

import os

from context_mcp.base.errors import SourceError
from context_mcp.base.files import inside
from context_mcp.config.sources import SourceEntry
from context_mcp.tree.sources.copy import Copy
from context_mcp.tree.sources.git_copies import git_copy


def find_copy(entry: SourceEntry, root: str, cache: str) -> Copy:
    """Return where a source's documents are.

    Args:
        entry: The source.
        root: The root of the worktree that the caller is in, where packages are looked for.
        cache: The user's cache folder.

    Raises:
        SourceError: The source awaits trust, is missing, or has not been fetched.
    """
    require_trust(entry)
    copy = _whole_copy(entry, root, cache)
    folder = _subfolder(entry, copy.folder) if entry.table.folder else copy.folder
    return copy if folder == copy.folder else copy._replace(folder=folder, top=copy.folder)


def require_trust(entry: SourceEntry) -> None:
    """Raise SourceError unless the source may be read or fetched."""
    if not entry.trusted:
        raise SourceError(
            "awaits `context-mcp trust`",
            f"The source {entry.name} is not read until a person approves it with `context-mcp trust`.",
        )


def _whole_copy(entry: SourceEntry, root: str, cache: str) -> Copy:
    if entry.kind == "git":
        return git_copy(entry, cache)
    if entry.kind == "package":
        from context_mcp.tree.sources.packages import package_copy  # A hook pays for it only if there is one.

        return package_copy(entry, root, cache)
    return _folder_copy(entry)


def _folder_copy(entry: SourceEntry) -> Copy:
    folder = os.path.realpath(entry.written_folder)
    if not os.path.isdir(folder):
        problem = f"The source {entry.name} is missing: {entry.written_folder} is not a folder."
        raise SourceError("is missing", f"{problem} Put it there, or correct its path.")
    return Copy(folder)


def _subfolder(entry: SourceEntry, top: str) -> str:
    """Return the folder that the entry's `folder` names, which must not leave `top`."""
    path = inside(top, entry.table.folder)
    if path is None or not os.path.isdir(os.path.join(top, path)):
        raise SourceError(
            "lacks its folder", f"The source {entry.name} has no folder {entry.table.folder}. Correct its `folder`."
        )
    return os.path.normpath(os.path.join(top, path))
