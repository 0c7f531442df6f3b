"""Find the docs sites of a listing, and the one that a path belongs to."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from context_mcp.tree.conventions import folder_of, folders_above
from context_mcp.tree.listing import Listing
from context_mcp.tree.sites.generators import GENERATORS, Generator
from context_mcp.tree.sites.layouts import Layouts
from context_mcp.tree.sites.settings import Settings, SettingsFiles
from context_mcp.tree.sites.site import Site

# The last part of each marker. Nearly every path fails this test, and is spared the slower ones.
_MARKERS = [marker for generator in GENERATORS for marker in (generator.marker, generator.shared_marker) if marker]
_MARKER_NAME = re.compile(rf"{'|'.join(_MARKERS)}|(?:config|index)\.[cm]?[jt]s")


class Sites:
    """The docs sites of one listing. They are looked for on first use, which reads their configuration."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.files = SettingsFiles(listing)
        self._by_folder: dict[str, Site | None] = {}

    @cached_property
    def all(self) -> list[Site]:
        """Every site that has a folder of pages, in the order of `GENERATORS` and then of path."""
        listing = self._listing
        layouts = Layouts(listing, self.files)
        # A vault's `.obsidian` folder is often ignored by git, and counts all the same.
        hidden = (
            path for path in (*listing.folders, *listing.ignored, *listing.left_out) if path.endswith(".obsidian")
        )
        is_marker = cache(_MARKER_NAME.fullmatch)  # Names repeat from folder to folder.
        markers = sorted({*hidden, *(path for path in listing.files if is_marker(path.rpartition("/")[2]))})
        found: dict[tuple[str, str], Site] = {}
        for generator in GENERATORS:
            for home, settings in self._configurations(generator, markers):
                if (generator.name, home) not in found and (site := layouts.site(generator, home, settings)):
                    found[generator.name, home] = site
        # A lone `sidebars.js` or `_meta.json` is part of the described site that it lies in.
        homes = {site.folder for site in found.values() if site.generator.is_described}
        return [site for site in found.values() if site.generator.is_described or site.folder not in homes]

    def of(self, path: str) -> Site | None:
        """Return the site whose pages lie in the innermost folder above the file `path`, or None."""
        folder = folder_of(path)
        if folder not in self._by_folder:
            content = next((above for above in folders_above(path) if above in self._owners), None)
            # Generators pass over hidden folders, where agents' rules and the code host's files lie.
            is_hidden = content is not None and "/." in f"/{folder[len(content) :]}"
            self._by_folder[folder] = None if content is None or is_hidden else self._owners[content]
        return self._by_folder[folder]

    @cached_property
    def _owners(self) -> dict[str, Site]:
        """Each mounted folder's site. One that lays the folder over another knows more than one that has it alone."""
        owners: dict[str, Site] = {}
        for site in self.all:
            for mount in site.mounts:
                if mount.folder not in owners or mount.fallback is not None:
                    owners[mount.folder] = site
        return owners

    def _configurations(self, generator: Generator, markers: list[str]) -> Iterator[tuple[str, Settings]]:
        """Yield the folder and the configuration of each site that `generator` seems to build."""
        for pattern, signature in ((generator.marker, ""), (generator.shared_marker, generator.signature)):
            for path in markers if pattern else ():
                if match := re.search(rf"(?:^|/)(?:{pattern})$", path):
                    settings = self.files.get(path)
                    if not signature or re.search(signature, settings.source):
                        yield path[: match.start()], settings
