"""Find the documents that a docs site's navigation leads to."""

import re
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.tree.conventions import folder_of, is_fixture, is_within
from context_mcp.tree.formats import DOCUMENT_SUFFIXES
from context_mcp.tree.resolver import join
from context_mcp.tree.snapshot import Tree

_SITE_FILE = re.compile(
    r"(?:^|/)(?:mkdocs\.ya?ml|zensical\.toml|_toc\.yml|toc\.yml|_config\.yml|_quarto\.yml|book\.toml|conf\.py|hugo\.\w+"
    r"|docs\.json|mint\.json|_meta\.\w+|sidebars?\.\w+|(?:docusaurus|astro|rspress)\.config\.\w+|\.v(?:ite|ue)press/config\.\w+)$"
)
# These list the pages. The other generators, and MkDocs without `nav`, put every page in the navigation.
_LISTS_PAGES = re.compile(r"^nav\s*[:=]|toctree|^root:|^chapters:|\bhref:|\"pages\"|\bsidebar\w*\s*[:=]", re.M | re.I)
_AUTOMATIC = re.compile(r"autogenerate|awesome-(?:pages|nav)|literate-nav", re.I)
# The ending is optional and tested afterwards, so that a long run without one is read once.
_NAME = re.compile(r"(?P<name>\w[\w./-]*+(?: [\w./-]++)*+)(?P<ending>[\"'\n,\]]|$)?")
_CONTENT_FOLDERS = ("docs", "doc", "src", "content", "src/content/docs", "pages")


def site_files(tree: Tree) -> list[str]:
    """Return the files that configure a docs site, such as `mkdocs.yml`."""
    others = tree.listing.files - tree.listing.documents
    return sorted(path for path in others if _SITE_FILE.search(path) and not is_fixture(path))


def navigated(context: CheckContext) -> Iterator[str]:
    """Yield the documents that each site's navigation leads to. One may be yielded more than once."""
    tree = context.tree
    for path in site_files(tree):
        home = folder_of(path).removesuffix(".vitepress").removesuffix(".vuepress").rstrip("/")
        text = context.text(path)
        folders = _content_folders(tree, home, text)
        for folder in (home, *folders):
            yield from tree.guides(folder)
        if path.endswith(("conf.py", "book.toml")):  # Their navigation is in the documents.
            continue
        if _AUTOMATIC.search(text) or not _LISTS_PAGES.search(text):
            for folder in folders or [home]:
                yield from (page for page in context.paths if is_within(page, folder))
            continue
        for name in {match["name"] for match in _NAME.finditer(text) if match["ending"] is not None}:
            stems = (join(folder, name) for folder in (home, *folders))
            options = (f"{stem}{ending}" for stem in stems for ending in ("", *DOCUMENT_SUFFIXES, "/index.md"))
            yield from (page for page in options if page in tree.files)


def _content_folders(tree: Tree, home: str, settings: str) -> list[str]:
    """Return the folders that hold the pages of the site in `home`: the one that it names, or the usual ones."""
    named = re.search(r"^docs_dir:\s*[\"']?([^\s\"']+)", settings, re.M)
    names = [named[1]] if named else _CONTENT_FOLDERS
    folders = (join(home, name) for name in names)
    return [folder for folder in folders if folder is not None and folder in tree.by_folder]
