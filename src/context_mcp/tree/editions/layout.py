"""What recognising versions and translations needs to know of folders and of a site's configuration."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of
from context_mcp.tree.listing import Listing
from context_mcp.tree.sites.settings import Settings, SettingsFiles

# Where site generators keep the settings that name a stable version or a default language.
_CONFIGURATION = (
    *(
        f"{folder}{name}.{suffix}"
        for folder in ("", "config/_default/")
        for name in ("hugo", "config", "params")
        for suffix in ("toml", "yaml", "yml", "json")
    ),
    *("_config.yml", "_data/versions.yml", "mkdocs.yml", "mkdocs.yaml", "book.toml", "docs.json", "mint.json"),
    *("versions.json", "versions.yml", "versions.yaml", "switcher.json"),
    *(f"{name}.{suffix}" for name in ("docusaurus.config", "astro.config") for suffix in ("js", "mjs", "ts")),
)
_MOST_COMPARED = 30


def beneath(folder: str, name: str) -> str:
    """Return the path of `name` in `folder`, which may be the root."""
    return f"{folder}/{name}" if folder else name


class Folders:
    """The folders of some paths. The paths need not exist: a translation stands at its original's path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        direct = set(map(folder_of, self._paths))
        self.all = direct.union(*map(folders_above, direct)) - {""}

    def holding(self, folder: str) -> list[str]:
        """Return the sorted paths at any depth in `folder`, each without the folder."""
        if not folder:
            return self._sorted
        first, last = bisect_left(self._sorted, f"{folder}/"), bisect_left(self._sorted, f"{folder}0")
        return [path[len(folder) + 1 :] for path in self._sorted[first:last]]

    def original_of(self, container: str, pages: Sequence[str], name: str = "docs") -> str:
        """Return the folder whose pages are copied into `container`, such as `versioned_docs` or `translations`.

        It is the one near the container that has most of `pages`. Of equals, it is the one called `name`.
        """
        above = folders_above(container)
        beside = [child for folder in above for child in self._children[folder] if not is_within(container, child)]
        sample = pages[:: len(pages) // _MOST_COMPARED + 1]

        def likeness(folder: str) -> tuple[int, bool]:
            return sum(beneath(folder, page) in self._paths for page in sample), name_of(folder) == name

        return max([above[0], *beside, *above[1:]], key=likeness)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._paths)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for folder in sorted(self.all):
            children[folder_of(folder)].append(folder)
        return children


class Configuration:
    """Finds the site configuration above a folder. `files` is shared with the tree's sites."""

    def __init__(self, listing: Listing, files: SettingsFiles) -> None:
        self._listing = listing
        self._files = files

    def above(self, folder: str) -> Iterator[Settings]:
        """Yield the configuration files in `folder` and in the folders above it, nearest first."""
        for home in (folder, *folders_above(folder)):
            for path in (beneath(home, name) for name in _CONFIGURATION):
                if path in self._listing.files:
                    yield self._files.get(path)

    def is_current(self) -> bool:
        """Return whether every file that was read, for editions or for a site's addresses, is as it was then."""
        return self._files.is_current()
