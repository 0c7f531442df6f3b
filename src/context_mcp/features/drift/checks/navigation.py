"""Find the documents that a docs site's navigation leads to."""

import re
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.tree.conventions import folder_of, name_of
from context_mcp.tree.formats import DOCUMENT_SUFFIXES, INDEX_PAGES
from context_mcp.tree.paths import join
from context_mcp.tree.sites.settings import Settings
from context_mcp.tree.sites.site import Site

_LISTS_PAGES = re.compile(r"^nav\s*[:=]|^root:|^chapters:|\bhref:|\"pages\"|\"\$ref\"|\bsidebar\w*\s*[:=]", re.M | re.I)
_AUTOMATIC = re.compile(r"autogenerate|awesome-(?:pages|nav)|literate-nav", re.I)
# The ending is optional and tested afterwards, so that a long run without one is read once.
_NAME = re.compile(r"(?P<name>\w[\w./-]*+(?: [\w./-]++)*+)(?P<ending>[\"'\n,\]]|$)?")
_REFERRED = re.compile(r'"\$ref"\s*:\s*"([^"]+)"')
_ENDINGS = ("", *DOCUMENT_SUFFIXES, *(f"/{name}" for name in INDEX_PAGES))


def navigated(context: CheckContext) -> Iterator[str]:
    """Yield the documents that each site's navigation leads to. One may be yielded more than once."""
    tree = context.tree
    for site in context.sites:
        folders = list(dict.fromkeys(mount.folder for mount in site.mounts))
        for folder in (site.folder, *folders):
            yield from tree.guides(folder)
        if name_of(site.settings.path) in ("conf.py", "book.toml"):  # Their navigation is in the documents.
            continue
        text = "\n".join(settings.source for settings in _navigation_files(context, site))
        lists_pages = _LISTS_PAGES.search(text) is not None and not _AUTOMATIC.search(text)
        addresses = tree.resolver.addresses(f"{site.content}/".lstrip("/"))
        for folder in folders:
            pages = tree.files_beneath(folder) if folder else context.paths
            # Posts are listed by date, and other pages too unless the site names them.
            yield from (page for page in pages if not lists_pages or (addresses and addresses.is_rearranged(page)))
        names = {match["name"] for match in _NAME.finditer(text) if match["ending"] is not None} if lists_pages else ()
        for name in names:
            stems = (join(folder, name) for folder in (site.folder, *folders))
            yield from (page for stem in stems for ending in _ENDINGS if (page := f"{stem}{ending}") in tree.files)
            if addresses is not None:
                by_address = (addresses.file_at(f"{mount.prefix}/{name}".strip("/")) for mount in site.mounts)
                yield from (page for page in by_address if page is not None and page in tree.files)


def _navigation_files(context: CheckContext, site: Site) -> list[Settings]:
    """Return a site's configuration, with the sidebars beside it and the files that it refers to."""
    listing = context.tree.listing
    home = folder_of(site.settings.path)
    names = [f"sidebars.{suffix}" for suffix in ("js", "ts", "json", "mjs", "cjs")]
    paths = (join(home, name) for name in (*names, *_REFERRED.findall(site.settings.source)))
    return [site.settings, *(site.settings.files.get(path) for path in paths if path and path in listing.files)]
