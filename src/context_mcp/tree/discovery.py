"""Walk the root once, and list what is there."""

import os
import re
from collections.abc import Iterable

from context_mcp.base.files import fingerprint, inside
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.locations import FOLDER, checkout_of, git_folder
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions, globs, home, ignores
from context_mcp.tree.ignores import IsIgnored
from context_mcp.tree.listing import ANOTHERS, Listing, Scope


def discover(root: str, scope: Scope) -> Listing:
    return _Walk(root, scope).run()


class _Walk:
    def __init__(self, root: str, scope: Scope) -> None:
        self._listing = Listing(root, scope)
        self._root = root
        self._included = globs.matcher(scope.include)
        self._excluded = globs.matcher(scope.exclude)
        self._prefixes = [globs.literal_prefix(globs.normalise(glob)) for glob in scope.include]
        self._booted, self._private = _files_of(root, scope.booted), _files_of(root, scope.private)
        self._withheld = _files_of(root, scope.withheld) - self._private
        self._private_endings, self._withheld_endings = _endings(root, scope.private), _endings(root, scope.withheld)
        self._booted_folders = {folder for path in self._booted for folder in conventions.folders_above(path)}
        self._home = home.own_home()
        self._personal = home.personal_folders(self._home)
        self._pending: list[tuple[str, IsIgnored | None]] = []

    def run(self) -> Listing:
        listing = self._listing
        self._pending.append(("", None))
        while self._pending:
            self._enter(*self._pending.pop())
        if len(listing.documents) > (limit := listing.scope.max_documents):
            for path in sorted(listing.documents, key=lambda path: (path.count("/"), path))[limit:]:
                listing.documents.remove(path)
                listing.skipped[path] = f"past the limit of {limit:,} documents (limits.documents)"
        for link, real in listing.links.items():
            if conventions.is_document(link) and real not in listing.documents and real not in listing.folders:
                listing.skipped[link] = "a link to something that is not a document"
        return listing

    def _enter(self, folder: str, is_ignored: IsIgnored | None) -> None:
        listing, absolute = self._listing, f"{self._root}/{folder}"
        listing.folders[folder] = fingerprint(absolute)  # Before reading, so that a change during the walk shows.
        try:
            entries = list(os.scandir(absolute))
        except OSError as error:
            listing.skipped[f"{folder}/"] = f"cannot be read: {error.strerror}"
            return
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
                    listing.skipped[ascii(path)[1:-1]] = "its name is not printable text"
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

    def _ignore_rules(self, folder: str, names: set[str], inherited: IsIgnored | None) -> IsIgnored | None:
        listing, absolute = self._listing, self._absolute(folder)
        if ".gitignore" in names:
            own_file = os.path.join(absolute, ".gitignore")
            listing.sources[own_file] = fingerprint(own_file)
            if notice := ignores.unreadable_notice(absolute, [own_file]):
                listing.notices.append(notice)
                return ignores.everything
        if (".git" in names or not folder) and (checkout := checkout_of(absolute)):
            rules = ignores.in_checkout(self._root, folder, checkout)
            # Checkouts share the global files. The earliest stamp is the one that shows a change during the walk.
            listing.sources = rules.sources | listing.sources
            if rules.notice:
                listing.notices.append(rules.notice)
            return rules.is_ignored
        if ".gitignore" in names and inherited is None:
            return ignores.from_files(self._root, folder)
        return inherited

    def _note_home(self, folder: str, names: set[str]) -> None:
        absolute = self._absolute(folder)
        if absolute == self._home or home.looks_like_home(names):
            self._personal |= home.personal_folders(absolute)
            self._listing.notices.append(
                f"{absolute} looks like a home folder. Its trash, keys, package caches and coding clients' records are "
                "left out, but any other document in it can be served. Pass a project's folder as --root."
            )

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._root, path))

    def _holds_no_documents(self, folder: str) -> bool:
        return (
            conventions.name_of(folder) in conventions.NEVER_DOCUMENTS
            or home.is_personal_anywhere(folder)
            or (self._absolute(folder) in self._personal and folder not in self._booted_folders)
        )

    def _is_foreign(self, folder: str, names: set[str]) -> bool:
        """A virtual environment, a cache, build output, or another checkout of this repository."""
        if self._is_named(folder):
            return False
        if "pyvenv.cfg" in names or "CACHEDIR.TAG" in names or "conda-meta" in names:
            return True
        if ".git" in names:
            return os.path.basename(os.path.dirname(git_folder(os.path.join(self._root, folder)))) == "worktrees"
        if conventions.is_output_folder(folder) and not any(n.lower() in conventions.PACKAGED_MANIFESTS for n in names):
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
        (listing.ignored if ignored else listing.files).add(path)
        is_booted = path in self._booted
        if not (is_booted or self._included(path) or (not ignored and conventions.is_document(path))):
            return
        is_own = path in self._private or f"/{path}".endswith(self._private_endings)
        if is_secret_file(path):
            listing.skipped[path] = "looks like a secret"
        elif path in self._withheld or (not is_own and f"/{path}".endswith(self._withheld_endings)):
            listing.skipped[path] = ANOTHERS
        elif is_booted or not path.startswith(f"{FOLDER}/"):
            listing.documents.add(path)
            if ignored or is_own:
                listing.private.add(path)

    def _add_link(self, path: str) -> None:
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
    spellings = (one[: end.start()] for one in map(str.strip, sections) for end in re.finditer(r"[#:]|\Z", one))
    return {path for spelling in spellings if (path := inside(root, spelling))}


def _endings(root: str, sections: Iterable[str]) -> tuple[str, ...]:
    """What the paths end with that these arguments of `page` may name, where they give no file's whole path."""
    return tuple(
        f"/{path}{suffix}"
        for paths in (_files_of(root, [one]) for one in sections)
        if not any(os.path.isfile(f"{root}/{path}") for path in paths)
        for path in paths
        for suffix in ("", ".md")
    )


def _is_unusable(name: str) -> bool:
    """Hidden characters would reach a reply in the file's id, and undecodable bytes would break its JSON."""
    if name.isascii():
        return not name.isprintable()
    return without_hidden(name) != name or any(
        character < " " or "\ud800" <= character <= "\udfff" for character in name
    )
