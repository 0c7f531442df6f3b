"""Ask git when a path or a name left the code, and what it became. The functions raise GitError.

Git is asked only for objects, so none of the repository's programs can run.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from context_mcp.base.git import read_blobs, run_git
from context_mcp.tree.conventions import folders_above, is_fixture, name_of
from context_mcp.tree.resolver import join
from context_mcp.tree.staleness.results import Removal
from context_mcp.tree.staleness.source import LARGEST_DEFINING_BYTES, Definition, PastSource

_MOST_COMMITS = 20_000
_MOST_MOVES = 10  # Of one file or name.
_DEPENDENCY_LISTS = ("Cargo.toml", "package.json", "pyproject.toml", "requirements.txt", "go.mod", "Gemfile", "pom.xml")
_PLAIN = ("--relative", "--no-ext-diff", "--no-textconv", "--no-color")


def commits_of_lines(root: str, head: str, path: str) -> dict[str, str]:
    """Return the commit that wrote each line of a document as it is at `head`, by the line's stripped text."""
    options = "--porcelain", "-w", "--no-textconv", "--ignore-revs-file="
    output = run_git(root, "blame", *options, head, "--", path)
    commits: dict[str, str] = {}
    commit = ""
    for line in output.split("\n"):
        if line.startswith("\t"):
            commits.setdefault(line.strip(), commit)
        elif header := re.match(r"([0-9a-f]{40,64}) \d", line):
            commit = header[1]
    return commits


def removal_of_name(root: str, head: str, source: PastSource, written: str, name: str) -> Removal | None:
    """Return how a name that the code lacks went, if the code defined it at the commit `written`."""
    definition = source.definition(written, name)
    if definition is None:
        return None
    if source.uses(head, name):
        return Removal("", (source.definition(head, name) or definition).path, "")
    since = written
    for _ in range(_MOST_MOVES):
        search = f"-S{definition.spelling}", f"{since}..{head}", "--", f":(literal){definition.path}"
        commit = run_git(root, "log", "-1", "--format=%H", "-s", "--no-renames", *_PLAIN, *search).strip()
        if not commit:
            break
        moved = source.definition(commit, name)
        if moved is None:
            return Removal(commit, definition.path, _new_name(root, commit, definition, name))
        since, definition = commit, moved
    return None


def went_to_dependency(root: str, removal: Removal, document: str) -> bool:
    """Whether a library seems to provide a name now.

    That is so if the commit which removed it also changed the dependencies, and revised the document but kept the name.
    """
    if not removal.commit or removal.new_name:
        return False
    options = "-r", "-z", "--no-commit-id", "--name-only", *_PLAIN
    changed = run_git(root, "diff-tree", *options, removal.commit, "--").split("\0")
    return document in changed and any(name_of(path) in _DEPENDENCY_LISTS for path in changed)


def _new_name(root: str, commit: str, definition: Definition, name: str) -> str:
    """Return the word that a commit put in place of the name on its defining line, if it is new to that file."""
    names = [f"{commit}^:./{definition.path}", f"{commit}:./{definition.path}"]
    versions = [content.decode("utf-8", "replace") for _, content in read_blobs(root, names, LARGEST_DEFINING_BYTES)]
    if len(versions) < 2:
        return ""
    old, new = versions
    before, _, after = definition.line.partition(definition.spelling)
    candidates = set(re.findall(rf"(?m)^{re.escape(before)}([\w-]+){re.escape(after)}\s*$", new))
    candidates -= set(re.findall(r"[\w-]+", old))
    if len(candidates) != 1:
        return ""
    word: str = candidates.pop()
    if definition.spelling == name:
        return word
    hyphenated = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", word).lower().lstrip("-")
    return f"--{hyphenated}" if name.startswith("--") else hyphenated


class PathSet:
    """Some files and the folders above them, which can be searched by how they end."""

    def __init__(self, files: Iterable[str]) -> None:
        self.paths = {path for file in files for path in (file, *folders_above(file))}
        self._by_name = defaultdict(list)
        for path in sorted(self.paths):
            self._by_name[name_of(path)].append(path)

    def ending_with(self, tail: str) -> list[str]:
        """Return the paths whose last parts are `tail`."""
        return [path for path in self._by_name.get(name_of(tail), ()) if f"/{path}".endswith(f"/{tail}")]


def meanings(document: str, written: str) -> list[str]:
    """Return what a path in a document could mean: from the document's folder, and from each one above."""
    folders = folders_above(document)[:1] if written.startswith("../") else folders_above(document)
    return [path for folder in folders if (path := join(folder, written.rstrip("/")))]


def tail_of(written: str) -> str:
    """Return a path without its leading `./` or `../`, or its final slash."""
    return re.sub(r"^(?:\.{1,2}/)+", "", written).rstrip("/")


class DeletedPaths:
    """The files and folders that the history of `head` once had, and that `present` lacks."""

    def __init__(self, root: str, head: str, present: PathSet) -> None:
        self._root = root
        self._head = head
        self._present = present
        self._renames: dict[str, dict[str, str]] = {}

    @cached_property
    def _commits(self) -> dict[str, str]:
        """Each deleted file, newest first, with the commit that last deleted it; "" if that is still to be made."""
        at_head = run_git(self._root, "ls-tree", "-r", "-z", "--name-only", self._head).split("\0")
        commits = {path: "" for path in at_head if path and path not in self._present.paths}
        options = "-z", "--name-only", "--no-renames", "--diff-filter=D", "--format=%x01%H", f"-{_MOST_COMMITS}"
        for record in run_git(self._root, "log", *options, *_PLAIN, self._head, "--").split("\x01")[1:]:
            commit, *paths = record.split("\0")
            for path in filter(None, paths):
                commits.setdefault(path.lstrip("\n"), commit)
        return commits

    @cached_property
    def _deleted(self) -> PathSet:
        return PathSet(self._commits)

    def meant_by(self, document: str, written: str) -> str | None:
        """Return the deleted path that a document names, in full or by its last parts."""
        for path in meanings(document, written):
            if path in self._deleted.paths:
                return path
        endings = [path for path in self._deleted.ending_with(tail_of(written)) if not is_fixture(path)]
        return endings[0] if len(endings) == 1 else None

    def existed_at(self, commit: str, path: str) -> bool:
        """Whether a commit had the file or folder."""
        return bool(run_git(self._root, "ls-tree", commit, "--", f":(literal){path}"))

    def removal(self, path: str) -> Removal:
        """Return how a deleted file or folder went. Its new name is given only if that exists."""
        commit, new = self._step(path)
        for _ in range(_MOST_MOVES):
            if not new or new in self._present.paths:
                return Removal(commit, path, new)
            _, new = self._step(new)
        return Removal(commit, path, "")

    def _step(self, path: str) -> tuple[str, str]:
        """Return the commit that deleted a file or the last of a folder, and the name that it gave it, or ""."""
        files = [path] if path in self._commits else [file for file in self._commits if file.startswith(f"{path}/")]
        if not files:
            return "", ""
        commit = self._commits[files[0]]
        files = [file for file in files if self._commits[file] == commit]
        renames = self._renames_in(commit)
        if files == [path]:
            return commit, renames.get(path, "")
        inner = {file: file.removeprefix(path) for file in files if file in renames}
        folders = [renames[file].removesuffix(rest) for file, rest in inner.items() if renames[file].endswith(rest)]
        return commit, folders[0] if len(set(folders)) == 1 and 2 * len(folders) > len(files) else ""

    def _renames_in(self, commit: str) -> dict[str, str]:
        if commit not in self._renames:
            command = (
                ("diff-tree", "-r", "--no-commit-id", commit) if commit else ("diff-index", "--cached", self._head)
            )
            options = "-z", "--name-status", "--find-renames", "--diff-filter=R"
            fields = run_git(self._root, command[0], *options, *_PLAIN, *command[1:], "--").split("\0")
            self._renames[commit] = dict(zip(fields[1::3], fields[2::3], strict=False))
        return self._renames[commit]
