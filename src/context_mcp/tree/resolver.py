"""Find the file or folder that a reference means.

People write paths from different bases, so several are tried: beside the referring file, from the root, and then as the
end of a longer path. Inside a docs site, a link is first read as that site's generator reads it: see `tree.sites`.
"""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import unquote

from context_mcp.tree.conventions import (
    folder_of,
    folders_above,
    guide_rank,
    is_document,
    is_manifest,
    is_within,
    name_of,
    stem_of,
)
from context_mcp.tree.formats import DOCUMENT_SUFFIXES, INDEX_PAGES, syntax_of
from context_mcp.tree.listing import Listing
from context_mcp.tree.outline import Link
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.template_links import unwrapped
from context_mcp.tree.paths import beneath as beneath
from context_mcp.tree.paths import closest as closest
from context_mcp.tree.paths import join as join
from context_mcp.tree.sites import antora
from context_mcp.tree.sites.addresses import Addresses
from context_mcp.tree.sites.detection import Sites
from context_mcp.tree.sites.links import SiteLinks
from context_mcp.tree.sites.site import Site

_SCHEME = re.compile(r"[A-Za-z][\w+-]*:(?!\d)|//")
_NUMBERED = re.compile(r"[a-z][a-z+-]*:\d")  # A link such as `tel:5550100`. In a mention, the number is a line.
_HOSTED_FILE = re.compile(
    r"https?://(?:raw\.githubusercontent\.com/[^/]+/([^/]+)|[^/]+/[^/]+/([^/]+)(?:/-)?/(?:blob|raw|tree))"
    r"/(?:refs/heads/)?[^/]+/(.+)"
)
_LOCATION = re.compile(r"(?<=\w)(?::\d+(?:[-:]\d+)*|::?[A-Za-z_][\w.]*(?:\(\))?)$")
_LINKS = ("link", "image", "document")  # The forms that a browser or a generator follows.
_IMPLIED = ("", *DOCUMENT_SUFFIXES, *(f"/{name}" for name in INDEX_PAGES))  # What a link may leave off its target.

LabelLookup = Callable[[str], tuple[str, str] | None]  # Gives the path and anchor that a label names.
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
    if template := unwrapped(target):
        kind, target = template
        target = f"/{target.lstrip('/')}" if kind in ("file", "address") else target
    elif target.startswith(("mdc:http:", "mdc:https:")) or (reference.form == "link" and _NUMBERED.match(target)):
        return None
    elif target.startswith("mdc:"):
        target = "/" + target[4:].lstrip("/")
    elif reference.form in ("code", "plain"):
        target = _LOCATION.sub("", target.removeprefix("@") if target.startswith("@.") else target)
    is_resource_id = reference.form in _LINKS and antora.has_coordinates(target, reference.form)
    if (_SCHEME.match(target) and not is_resource_id) or target.startswith("~"):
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
    """Resolves references against the files and folders of one listing.

    The only files that it reads are the configuration of docs sites, once a link needs them. `sites` are the
    listing's own, if another resolver has them already.
    """

    def __init__(
        self,
        listing: Listing,
        find_label: LabelLookup = lambda _label: None,
        declared: AddressLookup = dict,
        sites: Sites | None = None,
    ) -> None:
        self._declared = cache(declared)
        self._sorted_files = cache(lambda: sorted(listing.files))
        self._listing = listing
        self._find_label = find_label
        self._by_tail: dict[str, dict[str, list[str]]] = {}  # By last part, for the names that have been asked for.
        self._shallowest: dict[tuple[str, range], str] = {}
        self.sites = sites or Sites(listing)
        self._site_links: dict[Site, SiteLinks] = {}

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
            return self._by_label(source, anchor) or Target(source, anchor)
        # Most links name a document beside their own. They mean the same everywhere, and need no search for sites.
        beside = join(folder_of(source), path) if reference.form in _LINKS and not path.startswith("/") else None
        if beside is not None and beside in self._listing.documents and syntax_of(path) == "markdown":
            return Target(beside, anchor)
        if reference.form in _LINKS and (links := self.site_links(source)):
            if (
                beside is not None
                and beside in self._listing.files
                and links.names_file(path)
                and not is_document(path)
            ):
                return Target(beside, anchor)
            if served := links.served(source, reference, path):
                return Target(served[0], anchor, exact=served[1])
        endings = _IMPLIED if reference.form in ("link", "wikilink", "document") else ("",)
        for candidate in self.candidates(source, reference, path):
            for ending in endings:
                real = self.existing(candidate + ending)
                if real is not None:
                    return Target(real, anchor)
        return self._by_ending(source, reference, path, anchor)

    def candidates(self, source: str, reference: Reference, path: str) -> list[str]:
        """Return the paths from the root that `path`, as written in `source`, might mean, most likely first."""
        links = (
            self.site_links(source) if reference.form in _LINKS and not reference.target.startswith("mdc:") else None
        )
        if links and (sole := links.sole_candidates(source, reference, path)) is not None:
            return sole
        if reference.form in _LINKS and antora.has_coordinates(path, reference.form):
            return []  # Only a site gives such an id a meaning.
        folders = folders_above(source)
        if links:
            joined = links.candidates(source, reference, path)
        elif path.startswith("/"):  # A site's root is often a folder of the repository.
            joined = [join(folder, path.lstrip("/")) for folder in reversed(folders)]
        elif reference.form in _LINKS:
            joined = [join(folders[0], path), join("", path)]
        else:
            spellings = [reference.under + path, path] if reference.under else [path]
            if reference.form == "tree" and "/" in path.rstrip("/"):  # A drawing starts with the project's own name.
                spellings.append(path.partition("/")[2])
            bases = (folders[0], "", *folders[1:-1])  # Beside the file, the root, then the folders between.
            joined = [join(base, spelling) for spelling in spellings for base in bases]
        return list(dict.fromkeys(candidate for candidate in joined if candidate is not None))

    def site_links(self, source: str) -> SiteLinks | None:
        """Return the rules for links in the site that holds `source`. None if it has none, or we do not know them."""
        site = self.sites.of(source)
        if site is None or not site.generator.is_described:
            return None
        if site not in self._site_links:
            addresses = Addresses(site, self._listing, self._sorted_files, self._declared)
            self._site_links[site] = SiteLinks(addresses, self.sites.all)
        return self._site_links[site]

    def addresses(self, source: str) -> Addresses | None:
        """Return the addresses of the site that holds `source`, or None as `site_links` does."""
        links = self.site_links(source)
        return links.addresses if links else None

    def address_wanted(self, source: str, reference: Reference, path: str) -> str | None:
        """Return the address that a link to `path` asks its own site for, or None if it is not read as one."""
        links = self.site_links(source)
        return links.address_wanted(source, reference, path) if links else None

    def spelling(self, source: str, reference: Reference, path: str, *, is_html: bool = False) -> str | None:
        """Return the target by which a page of a site reaches the file `path`, in the style of one of its links.

        It has no anchor and is not quoted. It is None if `source` is in no site whose rules we know, or if the site
        does not serve `path` in that way. `is_html` says that the link is raw HTML, which no generator rewrites.
        """
        links = self.site_links(source)
        old, _ = written(reference) or ("", "")
        return links.spelling(source, reference, old, path, is_html=is_html) if links else None

    def existing(self, path: str) -> str | None:
        """Return the real path of a file or folder that the walk found, or None."""
        listing = self._listing
        real = listing.real(path)
        if real in listing.files or real in listing.folders or real in listing.documents:
            return real
        return None if real.isascii() else self._by_composed_name.get(unicodedata.normalize("NFC", real))

    @cached_property
    def _by_composed_name(self) -> dict[str, str]:
        """An accented letter has two encodings, and a file system and an editor may each choose another."""
        paths = (path for path in (*self._listing.files, *self._listing.folders) if not path.isascii())
        return {unicodedata.normalize("NFC", path): path for path in paths}

    def _by_ending(self, source: str, reference: Reference, path: str, anchor: str) -> Target | None:
        """Resolve a reference as a name or the end of a path, where its form or its site allows that."""
        site = self.sites.of(source) if reference.form in (*_LINKS, "wikilink") else None
        kind, _ = unwrapped(reference.target) or ("", "")
        if site is not None and kind in ("page", "post"):
            return self._by_page_name(site, source, path, anchor)
        addresses = self.addresses(source) if reference.form == "link" and not path.startswith("/") else None
        if addresses and addresses.looks_links_up:
            return self._by_page_name(addresses.site, source, path.removeprefix("./").removeprefix("../"), anchor)
        is_in_vault = site is not None and site.generator.links_by_name
        if reference.form == "link" and not anchor and (labelled := self._by_label(source, path)):
            return labelled
        if reference.form in _LINKS and not (is_in_vault and not path.startswith("../")):
            return None
        is_by_name = reference.form == "wikilink" or is_in_vault
        # A note comes before a folder of the same name.
        tail = f"{path}.md" if is_by_name and self.ending_with(f"{path}.md") else path
        nearest = self._nearest(source, self.ending_with(tail), f"tail:{tail}", any_of_equals=is_by_name)
        if nearest is None or (site is not None and is_in_vault and not is_within(nearest, site.folder)):
            return None
        return Target(nearest, anchor, exact=is_by_name)

    def _by_label(self, source: str, name: str) -> Target | None:
        """Resolve a name as a label, if `source` is in a site whose labels hold across its documents."""
        site = self.sites.of(source)
        found = self._find_label(name.lower()) if site and site.generator.has_labels else None
        return Target(*found, exact=False) if found else None

    def _by_page_name(self, site: Site, source: str, path: str, anchor: str) -> Target | None:
        """Resolve a template's reference to a page, which may give only the end of its path, without a suffix."""
        stem = path.rpartition(".")[0] if is_document(path) else path.rstrip("/")
        language = stem_of(source).partition(".")[2]
        names = [f"{stem}.{language}.md", *(stem + ending for ending in (*_IMPLIED, ".html"))]
        for name in names:
            found = [one for one in self.ending_with(name) if is_within(one, site.folder)]
            if nearest := self._nearest(source, found, f"page:{site.folder}:{name}", any_of_equals=True):
                return Target(nearest, anchor, exact=len(found) == 1)
        return None

    def ending_with(self, tail: str) -> list[str]:
        """The files and folders whose path ends with `tail`, whatever its case. The list is sorted and shared."""
        tail = _folded(tail).strip("/").removeprefix("./")
        name = name_of(tail)
        if name not in self._by_last_part:
            return []
        if name not in self._by_tail:
            by_tail = defaultdict(list)
            for path in sorted(self._by_last_part[name]):
                parts = _folded(path).split("/")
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
            paths[path.rpartition("/")[2]].append(path)
        by_folded_name: dict[str, list[str]] = defaultdict(list)
        for name, namesakes in paths.items():
            by_folded_name[_folded(name)] += namesakes
        return by_folded_name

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


def _folded(path: str) -> str:
    """Return a path in lower case, with its accents composed."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path.lower())
