"""Find the direct dependencies that ship documentation for agents, and are not yet sources."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from context_mcp.base.errors import SourceError
from context_mcp.base.plurals import counted
from context_mcp.base.source_ids import RESERVED
from context_mcp.config.sources import SourceEntry
from context_mcp.tree import conventions
from context_mcp.tree.sources import npm, python
from context_mcp.tree.sources.packages import find_package, version_of
from context_mcp.tree.sources.packages_documents import is_vendored
from context_mcp.tree.sources.packages_project import Installation, Project, parts_of, read_text

# Only these are looked into, since a project may have a hundred dependencies with thousands of folders each.
_NPM_FOLDERS = "docs doc documentation skills .agents dist/docs dist/skills build/docs lib/docs".split()
_NPM_FILES = ("AGENTS.md", "SKILL.md", "llms.txt", "dist/llms.txt")
# Every linter's plugin has a page for each rule, which its messages link to already.
_MANUAL = re.compile(r"(?:^|/)(?:docs?|documentation)/(?!rules/)")
_FEWEST_PAGES = 3
_FOR_CONTRIBUTORS = re.compile(r"(?i)contribut|pull request|\bcommit|this repo|\b(?:npm|pnpm|yarn) (?:run|test)|pytest")


class Suggestion(NamedTuple):
    """A dependency that is worth adding as a source."""

    package: str
    ecosystem: str
    version: str
    ships: str  # Such as "2 skills and 40 pages of documentation".
    command: str

    def as_json(self) -> dict[str, Any]:
        """Return this as `--json` prints it."""
        return {**self._asdict(), "summary": self.summary()}

    def summary(self) -> str:
        """Say what the package ships, and how to add it."""
        return f"{f'{self.package} {self.version}'.strip()} ships {self.ships}; to serve that, run `{self.command}`"


def suggested_packages(root: str, entries: Collection[SourceEntry], environ: Mapping[str, str]) -> list[Suggestion]:
    """Return a suggestion for each such dependency of the project in `root`. `entries` are the declared sources."""
    project = Project(root, environ)
    seen = set()
    for entry in entries:
        with suppress(SourceError, OSError):
            added = find_package(entry.table.package, project)
            seen.add((added.ecosystem, added.name))
    taken = {*RESERVED, *(entry.name for entry in entries)}
    suggestions = []
    for package in _direct_dependencies(project):
        if (package.ecosystem, package.name) not in seen and (ships := _what_it_ships(package)):
            seen.add((package.ecosystem, package.name))
            name = _free_name(package.name, taken)
            taken.add(name)
            command = f"context-mcp source add {name} --package {package.ecosystem}:{package.name}"
            suggestions.append(Suggestion(package.name, package.ecosystem, version_of(package), ships, command))
    return suggestions


def _direct_dependencies(project: Project) -> Iterator[Installation]:
    """Yield the installed dependencies of the root and of its parts, other than the project's own packages."""
    names: set[str] = set()
    for folder in (project.root, *parts_of(project.root)):
        names.update(f"npm:{name}" for name in npm.dependencies_in(folder))
        names.update(f"python:{name}" for name in python.dependencies_in(folder))
    for name in sorted(names):
        with suppress(SourceError, OSError):
            package = find_package(name, project)
            if not package.working_folder and _is_plain(package.name):
                yield package


def _is_plain(name: str) -> bool:
    """Return whether a name is safe in a command that a person will paste."""
    return npm.is_name(name) or python.is_name(name)


def _what_it_ships(package: Installation) -> str:
    """Describe a package's skills, manual and guides for agents, or return "" if it has only the usual README."""
    if package.ecosystem == "npm":
        files = dict(npm.files_of(package, _NPM_FOLDERS))
        files |= {name: path for name in _NPM_FILES if os.path.isfile(path := os.path.join(package.folder, name))}
    else:
        files = dict(python.files_of(package))
    paths = [path for path in files if conventions.is_document(path) and not is_vendored(path)]
    paths = [path for path in paths if not conventions.is_fixture(path) and not conventions.is_boilerplate(path)]
    skills = sum(conventions.name_of(path) == "SKILL.md" for path in paths)
    pages = sum(bool(_MANUAL.search(path)) and not path.endswith(".txt") for path in paths)
    guides = [path for path in paths if conventions.name_of(path) in ("AGENTS.md", "llms.txt")]
    # Many packages publish by accident the AGENTS.md that is meant for those who work on them.
    guides = [path for path in guides if path.endswith(".txt") or not _FOR_CONTRIBUTORS.search(read_text(files[path]))]
    parts = [counted(skills, "skill")] if skills else []
    if pages >= _FEWEST_PAGES or (pages and (skills or guides)):
        parts.append(f"{counted(pages, 'page')} of documentation")
    return " and ".join(parts or sorted({f"an {conventions.name_of(path)}" for path in guides}))


def _free_name(package_name: str, taken: Collection[str]) -> str:
    """Return a name for the package's source that no other has."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", package_name).strip("-")[:36] or "package"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
