"""Decide whether a file with a missing file's name is that file. It must be both unique and near."""

import re
from collections import defaultdict
from functools import cached_property

from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of, stem_of
from context_mcp.tree.editions.languages import tag_of
from context_mcp.tree.editions.versions import version_named
from context_mcp.tree.fixtures import Fixtures
from context_mcp.tree.paths import beneath
from context_mcp.tree.snapshot import Tree

# Unrelated folders have files of these names, so the name alone says nothing.
_COMMON_STEMS = frozenset(
    "index main __init__ mod lib config types utils package app license licence changelog contributing".split()
)
# A folder with one of these is a project of its own.
_PROJECT_FILES = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod", "SKILL.md", "EXPERT.md")
# What lies beneath these is a copy, a sample or someone else's work.
_SET_APART = re.compile(
    r"[._]*(?:examples?|samples?|demos?|vendor|third[-_]?party|external|archived?|old|legacy|i18n|locales?"
    r"|translations?|versioned_docs)",
    re.I,
)


def is_common_name(name: str) -> bool:
    """Whether many unrelated files have this name, as with `README.md` and `config.toml`."""
    return conventions.is_guide(name) or stem_of(name).lower() in _COMMON_STEMS


def is_edition(folder: str) -> bool:
    """Whether a folder's own name is that of a version or a language."""
    name = name_of(folder)
    return bool(tag_of(name)) or (any(map(str.isdigit, name)) and version_named(name) is not None)


def parts_of(spelled: str) -> list[str]:
    """Return the names in a written path, without its dots and slashes."""
    return [part for part in spelled.split("/") if part not in ("", ".", "..")]


class Namesakes:
    """Finds and judges the files of one tree that share a name with a missing one. Test inputs never count."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.fixtures = Fixtures(tree.listing)
        self._by_tail: dict[str, list[str]] = {}
        self._by_part: dict[str, dict[str, list[str]]] = {}

    def ending_with(self, tail: str) -> list[str]:
        """Return the sorted paths that end with `tail`."""
        if tail not in self._by_tail:
            paths = self._tree.resolver.ending_with(tail)
            self._by_tail[tail] = [path for path in paths if not self.fixtures.holds(path)]
        return self._by_tail[tail]

    def is_proof(self, found: str, wanted: str, spelled: str) -> bool:
        """Whether `found` is surely the file that is missing from `wanted`, which a reference writes as `spelled`."""
        parts = parts_of(spelled.lower())
        if not parts or self.fixtures.holds(found):
            return False
        # The folders that the reference writes are evidence, as far as the file still lies beneath them.
        kept = next(parts[at:] for at in range(len(parts) + 1) if _passes_through(found, parts[at:]))
        if not kept:
            return False
        is_miscounted = spelled.startswith("../") and kept == parts and is_within(wanted, folder_of(found))
        if len(kept) == 1 and is_common_name(kept[0]) and not is_miscounted:
            return False
        return self._is_near(found, wanted, parts, len(kept)) and self._is_unique(found, wanted, kept)

    def _is_near(self, found: str, wanted: str, parts: list[str], kept: int) -> bool:
        """Whether `found` is a short way up, down or across from `wanted`. Each of `kept` names allows one step."""
        shared = _shared_folder(found, wanted)
        left = [folder for folder in folders_above(wanted) if len(folder) > len(shared)]
        entered = [folder for folder in folders_above(found) if len(folder) > len(shared)]
        unnamed = [folder for folder in entered if name_of(folder).lower() not in parts]
        if any(is_edition(folder) or _SET_APART.fullmatch(name_of(folder)) for folder in unnamed):
            return False
        if kept == len(parts) > 1 and found.lower() == "/".join([shared.lower(), *parts]).lstrip("/"):
            return True  # The whole path is right, from a folder further up.
        if kept == 1 and any(map(self._is_project, entered)):
            return False
        steps = len(entered) - len(left)
        if _passes_through(found, wanted.lower().split("/")) or _passes_through(wanted, found.lower().split("/")):
            return abs(steps) <= kept
        # Assets and source files in neighbouring folders often share a name, and documents seldom do.
        if not len(left) == len(entered) == 1 or not conventions.is_document(found):
            return False
        if left[0] not in self._tree.listing.folders:
            return True  # The folder itself seems to have been renamed.
        return bool(shared) and not self._is_project(left[0]) and not self._are_parallel(left[0], entered[0])

    def _is_unique(self, found: str, wanted: str, kept: list[str]) -> bool:
        """Whether nothing else fits the names in `kept`, within the project, version or language that both are in."""
        shared = _shared_folder(found, wanted)
        homes = (
            folder for folder in (shared, *folders_above(shared)) if is_edition(folder) or self._is_project(folder)
        )
        # A rival has every one of the names, so the rarest narrows the search.
        options = min((self._with_part(kept[-1])[part] for part in kept), key=len)
        rivals = (options[index] for index in beneath(options, next(homes, "")))
        return not any(rival != found and _passes_through(rival, kept) for rival in rivals)

    def _with_part(self, name: str) -> dict[str, list[str]]:
        """Return the sorted paths that end with `name`, under each of their parts in lower case."""
        if name not in self._by_part:
            self._by_part[name] = defaultdict(list)
            for path in self.ending_with(name):
                for part in set(path.lower().split("/")):
                    self._by_part[name][part].append(path)
        return self._by_part[name]

    def _is_project(self, folder: str) -> bool:
        return any(f"{folder}/{name}" in self._tree.listing.files for name in _PROJECT_FILES)

    def _are_parallel(self, folder: str, other: str) -> bool:
        """Whether two folders treat their subjects in files of the same names, as `linux/` and `windows/` might."""
        return not self._names_in[folder].isdisjoint(self._names_in[other])

    @cached_property
    def _names_in(self) -> dict[str, set[str]]:
        names = defaultdict(set)
        for path in self._tree.listing.documents:
            names[folder_of(path)].add(name_of(path))
        return names


def _shared_folder(path: str, other: str) -> str:
    """Return the innermost folder that holds both paths."""
    return next(folder for folder in folders_above(path) or [""] if is_within(folder_of(other), folder))


def _passes_through(path: str, parts: list[str]) -> bool:
    """Whether the path has all of the lower-case `parts`, in that order, perhaps with others between them."""
    remaining = iter(path.lower().split("/"))
    return all(part in remaining for part in parts)
