"""Read a change from git: which files differ, and how.

Git is asked only for names and objects. A diff against the working tree would run the repository's filters, so the
working files are read and compared here.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from context_mcp.base.errors import ContextError, NotFoundError, UsageError
from context_mcp.base.files import decode
from context_mcp.base.git import GitError, git, read_blobs, run_git, without_programs
from context_mcp.base.redaction import is_secret_file
from context_mcp.routing.code_links import MOST_FILES as MOST_WEIGHED
from context_mcp.tree.conventions import folders_above, is_document, is_test
from context_mcp.tree.listing import Listing
from context_mcp.tree.reading import as_served, read_text

MOST_FILES = 400  # Of a larger change, only this many documents are read, and this many other files.
_LARGEST_BYTES = 1_000_000


class EarlierFile(NamedTuple):
    """A file that already differed from the last commit when a change began."""

    stamp: str  # See `stamp_of`.
    text: str | None  # None if no copy was kept. The file is then compared with the commit.


class ChangeRequest(NamedTuple):
    """Which change is meant. By default it is the working tree and the index against HEAD."""

    files: Sequence[str] = ()  # Only these paths, from the root. They count even if they have not changed.
    staged: bool = False  # Only what the next commit would hold.
    since: str = ""  # A revision. The change is then all that differs from where this branch left it.
    git_variables: Mapping[str, str] | None = None  # These name another index than the usual one.
    earlier: Mapping[str, EarlierFile] | None = None  # Uncommitted work that is no part of the change, by path.


class ChangedFile(NamedTuple):
    """One file before and after. A text is empty where the file did not exist. Both are if either is not text."""

    path: str
    before: str
    after: str
    moved: frozenset[str] = frozenset()  # The lines that went from a deleted file to a new one, as in a rename.

    @property
    def removed(self) -> str:
        """The lines that are gone. A line that only moved, or was indented anew, is not."""
        return _lines_not_in(self.before, self.after, self.moved)

    @property
    def added(self) -> str:
        """The lines that are new."""
        return _lines_not_in(self.after, self.before, self.moved)


def read_change(listing: Listing, request: ChangeRequest) -> list[ChangedFile]:
    """Return the changed files with their texts, documents included. Raises as `list_change` does."""
    root = listing.root
    base, paths = list_change(listing, request)
    documents = [path for path in paths if is_document(path)]
    others = sorted((path for path in paths if not is_document(path)), key=is_test)
    paths = documents[:MOST_FILES] + others[:MOST_FILES]
    try:
        before = _stored_texts(root, {path: f"{base}:./{path}" for path in paths}) if base else {}
        if request.staged:
            after = _stored_texts(root, _staged_blobs(root, paths, request))
        else:
            after = {path: working_text(root, path) for path in paths}
    except GitError as error:
        raise UsageError(f"Git cannot read the changed files: {error}. {error.remedy}") from None
    before |= {path: file.text for path, file in (request.earlier or {}).items() if file.text is not None}
    files = []
    for path in paths:
        old, new = before.get(path, ""), after.get(path, "")
        # A file that has become too large or binary must not pass for one that was deleted.
        files.append(ChangedFile(path, "", "") if old is None or new is None else ChangedFile(path, old, new))
    files = _with_moved_lines(files)
    if len(others) > MOST_WEIGHED:  # Only the first are weighed, and what is taken away does most to make text untrue.
        files.sort(key=lambda file: (bool(file.after), -len(file.removed)))
    return files


def list_change(listing: Listing, request: ChangeRequest) -> tuple[str, list[str]]:
    """Return the commit to compare with, empty if there is none, and the changed paths that may be read.

    Raises UsageError if git cannot say what changed, unless the request names its files.
    """
    root = listing.root
    try:
        base = _base(root, request.since)
        paths = _changed_paths(root, base, request)
    except GitError as error:
        if request.staged or request.since or not request.files:
            remedy = "To ask about some files without git, name them, with neither --staged nor --since."
            raise UsageError(f"Git cannot say what changed in {root}: {error}. {remedy}") from None
        base, paths = "", []
    if earlier := request.earlier:
        touched = [path for path, file in earlier.items() if file.stamp != stamp_of(root, path)]
        paths = touched + [path for path in paths if path not in earlier]
    if request.files:
        within = tuple(f"{file}/" if file else "" for file in request.files)
        named = [file for file in request.files if file not in listing.folders]
        paths = named + [path for path in paths if path.startswith(within)]
    return base, [path for path in dict.fromkeys(paths) if may_read(listing, path)]


def may_read(listing: Listing, path: str) -> bool:
    """Return whether a file is neither ignored, excluded, secret nor one of git's own."""
    chain = [path, *folders_above(path)]
    is_left_out = not listing.ignored.isdisjoint(chain) or not listing.left_out.isdisjoint(chain)
    return path.isprintable() and not is_left_out and ".git" not in path.split("/") and not is_secret_file(path)


def working_text(root: str, path: str) -> str | None:
    """Return a file's text on disk: empty if it does not exist, and None if it is a link, binary or too large."""
    try:
        return read_text(root, path, _LARGEST_BYTES).replace("\r\n", "\n")
    except NotFoundError:
        return ""
    except ContextError:
        return None


def stamp_of(root: str, path: str) -> str:
    """Return a value that changes when a file is written, without reading it. It is empty if there is no such file."""
    try:
        status = os.lstat(os.path.join(root, path))
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"


def _base(root: str, since: str) -> str:
    """Return the commit to compare with; empty if there is none yet."""
    head = run_git(root, "rev-parse", "--revs-only", "HEAD").strip()
    if not since:
        return head
    commit = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{since}^{{commit}}")
    if not commit or not commit.strip().isalnum():
        raise UsageError(
            f"--since {since} names no commit here. Pass one revision. In a shallow clone, fetch it first."
        )
    return (git(root, "merge-base", commit.strip(), "HEAD") or commit).strip()


def _changed_paths(root: str, base: str, request: ChangeRequest) -> list[str]:
    if base:
        options = ["--cached", "--name-only", "-z", "--no-renames", "--relative", "--ignore-submodules=all"]
        listed = run_git(root, "diff-index", *options, base, "--", variables=request.git_variables)
    else:
        listed = run_git(root, "ls-files", "-z", variables=request.git_variables)
    if not request.staged:
        # Unlike `diff-files`, this leaves out a file whose time has changed but whose content has not.
        listed += run_git(root, *without_programs(root), "ls-files", "-z", "-m", "--others", "--exclude-standard")
    return [path for path in listed.split("\0") if path and not path.endswith("/")]  # A folder is another repository.


def _staged_blobs(root: str, paths: list[str], request: ChangeRequest) -> dict[str, str]:
    """Return the id of each of these files that is in the index."""
    wanted = set(paths)
    listed = run_git(root, "ls-files", "-z", "--stage", variables=request.git_variables)
    entries = (entry.partition("\t") for entry in listed.split("\0"))
    return {path: details.split()[1] for details, _, path in entries if path in wanted}


def _stored_texts(root: str, objects: dict[str, str]) -> dict[str, str | None]:
    """Return the text of each path's git object, or None if it is binary or too large. A missing one is left out."""
    if not objects:
        return {}
    names = list(objects.values())
    kinds = run_git(root, "cat-file", "--batch-check=%(objecttype)", stdin="\n".join(names) + "\n").split("\n")
    blobs = {name for name, kind in zip(names, kinds, strict=False) if kind == "blob"}
    contents = dict(read_blobs(root, list(blobs), _LARGEST_BYTES))
    return {path: _served_text(path, contents.get(name)) for path, name in objects.items() if name in blobs}


def _served_text(path: str, data: bytes | None) -> str | None:
    """Return a git object as `working_text` would give the file, so that the two can be compared."""
    if data is None:
        return None
    try:
        text = decode(as_served(path, data))
    except ContextError:
        return None
    return None if "\0" in text[:8192] else text.replace("\r\n", "\n")


def _with_moved_lines(files: list[ChangedFile]) -> list[ChangedFile]:
    """Tell the deleted and the new source files which lines they share, so that a rename is not read as a rewrite."""
    deleted = {file.path: file.before for file in files if not file.after and not is_document(file.path)}
    new = {file.path: file.after for file in files if not file.before and not is_document(file.path)}
    moved = _lines_of(deleted.values()) & _lines_of(new.values())
    return [file._replace(moved=moved) if file.path in deleted or file.path in new else file for file in files]


def _lines_of(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(line.strip() for text in texts for line in text.split("\n"))


def _lines_not_in(text: str, other: str, moved: frozenset[str]) -> str:
    """Return the lines that `text` has more often than `other`. Unlike a diff, this takes linear time."""
    left = Counter(line.strip() for line in other.split("\n"))
    extra = []
    for line in text.split("\n"):
        content = line.strip()
        left[content] -= 1
        if content and left[content] < 0 and content not in moved:
            extra.append(line)
    return "\n".join(extra)
