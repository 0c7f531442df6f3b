"""Group a tree's files by the page that they are editions of, and choose one edition of each page."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from context_mcp.tree.conventions import is_within
from context_mcp.tree.editions.languages import ENGLISH_TAG, TermsOf, code_of
from context_mcp.tree.editions.layout import Configuration, Folders
from context_mcp.tree.editions.translations import Translation, find_translations
from context_mcp.tree.editions.versions import Likeness, Version, find_versions
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.listing import Listing
from context_mcp.tree.sites.settings import SettingsFiles


class Edition(NamedTuple):
    """One file, as one version of a page in one language."""

    path: str
    page: str  # The same for all editions of the page.
    language: str  # A tag such as `pt-br`. Empty if the page is not among translated ones.
    is_translation: bool
    version: Version | None  # None if the page is not among versioned ones.

    @property
    def is_other_version(self) -> bool:
        """Whether it belongs to an old version or an unreleased one."""
        return self.version is not None and self.version.place > 0


class Wanted(NamedTuple):
    """The editions that a caller wants. By default those are the current version, in the default language."""

    language: str = ""
    versions: frozenset[Version] = frozenset()  # At most one of each set of pages.
    within: str = ""  # A folder or a document, whose editions come before all others.

    def has_version_of(self, edition: Edition) -> bool:
        """Return whether an edition is of the wanted version of its set of pages."""
        version = edition.version
        if version is None or version in self.versions:
            return True
        return version.place == 0 and all(version.home != named.home for named in self.versions)

    def has_language_of(self, edition: Edition) -> bool:
        """Return whether an edition is in the wanted language, or in the default one, which stands in for any."""
        return not edition.is_translation or code_of(edition.language) == code_of(self.language)

    def order(self, edition: Edition) -> tuple[bool, bool, bool, int, bool, bool, bool, str]:
        """Return a sort key for the editions of one page. The first is the one to serve."""
        return (
            not is_within(edition.path, self.within),
            edition.version not in self.versions,
            not self.has_language_of(edition),
            edition.version.place if edition.version else 0,
            not self.language or edition.language != self.language,
            not self.language or code_of(edition.language) != code_of(self.language),
            edition.is_translation,
            edition.path,
        )


class Editions:
    """The versions and translations in one tree. It is false if there are none.

    Args:
        listing: The walk, for site configuration and symbolic links.
        settings: What reads that configuration.
        files: The files that can be served. Private ones and data files are never editions.
        terms_of: Returns the search terms at the start of a file, given its path.
    """

    def __init__(
        self, listing: Listing, settings: SettingsFiles, files: Mapping[str, IndexedFile], terms_of: TermsOf
    ) -> None:
        self.configuration = Configuration(listing, settings)
        public = {path: entry for path, entry in files.items() if not entry.private and not entry.listed}
        folders = Folders(public)
        translations = find_translations(public, folders, self.configuration, terms_of)
        # Versions are looked for among the paths without languages, each of which stands for its default language.
        ordered = sorted(translations, key=lambda path: translations[path].is_default)
        stands_for = {translations[path].page: path for path in ordered}
        if translations:
            folders = Folders([*(public.keys() - translations.keys()), *stands_for])

        def compare(one: str, other: str) -> Likeness:
            first, second = (files[stands_for.get(page, page)] for page in (one, other))
            if first.digest == second.digest:
                return Likeness(1.0, True)
            own, others = terms_of(first.path), terms_of(second.path)
            return Likeness(len(own & others) / max(1, len(own | others)), first.title == second.title)

        versions = find_versions(folders, listing.links, self.configuration, compare)
        self.by_path: dict[str, Edition] = {}
        self._by_page: dict[str, list[Edition]] = defaultdict(list)
        for path in (*translations, *(path for path in versions if path in public and path not in translations)):
            page, language, is_default = translations.get(path) or Translation(path, "", True)
            page, version = versions.get(page, (page, None))
            edition = self.by_path[path] = Edition(path, page, language, not is_default, version)
            self._by_page[page].append(edition)

    def __bool__(self) -> bool:
        return bool(self.by_path)

    def is_other_version(self, path: str) -> bool:
        """Return whether a file belongs to an old version or an unreleased one."""
        return path in self.by_path and self.by_path[path].is_other_version

    def is_translation(self, path: str) -> bool:
        """Return whether a file is among translated pages, and is not in their default language."""
        return path in self.by_path and self.by_path[path].is_translation

    def is_secondary(self, path: str) -> bool:
        """Return whether a file is a translation, or of a version other than the current one."""
        return self.is_translation(path) or self.is_other_version(path)

    def current_path(self, path: str) -> str:
        """Return the edition that is served in place of `path` by default. That may be `path` itself."""
        return self.replaced_by_default.get(path, path)

    def of_same_page(self, path: str) -> list[Edition]:
        """Return all editions of the page that `path` is one of; none if it is an ordinary file."""
        return self._by_page[self.by_path[path].page] if path in self.by_path else []

    def replaced(self, wanted: Wanted) -> dict[str, str]:
        """Map the path of each edition that is not served for `wanted` to the one that is."""
        replaced: dict[str, str] = {}
        for editions in self._by_page.values():
            if len(editions) > 1:
                chosen = min(editions, key=wanted.order)
                replaced |= {edition.path: chosen.path for edition in editions if edition is not chosen}
        return replaced

    @cached_property
    def replaced_by_default(self) -> dict[str, str]:
        """What `replaced` returns for the current version in the default language."""
        return self.replaced(Wanted())

    @cached_property
    def versions(self) -> list[Version]:
        """Every version of every set of pages, in order of preference."""
        found = {edition.version for edition in self.by_path.values() if edition.version}
        return sorted(found, key=lambda version: (version.place, version.home))

    @cached_property
    def languages(self) -> list[str]:
        """The tags of all languages, sorted."""
        return sorted({edition.language for edition in self.by_path.values()} - {""})

    @cached_property
    def default_language(self) -> str:
        """The tag of the language that most pages are translated from."""
        counts = Counter(one.language for one in self.by_path.values() if one.language and not one.is_translation)
        return max(sorted(counts), key=counts.__getitem__, default=ENGLISH_TAG)
