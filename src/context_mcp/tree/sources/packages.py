"""Find the npm or Python package that a source names, and the folder from which its documents are served.

An installed package is served from a copy of its documents in the cache. One that is being worked on, through a
workspace's link or an editable install, is served from its own folder.
"""

import os
from collections.abc import Mapping
from functools import lru_cache

from context_mcp.base.errors import NOT_INSTALLED, SourceError
from context_mcp.base.files import fingerprint
from context_mcp.config.sources import SourceEntry
from context_mcp.tree.sources import npm, python
from context_mcp.tree.sources.copy import Copy
from context_mcp.tree.sources.packages_cache import cached_copy
from context_mcp.tree.sources.packages_project import Installation, Project

_IS_NAME = {"npm": npm.is_name, "python": python.is_name}
_PROJECT_FILES = {"npm": ("package.json",), "python": ("pyproject.toml", "setup.py", "setup.cfg")}


def package_copy(entry: SourceEntry, root: str, cache: str, environ: Mapping[str, str] = os.environ) -> Copy:
    """Return the documents of the entry's package, at the version that is now installed for `root`.

    Raises SourceError if the package is not installed, is ambiguous, or lies outside the project.
    """
    project = Project(root, environ)
    try:
        package = find_package(entry.table.package, project)
        if package.working_folder:
            _check_working_folder(package, project)
            return Copy(package.working_folder, version_of(package))
        return cached_copy(package, cache, version_of)
    except SourceError as error:
        raise SourceError(error.brief, f"The source {entry.name} {error.brief}. {error}") from None
    except OSError as error:
        message = f"The source {entry.name} cannot be copied from its package into the cache: {error}"
        raise SourceError("cannot be read", message) from None


def version_of(package: Installation) -> str:
    """Return the version of a package of either kind."""
    return npm.version_of(package) if package.ecosystem == "npm" else python.version_of(package)


def find_package(written: str, project: Project) -> Installation:
    """Return the package that is written as `NAME`, `npm:NAME` or `python:NAME`. Raises SourceError."""
    prefix, _, name = written.strip().rpartition(":")
    kinds = [kind for kind, is_name in _IS_NAME.items() if prefix in ("", kind) and is_name(name)]
    if not kinds:
        raise SourceError(
            "names no package",
            f"{written!r} is not a package's name. Write it with no version or path, as in next, @scope/name, "
            "npm:redis or python:redis.",
        )
    for folders in project.places():
        from_npm = npm.find(name, folders) if "npm" in kinds else None
        from_python = python.find(name, folders, project) if "python" in kinds else None
        found = [package for package in (from_npm, from_python) if package]
        if len(found) > 1:
            message = f"{name} is installed for both npm and Python. Write npm:{name} or python:{name}."
            raise SourceError("names two packages", message)
        if found and project.checkout_with(found[0].folder) is None:
            raise _outside(name)
        if found:
            return found[0]
    if "python" in kinds and (activated := python.find_activated(name, project)):
        return activated
    raise SourceError(NOT_INSTALLED, _not_installed(name, kinds, project))


def _not_installed(name: str, kinds: list[str], project: Project) -> str:
    places = {"npm": "node_modules", "python": "virtual environment"}
    message = f"There is no {name} in the project's {' or '.join(places[kind] for kind in kinds)}. Install it."
    if "python" in kinds:
        message += " If the environment lies outside the project, set VIRTUAL_ENV to it."
    if "npm" in kinds and os.path.exists(os.path.join(project.top, ".pnp.cjs")):
        message += " Yarn's Plug'n'Play archives are not read: set `nodeLinker: node-modules`."
    return message


def _outside(name: str) -> SourceError:
    return SourceError(
        "leads out of the project",
        f"{name} is linked to a folder that is not part of the repository. To serve that folder, add it by its path: "
        "`context-mcp source add NAME FOLDER`.",
    )


def _check_working_folder(package: Installation, project: Project) -> None:
    """Raise SourceError unless the folder is a package of this repository. A commit can make a link lead anywhere."""
    folder = package.working_folder
    if folder == project.root:
        raise SourceError("is this repository", f"{package.name} is the root itself, which is served already.")
    top = project.checkout_with(folder)
    is_package = any(os.path.isfile(os.path.join(folder, name)) for name in _PROJECT_FILES[package.ecosystem])
    if top is None or not is_package or _is_ignored(top, folder, fingerprint(os.path.join(top, ".gitignore"))):
        raise _outside(package.name)


@lru_cache(maxsize=256)
def _is_ignored(top: str, folder: str, _fingerprint: str) -> bool:
    from context_mcp.base.git import git

    return folder != top and git(top, "check-ignore", "-q", "--", folder) is not None
