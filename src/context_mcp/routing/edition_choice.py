"""Decide which version and language of each page a request is for, and what to tell the caller of the others."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.routing.query import Query
from context_mcp.routing.task_language import language_of_task
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_within, name_of
from context_mcp.tree.editions.languages import CODES, code_of, is_traditional
from context_mcp.tree.editions.pages import Edition, Wanted
from context_mcp.tree.editions.versions import Version
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.languages import STOP_WORDS
from context_mcp.tree.snapshot import Tree

_LONGEST_TASK = 600  # Characters. A longer one is a pasted text, whose versions are those of other things.
_NUMBER = re.compile(
    r"(?i)(?:\b(?P<before>[\w-]++) +)??(?P<marked>\bversion[ -]+v?|\brelease +v?|\bv)?"
    r"(?<![\d.])(?:(?<![\w/=:-])|(?<=v)|(?<=version-))(?P<numbers>\d{1,4}(?:\.\d{1,4}){0,3})(?P<series>\.?x)?(?![\w/%-]|\.\w)"
    r"(?! ?(?:[kmgt]i?b|[mµn]?s|sec|second|min|minute|hour|day|percent|px|r?em|time|cpu|core)s?\b)"
)
_STARTING_POINT = ("from", "since", "than", "after", "before")  # The version that is being left.
_PLACE = ("in", "for", "on", "of", "with", "under")
# Such a task wants the number itself, wherever it is written.
_ABOUT_CHANGES = re.compile(
    r"(?i)change[dsl]|\bnew in|release notes|fixed|added|removed|introduced|upgrad|downgrad|migrat"
)
_ENDS = r"(?=\s*(?:$|[,.:;?!)]|please\b))"
_PAGES = r"(?:docs?|documentation|version|translation|page|edition|guide|readme)\b"
_LANGUAGE = r"(?:(?P<kind>traditional|simplified|brazilian) )?(?P<name>\w+)"
_NAMED_LANGUAGE = (
    re.compile(rf"(?i)\b(?:in|en|auf|em) {_LANGUAGE}{_ENDS}"),
    re.compile(rf"(?i)(?:\b(?:in the|the|in)\s|^){_LANGUAGE} {_PAGES}(?: (?:of|on|for|about)\b)?"),
    re.compile(rf"(?i)\({_LANGUAGE}\)"),
)
_MOST_LACKING_WORDS = 4
_MOST_HOLDERS = 200
_MOST_ADDED_PAGES = 5


class Choice(NamedTuple):
    """The editions that a request wants, and its task without the words that only asked for them."""

    wanted: Wanted
    task: str


class OtherEditions(NamedTuple):
    """The versions and languages in which a page exists besides the one that is served, the likeliest first."""

    versions: Sequence[str] = ()
    languages: Sequence[str] = ()


def choose(tree: Tree, task: str, within: str) -> Choice:
    """Return the editions that `within` holds, or that the task names, or else those in the task's language."""
    editions = tree.editions
    if not editions:
        return Choice(Wanted(), task)
    versions: frozenset[Version] = frozenset()
    language = ""
    if len(task) <= _LONGEST_TASK:
        versions, task = _named_versions(tree, task)
        language, task = _named_language(editions.languages, task)
    inside = [edition for path, edition in editions.by_path.items() if is_within(path, within)] if within else []
    if len(only_version := {edition.version for edition in inside}) == 1:
        versions = frozenset(filter(None, only_version))
    if len(only_language := {edition.language for edition in inside}) == 1:
        language = only_language.pop()
    elif not language:
        language = language_of_task(tree, task)
    versions = frozenset(version for version in versions if version.place)
    return Choice(Wanted(language, versions, within if inside else ""), task)


def _named_versions(tree: Tree, task: str) -> tuple[frozenset[Version], str]:
    """Return the version of each set of pages that the task asks for, and the task without that request."""
    known = tree.editions.versions
    found = [*_numbers_in(task, known, _project_words(tree)), *_names_in(task, known)] if known else []
    if not found:
        return frozenset(), task
    # A closing "in v2" is what replies suggest. Otherwise the newest is the one being moved to.
    closing = [pair for pair in found if pair[1][1] == len(task) and task.startswith("in ", pair[1][0])]
    matching, span = max(closing or found, key=lambda pair: pair[0][0].numbers)
    versions = frozenset({version.home: version for version in reversed(matching)}.values())
    return versions, task if len(found) > 1 or _ABOUT_CHANGES.search(task) else _without(task, span)


def _numbers_in(task: str, known: list[Version], project: set[str]) -> list[tuple[list[Version], tuple[int, int]]]:
    """Return the versions that each number in the task may mean, with the words to drop for it."""
    found = []
    for match in _NUMBER.finditer(task):
        before = match["before"] or ""
        numbers = tuple(map(int, match["numbers"].split(".")))
        # "Python 3.7" is the version of something else, and a bare "30" is seldom a version at all.
        starts_sentence = match.start() == 0 and before.istitle() and (match["marked"] or before.lower() in _PLACE)
        is_of_other_thing = before != before.lower() and not starts_sentence
        is_version = match["marked"] or match["series"] or len(numbers) > 1
        is_meant = before.lower() in project or (is_version and not is_of_other_thing)
        matching = [version for version in known if version.numbers and _agree(version.numbers, numbers)]
        if is_meant and matching and before.lower() not in _STARTING_POINT:
            start = match.start() if before.lower() in _PLACE or not before else match.end("before")
            is_exact = len(numbers) <= max(2, len(matching[0].numbers))  # A patch's number is worth searching for.
            found.append((matching, (start, match.end()) if is_exact else (0, 0)))
    return found


def _project_words(tree: Tree) -> set[str]:
    """Return the words that may be the project's name: the first of its folder, and of its README's title."""
    readme = tree.files.get("README.md")
    names = (name_of(tree.root), readme.title if readme else "")
    return {word for name in names for word in re.findall(r"[^\W_]+", name.lower())[:1]} - STOP_WORDS


def _agree(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return one[: len(other)] == other[: len(one)]


def _names_in(task: str, known: list[Version]) -> list[tuple[list[Version], tuple[int, int]]]:
    """Return the versions that the task calls by a word, such as "the next version" or "unreleased"."""
    by_name: dict[str, list[Version]] = {}
    for version in known:
        names = [] if version.numbers else [version.name.lower()]
        for name in (*names, *(("next", "unreleased", "upcoming", "development") if version.is_unreleased else ())):
            by_name.setdefault(name, []).append(version)
    found = []
    for name, versions in by_name.items():
        word = re.escape(name)
        phrase = rf"(?i)(?:\bin )?(?:\bthe )?\b(?:{word} (?:version|release|docs)|version {word})\b|\bin {word}{_ENDS}"
        match = re.search(phrase, task)
        if match and not (name == "development" and match[0].lower().endswith(name)):
            found.append((versions, match.span()))
    return found


def _named_language(known: list[str], task: str) -> tuple[str, str]:
    """Return the tree's language that the task asks for by name, and the task without that request."""
    for match in (match for pattern in _NAMED_LANGUAGE if known for match in pattern.finditer(task)):
        tags = [tag for tag in known if code_of(tag) == CODES.get(match["name"].lower())]
        if tags:
            is_variant = (match["kind"] or "").lower() in ("traditional", "brazilian")
            fitting = (tag for tag in tags if (is_traditional(tag) or tag == "pt-br") == is_variant)
            return next(fitting, tags[0]), _without(task, match.span())
    return "", task


def _without(task: str, span: tuple[int, int]) -> str:
    """Return the task without some of its words, unless they are all of it."""
    rest = f"{task[: span[0]].rstrip()} {task[span[1] :].lstrip()}".strip()
    return rest if re.search(r"\w", rest) else task


def holders_of_lacking_words(tree: Tree, wanted: Wanted, query: Query) -> set[str]:
    """Return the paths of unserved editions that hold a word of the task which no served one has.

    An option that was removed is described only in old versions, and a new one only where it is not yet translated.
    """
    editions = tree.editions
    lacking = [word for word in query.words if word.is_distinctive and (word.corrected or not word.sections)]
    by_page: dict[str, Edition] = {}
    for word in lacking[:_MOST_LACKING_WORDS] if editions else ():
        terms = dict.fromkeys(analyse(word.text, query.language).split() + analyse(word.text).split(), 1.0)
        for row_id in tree.view.searcher.best("section", terms, _MOST_HOLDERS):
            entry = tree.by_id.get(file_of(row_id))
            same_page = editions.of_same_page(entry.path) if entry else []
            for edition in same_page:
                if entry and tree.files[edition.path].digest == entry.digest and wanted.has_language_of(edition):
                    by_page[edition.page] = min(edition, by_page.get(edition.page, edition), key=wanted.order)
    return {edition.path for edition in list(by_page.values())[:_MOST_ADDED_PAGES]}


def other_editions(tree: Tree, path: str) -> OtherEditions:
    """Return the other versions of the page at `path`, and the other languages of its version."""
    own = tree.editions.by_path.get(path)
    if own is None:
        return OtherEditions()
    others = [edition for edition in tree.editions.of_same_page(path) if edition is not own]
    versions = {edition.version for edition in others if edition.version and edition.version != own.version}
    translations = sorted(
        (edition.is_translation, edition.language) for edition in others if edition.version == own.version
    )
    return OtherEditions(
        [version.name for version in sorted(versions, key=lambda version: version.place)],
        list(dict.fromkeys(language for _, language in translations if language not in ("", own.language))),
    )
