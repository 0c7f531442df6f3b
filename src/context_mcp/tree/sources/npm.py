"""Find an npm package in `node_modules`, and list its files. Nothing of it is run."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from context_mcp.tree.conventions import NEVER_DOCUMENTS
from context_mcp.tree.sources.packages_project import Installation, plain_version, read_text

_NAME = r"(?:@[A-Za-z0-9][\w.-]{0,100}/|(?=[A-Za-z0-9]))[\w-][\w.-]{0,200}"
# npm, pnpm and Yarn write one of these when they have finished, so a copy made during an install is not kept.
_RECEIPTS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_TEACHING_FOLDERS = frozenset({"docs", "doc", "skills"})


def is_name(name: str) -> bool:
    """Return whether npm allows this name. Such a name cannot climb out of a folder."""
    return re.fullmatch(_NAME, name, re.ASCII) is not None


def find(name: str, folders: Iterable[str]) -> Installation | None:
    """Return the package from the first of `folders` whose `node_modules` has it. Its folder may lie anywhere."""
    for folder in folders if is_name(name) else ():
        modules = os.path.join(folder, "node_modules")
        if os.path.isfile(os.path.join(modules, name, "package.json")):
            real = os.path.realpath(os.path.join(modules, name))
            description = os.path.join(real, "package.json")
            watched = (description, real, *(os.path.join(modules, receipt) for receipt in _RECEIPTS))
            # pnpm's links lead to another `node_modules`, and a workspace's to source code.
            is_installed = "node_modules" in os.path.relpath(real, folder).split(os.sep)
            return Installation("npm", name, real, description, watched, "" if is_installed else real)
    return None


def version_of(package: Installation) -> str:
    """Return the package's version, or "" if it gives none."""
    return plain_version(_description_in(package.folder).get("version"))


def files_of(package: Installation, within: Iterable[str] = ("",)) -> Iterator[tuple[str, str]]:
    """Yield each regular file beneath the folders `within`, as its path in the package and its absolute path.

    No link is followed, and the packages that this one bundles are left out.
    """
    tops = ((folder, os.path.normpath(os.path.join(package.folder, folder))) for folder in within)
    pending = [(f"{folder}/" if folder else "", top) for folder, top in tops if os.path.realpath(top) == top]
    while pending:
        prefix, folder = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if prefix and any(entry.name == "package.json" for entry in entries) and _is_bundled(package, prefix):
            continue
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, entry.path
            elif entry.is_dir(follow_symlinks=False) and entry.name not in NEVER_DOCUMENTS:
                pending.append((f"{prefix}{entry.name}/", entry.path))


def _is_bundled(package: Installation, prefix: str) -> bool:
    """Return whether a folder with a `package.json` is another package, and not an entry point or an example."""
    if not _TEACHING_FOLDERS.isdisjoint(prefix.split("/")):
        return False
    name = _description_in(os.path.join(package.folder, prefix)).get("name")
    return isinstance(name, str) and name != package.name and not name.startswith(f"{package.name}/")


def dependencies_in(folder: str) -> list[str]:
    """Return the names of the direct dependencies that the `package.json` in `folder` declares."""
    described = _description_in(folder)
    tables = (described.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies"))
    return [name for table in tables if isinstance(table, dict) for name in table]


def _description_in(folder: str) -> dict[str, Any]:
    try:
        described = json.loads(read_text(os.path.join(folder, "package.json")))
    except (ValueError, RecursionError):
        return {}
    return described if isinstance(described, dict) else {}
