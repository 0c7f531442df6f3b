"""The addresses of one site: where each page is served, and which file answers at an address.

An address is the path of a URL below the site's base, as `redirects.page_address` spells it. The home page's is "".
"""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from context_mcp.tree.conventions import folder_of, folders_above, is_document, is_within, name_of, stem_of
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing import front_matter
from context_mcp.tree.paths import beneath, join
from context_mcp.tree.sites.front_matter_keys import by_key
from context_mcp.tree.sites.layouts import LANGUAGE
from context_mcp.tree.sites.redirects import Redirects, page_address
from context_mcp.tree.sites.settings import strings_of
from context_mcp.tree.sites.site import Mount, Site

_MOST_REDIRECTS = 5  # They may form a loop.
_MOST_TEMPLATES = 500
_BUILT_FILE = re.compile(
    r"(?:^|/)(?:404|(?:index|rss|atom|feed|sitemap)\.(?:xml|json)|(?:robots|llms)\.txt)$|\.(?:css|js)$"
)
_HOST = re.compile(r"^(?:\w+:)?//[^/]*")


class Addresses:
    """Maps between the files and the addresses of one site. Its tables are built on first use.

    Args:
        site: The site.
        listing: The walk that found it.
        files: Gives the listing's files in sorted order.
        declared: Gives each document's labels from `front_matter_keys`.
    """

    def __init__(
        self,
        site: Site,
        listing: Listing,
        files: Callable[[], list[str]],
        declared: Callable[[], Mapping[str, Iterable[str]]],
    ) -> None:
        self.site = site
        self._generator = site.generator
        self._listing = listing
        self._files = files
        self._declared = declared
        self._found: dict[str, str | None] = {}
        self._own: dict[str, str] = {}

    @cached_property
    def base(self) -> str:
        """The path at which the site lies on its host, without slashes at its ends."""
        return _HOST.sub("", self.site.settings.text(*self._generator.base_keys)).strip("./")

    @cached_property
    def has_folder_urls(self) -> bool:
        """Whether pages are served as folders, so that a relative link starts one level below the page's file."""
        generator = self._generator
        opposite = generator.has_folder_urls == generator.is_url_style_inverted
        return generator.has_folder_urls != self.site.settings.is_set(generator.url_style_key, opposite)

    @cached_property
    def has_builders(self) -> bool:
        """Whether the build runs code or plugins that can add pages and anchors."""
        generator = self._generator
        if generator.builders and re.search(generator.builders, self.site.settings.source):
            return True
        pattern = generator.builder_files
        return bool(pattern) and any(map(re.compile(pattern).search, self._beneath(self.site.folder)))

    @cached_property
    def looks_links_up(self) -> bool:
        """Whether the build looks a link up as a page's name, as Hugo does with a hook or with several languages."""
        if not self._generator.link_hooks:
            return False
        if len(self.site.settings.names("languages")) > 1 or any(mount.fallback for mount in self.site.mounts):
            return True
        hooks = (path for path in self._beneath(self.site.folder) if name_of(path).startswith("render-link."))
        sources = (self.site.settings.source, *(self.site.settings.files.get(path).source for path in hooks))
        return any(re.search(self._generator.link_hooks, source) for source in sources)

    def of(self, path: str) -> str:
        """Return the address at which a file of the site's content is served."""
        if path not in self._own:
            self._own[path] = next(self._addresses(path, self.site.mount_of(path)))
        return self._own[path]

    def is_renamed(self, path: str) -> bool:
        """Whether a page's front matter gives it an address."""
        return bool(self._first(self._front(path), (*self._generator.name_keys, *self._generator.address_keys)))

    def declaring(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield each page that declares a value for one of `front_matter_keys`, with that value."""
        for path, labels in self._declared().items():
            if is_within(path, self.site.content):
                yield from ((path, value) for value in by_key(labels).get(key, ()))

    def is_rearranged(self, path: str) -> bool:
        """Whether a page's address follows a pattern that we do not work out, as a dated post's does."""
        inner = path[len(self.site.folder) :]
        if self._generator.posts and re.search(self._generator.posts, inner):
            return True
        return bool(self._patterned) and not self._patterned.isdisjoint(("", *path.split("/")))

    def start_of(self, source: str) -> str:
        """Return the address from which a browser follows the relative links of the page `source`."""
        address = self.of(source)
        whole = self._first(self._front(source), self._generator.address_keys)
        is_folder = self.has_folder_urls or self._is_index(source)
        if whole.endswith(("/", ".html")):
            is_folder = whole.endswith(("/", "/index.html"))
        return address if is_folder else folder_of(address)

    def wanted(self, source: str, link: str) -> str | None:
        """Return the address that a link in `source` asks for, or None if it climbs out of the site."""
        if link.startswith("/"):
            path = posixpath.normpath(link).lstrip("/")
            return page_address(path[len(self.base) :] if is_within(path, self.base) else path)
        whole = join(f"{self.base}/{self.start_of(source)}".strip("/"), link)
        if whole is None and not self.base and not self._generator.rewrites_assets:
            whole = posixpath.normpath(f"/{self.start_of(source)}/{link}")  # A browser stops climbing at the host.
        if whole is None or not is_within(whole, self.base):
            return None
        return page_address(whole[len(self.base) :])

    def file_at(self, address: str) -> str | None:
        """Return the page, other file or folder that is served at an address, or None."""
        if address not in self._found:
            self._found[address] = self._look_up(address)
        return self._found[address]

    def redirected(self, address: str) -> str | None:
        """Return the address at which any redirects from `address` end. None if it is unknown, or another site's."""
        for _ in range(_MOST_REDIRECTS):
            link = None if self.file_at(address) is not None else self._redirects.follow(address)
            if link is None:
                break
            if not link.startswith("/") or link.startswith("//") or "{" in link:
                return None
            address = self.wanted("", re.split(r"[#?]", link)[0]) or ""
        return address

    def is_built(self, address: str) -> bool:
        """Whether the generator makes something here that has no source, such as a feed or a list of tags."""
        settings, generator = self.site.settings, self._generator
        if _BUILT_FILE.search(address) or (generator.built_addresses and re.search(generator.built_addresses, address)):
            return True
        if not self._dynamic_folders.isdisjoint(folders_above(address)) or address in self._template_addresses:
            return True
        if not (self._patterned - {""}).isdisjoint(folders_above(address)):  # A pattern may use a page's title.
            return True
        # The site's owner vouches for the end of a redirect, and a build may fetch pages from elsewhere.
        if self._redirects.names(address):
            return True
        for key in generator.built_keys:
            names = (*(table.get("name") for table in settings.tables(key)), *strings_of(settings.value(key)).values())
            if not set(address.split("/")[:2]).isdisjoint(names):
                return True
        # Code that adds pages often makes one from each file of data.
        return self.has_builders and address in self._data_stems

    def may_lie_beneath(self, address: str) -> bool:
        """Whether the first part of an address may be the site's base, where only its host can set one."""
        first, _, rest = address.partition("/")
        is_base_unknown = not self._generator.base_keys and not self.has_folder(first)
        return is_base_unknown and bool(rest) and self.file_at(rest) is not None

    def has_folder(self, address: str) -> bool:
        """Whether the site serves anything beneath this address."""
        return address in self._folders or self.file_at(address) is not None

    def paths_at(self, address: str) -> list[str]:
        """Return the paths from which a file would be served at `address`, the likeliest first."""
        mounts = sorted(self.site.mounts, key=lambda mount: -len(mount.prefix))
        inside = [(mount, address[len(mount.prefix) :]) for mount in mounts if is_within(address, mount.prefix)]
        places = [(folder, rest) for mount, rest in inside for folder in (mount.folder, mount.fallback)]
        places += [(folder, address) for folder in self.site.static]
        return [f"{folder}/{rest.lstrip('/')}".strip("/") for folder, rest in places if folder is not None]

    def served_at(self, path: str) -> str | None:
        """Return the address of a page or a static file, or None if the site does not serve it at one that we know."""
        for folder in self.site.static:
            if is_within(path, folder):
                return path[len(folder) :].lstrip("/")
        if not is_within(path, self.site.mount_of(path).folder) or self.is_rearranged(path):
            return None
        return self.of(path) if self.file_at(self.of(path)) == path else None

    def named(self, name: str) -> str | None:
        """Return the rearranged page whose address ends in `name`."""
        return self._rearranged.get(_loose(self._undated(name)))

    def _look_up(self, address: str) -> str | None:
        if page := self._pages.get(self._key(address)):
            return page
        listing = self._listing
        paths = self.paths_at(address)
        if (owner := self._pages.get(self._key(folder_of(address)))) and self._is_index(owner):
            paths.append(f"{folder_of(owner)}/{name_of(address)}")  # A page's own files move with it.
        is_file_name = is_document(address) and not self._generator.rewrites_assets
        for path in paths:
            for real in map(listing.real, (path, f"{path}.html", f"{path}/index.html")):
                # A page is not served under its file's name, nor at the address that it has given up.
                if real in listing.folders or (real in listing.files and (is_file_name or not is_document(real))):
                    return real
        language, _, rest = address.partition("/")
        if language in self._suffix_languages:
            return self.file_at(rest) if rest.partition("/")[0] not in self._suffix_languages else None
        return None if is_document(address) else self.named(name_of(address))

    def _beneath(self, folder: str) -> list[str]:
        files = self._files()
        found = beneath(files, folder)
        return files[found.start : found.stop]

    def _is_page(self, path: str) -> bool:
        return is_document(path) or path.endswith(self._generator.page_suffixes)

    @cached_property
    def _pages(self) -> dict[str, str]:
        """Each page by the key of each of its addresses. A page's own address comes before another's alias."""
        pages: dict[str, str] = {}
        aliases: dict[str, str] = {}
        for mount in self.site.mounts:
            for path in filter(self._is_page, self._beneath(mount.folder)):
                own, *others = map(self._key, self._addresses(path, mount))
                if own not in pages or (stem_of(pages[own]).lower() == "readme" and self._is_index(path)):
                    pages[own] = path
                aliases.update(dict.fromkeys(others, path))
            if mount.fallback is not None:
                for path in filter(self._is_page, self._beneath(mount.fallback)):
                    aliases.setdefault(
                        self._key(next(self._addresses(path, Mount(mount.fallback, mount.prefix)))), path
                    )
        return aliases | pages

    def _addresses(self, path: str, mount: Mount) -> Iterator[str]:
        """Yield the address of a file in a mount, and then any others at which it answers."""
        generator = self._generator
        *folders, name = path[len(mount.folder) :].lstrip("/").split("/")
        folders = list(map(self._undated, folders))
        if not self._is_page(path):
            yield _joined(mount.prefix, *folders, name)
            return
        stem, language = self._without_language(stem_of(name))
        prefix = _joined(language, mount.prefix)
        front = self._front(path)
        is_index = self._is_index(path)
        by_path = _joined(prefix, *folders, "" if is_index else self._undated(stem))
        renamed = self._first(front, generator.name_keys)
        if whole := self._first(front, generator.address_keys):
            own = page_address(whole)
        elif renamed.startswith("/"):
            own = _joined(prefix, renamed.strip("/"))
        elif renamed and not (is_index and "slug" not in front):
            # A bundle's slug renames its folder, but in Docusaurus a slug always lies within the folder.
            above = folders[:-1] if is_index and not generator.has_namesake_index else folders
            own = join(_joined(prefix, *above), renamed) or ""
        else:
            own = by_path
        yield own
        if is_index and not generator.is_slugified:
            yield _joined(prefix, *folders, stem)
        if language:
            yield _joined(mount.prefix, *folders, name.rpartition(".")[0])  # `node.js.md` is in no language.
        for alias in (alias for key in generator.alias_keys for alias in front.get(key, ())):
            yield page_address(alias)
            if not alias.startswith("/"):
                yield page_address(join(folder_of(by_path), alias) or alias)

    def _front(self, path: str) -> dict[str, list[str]]:
        generator = self._generator
        is_read = generator.name_keys or generator.address_keys or generator.alias_keys
        return by_key(self._declared().get(path, ())) if is_read else {}

    @staticmethod
    def _first(front: dict[str, list[str]], keys: tuple[str, ...]) -> str:
        return next((front[key][0] for key in keys if key in front), "")

    def _is_index(self, path: str) -> bool:
        stem, _ = self._without_language(stem_of(path).lower())
        is_namesake = self._generator.has_namesake_index and stem == name_of(folder_of(path)).lower()
        return stem in self._generator.index_names or is_namesake

    def _without_language(self, stem: str) -> tuple[str, str]:
        """Split `about.fr` into its name and its language, which is "" if it has none."""
        name, _, language = stem.rpartition(".")
        if name and self._generator.has_language_suffix and LANGUAGE.fullmatch(language):
            return name, language
        return stem, ""

    def _undated(self, name: str) -> str:
        """Return a name without the date or number that only orders it."""
        pattern = self._generator.dropped_prefix
        return (re.sub(f"^(?:{pattern})", "", name) or name) if pattern else name

    def _key(self, address: str) -> str:
        """Return what two spellings of one address have in common."""
        if self._generator.is_slugified:
            return "/".join(map(_loose, address.split("/")))
        return unicodedata.normalize("NFC", address)

    @cached_property
    def _patterned(self) -> set[str]:
        """The names of the folders whose addresses a setting rearranges. "" stands for all of them."""
        settings = self.site.settings
        names = set()
        for key in self._generator.pattern_keys:
            if settings.value(key) is None and re.search(rf"\b{key}\s*[:(]", settings.source):
                names.add("")  # A script's rule, which we cannot read.
            for name in settings.names(key):
                names.update(settings.names(f"{key}.{name}") if name in ("page", "section") else [name.strip("/")])
        return names

    @cached_property
    def _rearranged(self) -> dict[str, str]:
        if not (self._generator.posts or self._patterned):
            return {}
        pages = (path for mount in self.site.mounts for path in self._beneath(mount.folder) if self._is_page(path))
        return {_loose(name_of(self.of(path))): path for path in pages if self.is_rearranged(path)}

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for address in self._pages for folder in folders_above(address)}

    @cached_property
    def _dynamic_folders(self) -> set[str]:
        """The addresses beneath which one file, such as `[name].md`, stands for many pages."""
        return {address.partition("[")[0].rpartition("/")[0] for address in self._pages if "[" in address}

    @cached_property
    def _template_addresses(self) -> set[str]:
        """The addresses that HTML pages declare. The index lacks them, so they are read once a link has failed."""
        keys = (*self._generator.address_keys, *self._generator.alias_keys)
        pages = [path for path in self._pages.values() if path.endswith(".html")] if keys else []
        limit = self._listing.scope.front_matter_bytes
        fronts = (
            front_matter.parse(self.site.settings.files.get(path).source, limit) for path in pages[:_MOST_TEMPLATES]
        )
        return {page_address(value) for front in fronts for value in front.items(*keys)}

    @cached_property
    def _data_stems(self) -> set[str]:
        others = (path for mount in self.site.mounts for path in self._beneath(mount.folder) if not self._is_page(path))
        return {self.of(path).rpartition(".")[0] for path in others}

    @cached_property
    def _suffix_languages(self) -> set[str]:
        if not self._generator.has_language_suffix:
            return set()
        return {self._without_language(stem_of(path))[1] for path in self._beneath(self.site.content)} - {""}

    @cached_property
    def _redirects(self) -> Redirects:
        return Redirects(self.site)


def _joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


def _loose(name: str) -> str:
    """Return a name in lower case, without accents, and with one dash for each run of other characters."""
    letters = (one for one in unicodedata.normalize("NFKD", name.lower()) if not unicodedata.combining(one))
    return re.sub(r"[\W_]+", "-", name.lower() if name.isascii() else "".join(letters)).strip("-")
