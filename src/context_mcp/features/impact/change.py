"""Read a change from git: which files differ, and how.

Git is asked only for names and objects. A diff against the working tree would run the repository's filters, so the
working files are read and compared here.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.files import decode
from context_mcp.base.git import GitError, git, read_blobs, run_git, without_programs
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.listing import Listing
from context_mcp.tree.reading import read_text

MOST_FILES = 400  # Of a larger change, only this many are read.
_LARGEST_BYTES = 1_000_000


class ChangeRequest(NamedTuple):
    """Which change is meant. By default it is the working tree and the index against HEAD."""

    files: Sequence[str] = ()  # Only these paths, from the root. They count even if they have not changed.
    staged: bool = False  # Only what the next commit would hold.
    since: str = ""  # A revision. The change is then all that differs from where this branch left it.


class ChangedFile(NamedTuple):
    """One file before and after. A text is empty where the file did not exist, or is not text."""

    path: str
    before: str
    after: str

    @property
    def removed(self) -> str:
        """The lines that are gone. A line that only moved, or was indented anew, is not."""
        return _lines_not_in(self.before, self.after)

    @property
    def added(self) -> str:
        """The lines that are new."""
        return _lines_not_in(self.after, self.before)


def read_change(listing: Listing, request: ChangeRequest) -> list[ChangedFile]:
    """Return the changed files, documents included, but for ignored, excluded and secret ones.

    Raises UsageError if git cannot say what changed, unless the request names its files.
    """
    root = listing.root
    try:
        base = _base(root, request.since)
        paths = _changed_paths(root, base, request.staged)
    except GitError as error:
        if request.staged or request.since or not request.files:
            raise UsageError(f"Git cannot say what changed: {error}. Name the changed files instead.") from None
        base, paths = "", []
    if request.files:
        within = tuple(f"{file}/" for file in request.files)
        named = [file for file in request.files if file not in listing.folders]
        paths = named + [path for path in paths if path.startswith(within) or "" in request.files]
    paths = [path for path in dict.fromkeys(paths) if _may_read(listing, path)]
    paths = sorted(paths, key=lambda path: path not in listing.documents)[:MOST_FILES]
    before = _versions(root, base, paths) if base else {}
    after = _versions(root, "", paths) if request.staged else {path: _working_text(root, path) for path in paths}
    return [ChangedFile(path, before.get(path, ""), after.get(path, "")) for path in paths]


def _base(root: str, since: str) -> str:
    """Return the commit to compare with; empty if there is none yet."""
    head = run_git(root, "rev-parse", "--revs-only", "HEAD").strip()
    if not since:
        return head
    commit = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{since}^{{commit}}")
    if not commit:
        raise UsageError(f"--since {since} names no commit here. In a shallow clone, fetch it first.")
    return (git(root, "merge-base", commit.strip(), "HEAD") or commit).strip()


def _changed_paths(root: str, base: str, staged: bool) -> list[str]:
    if not base:
        listed = run_git(root, "ls-files", "-z")
    else:
        options = ["--name-only", "-z", "--no-renames", "--relative", "--ignore-submodules=all"]
        listed = run_git(root, "diff-index", "--cached", *options, base, "--")
        if not staged:
            listed += run_git(root, *without_programs(root), "diff-files", *options)
    if not staged:
        listed += run_git(root, "ls-files", "-z", "--others", "--exclude-standard")
    return [path for path in listed.split("\0") if path]


def _may_read(listing: Listing, path: str) -> bool:
    chain = [path, *folders_above(path)]
    is_left_out = not listing.ignored.isdisjoint(chain) or not listing.left_out.isdisjoint(chain)
    return path.isprintable() and not is_left_out and not is_secret_file(path)


def _versions(root: str, commit: str, paths: list[str]) -> dict[str, str]:
    """Return the files' text in a commit, or in the index if `commit` is empty."""
    names = {f"{commit}:./{path}": path for path in paths}
    blobs = read_blobs(root, list(names), _LARGEST_BYTES)
    return {names[name]: decode(data) for name, data in blobs if b"\0" not in data[:8192]}


def _working_text(root: str, path: str) -> str:
    with suppress(ContextError):
        return read_text(root, path, _LARGEST_BYTES)
    return ""


def _lines_not_in(text: str, other: str) -> str:
    """Return the lines that `text` has more often than `other`. Unlike a diff, this takes linear time."""
    left = Counter(line.strip() for line in other.split("\n"))
    extra = []
    for line in text.split("\n"):
        left[line.strip()] -= 1
        if left[line.strip()] < 0 and line.strip():
            extra.append(line)
    return "\n".join(extra)
