"""Work out which file a reference names: beside the document, from the root, then by the end of its path.

Find the file or folder that a reference means.

People write paths from different bases, so several are tried: beside the referring file, from the root, and then as the
end of a longer path.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from context_mcp.tree.conventions import folder_of, folders_above, guide_rank, is_manifest, name_of
from context_mcp.tree.formats import DOCUMENT_SUFFIXES, INDEX_PAGES
from context_mcp.tree.listing import Listing
from context_mcp.tree.outline import Link
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.paths import beneath as beneath
from context_mcp.tree.paths import closest as closest
from context_mcp.tree.paths import join as join
from context_mcp.tree.sites.detection import Sites

_SCHEME = re.compile(r"[A-Za-z][\w+-]*:(?!\d)|//")
_HOSTED_FILE = re.compile(
    r"https?://(?:raw\.githubusercontent\.com/[^/]+/([^/]+)|[^/]+/[^/]+/([^/]+)(?:/-)?/(?:blob|raw|tree))"
    r"/(?:refs/heads/)?[^/]+/(.+)"
)
_LOCATION = re.compile(r"(?<=\w)(?::\d+(?:[-:]\d+)*|::?[A-Za-z_][\w.]*(?:\(\))?)$")
_IMPLIED = ("", *DOCUMENT_SUFFIXES, *(f"/{name}" for name in INDEX_PAGES))  # What a link may leave off its target.

LabelLookup = Callable[[str], tuple[str, str] | None]  # Gives the path and anchor that a reST label names.
AddressLookup = Callable[[], Mapping[str, Iterable[str]]]  # Gives each document's labels from `front_matter_keys`.


class Target(NamedTuple):
    """Where a reference leads."""

    path: str  # A real file or folder.
    anchor: str = ""
    exact: bool = True  # False where it was found only as the end of a longer path, or by name.


def written(reference: Link | Reference) -> tuple[str, str] | None:
    """Return the path and anchor that a reference spells, or None if it points outside the repository."""
    target = reference.target.strip()
    if reference.form == "wikilink":
        path, _, anchor = target.rstrip("\\").partition("#")
        return path.strip(), anchor.strip()
    if target.startswith("mdc:"):
        target = "/" + target[4:].lstrip("/")
    elif reference.form in ("code", "plain"):
        target = _LOCATION.sub("", target.removeprefix("@") if target.startswith("@.") else target)
    if _SCHEME.match(target) or target.startswith("~"):
        return None
    path, _, anchor = target.partition("#")
    if reference.form in ("link", "image"):
        path, anchor = unquote(path.partition("?")[0]), unquote(anchor)
    return path.replace("\\", "/"), anchor


def may_be_local(reference: Link | Reference) -> bool:
    """Whether a reference could name another text file of this repository."""
    target = reference.target
    if reference.form == "image" or target.startswith("#"):
        return False
    return not _SCHEME.match(target) or written(reference) is not None or _HOSTED_FILE.match(target) is not None


class Resolver:
    """Resolves references against the files and folders of one listing. It never reads the disk."""

    def __init__(
        self, listing: Listing, find_label: LabelLookup = lambda _label: None, declared: AddressLookup = dict
    ) -> None:
        self.sites = Sites(listing)
        self._declared = declared
        self._listing = listing
        self._find_label = find_label
        self._by_tail: dict[str, dict[str, list[str]]] = {}  # By last part, for the names that have been asked for.
        self._shallowest: dict[tuple[str, range], str] = {}

    def resolve(self, source: str, reference: Reference) -> Target | None:
        """Return where a reference in the file `source` leads, or None if it is external or broken."""
        if reference.form == "label":
            found = self._find_label(reference.target.lower())
            return Target(*found) if found else None
        if reference.form == "name":
            return self._by_name(source, reference.target)
        spelled = written(reference)
        if spelled is None:
            return self._hosted(reference.target)
        path, anchor = spelled
        if not path:
            return Target(source, anchor)
        endings = _IMPLIED if reference.form in ("link", "wikilink", "document") else ("",)
        for candidate in self.candidates(source, reference, path):
            for ending in endings:
                real = self.existing(candidate + ending)
                if real is not None:
                    return Target(real, anchor)
        if reference.form in ("link", "image", "document"):
            return None
        is_wikilink = reference.form == "wikilink"
        tail = f"{path}.md" if is_wikilink and not self.ending_with(path) else path
        nearest = self._nearest(source, self.ending_with(tail), f"tail:{tail}", any_of_equals=is_wikilink)
        return None if nearest is None else Target(nearest, anchor, exact=is_wikilink)

    def candidates(self, source: str, reference: Reference, path: str) -> list[str]:
        """Return the paths from the root that `path`, as written in `source`, might mean, most likely first."""
        folders = folders_above(source)
        if path.startswith("/"):  # A site's root is often a folder of the repository.
            joined = [join(folder, path.lstrip("/")) for folder in reversed(folders)]
        elif reference.form in ("link", "image", "document"):
            joined = [join(folders[0], path), join("", path)]
        else:
            spellings = [reference.under + path, path] if reference.under else [path]
            if reference.form == "tree" and "/" in path.rstrip("/"):  # A drawing starts with the project's own name.
                spellings.append(path.partition("/")[2])
            bases = (folders[0], "", *folders[1:-1])  # Beside the file, the root, then the folders between.
            joined = [join(base, spelling) for spelling in spellings for base in bases]
        return list(dict.fromkeys(candidate for candidate in joined if candidate is not None))

    def existing(self, path: str) -> str | None:
        """Return the real path of a file or folder that the walk found, or None."""
        listing = self._listing
        real = listing.real(path)
        return real if real in listing.files or real in listing.folders or real in listing.documents else None

    def ending_with(self, tail: str) -> list[str]:
        """The files and folders whose path ends with `tail`, whatever its case. The list is sorted and shared."""
        tail = tail.lower().strip("/").removeprefix("./")
        name = name_of(tail)
        if name not in self._by_last_part:
            return []
        if name not in self._by_tail:
            by_tail = defaultdict(list)
            for path in sorted(self._by_last_part[name]):
                parts = path.lower().split("/")
                for first in range(len(parts)):
                    by_tail["/".join(parts[first:])].append(path)
            self._by_tail[name] = by_tail
        return self._by_tail[name].get(tail, [])

    def _nearest(self, source: str, paths: list[str], key: str, *, any_of_equals: bool) -> str | None:
        """Of sorted `paths`, the one that shares most folders with `source`. `key` names the list, for caching."""
        near = closest(paths, source)
        if len(near) == 1:
            return paths[near[0]]
        if not near or not any_of_equals:
            return None
        if (key, near) not in self._shallowest:
            self._shallowest[key, near] = min(paths[near.start : near.stop], key=lambda path: path.count("/"))
        return self._shallowest[key, near]

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in (*self._listing.files, *self._listing.folders):
            paths[name_of(path).lower()].append(path)
        return paths

    @cached_property
    def _manifests(self) -> dict[str, list[str]]:
        """Each folder's leading manifest, grouped by the folder's name in lower case."""
        best: dict[str, str] = {}
        for path in sorted(filter(is_manifest, self._listing.documents), key=guide_rank):
            best.setdefault(folder_of(path), path)
        paths = defaultdict(list)
        for folder, path in best.items():
            paths[name_of(folder).lower()].append(path)
        return {name: sorted(found) for name, found in paths.items()}

    def _by_name(self, source: str, name: str) -> Target | None:
        """Resolve a bare name to the nearest manifest in a folder of that name, or to a document beside `source`."""
        beside = self.existing(posixpath.join(folder_of(source), f"{name}.md"))
        manifests = self._manifests.get(name.lower(), [])
        found = self._nearest(source, manifests, f"name:{name}", any_of_equals=True) or beside
        return Target(found, exact=False) if found and found != source else None

    def _hosted(self, url: str) -> Target | None:
        """Resolve the web address of a file in this same repository, as `llms.txt` uses."""
        address, _, anchor = url.partition("#")
        hosted = _HOSTED_FILE.match(address)
        if hosted is None:
            return None
        path = self.existing(unquote(hosted[3]).rstrip("/"))
        # Every repository has a README, so a bare name counts only if the repository's name agrees.
        is_ours = (hosted[1] or hosted[2]).lower() in name_of(self._listing.root).lower() or "/" in (path or "")
        return Target(path, anchor, exact=False) if path and is_ours else None
