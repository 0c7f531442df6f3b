"""Walk the root once and list what is there, leaving out what is ignored, generated, secret or personal."""

import os
import re
import time
from collections.abc import Iterable

from context_mcp.base.files import TOO_RECENT, digest, fingerprint, inside
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.locations import FOLDER, checkout_of, git_folder
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions, globs, ignores, sniffing
from context_mcp.tree.ignores import IsIgnored
from context_mcp.tree.listing import OTHERS_PRIVATE_ENTRY, Listing, Scope

UNPRINTABLE = "its name is not printable text"  # These three are reasons in `Listing.skipped`.
LINK_TO_NO_DOCUMENT = "a link to something that is not a document"
PAST_THE_LIMIT = "past the limit of"

# Every call looks at these files again. An edit that makes another a document shows when its folder or git's index
# next changes.
_MOST_SNIFFED = 200
_CLOCK_LAG_NS = 20_000_000  # A file's times can be this far behind the clock.
_HOME_MARKERS = frozenset(
    ".ssh .gnupg .bash_history .zsh_history .Trash .local .npm .conda .rustup .claude.json NTUSER.DAT".split()
)
_KEYS = ".aws .azure .kube .docker .password-store .config/gcloud .config/gh"
_CLIENTS = (
    ".claude/projects .claude/plans .claude/todos .claude/tasks .claude/file-history .claude/agent-memory"
    " .claude/plugins .codex/sessions .codex/archived_sessions .codex/memories .gemini/tmp .gemini/history"
    " .gemini/antigravity .cursor/projects .cursor/chats .cursor/plans .cursor/extensions"
    " .codeium .copilot/session-state .config/Code .config/Cursor"
    " .vscode/extensions .vscode-server .cursor-server"
)
_PACKAGES = (
    ".cargo .rustup go/pkg .conda .mamba micromamba .m2 .ivy2 .nuget .gem .nvm .pyenv .rbenv .bun .deno .pub-cache"
    " .local/share .local/state .local/lib .local/pipx Library AppData"
)
_IN_A_HOME = f"{_KEYS} {_CLIENTS} {_PACKAGES}".split()
# These mean the same wherever they lie.
_PERSONAL_NAMES = frozenset(".ssh .gnupg .Trash .Trashes $RECYCLE.BIN .npm".split())
_PERSONAL_ENDINGS = ("/.local/share/Trash", "/.cargo/registry", "/.cargo/git", "/go/pkg/mod", "/.conda/pkgs")


def discover(root: str, scope: Scope) -> Listing:
    """Walk `root` and return its listing. No document is parsed, and no symbolic link is followed."""
    return finished(Walker(root, scope).run())


def finished(listing: Listing) -> Listing:
    """Apply the rules that need the whole of a listing, and return it."""
    limit = listing.scope.max_documents
    if len(listing.documents) > limit:
        for path in sorted(listing.documents, key=lambda path: (path.count("/"), path))[limit:]:
            listing.documents.remove(path)
            listing.skipped[path] = f"{PAST_THE_LIMIT} {limit:,} documents (limits.documents)"
    for link, real in listing.links.items():
        if conventions.is_document(link) and real not in listing.documents and real not in listing.folders:
            listing.skipped[link] = LINK_TO_NO_DOCUMENT
    likeliest = sorted(listing.sniffed, key=lambda path: ("api" not in path.lower(), path.count("/"), path))
    listing.often_sniffed = likeliest[:_MOST_SNIFFED]
    return listing


def digest_of_entries(absolute: str, entries: Iterable[os.DirEntry[str]]) -> str:
    """Return a digest of the names and kinds of a folder's entries. Saving a file leaves it the same."""
    described = [
        (entry.name, entry.is_file(follow_symlinks=False), entry.is_dir(follow_symlinks=False), entry.is_symlink())
        for entry in entries
    ]
    is_checkout = any(name == ".git" for name, *_ in described)
    return digest(repr((sorted(described), is_checkout and git_folder(absolute))))


def end_of_link(root: str, path: str) -> str:
    """Describe what a symbolic link leads to, as far as a walk cares."""
    absolute = os.path.join(root, path)
    return repr((inside(root, path), os.path.exists(absolute), os.path.isdir(absolute)))


class Walker:
    """The state of one walk.

    Each folder is entered with the ignore rule that applies in it, or None if there is none.
    """

    def __init__(self, root: str, scope: Scope) -> None:
        self._listing = Listing(root, scope)
        self._root = root
        self._included = globs.matcher(scope.include)
        self._excluded = globs.matcher(scope.exclude)
        self._prefixes = [globs.literal_prefix(globs.normalise(glob)) for glob in scope.include]
        self._booted = _files_of(root, scope.booted)
        self._private = _files_of(root, scope.private)
        self._withheld = _files_of(root, scope.withheld) - self._private
        self._private_endings = _endings(root, scope.private)
        self._withheld_endings = _endings(root, scope.withheld)
        self._booted_folders = {folder for path in self._booted for folder in conventions.folders_above(path)}
        self._home = _own_home()
        self._personal = _personal_folders(self._home)
        self._pending: list[tuple[str, IsIgnored | None]] = []
        self._started_ns = time.time_ns()
        named = (self._booted, self._private, self._withheld, self._private_endings, self._withheld_endings)
        self.premises = digest(repr((list(map(sorted, named)), self._home, checkout_of(root))))
        self._listing.premises = self.premises

    def run(self) -> Listing:
        """Walk from the root, and return a listing that is not yet `finished`."""
        self._pending.append(("", None))
        while self._pending:
            folder, is_ignored = self._pending.pop()
            if self._should_enter(folder, is_ignored):
                self._enter(folder, is_ignored)
        return self._listing

    def _should_enter(self, folder: str, is_ignored: IsIgnored | None) -> bool:
        """A walk of only what has changed says no to the other folders."""
        return True

    def _take_answer_of_git(self, folder: str, ignored: frozenset[str]) -> None:
        self._listing.named_by_git[folder] = ignored

    def _enter(self, folder: str, is_ignored: IsIgnored | None) -> None:
        """List one folder's entries, and queue its subfolders."""
        listing, absolute = self._listing, f"{self._root}/{folder}"
        listing.folders[folder] = fingerprint(absolute)  # Before reading, so that a change during the walk shows.
        try:
            entries = list(os.scandir(absolute))
        except OSError as error:
            listing.skipped[f"{folder}/"] = f"cannot be read: {error.strerror}"
            return
        if listing.folders[folder] == TOO_RECENT or self._changed_during_walk(absolute):
            listing.folders[folder] = TOO_RECENT  # It may have entries that git was not asked about.
        else:
            listing.entries[folder] = digest_of_entries(absolute, entries)
        names = {entry.name for entry in entries}
        if folder and self._is_foreign(folder, names):
            listing.left_out.add(folder)
            return
        self._note_home(folder, names)
        if is_ignored is not ignores.everything:
            is_ignored = self._ignore_rules(folder, names, is_ignored)
        for entry in entries:
            path = f"{folder}/{entry.name}" if folder else entry.name
            ignored = is_ignored is not None and is_ignored(path)
            if _is_unusable(entry.name):
                if not ignored and (conventions.is_document(path) or entry.is_dir(follow_symlinks=False)):
                    listing.skipped[ascii(path)[1:-1]] = UNPRINTABLE
            elif self._excluded(path):
                listing.left_out.add(path)
            elif entry.is_dir(follow_symlinks=False):
                self._add_folder(path, ignores.everything if ignored else is_ignored)
            elif entry.is_file(follow_symlinks=False):
                self._add_file(path, ignored)
            elif ignored:
                listing.ignored.add(path)
            elif entry.is_symlink():
                self._add_link(path)
            elif conventions.is_document(path):
                listing.skipped[path] = "not a regular file"

    def _changed_during_walk(self, absolute: str) -> bool:
        try:
            return self._started_ns - _CLOCK_LAG_NS <= os.lstat(absolute).st_mtime_ns <= time.time_ns()
        except OSError:
            return True

    def _ignore_rules(self, folder: str, names: set[str], inherited: IsIgnored | None) -> IsIgnored | None:
        """Return the ignore rule for a folder with these entries, and record the files that it depends on."""
        listing, absolute = self._listing, self._absolute(folder)
        if ".gitignore" in names:
            own_file = os.path.join(absolute, ".gitignore")
            listing.sources[own_file] = fingerprint(own_file)
            if notice := ignores.unreadable_notice(absolute, [own_file]):
                listing.notices.append(notice)
                return ignores.everything
        if (".git" in names or not folder) and (checkout := checkout_of(absolute)):
            rules = ignores.in_checkout(self._root, folder, checkout)
            # Checkouts share the global files. The earliest fingerprint is the one that shows a change during the walk.
            listing.sources = rules.sources | listing.sources
            self._take_answer_of_git(folder, rules.named_by_git)
            if rules.notice:
                listing.notices.append(rules.notice)
            return rules.is_ignored
        if ".gitignore" in names and inherited is None:
            return ignores.from_files(self._root, folder)
        return inherited

    def _note_home(self, folder: str, names: set[str]) -> None:
        """If this is a home folder, leave out its personal folders and warn of it."""
        absolute = self._absolute(folder)
        if absolute == self._home or _looks_like_home(names):
            self._personal |= _personal_folders(absolute)
            self._listing.notices.append(
                f"{absolute} looks like a home folder. Its trash, keys, package caches and coding clients' records are "
                "left out, but any other document in it can be served. Pass a project's folder as --root."
            )

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path))

    def _holds_no_documents(self, folder: str) -> bool:
        return (
            conventions.name_of(folder) in conventions.NEVER_DOCUMENTS
            or _is_personal_anywhere(folder)
            or (self._absolute(folder) in self._personal and folder not in self._booted_folders)
        )

    def _is_foreign(self, folder: str, names: set[str]) -> bool:
        """Return whether a folder is a virtual environment, a cache, build output or another worktree."""
        if self._is_named(folder):
            return False
        if "pyvenv.cfg" in names or "CACHEDIR.TAG" in names or "conda-meta" in names:
            return True
        if ".git" in names:
            return os.path.basename(os.path.dirname(git_folder(os.path.join(self._root, folder)))) == "worktrees"
        if conventions.is_output_folder(folder) and not any(
            name.lower() in conventions.PACKAGED_MANIFESTS for name in names
        ):
            self._listing.skipped[f"{folder}/"] = "looks like build output or dependencies; `include` can add it"
            return True
        return False

    def _add_folder(self, path: str, is_ignored: IsIgnored | None) -> None:
        name = conventions.name_of(path)
        if name == ".git" or (self._holds_no_documents(path) and not self._is_named(path)):
            self._listing.left_out.add(path)
            return
        if is_ignored is ignores.everything:
            self._listing.ignored.add(path)
            is_included = self._is_named(path) or any(f"{path}/".startswith(prefix) for prefix in self._prefixes)
            if not is_included and path not in self._booted_folders:
                return
        self._pending.append((path, is_ignored))

    def _add_file(self, path: str, ignored: bool) -> None:
        listing = self._listing
        if ignored:
            listing.ignored.add(path)
        else:
            listing.files.add(path)
        is_booted = path in self._booted
        if not (is_booted or self._included(path) or (not ignored and self._is_document(path))):
            return
        is_own = path in self._private or f"/{path}".endswith(self._private_endings)
        if is_secret_file(path):
            listing.skipped[path] = "looks like a secret"
        elif path in self._withheld or (not is_own and f"/{path}".endswith(self._withheld_endings)):
            listing.skipped[path] = OTHERS_PRIVATE_ENTRY
        elif is_booted or not path.startswith(f"{FOLDER}/"):
            listing.documents.add(path)
            if ignored or is_own:
                listing.private.add(path)

    def _is_document(self, path: str) -> bool:
        """Return whether a regular file is a document: by its name, or where that leaves it open, by its content."""
        if not path.lower().endswith(sniffing.SUFFIXES):
            return conventions.is_document(path)
        if conventions.name_of(path).startswith("._") or path.startswith(f"{FOLDER}/") or is_secret_file(path):
            return False
        known = self._listing.sniffed[path] = fingerprint(f"{self._root}/{path}")
        return sniffing.holds_document(self._root, path, self._listing.scope.document_bytes, known)

    def _add_link(self, path: str) -> None:
        self._listing.link_ends[path] = end_of_link(self._root, path)
        real = inside(self._root, path)
        absolute = os.path.join(self._root, path)
        if real is not None and os.path.exists(absolute):
            self._listing.links[path] = real
            return
        self._listing.left_out.add(path)
        if conventions.is_document(path) or os.path.isdir(absolute):
            self._listing.skipped[path] = "a link that leaves the root" if real is None else "a link to nothing"

    def _is_named(self, folder: str) -> bool:
        """Whether an `include` glob spells this folder out."""
        return any(prefix.startswith(f"{folder}/") for prefix in self._prefixes)


def _files_of(root: str, sections: Iterable[str]) -> set[str]:
    """The real paths that these arguments of `page` may name. A file's name may itself hold `#` or `:`."""
    paths = set()
    for section in map(str.strip, sections):
        for end in re.finditer(r"[#:]|\Z", section):
            if path := inside(root, section[: end.start()]):
                paths.add(path)
    return paths


def _endings(root: str, sections: Iterable[str]) -> tuple[str, ...]:
    """Return the path endings that these arguments of `page` match, for those that give no file's whole path."""
    endings = []
    for section in sections:
        paths = _files_of(root, [section])
        if not any(os.path.isfile(f"{root}/{path}") for path in paths):
            endings += [f"/{path}{suffix}" for path in paths for suffix in ("", ".md")]
    return tuple(endings)


def _is_unusable(name: str) -> bool:
    """Return whether a name has hidden characters, which would reach a reply, or bytes that would break its JSON."""
    if name.isascii():
        return not name.isprintable()
    return without_hidden(name) != name or any(
        character < " " or "\ud800" <= character <= "\udfff" for character in name
    )


def _own_home() -> str:
    """Return the real path of this user's home folder."""
    return os.path.realpath(os.path.expanduser("~"))


def _looks_like_home(names: set[str]) -> bool:
    """Whether a folder with these entries is somebody's home, or a copy of one."""
    return len(names & _HOME_MARKERS) >= 2


def _personal_folders(home: str) -> set[str]:
    """Return the absolute paths at which this home keeps its trash, keys, clients' records and packages."""
    return {os.path.normpath(os.path.join(home, folder)) for folder in _IN_A_HOME}


def _is_personal_anywhere(path: str) -> bool:
    """Whether a folder's path from the root shows by itself that it holds trash, keys or packages."""
    name = path.rpartition("/")[2]
    return name in _PERSONAL_NAMES or name.startswith(".Trash-") or f"/{path}".endswith(_PERSONAL_ENDINGS)
