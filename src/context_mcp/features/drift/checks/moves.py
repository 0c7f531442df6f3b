"""Work out where a missing file has gone, from git's history or from its name."""

import difflib
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from context_mcp.base.git import git
from context_mcp.features.drift.checks.namesakes import Namesakes, is_common_name, is_edition, parts_of
from context_mcp.features.drift.memo import Memo
from context_mcp.tree.conventions import folder_of, folders_above, name_of, stem_of
from context_mcp.tree.paths import closest
from context_mcp.tree.snapshot import Tree

SAME_NAME = "the same name is there"

_COMMITS = 2000
_MOST_RENAMES = 20  # Of one file. Renames can form a cycle.
_MOST_SUGGESTIONS = 20  # For each folder. Each compares one name with all of its files.
_CHANGES = ("-z", "--name-status", "--relative", "--find-renames", "--diff-filter=RD", "--no-ext-diff", "--no-textconv")


class Move(NamedTuple):
    """Where a missing file may be now, and why we think so."""

    path: str
    reason: str
    certain: bool  # Sure enough to rewrite the reference.
    is_similar_name: bool = False  # Such a guess only improves a finding's advice.


class Moves:
    """Finds the new paths of missing files in one tree. With `suggests`, it also looks for similar names.

    A similar name only improves a finding's advice. It never decides a severity or a repair.
    """

    def __init__(self, tree: Tree, memo: Memo, *, suggests: bool) -> None:
        self._tree, self._suggests = tree, suggests
        self._namesakes = Namesakes(tree)
        self._memo = memo
        self._allowed: dict[str, set[str]] = defaultdict(set)  # By folder: the paths that may have a suggestion.
        self._suggestion_for = cache(self._similar)
        self.requests: list[tuple[str, bool]] = []  # Each path for which `find` asked `may_suggest`, and the answer.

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
                is_meant = path == candidates[0] or "/" in spelled.strip("./") or not is_common_name(name_of(path))
                return Move(same[0], "the letter case differs", certain=is_meant and len(same) == 1)
            if renamed := self._renamed(path):
                return Move(renamed, "git shows that it was renamed", certain=not self._was_shelved(path, renamed))
        parts = parts_of(spelled)
        for first in range(len(parts)):
            if first and first == len(parts) - 1 and is_common_name(parts[-1]):
                break
            found = self._namesakes.ending_with("/".join(parts[first:]))
            if near := closest(found, candidates[0]):
                move = self.to_namesake(found[near[0]], candidates[0], spelled)
                # If git saw it deleted, only its whole path shows that a namesake is the same file.
                is_whole_path = not first and len(parts) > 1
                return move._replace(certain=False) if self._was_deleted(candidates) and not is_whole_path else move
        is_allowed = self.may_suggest(candidates[0])
        self.requests.append((candidates[0], is_allowed))
        return self._suggestion_for(candidates[0]) if is_allowed else None

    def may_suggest(self, path: str) -> bool:
        """Whether a similar name may be sought for `path`. The first time, that uses up one of its folder's turns."""
        allowed = self._allowed[folder_of(path)]
        if self._suggests and len(allowed) < _MOST_SUGGESTIONS:
            allowed.add(path)
        return path in allowed

    @cached_property
    def staged(self) -> str:
        """Git's list of the renames and deletions that are staged."""
        return git(self._tree.root, "diff", "--cached", *_CHANGES) or ""

    def to_namesake(self, found: str, wanted: str, spelled: str) -> Move:
        """Return the move to `found` of the file that is missing from `wanted`, and is written as `spelled`."""
        return Move(found, SAME_NAME, certain=self._namesakes.is_proof(found, wanted, spelled))

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in sorted((*self._tree.listing.files, *self._tree.listing.folders)):
            paths[path.lower()].append(path)
        return paths

    def _was_shelved(self, old: str, new: str) -> bool:
        """Whether a rename made the file a test input, or left it only in another version or language."""
        fixtures = self._namesakes.fixtures
        if fixtures.holds(new) and not fixtures.holds(old):
            return True
        old_editions, new_editions = (set(filter(is_edition, folders_above(path))) for path in (old, new))
        # If the old folder is gone too, the whole version was renamed.
        return bool(new_editions - old_editions) and folder_of(old) in self._tree.listing.folders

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
        by_stem: dict[str, str] = {}
        for sibling in self._tree.by_folder.get(folder_of(path), ()):
            name = name_of(sibling).lower()
            # Comparing is slow, so only names that start or end alike are compared.
            if name.endswith(end) or (name.startswith(start) and name.endswith(end[3:])):
                by_stem[stem_of(name)] = max(sibling, by_stem.get(stem_of(name), ""))  # Whatever the index's order.
        near = difflib.get_close_matches(stem, sorted(by_stem), n=1, cutoff=0.65)
        if not near:
            return None
        return Move(by_stem[near[0]], "a similar name is there", certain=False, is_similar_name=True)

    @cached_property
    def _history(self) -> dict[str, str]:
        """Each path that went away, with its new name, or '' if it was deleted. The latest event counts."""
        committed = self._memo.history("log", f"-{_COMMITS}", "--format=", *_CHANGES) or ""
        fields = iter(field.lstrip("\n") for field in f"{self.staged}{committed}".split("\0"))
        events: dict[str, str] = {}
        for status in fields:
            if status[:1] in ("R", "D"):
                old = next(fields, "")
                events.setdefault(old, next(fields, "") if status[0] == "R" else "")
        return events
