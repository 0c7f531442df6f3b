"""Fetch one commit of a git source into the cache. Only `source add` and `source update` do this, never a server.

Git runs with the user's own configuration, which is where their credentials are. It works in a repository that is
deleted afterwards, so the cache keeps only files: no address, and nothing that git would obey later.
"""

import os
import re
import subprocess
import sys
from typing import NamedTuple

from context_mcp.base.errors import SourceError
from context_mcp.base.files import inside, write_atomically
from context_mcp.base.git import git_program
from context_mcp.base.locations import Locations
from context_mcp.base.redaction import redact
from context_mcp.config.git_addresses import without_credentials
from context_mcp.config.sources import SourceEntry
from context_mcp.tree.sources.finding import require_trust
from context_mcp.tree.sources.git_copies import FILES, Shelf

_LONGEST_SECONDS = 900
_FETCHED = "refs/fetched"
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "protocol.ext.allow=never",
    "protocol.fd.allow=never",
    "maintenance.auto=false",
    "gc.auto=0",
    "http.lowSpeedLimit=1",  # With the next, this gives up on a server that has gone silent.
    "http.lowSpeedTime=60",
)
# This outranks the remote's own .gitattributes, which could name one of the user's filters.
_AS_COMMITTED = b"* -filter -text -ident -working-tree-encoding\n"
# Git sets these for its hooks. They would point the fetch at the user's own repository.
_INHERITED = (
    "GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_PREFIX GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_NAMESPACE "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_SHALLOW_FILE"
).split()
# The rest of git's stderr is the server's own text, or a trace. Either could quote a password.
_COMPLAINT = r"(?m)^(?:fatal|error|ssh): (?!remote error).*|Permission denied \(.*|^Host key verification failed.*"


class Fetched(NamedTuple):
    """The commit of a source's copy before an update, which is empty if there was no copy, and after it."""

    before: str
    after: str


class _FetchError(Exception):
    """Git failed. The message is safe to show."""


def fetch(entry: SourceEntry, locations: Locations, *, may_prompt: bool) -> Fetched:
    """Bring a git source's copy up to date. With `may_prompt`, a person is at a terminal, where git may ask.

    Raises:
        SourceError: The source awaits trust, or cannot be fetched. Its last copy is then as it was.
    """
    require_trust(entry)
    shelf = Shelf.of(entry, locations.cache)
    if may_prompt:
        print(f"Fetching {entry.name} from {entry.location}", file=sys.stderr)
    try:
        with shelf.locked(_LONGEST_SECONDS):
            copy = shelf.copy()
            before = copy.version if copy else ""
            work = shelf.new_work_folder()
            remote = _Remote(entry, work, _environment(locations, may_prompt))
            after = before if before and remote.is_at(before) else remote.fetch()
            if after == before:
                shelf.confirm()
            else:
                prepared = os.path.join(work, "prepared")
                remote.write_files(after, os.path.join(prepared, FILES))
                shelf.replace(prepared, after)
            shelf.note_use(entry)
            return Fetched(before, after)
    except (_FetchError, OSError) as error:
        reason = _explained(str(error), entry, locations)
        kept = " Its last copy is still served." if shelf.copy() else ""
        raise SourceError("cannot be fetched", f"The source {entry.name} cannot be fetched: {reason}{kept}") from None


class _Remote:
    """A source's remote, and an empty repository in the folder `work` to fetch it into."""

    def __init__(self, entry: SourceEntry, work: str, environ: dict[str, str]) -> None:
        self._address = entry.address
        self._ref = entry.table.ref or "HEAD"
        self._work = work
        self._environ = environ
        self._repository = os.path.join(work, "repository")
        self._git("init", "--quiet", "--bare", "--template=")
        write_atomically(os.path.join(self._repository, "info", "attributes"), _AS_COMMITTED)

    def is_at(self, commit: str) -> bool:
        """Return whether the ref certainly names `commit`, without downloading anything."""
        ref = self._ref
        if _may_be_commit(ref) and commit.startswith(ref.lower()):
            return True
        lines = self._git("ls-remote", "--", self._address, ref, f"{ref}^{{}}").splitlines()
        targets = {name: target for target, _, name in (line.partition("\t") for line in lines)}
        for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):  # In git's own order.
            if name in targets:
                return targets.get(f"{name}^{{}}", targets[name]) == commit
        return False

    def fetch(self) -> str:
        """Download the commit that the ref names, and return its id."""
        try:
            self._download(f"{self._ref}:{_FETCHED}", is_shallow=True)
            return self._git("rev-parse", "--verify", f"{_FETCHED}^{{commit}}").strip()
        except _FetchError as error:
            if not (_may_be_commit(self._ref) and re.search("find remote ref|unadvertised object", str(error))):
                raise
        # No server finds a commit by the start of its id, and some not by the whole of it. The history has it.
        self._download("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*", is_shallow=False)
        try:
            return self._git("rev-parse", "--verify", f"{self._ref}^{{commit}}").strip()
        except _FetchError:
            raise _FetchError(f"couldn't find remote ref {self._ref}") from None

    def write_files(self, commit: str, folder: str) -> None:
        """Write a commit's files into the new folder `folder`. A submodule becomes an empty folder."""
        os.makedirs(folder)
        self._git(f"--work-tree={folder}", "read-tree", "--no-recurse-submodules", "--reset", "-u", commit)
        for parent, folders, files in os.walk(folder):
            for name in (*folders, *files):
                path = os.path.join(parent, name)
                # Git ignores no file that is committed. Without the repository, a .gitignore would hide some.
                is_ignore_file = name == ".gitignore" and name in files
                if is_ignore_file or (os.path.islink(path) and inside(folder, path) is None):
                    os.unlink(path)

    def _download(self, *refspecs: str, is_shallow: bool) -> None:
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        try:
            self._git("fetch", *options, *(["--depth=1"] if is_shallow else []), "--", self._address, *refspecs)
        except _FetchError as error:
            if not is_shallow or "does not support shallow" not in str(error):
                raise
            self._download(*refspecs, is_shallow=False)  # A server of plain files can only give the whole history.

    def _git(self, *arguments: str) -> str:
        """Return what git prints. Raises _FetchError."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                [git_program(), *settings, f"--git-dir={self._repository}", *arguments],
                cwd=self._work,
                env=self._environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_LONGEST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise _FetchError(f"git took over {_LONGEST_SECONDS // 60} minutes") from None
        except FileNotFoundError:
            raise _FetchError("git is not installed, or is not on PATH") from None
        if done.returncode != 0:
            complaint = re.search(_COMPLAINT, done.stderr)
            said = complaint[0].removeprefix("fatal: ") if complaint else f"git ended with status {done.returncode}"
            raise _FetchError(redact(without_credentials(said))[:300])
        return done.stdout


def _may_be_commit(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{7,64}", ref))


def _environment(locations: Locations, may_prompt: bool) -> dict[str, str]:
    environ = {name: value for name, value in locations.environ.items() if name not in _INHERITED}
    environ["LC_ALL"] = "C"  # Its messages are matched.
    environ["GIT_NO_LAZY_FETCH"] = "1"  # A partial clone on disk would run the commands of its own configuration.
    if not may_prompt:
        environ["GIT_TERMINAL_PROMPT"] = "0"
    if locations.offline:  # Git decides, since the user's `insteadOf` can turn a path into a URL, or the reverse.
        environ["GIT_ALLOW_PROTOCOL"] = "file"
    return environ


def _explained(complaint: str, entry: SourceEntry, locations: Locations) -> str:
    """Return git's complaint as sentences that end with a remedy."""
    if locations.offline and re.search(r"transport '\w+' not allowed", complaint):
        return "CONTEXT_MCP_OFFLINE forbids the network. Unset it, or name a repository on disk."
    if re.search("find remote ref|not our ref", complaint):
        if not entry.table.ref:
            return f"{entry.location} is empty, or has no default branch. Name a branch as its ref."
        return f"{entry.location} has no branch, tag or commit {entry.table.ref}."
    return f"{complaint.strip().rstrip('.')}. Check that `git ls-remote` can read {entry.location}."
