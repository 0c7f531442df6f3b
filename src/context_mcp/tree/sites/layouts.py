"""Where a site keeps its pages: the content folder, and those of its versions, languages and plugins."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from context_mcp.tree.conventions import folder_of, name_of
from context_mcp.tree.listing import Listing
from context_mcp.tree.paths import join
from context_mcp.tree.sites.generators import DOCUSAURUS, HUGO, MKDOCS, Generator
from context_mcp.tree.sites.settings import Settings, SettingsFiles
from context_mcp.tree.sites.site import Mount, Site

LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][A-Za-z]{2,4})?")


class Layouts:
    """Works out the folders of each site in one listing."""

    def __init__(self, listing: Listing, files: SettingsFiles) -> None:
        self._listing = listing
        self._files = files

    def site(self, generator: Generator, home: str, settings: Settings) -> Site | None:
        """Return the site that `settings` configures in the folder `home`, or None if it has no folder of pages."""
        named = settings.text(*generator.content_keys)
        usual = self._folders(home, *filter(None, [named]), *generator.content)
        layouts: dict[str, Callable[[str, Settings, list[Mount]], Iterator[Mount]]] = {
            MKDOCS.name: self._mkdocs,
            DOCUSAURUS.name: self._docusaurus,
            HUGO.name: self._hugo,
        }
        mounts = [Mount(folder) for folder in usual[:1]]
        if generator.name in layouts:
            mounts = list(dict.fromkeys(layouts[generator.name](home, settings, mounts)))
        if not mounts:
            return None
        names = [*(name for key in generator.static_keys for name in settings.names(key)), *generator.static]
        static = self._folders(home, *names) or self._folders(mounts[0].folder, *names)
        for theme in settings.names("theme")[:5]:
            static += self._folders(home, f"themes/{theme}/static")
        return Site(generator, home, settings, tuple(mounts), tuple(static))

    def _folders(self, home: str, *names: str) -> list[str]:
        """Return those of the named folders that exist inside the root."""
        paths = (join(home, name) for name in names if not name.startswith("/"))
        real = (self._listing.real(path) for path in paths if path is not None)
        return [path for path in real if path in self._listing.folders]

    def _inside(self, home: str, name: str) -> list[str]:
        """Return the folders directly inside the named one."""
        return [inner for folder in self._folders(home, name) for inner in self._subfolders.get(folder, ())]

    @cached_property
    def _subfolders(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for folder in sorted(filter(None, self._listing.folders)):
            found[folder_of(folder)].append(folder)
        return found

    def _mkdocs(self, home: str, settings: Settings, usual: list[Mount]) -> Iterator[Mount]:
        """A translation lies beside the original, as `de/docs` or `docs/de`, and is laid over it."""
        for main in usual:
            yield main
            is_named_for_language = LANGUAGE.fullmatch(name_of(home)) and main.folder.startswith(f"{home}/")
            if is_named_for_language and not settings.text("INHERIT"):
                for sibling in self._inside(home, ".."):
                    if sibling != home and LANGUAGE.fullmatch(name_of(sibling)):
                        pages = self._folders(sibling, main.folder[len(home) + 1 :])
                        yield from (Mount(folder, name_of(sibling), main.folder) for folder in pages)
            if "i18n" in settings.names("plugins") and settings.text("plugins.i18n.docs_structure") == "folder":
                languages = settings.tables("plugins.i18n.languages")
                default = next((one.get("locale") for one in languages if one.get("default") == "true"), None)
                for original in self._folders(main.folder, default or "en"):
                    yield Mount(original)
                    others = self._folders(main.folder, *(one["locale"] for one in languages if "locale" in one))
                    yield from (Mount(folder, name_of(folder), original) for folder in others)

    def _docusaurus(self, home: str, settings: Settings, _usual: list[Mount]) -> Iterator[Mount]:
        """Each instance of the docs plugin has versions and translations. The blog and loose pages have neither."""
        main: dict[str, str] = {}
        instances = []
        for holder, values in settings.objects:
            is_plugin = holder not in ("blog", "pages") and ("routeBasePath" in values or "sidebarPath" in values)
            if holder == "docs" or (is_plugin and "id" not in values):
                main = {**values, **main}
            elif is_plugin or ("id" in values and "path" in values):
                instances.append(values)
        for values in (main, *instances):
            yield from self._docusaurus_docs(home, values)
        blog = next((values for holder, values in settings.objects if holder == "blog"), {})
        for folder in self._folders(home, blog.get("path", "blog")):
            yield Mount(folder, blog.get("routeBasePath", "blog").strip("/"))
        yield from map(Mount, self._folders(home, "src/pages"))

    def _docusaurus_docs(self, home: str, values: dict[str, str]) -> Iterator[Mount]:
        route = values.get("routeBasePath", "docs").strip("/")
        plugin = values.get("id", "default")
        own = "" if plugin == "default" else f"{plugin}_"
        versions = {
            name_of(folder).removeprefix("version-"): folder for folder in self._inside(home, f"{own}versioned_docs")
        }
        released = self._files.get(f"{home}/{own}versions.json".lstrip("/")).data
        newest = str(released[0]) if released and isinstance(released, list) else "current"
        current = self._folders(home, values.get("path", "docs"))
        folders = {**dict.fromkeys(["current"] if current else [], "".join(current)), **versions}
        latest = values.get("lastVersion", newest)
        for version, folder in folders.items():
            prefix = f"{route}/{'next' if version == 'current' else version}".lstrip("/")
            if version == latest:
                yield Mount(folder, route)
            yield Mount(folder, prefix)
            translated = f"docusaurus-plugin-content-docs-{plugin}".removesuffix("-default")
            for language in self._inside(home, "i18n"):
                for copy in self._folders(language, f"{translated}/{'version-' * (version != 'current')}{version}"):
                    yield Mount(
                        copy, f"{name_of(language)}/{route if version == latest else prefix}".rstrip("/"), folder
                    )
        # The version in progress may be given any address, so it also answers for pages that the latest lacks.
        yield from (Mount(folder, route) for folder in current)

    def _hugo(self, home: str, settings: Settings, usual: list[Mount]) -> Iterator[Mount]:
        """Each language may name a content folder, and a module may mount others."""
        default = settings.text("defaultContentLanguage") or "en"
        suffix = settings.path.rpartition(".")[2]
        apart = self._files.get(f"{home}/config/_default/languages.{suffix}".lstrip("/"))
        named = {code: settings.text(f"languages.{code}.contentDir") for code in settings.names("languages")}
        if isinstance(apart.data, dict):
            named |= {code: apart.text(f"{code}.contentDir") for code in apart.data}
        mounted = [one for one in settings.tables("module.mounts") if one.get("target", "").startswith("content")]
        for one in mounted:
            folder = name_of(one.get("source", ""))
            if one["target"] == "content":
                named[one.get("lang") or (folder if folder in named else default)] = one.get("source", "")
        originals = self._folders(home, named.get(default) or "/") or [mount.folder for mount in usual]
        yield from (Mount(folder, prefix) for folder in originals for prefix in ("", default))
        for code, name in named.items():
            if name and code != default:
                yield from (Mount(folder, code, next(iter(originals), None)) for folder in self._folders(home, name))
        for one in mounted:
            if prefix := one["target"].removeprefix("content").strip("/"):
                yield from (Mount(folder, prefix) for folder in self._folders(home, one.get("source") or "/"))
