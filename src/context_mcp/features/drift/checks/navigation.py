"""The documents that a docs site's navigation leads to."""

import re
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.tree.conventions import DOCUMENT_SUFFIXES, folder_of, is_fixture, is_within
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
    others = tree.listing.files - tree.listing.documents
    return sorted(path for path in others if _SITE_FILE.search(path) and not is_fixture(path))


def navigated(context: CheckContext) -> Iterator[str]:
    tree = context.tree
    for path in site_files(tree):
        home, text = (
            folder_of(path).removesuffix(".vitepress").removesuffix(".vuepress").rstrip("/"),
            context.text(path),
        )
        named = re.search(r"^docs_dir:\s*[\"']?([^\s\"']+)", text, re.M)
        folders = [
            one for name in ([named[1]] if named else _CONTENT_FOLDERS) if (one := join(home, name)) in tree.by_folder
        ]
        for folder in (home, *folders):
            yield from tree.guides(folder)
        if path.endswith(("conf.py", "book.toml")):  # Their navigation is in the documents.
            continue
        if _AUTOMATIC.search(text) or not _LISTS_PAGES.search(text):
            yield from (one for one in context.paths if any(is_within(one, folder) for folder in folders or [home]))
            continue
        for name in {match["name"] for match in _NAME.finditer(text) if match["ending"] is not None}:
            stems = (join(folder, name) for folder in (home, *folders))
            options = (f"{stem}{ending}" for stem in stems for ending in ("", *DOCUMENT_SUFFIXES, "/index.md"))
            yield from (one for one in options if one in tree.files)
