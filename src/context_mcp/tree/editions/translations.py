"""Recognise translations: folders and file suffixes that name a language.

A name alone proves little, since `it/` and `hr/` are departments too. It counts if the text is not English, or if the
same pages stand beside it under a plainer name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from context_mcp.tree.conventions import folder_of, folders_above, name_of
from context_mcp.tree.editions.languages import ENGLISH_TAG, TermsOf, code_of, is_plainly_a_language, tag_of, written_in
from context_mcp.tree.editions.layout import Configuration, Folders, beneath
from context_mcp.tree.index.records import IndexedFile

# A folder of translations, whose originals lie outside it.
_CONTAINER = re.compile(r"(?i)_?(?:i18n|l10n|locales?|langs?|languages|translations?|translated[-_]\w+|readmes?)")
_TAG = r"[a-z]{2}(?:[-_][a-z]{2,4}){0,2}"
_FOLDER_SUFFIX = re.compile(rf"(?i)(docs?|documentation|content|src|source|guides?|manual|book)[._-]({_TAG})")
_FILE_SUFFIX = re.compile(rf"(?i)[._-](?=({_TAG})(\.\w+)$)")
_MAY_HAVE_SUFFIX = re.compile(r"[._-][A-Za-z]{2}(?:[-_][A-Za-z]{4})?\.\w+$")
_SUFFIX_CHARACTERS = 20
_DOCUSAURUS = re.compile(r"docusaurus-plugin-content-(?:docs(?:-([^/]+))?/(current|version-[^/]+)|(blog|pages))/")
_DEFAULT_LANGUAGE = re.compile(
    r"""(?i)\bdefault_?(?:content)?_?(?:language|locale|lang)["']?[ \t]*+[:=][ \t]*+["']?([\w-]+)"""
)


class Translation(NamedTuple):
    """One file's part in a set of translated pages."""

    page: str  # The path that it would have with no language in it. Its counterparts have the same.
    language: str  # A tag in lower case.
    is_default: bool  # Whether that is the language that the others are translated from.


class _Language(NamedTuple):
    """The files of one folder or suffix that may name a language."""

    name: str  # As it is written in the path.
    files: dict[str, IndexedFile]  # By page.
    is_certain: bool = False

    @property
    def tag(self) -> str:
        return tag_of(self.name)


def find_translations(
    files: Mapping[str, IndexedFile], folders: Folders, configuration: Configuration, terms_of: TermsOf
) -> dict[str, Translation]:
    """Return each file that is a translation or has one, by path. `folders` are those of `files`."""
    found: dict[str, Translation] = {}
    for home, named in _language_folders(folders):
        if not any(path in found for folder in named for path in _paths_in(folders, folder)[:1]):
            languages = [_in_folder(home, folder, name, files, folders) for folder, name in named.items()]
            found |= _Family(home, languages, files, folders, configuration, terms_of).translations()
    for page, languages in _language_suffixes(files, found).items():
        found |= _Family(page, languages, files, folders, configuration, terms_of).translations()
    return found


def _paths_in(folders: Folders, folder: str) -> list[str]:
    return [beneath(folder, path) for path in folders.holding(folder)]


def _language_folders(folders: Folders) -> list[tuple[str, dict[str, str]]]:
    """Return each folder that may hold translated pages, outermost first, with its languages' folders and names."""
    homes: dict[str, dict[str, str]] = defaultdict(dict)
    for folder in folders.all:
        name = name_of(folder)
        if tag_of(name):
            homes[folder_of(folder)][folder] = name
        elif (match := _FOLDER_SUFFIX.fullmatch(name)) and tag_of(match[2]):
            homes[beneath(folder_of(folder), match[1])][folder] = match[2]
    return [(home, dict(sorted(homes[home].items()))) for home in sorted(homes, key=lambda home: (len(home), home))]


def _in_folder(home: str, folder: str, name: str, files: Mapping[str, IndexedFile], folders: Folders) -> _Language:
    """Return the files of a language's folder, each under the path of its original."""
    parts: dict[str, list[str]] = defaultdict(list)  # By the start that Docusaurus gives them, if any.
    for path in folders.holding(folder):
        match = _DOCUSAURUS.match(path)
        parts[match[0] if match else ""].append(path[match.end() :] if match else path)
    by_page: dict[str, IndexedFile] = {}
    for start, pages in parts.items():
        original = _original_folder(home, start, pages, folders)
        by_page |= {beneath(original, page): files[f"{folder}/{start}{page}"] for page in pages}
    return _Language(name, by_page, is_certain=any(parts))


def _original_folder(home: str, start: str, pages: list[str], folders: Folders) -> str:
    """Return where the originals of some translated pages are. `start` is what Docusaurus puts before their paths."""
    match = _DOCUSAURUS.match(start)
    if match is None:
        return folders.original_of(home, pages) if _CONTAINER.fullmatch(name_of(home)) else home
    plugin, version, other = match.groups()
    if other == "pages":
        return beneath(folder_of(home), "src/pages")
    if other or version == "current":
        return folders.original_of(home, pages, other or plugin or "docs")
    return beneath(folder_of(home), f"{plugin}_versioned_docs/{version}" if plugin else f"versioned_docs/{version}")


def _language_suffixes(
    files: Mapping[str, IndexedFile], taken: Mapping[str, Translation]
) -> dict[str, list[_Language]]:
    """Return the files that are named like `page.fr.md` or `README_zh-CN.md`, by the path without the suffix.

    `taken` are the files in languages' folders. A README there is returned too if its original lies outside them.
    """
    pages: dict[str, list[_Language]] = defaultdict(list)
    for path in sorted(path for path in files if _MAY_HAVE_SUFFIX.search(path[-_SUFFIX_CHARACTERS:])):
        matches = _FILE_SUFFIX.finditer(path, max(path.rfind("/") + 2, len(path) - _SUFFIX_CHARACTERS))
        match = next((match for match in matches if tag_of(match[1])), None)
        if match and (path not in taken or taken[path].language == tag_of(match[1])):
            page = path[: match.start()] + match[2]
            page = _readme_above(page, files) or page
            pages[page].append(_Language(match[1], {page: files[path]}))
    for path in sorted(path for path in files if path.endswith("/README.md")):
        folder = folder_of(path)
        beside = (beneath(folder_of(folder), name) for name in ("README.md", "en/README.md"))
        is_alone = tag_of(name_of(folder)) and not any(map(files.__contains__, beside))
        if is_alone and (page := _readme_above(beneath(folder_of(folder), "README.md"), files)):
            pages[page].append(_Language(name_of(folder), {page: files[path]}))
    return pages


def _readme_above(page: str, files: Mapping[str, IndexedFile]) -> str:
    """Return the README whose translations have been put away in the folder of `page`, or ""."""
    folder, name = name_of(folder_of(page)), name_of(page)
    is_apart = _CONTAINER.fullmatch(folder) or folder in ("doc", "docs", ".github") or tag_of(folder)
    if page in files or not is_apart or not name.lower().startswith("readme."):
        return ""
    return next(filter(files.__contains__, (beneath(above, name) for above in folders_above(page))), "")


class _Family:
    """The supposed languages of one folder or one page, `home`, and the files there that name no language."""

    def __init__(
        self,
        home: str,
        languages: list[_Language],
        files: Mapping[str, IndexedFile],
        folders: Folders,
        configuration: Configuration,
        terms_of: TermsOf,
    ) -> None:
        self._terms_of = terms_of
        self._home = home
        self._files = files
        self._configuration = configuration
        self._holders = Counter(page for language in languages for page in language.files)
        self._supposed = languages
        self._languages = list(filter(self._is_language, languages))
        marked = {entry.path for language in self._languages for entry in language.files.values()}
        pages = {page for language in self._languages for page in language.files}
        nearby = _paths_in(folders, home) if self._languages else []
        self._unmarked = {path: files[path] for path in (*nearby, *sorted(pages)) if path in files}
        for path in marked:
            self._unmarked.pop(path, None)

    def translations(self) -> dict[str, Translation]:
        """Return the files of the true languages and their originals; nothing if there is only one language."""
        languages = [*self._unmarked_language(), *self._languages]
        if len({language.tag or language.name for language in languages}) < 2:
            return {}
        default = self._default(languages)
        translated = {page for language in self._languages for page in language.files}
        found = {}
        for language in languages:
            tag = language.tag or language.name
            renamed = _pair_by_identity(language, default) if language is not default else {}
            translated.update(renamed.values())
            for page, entry in language.files.items():
                found[entry.path] = Translation(renamed.get(page, page), tag, language is default)
        return {path: one for path, one in found.items() if path not in self._unmarked or one.page in translated}

    def _is_language(self, language: _Language) -> bool:
        if language.is_certain or code_of(language.tag) == ENGLISH_TAG:
            return True
        text = written_in(list(language.files.values()), self._terms_of, language.tag)
        if text not in ("", ENGLISH_TAG):
            return True
        shared = sum(self._holders[page] > 1 or page in self._files for page in language.files)
        if shared * 2 < len(language.files):
            return False
        # Beside `en/`, a folder of English pages is a translation that has hardly begun.
        plain = {other.tag for other in self._supposed if is_plainly_a_language(other.name)}
        has_english = any(code_of(tag) == ENGLISH_TAG for tag in plain)
        if is_plainly_a_language(language.name):
            return has_english or not text
        return has_english and (not text or len(plain) > 1)

    def _unmarked_language(self) -> Iterator[_Language]:
        """Yield the files that name no language, if they are an edition of their own and not merely neighbours."""
        tags = {language.tag for language in self._languages}
        originals = [entry for path, entry in self._unmarked.items() if self._holders[path]]
        code = written_in(originals or list(self._unmarked.values()), self._terms_of) or ENGLISH_TAG
        fullest = max((len(language.files) for language in self._languages), default=0)
        if self._unmarked and code not in tags and len(self._unmarked) * 2 >= fullest:
            yield _Language(code, self._unmarked)

    def _default(self, languages: list[_Language]) -> _Language:
        """Return the language that has no mark, or that the site names; or else English, or else the fullest."""
        if languages[0].files is self._unmarked:
            return languages[0]
        sources = (settings.source for settings in self._configuration.above(self._home))
        named = next((tag_of(match[1]) for match in map(_DEFAULT_LANGUAGE.search, sources) if match), "")
        return max(languages, key=lambda one: (one.tag == named, code_of(one.tag) == ENGLISH_TAG, len(one.files)))


def _pair_by_identity(language: _Language, default: _Language) -> dict[str, str]:
    """Return the default language's page for each translation whose own path is translated too."""
    own = {page: entry for page, entry in language.files.items() if page not in default.files}
    if not own:
        return {}
    free = {page: entry for page, entry in default.files.items() if page not in language.files}
    pairs: dict[str, str] = {}
    for kind in (0, 1):  # A declared key is better evidence than a skeleton.
        originals = _by_identity(free, kind)
        for identity, page in _by_identity(own, kind).items():
            if identity in originals:
                pairs[page] = originals[identity]
                del own[page], free[originals[identity]]
    return pairs


def _by_identity(files: Mapping[str, IndexedFile], kind: int) -> dict[str, str]:
    """Map each identity of one kind to its page, if only one page has it."""
    pages: dict[str, str] = {}
    for page, entry in files.items():
        identity = entry.identities.partition(" ")[2 * kind]
        pages[identity] = "" if identity in pages else page
    return {identity: page for identity, page in pages.items() if identity and page}
