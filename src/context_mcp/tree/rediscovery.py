"""Bring a listing up to date by walking only what has changed. The result is what a whole new walk would find.

There are three outcomes, from the cheapest up:

1. A folder was touched and has the same entries, as after an editor's save. Only its fingerprint is replaced.
2. Entries came or went, or git's index changed. Git is asked again what it ignores. The folders that differ are
   entered, with those that lead to them, and the rest is copied from the old listing.
3. The rules changed, as with an edit to `.gitignore`, or something is amiss. The whole root is walked.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from context_mcp.base.files import TOO_RECENT, fingerprint, unchanged
from context_mcp.base.locations import checkout_of
from context_mcp.tree import discovery, ignores
from context_mcp.tree.conventions import folder_of, folders_above
from context_mcp.tree.ignores import IsIgnored
from context_mcp.tree.listing import Listing

_MANY_FOLDERS = 20  # Reading fewer than this again costs less than saving a large listing.


class Rediscovered(NamedTuple):
    """A current listing, which is the old object if it holds the same files."""

    listing: Listing
    was_costly: bool  # Whether saving it would spare another process much work.


def rediscover(old: Listing, among: Iterable[str] | None = None) -> Rediscovered:
    """Return a listing that is current. If that is `old` itself, its fingerprints are renewed in place.

    Args:
        old: An earlier listing, which no other thread is bringing up to date.
        among: The only folders that need be looked at, if a watcher reports on the others.
    """
    root, known = old.root, old.folders
    folders = known if among is None else known.keys() & among
    prints = ((folder, fingerprint(f"{root}/{folder}")) for folder in folders)
    touched = {folder: now for folder, now in prints if now != known[folder] or now == TOO_RECENT}
    sources = {source for source, then in old.sources.items() if not unchanged(source, then)}
    changed = _wrongly_sniffed(old, old.often_sniffed)
    if not (touched or sources or changed):
        return Rediscovered(old, was_costly=False)

    walker = _PartialWalker(old)
    if old.notices or walker.premises != old.premises or not sources <= _index_files(old):
        return _walk_whole(old)
    if sources:
        changed |= old.named_by_git.keys() | _wrongly_sniffed(old, old.sniffed)
    changed |= {folder_of(link) for link, end in old.link_ends.items() if discovery.end_of_link(root, link) != end}
    for folder in sorted(touched):
        # A folder above may have become a link, which is not to be read through.
        if not changed.isdisjoint(folders_above(folder)) or not _has_same_entries(old, folder):
            changed.add(folder)
    if not changed:
        old.folders = known | touched
        return Rediscovered(old, was_costly=len(touched) >= _MANY_FOLDERS)

    walker.include(changed | touched.keys())
    found = _merged(old, walker.run(), walker.passed_over)
    return _walk_whole(old) if found is None else _preferring_old(old, found)


class _PartialWalker(discovery.Walker):
    """Enters the folders given to `include`, those that are new, and those in which git now ignores something else."""

    def __init__(self, old: Listing) -> None:
        super().__init__(old.root, old.scope)
        self.passed_over: set[str] = set()  # Everything in and beneath these is as it was.
        self._old = old
        self._wanted = {""}

    def include(self, folders: Iterable[str]) -> None:
        """Have these folders entered, and those that lead to them."""
        for folder in folders:
            self._wanted.update((folder, *folders_above(folder)))

    def _should_enter(self, folder: str, is_ignored: IsIgnored | None) -> bool:
        old = self._old
        is_as_ignored = (folder in old.ignored) == (is_ignored is ignores.everything)
        if folder in self._wanted or folder not in old.folders or not is_as_ignored:
            return True
        self.passed_over.add(folder)
        return False

    def _take_answer_of_git(self, folder: str, ignored: frozenset[str]) -> None:
        super()._take_answer_of_git(folder, ignored)
        self.include(map(folder_of, ignored ^ self._old.named_by_git.get(folder, frozenset())))


def _merged(old: Listing, part: Listing, passed_over: set[str]) -> Listing | None:
    """Add to `part` what `old` holds in and beneath the folders `passed_over`. None if the two cannot be joined."""
    kept = set(passed_over)
    for folder in old.folders:  # A folder always comes after the one that holds it.
        if folder and folder_of(folder) in kept:
            kept.add(folder)
    redone = (old.folders.keys() - kept) | part.folders.keys()
    if part.notices or _rule_folders(old, redone) != _rule_folders(part, redone):
        return None
    indexes = _index_files(old)
    if any(old.sources.get(source) != now for source, now in part.sources.items() if source not in indexes):
        return None
    if any(folder_of(path) not in old.folders for path, why in old.skipped.items() if why == discovery.UNPRINTABLE):
        return None  # Its path is written with escapes, so its folder cannot be told.

    part.sources = old.sources | {source: part.sources[source] for source in indexes & part.sources.keys()}
    for name in ("folders", "entries", "named_by_git"):
        getattr(part, name).update(item for item in getattr(old, name).items() if item[0] in kept)
    for name in ("links", "link_ends", "sniffed"):
        getattr(part, name).update(item for item in getattr(old, name).items() if folder_of(item[0]) in kept)
    for name in ("files", "documents", "private", "ignored"):
        getattr(part, name).update([path for path in getattr(old, name) if path.rpartition("/")[0] in kept])
    # A folder that was entered and then left out, such as a virtual environment, was judged by its own entries.
    part.left_out.update(path for path in old.left_out if path in kept or folder_of(path) in kept)
    for path, why in old.skipped.items():
        # `finished` gives two of the reasons, and will judge those paths again.
        if folder_of(path) in kept and why.startswith(discovery.PAST_THE_LIMIT):
            part.documents.add(path)
        elif folder_of(path) in kept and why != discovery.LINK_TO_NO_DOCUMENT:
            part.skipped[path] = why
    return discovery.finished(part)


def _rule_folders(listing: Listing, folders: set[str]) -> tuple[set[str], set[str]]:
    """Return those of `folders` in which git was asked, and those whose `.gitignore` counted."""
    files = {os.path.normpath(os.path.join(listing.root, folder, ".gitignore")): folder for folder in folders}
    return folders & listing.named_by_git.keys(), {files[file] for file in files.keys() & listing.sources.keys()}


def _index_files(listing: Listing) -> set[str]:
    """Return the path of git's index in each of the listing's checkouts."""
    checkouts = (checkout_of(os.path.normpath(os.path.join(listing.root, folder))) for folder in listing.named_by_git)
    return {ignores.index_file(checkout) for checkout in checkouts if checkout}


def _has_same_entries(listing: Listing, folder: str) -> bool:
    """Whether a folder holds the same names as it did, and the same of them are documents."""
    absolute = f"{listing.root}/{folder}"
    try:
        entries = list(os.scandir(absolute))
    except OSError:
        return False
    paths = (f"{folder}/{entry.name}" if folder else entry.name for entry in entries)
    is_same = discovery.digest_of_entries(absolute, entries) == listing.entries.get(folder)
    return is_same and not _wrongly_sniffed(listing, paths)


def _wrongly_sniffed(listing: Listing, paths: Iterable[str]) -> set[str]:
    """Return the folders of those files that an edit has made into documents, or the reverse."""
    return {folder_of(path) for path in paths if not listing.is_sniffed_rightly(path)}


def _walk_whole(old: Listing) -> Rediscovered:
    return _preferring_old(old, discovery.discover(old.root, old.scope))


def _preferring_old(old: Listing, found: Listing) -> Rediscovered:
    return Rediscovered(old if old.adopt_fingerprints(found) else found, was_costly=True)
