"""Work out where a missing file has gone, from git's history or from its name."""

import difflib
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from context_mcp.base.git import git
from context_mcp.tree.conventions import folder_of, folders_above, is_fixture, is_guide, is_within, name_of, stem_of
from context_mcp.tree.resolver import beneath, closest
from context_mcp.tree.snapshot import Tree

_COMMITS = 2000
_MOST_RENAMES = 20  # Of one file. Renames can form a cycle.
_MOST_SUGGESTIONS = 20  # For each folder. Each compares one name with all of its files.
_CHANGES = ("-z", "--name-status", "--relative", "--find-renames", "--diff-filter=RD", "--no-ext-diff", "--no-textconv")
_COMMON_STEMS = frozenset({"index", "main", "__init__", "mod", "lib", "config", "types", "utils", "package", "app"})


class Move(NamedTuple):
    """Where a missing file may be now, and why we think so."""

    path: str
    reason: str
    certain: bool  # Sure enough to rewrite the reference.


class Moves:
    """Finds the new paths of missing files in one tree. With `suggests`, it also looks for similar names.

    A similar name only improves a finding's advice. It never decides a severity or a repair.
    """

    def __init__(self, tree: Tree, *, suggests: bool) -> None:
        self._tree, self._suggests = tree, suggests
        self._by_tail: dict[str, list[str]] = {}
        self._by_part: dict[str, dict[str, list[str]]] = {}
        self._suggested: dict[str, dict[str, Move | None]] = defaultdict(dict)

    def once_existed(self, path: str) -> bool:
        """Whether git's recent history shows that the path was deleted or renamed."""
        return path in self._history

    def find(self, candidates: list[str], spelled: str) -> Move | None:
        """Return the likeliest new path of a missing file, or None.

        It tries another letter case, git's renames, the same name in another folder, and a similar name, in that order.

        Args:
            candidates: The paths that the reference may have meant, the likeliest first.
            spelled: The path as the reference writes it.
        """
        for path in candidates:
            if same := self._by_lower_case.get(path.lower()):
                return Move(same, "the letter case differs", True)
            if renamed := self._renamed(path):
                return Move(renamed, "git shows that it was renamed", True)
        parts = [part for part in spelled.split("/") if part not in ("", ".", "..")]
        for first in range(len(parts)):
            found = self._namesakes("/".join(parts[first:]))
            is_bare = first == len(parts) - 1 and (is_guide(parts[-1]) or stem_of(parts[-1]).lower() in _COMMON_STEMS)
            if is_bare and first:
                break
            if near := closest(found, candidates[0]):
                # If git saw it deleted, a namesake may be another file.
                is_sole = len(near) == 1 and not (first and self._was_deleted(candidates))
                certain = is_sole and not self._has_rival(found[near[0]], parts, candidates[0])
                return Move(found[near[0]], "the same name is there", certain)
        suggested = self._suggested[folder_of(candidates[0])]
        if self._suggests and candidates[0] not in suggested and len(suggested) < _MOST_SUGGESTIONS:
            suggested[candidates[0]] = self._similar(candidates[0])
        return suggested.get(candidates[0])

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        listing = self._tree.listing
        return {path.lower(): path for path in sorted((*listing.files, *listing.folders), reverse=True)}

    def _namesakes(self, tail: str) -> list[str]:
        """The sorted paths that end with `tail`, without fixtures."""
        if tail not in self._by_tail:
            self._by_tail[tail] = [path for path in self._tree.resolver.ending_with(tail) if not is_fixture(path)]
        return self._by_tail[tail]

    def _has_rival(self, path: str, parts: list[str], wanted: str) -> bool:
        """Whether another file fits the reference as well as `path` does.

        For example, `src/api` may as well have moved down to `src/app/api` as across to `core/src/api`.
        """
        name = parts[-1]
        if name not in self._by_part:
            self._by_part[name] = defaultdict(list)
            for namesake in self._namesakes(name):
                for part in set(namesake.split("/")):
                    self._by_part[name][part].append(namesake)
        # A rival has every one of the parts, so the rarest narrows the search.
        options = min((self._by_part[name][part] for part in parts), key=len)
        shared = next((folder for folder in folders_above(wanted) if path.startswith(f"{folder}/")), "")
        as_near = (options[index] for index in beneath(options, shared))
        return any(not is_within(option, folder_of(path)) and _passes_through(option, parts) for option in as_near)

    def _was_deleted(self, candidates: list[str]) -> bool:
        return any(self._history.get(path) == "" for path in candidates)

    def _renamed(self, path: str) -> str | None:
        """Follow git's renames of `path`, and return the first name that exists."""
        for _ in range(_MOST_RENAMES):
            path = self._history.get(path, "")
            if not path:
                break
            if self._tree.resolver.existing(path):
                return path
        return None

    def _similar(self, path: str) -> Move | None:
        """Return a file in the same folder whose name is nearly the same."""
        stem = stem_of(path).lower()
        start = stem[:3]
        end = name_of(path)[max(0, len(stem) - 3) :].lower()  # The stem's last three letters, and the suffix.
        by_stem = {}
        for sibling in self._tree.by_folder.get(folder_of(path), ()):
            name = name_of(sibling).lower()
            # Comparing is slow, so only names that start or end alike are compared.
            if name.endswith(end) or (name.startswith(start) and name.endswith(end[3:])):
                by_stem[stem_of(name)] = sibling
        near = difflib.get_close_matches(stem, sorted(by_stem), n=1, cutoff=0.65)
        if not near:
            return None
        return Move(by_stem[near[0]], "a similar name is there", certain=False)

    @cached_property
    def _history(self) -> dict[str, str]:
        """Each path that went away, with its new name, or '' if it was deleted. The latest event counts."""
        root = self._tree.root
        staged = git(root, "diff", "--cached", *_CHANGES) or ""
        committed = git(root, "log", f"-{_COMMITS}", "--format=", *_CHANGES) or ""
        fields = iter(field.lstrip("\n") for field in f"{staged}{committed}".split("\0"))
        events: dict[str, str] = {}
        for status in fields:
            if status[:1] in ("R", "D"):
                old = next(fields, "")
                events.setdefault(old, next(fields, "") if status[0] == "R" else "")
        return events


def _passes_through(path: str, parts: list[str]) -> bool:
    """Whether the path has all of `parts`, in that order, perhaps with others between them."""
    remaining = iter(path.split("/"))
    return all(part in remaining for part in parts)
