"""Recognise the versions of a set of pages: folders such as `v3.5`, `2.x` or `next`, and which of them is current.

Such folders are versions only if their pages say much the same. Release notes and the parts of an API do not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from context_mcp.tree.conventions import folder_of, is_index, name_of, stem_of
from context_mcp.tree.editions.layout import Configuration, Folders, beneath

UNMARKED = "current"  # The name of the version whose folder has none.

_NUMBERED = re.compile(
    r"(?i)(?P<prefix>v|ver(?:sion)?[-_ ]?v?|release[-_]v?)?(?P<numbers>\d{1,4}(?:[._]\d{1,4}){0,3})"
    r"(?P<series>\.?x(?:\.x)?)?"
    r"(?P<early>[-_.]?(?:alpha|beta|rc|dev|pre|preview|next|snapshot)[-_.]?\d{0,3})?"
)
_RELEASED_NAMES = ("stable", "latest", "current")  # The likeliest to be the stable version first.
_UNRELEASED_NAMES = ("next", "dev", "devel", "develop", "main", "master", "nightly", "unreleased", "edge", "canary")
_DOCUSAURUS = re.compile(r"(?:(.+)_)?versioned_docs")
_CONTAINER = re.compile(r"(?i)_?(?:versions?|versioned|archived?|archives|(?:old|previous)(?:[-_]versions)?)")
# Each of these folders describes one release, however alike they read.
_BY_RELEASE = re.compile(
    r"(?i)releases?|(?:release[-_ ]?)?notes|change-?logs?|changes|news|whats[-_]?new|migrat\w+|upgrad\w+"
)
_NAMES_STABLE = re.compile(
    r"(?i)stable|latest|(?:current|default|last)[-_]?(?:docs?[-_]?)?(?:version|release)|^current$"
)
_MOST_PAGES_COMPARED = 5
_ALIKE = 0.3  # The share of their words that two versions of a page have in common, at least.
_VERY_ALIKE = 0.6  # The same, where the folders are as often different things: two APIs, or a guide for developers.
_MAY_BE_A_SUBJECT = re.compile(r"(?i)v\d+(?:(?:alpha|beta)\d*)?|dev\w*|main|master|edge|canary")
_MOST_SETTINGS = 20_000


class Version(NamedTuple):
    """One version of a set of pages."""

    name: str  # As its folder has it, without `version-`.
    numbers: tuple[int, ...]  # Empty for a name such as `next`.
    is_unreleased: bool
    place: int = 0  # In order of preference: 0 for the current one, then older ones, then unreleased ones.
    home: str = ""  # The same for all versions of the set.


class Versioned(NamedTuple):
    """One file's part in a set of versioned pages."""

    page: str  # The path that it would have with no version in it. Its counterparts have the same.
    version: Version


class Likeness(NamedTuple):
    """How alike two files are."""

    shared_words: float  # The share of their words that both have.
    is_same_title: bool


Compare = Callable[[str, str], Likeness]  # Takes two paths.
_Pages = dict[str, str]  # From a path inside a version's folder to the path from the root.


def version_named(name: str) -> Version | None:
    """Return the version that a folder's name may stand for, or None. A bare number is a year or a chapter."""
    bare = name.removeprefix("version-")
    if bare.lower() in _RELEASED_NAMES or bare.lower() in _UNRELEASED_NAMES:
        return Version(bare, (), bare.lower() in _UNRELEASED_NAMES)
    match = _NUMBERED.fullmatch(name)
    if match is None or not (match["prefix"] or match["series"] or "." in match["numbers"]):
        return None
    return Version(bare, tuple(map(int, re.split("[._]", match["numbers"]))), bool(match["early"]))


def find_versions(
    folders: Folders, links: Mapping[str, str], configuration: Configuration, compare: Compare
) -> dict[str, Versioned]:
    """Return each path in `folders` that belongs to one of several versions. `links` are the symbolic links."""
    by_parent: dict[str, dict[Version, _Pages]] = defaultdict(dict)
    for folder in sorted(folders.all):
        parent, name = folder_of(folder), name_of(folder)
        version = version_named(name)
        if version is None and _DOCUSAURUS.fullmatch(name_of(parent)):
            version = Version(name.removeprefix("version-"), (), False)
        if version and not _BY_RELEASE.fullmatch(name_of(parent)):
            by_parent[parent][version] = {page: f"{folder}/{page}" for page in folders.holding(folder)}
    found: dict[str, Versioned] = {}
    for parent in sorted(by_parent, key=len):
        versions = by_parent[parent]
        if any(path in found for pages in versions.values() for path in pages.values()):
            continue  # Such as `api/v1` inside a version.
        docusaurus = _DOCUSAURUS.fullmatch(name_of(parent))
        home, unmarked = _unmarked_version(parent, versions, folders)
        by_age = _newest_first(versions)
        is_unmarked_one = bool(unmarked) and (
            docusaurus or any(_are_alike(unmarked, versions[one], parent, one, compare) for one in by_age)
        )
        are_versions = (docusaurus and len(by_age) > 1) or any(
            _are_alike(versions[new], versions[old], parent, old, compare) for new, old in pairwise(by_age)
        )
        if is_unmarked_one:
            versions.setdefault(Version(UNMARKED, (), False), unmarked)
        elif not are_versions or all(version.is_unreleased and not version.numbers for version in versions):
            continue  # `dev` and `canary` alone are environments.
        # Docusaurus calls its working copy current, and that is the one which describes the code beside it.
        stable = None if docusaurus and unmarked else _stable(parent, list(versions), links, configuration)
        found |= _versioned(home, versions, stable)
    return found


def _newest_first(versions: Mapping[Version, _Pages]) -> list[Version]:
    return sorted(versions, key=lambda version: (not version.numbers, version.numbers), reverse=True)


def _unmarked_version(parent: str, versions: Mapping[Version, _Pages], folders: Folders) -> tuple[str, _Pages]:
    """Return the folder that the versions are copies of, and its own pages if it has a fair part of theirs."""
    newest = versions[_newest_first(versions)[0]]
    docusaurus = _DOCUSAURUS.fullmatch(name_of(parent))
    home = parent
    if docusaurus or _CONTAINER.fullmatch(name_of(parent)):
        home = folders.original_of(parent, list(newest), (docusaurus and docusaurus[1]) or "docs")
    marked = {path for pages in versions.values() for path in pages.values()}
    pages = {page: path for page in folders.holding(home) if (path := beneath(home, page)) not in marked}
    shared = [page for page in pages.keys() & newest.keys() if docusaurus or not is_index(page)]
    return home, pages if shared and (docusaurus or len(shared) * 3 >= len(newest)) else {}


def _are_alike(one: _Pages, other: _Pages, parent: str, version: Version, compare: Compare) -> bool:
    """Return whether two folders in `parent` share pages that say much the same. `other` is that of `version`."""
    shared = sorted(page for page in one.keys() & other.keys() if not _BY_RELEASE.fullmatch(stem_of(page)))
    if not shared or len(shared) * 3 < min(len(one), len(other)):
        return False
    sample = shared[:: len(shared) // (_MOST_PAGES_COMPARED + 1) + 1]
    likenesses = [compare(one[page], other[page]) for page in sample]
    if _MAY_BE_A_SUBJECT.fullmatch(version.name) or name_of(parent).lower() in ("api", "apis"):
        alike = sum(likeness.shared_words >= _VERY_ALIKE for likeness in likenesses)
    else:
        alike = sum(likeness.shared_words >= _ALIKE or likeness.is_same_title for likeness in likenesses)
    return alike * 2 >= len(sample)


def _stable(
    parent: str, versions: list[Version], links: Mapping[str, str], configuration: Configuration
) -> Version | None:
    """Return the version that the site's configuration, or a link such as `stable`, names as the stable one."""
    stated = [name for settings in configuration.above(parent) for name in _stated_versions(settings.data)]
    linked = (links.get(beneath(parent, name), "") for name in _RELEASED_NAMES)
    for name in (*stated, *map(name_of, filter(None, linked))):
        named = version_named(name) or version_named(f"v{name}")
        numbers = named.numbers if named else ()
        for version in sorted(versions, key=lambda version: version.numbers, reverse=True):
            if version.name == name or (version.numbers and numbers[: len(version.numbers)] == version.numbers):
                return version
    if not all(version.numbers or version.is_unreleased for version in versions):
        return None
    # A version that the site's menu does not offer yet is unreleased.
    offered = {name for settings in configuration.above(parent) for name in _listed_versions(settings.data)}
    listed = [version for version in versions if version.name in offered and not version.is_unreleased]
    return max(listed, key=lambda version: version.numbers) if len(listed) > 1 else None


def _tables_in(data: Any) -> Iterator[dict[Any, Any]]:
    """Yield each table of a configuration, the outermost first."""
    pending = [data]
    for value in pending:  # The list grows, up to a limit since YAML's aliases can make it endless.
        if len(pending) > _MOST_SETTINGS:
            return
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            yield value


def _stated_versions(data: Any) -> Iterator[str]:
    """Yield the value of each key such as `latest_version`, and the version of each table that is marked as default."""
    for table in _tables_in(data):
        for key, value in table.items():
            names_stable = _NAMES_STABLE.search(str(key)) is not None
            is_marked = (value is True or value == "true") and (names_stable or key in ("default", "preferred"))
            has_alias = key == "aliases" and isinstance(value, list) and ("stable" in value or "latest" in value)
            if is_marked or has_alias:
                yield from (table[name] for name in ("version", "name") if isinstance(table.get(name), str))
            elif names_stable and isinstance(value, str | float):
                yield str(value)


def _listed_versions(data: Any) -> Iterator[str]:
    """Yield the names in the lists under a key `versions`, and each value of a key `version`."""
    for table in _tables_in(data):
        listed = table.get("versions")
        lists = listed.values() if isinstance(listed, dict) else [listed]
        names = [table.get("version"), *(name for one in lists if isinstance(one, list) for name in one)]
        yield from (name for name in names if isinstance(name, str))


def _versioned(home: str, versions: Mapping[Version, _Pages], stable: Version | None) -> dict[str, Versioned]:
    """Put the versions in order of preference, and give each of their files its page."""

    def is_unreleased(version: Version) -> bool:
        return version != stable and (
            version.is_unreleased or bool(stable and stable.numbers and version.numbers > stable.numbers)
        )

    def preference(version: Version) -> tuple[bool, bool, int, tuple[int, ...]]:
        name = version.name.lower()
        by_name = len(_RELEASED_NAMES) - _RELEASED_NAMES.index(name) if name in _RELEASED_NAMES else 0
        return version == stable, not is_unreleased(version), by_name, version.numbers

    ordered = sorted(versions, key=preference, reverse=True)
    found = {}
    for place, version in enumerate(ordered):
        placed = version._replace(is_unreleased=is_unreleased(version), place=place, home=home)
        moved = _moved_pages(versions[version], versions[ordered[0]])
        for page, path in versions[version].items():
            found[path] = Versioned(beneath(home, moved.get(page, page)), placed)
    return found


def _moved_pages(pages: _Pages, current: _Pages) -> dict[str, str]:
    """Return where the current version has each page that was only moved, which its name shows if that is unique."""

    def by_name(own: _Pages, other: _Pages) -> dict[str, str]:
        names = {
            page: name_of(page).lower().replace("_", "-") for page in own if page not in other and not is_index(page)
        }
        uses = Counter(names.values())
        return {name: page for page, name in names.items() if uses[name] == 1}

    arrived = by_name(current, pages)
    return {page: arrived[name] for name, page in by_name(pages, current).items() if name in arrived}
