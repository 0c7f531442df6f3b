"""Weigh the sections against a change, and say which it has likely made untrue.

A section ranks by its links to the changed files, and by the words that it shares with the changed lines. It is
*likely* only on stronger evidence: see `_is_likely`.
"""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.git import git
from context_mcp.core.workspace import Workspace
from context_mcp.features.impact.change import ChangedFile, ChangeRequest, read_change
from context_mcp.routing.code_links import (
    CodeLink,
    SectionName,
    SourceFile,
    find_links,
    has_common_stem,
    section_name,
    weigh_mentions,
    without_tests,
)
from context_mcp.routing.common_words import is_common_word
from context_mcp.routing.query import rarity
from context_mcp.tree import code_names
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_document, is_test
from context_mcp.tree.formats import DOCUMENT_SUFFIXES
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.index.mentions import MentionIndex
from context_mcp.tree.index.records import IndexedFile, SectionRecord
from context_mcp.tree.live import LiveTree
from context_mcp.tree.parsing.document import parse, section_id
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

MOST_SECTIONS = 10
_MOST_LIKELY_BY_RANK = 3  # Below this place, only a removed name makes a section likely.
_CANDIDATES = 60
_MOST_TERMS = 32
_DEMOTED = 0.45
_NEVER_UNTRUE = ("archived", "superseded", "changelog", "fixture")  # These describe the past, or nothing.
_LIKELY_MATCH = 2.4  # Of the words' BM25 score times the root of the co-change's weight.
_LEAST_SHARE = 0.35  # Of the best score. A weaker section is not listed.
_LEAST_REDEFINED_WEIGHT = 0.3  # Of a mention. A name that many sections use says little about any of them.
# Any change shares these with any example of code.
_KEYWORDS = frozenset(analyse("async await const def elif fn func impl let mut nil null pub self str var void").split())
_MOST_SEARCHED = 20  # Names that are looked for in the rest of the code.
_CONSTANT = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b")  # Such as an environment variable.
_COMMENTS_AND_STRINGS = re.compile(r"(?:///?|#(?!\[)|^\s*\*)(.*)|\"([^\"\n]{8,})\"", re.M)


@dataclass
class Affected:
    """A section that the change may have made untrue."""

    entry: IndexedFile
    section: SectionRecord
    link: CodeLink
    removed: list[str] = field(default_factory=list)  # What it names, and the change takes out of the code.
    redefined: list[str] = field(default_factory=list)  # What it names, and the change defines anew.
    dropped: list[str] = field(default_factory=list)  # What it names, and only code outside the change still has.
    shared_words: list[str] = field(default_factory=list)
    prose_match: float = 0.0  # BM25, against the changed comments and strings.
    score: float = 0.0
    likely: bool = False
    updated: bool = False  # Whether the change edits this section too.

    @property
    def id(self) -> str:
        """The section's id, for `page`."""
        return section_id(self.entry.path, self.section.anchor)

    @property
    def why(self) -> list[str]:
        """The evidence, in a few words each."""
        found = [f"names `{name}`, which this change removes" for name in self.removed[:2]]
        found += [f"names `{name}`, whose definition changes" for name in self.redefined[:2]]
        found += [f"names `{name}`, which the changed files no longer have" for name in self.dropped[:2]]
        found += [reason for reason in self.link.reasons() if not (found and reason.startswith("names `"))]
        if self.shared_words:
            found.append(f"shares words with the change: {', '.join(self.shared_words[:3])}")
        return found[:3]

    def as_json(self) -> dict[str, Any]:
        """Return the section as `impact --json` prints it."""
        return {
            "id": self.id,
            "path": self.entry.path,
            "lines": [self.section.first_line, self.section.last_line],
            "likely": self.likely,
            "updated": self.updated,
            "why": self.why,
        }


def find_impact(
    workspace: Workspace, request: ChangeRequest, *, workdir: str = "", wait: bool = True
) -> list[Affected]:
    """Return up to ten sections that a change may have made untrue, best first.

    Args:
        workspace: The repository.
        request: Which change is meant.
        workdir: A folder in the worktree that holds the change, if that is not the root's.
        wait: Read git's history up to HEAD first. A hook cannot wait for that.
    """
    live = workspace.live(workdir)
    live_history = workspace.history(live.root)
    if wait:
        live_history.wait()
    changed = read_change(live.listing(), request)
    # A file that was asked about by name counts even if it is unchanged.
    meant = changed if request.files else [file for file in changed if file.before != file.after]
    code = {file.path: file for file in meant if not is_document(file.path)}
    files = [code[path] for path in without_tests(list(code))]
    if not files:
        return []
    with live_history.read() as (history, _):

        def assess(tree: Tree) -> list[Affected]:
            sources = [SourceFile(file.path, f"{file.before}\n{file.after}") for file in files]
            links = find_links(tree.root, live.index.folder, history, sources)
            return _assess(tree.current, live.index.folder, files, links)

        found = live.read(assess, sweep=True)
    _mark_updated(found, live, request, changed)
    return found


def _mark_updated(
    found: list[Affected], live: LiveTree, request: ChangeRequest, changed: Iterable[ChangedFile]
) -> None:
    """Set `updated` on each section that the change edits too."""
    documents = {file.path: file for file in changed if is_document(file.path)}
    if request.files:  # The documents may have been updated even though they were not named.
        paths = list({affected.entry.path: None for affected in found})
        with suppress(UsageError):
            documents = {
                file.path: file for file in read_change(live.listing(), request._replace(files=paths)) if file.before
            }
    for affected in found:
        document = documents.get(affected.entry.path)
        affected.updated = document is not None and _edits(
            document, affected.section.anchor, live.scope.front_matter_bytes
        )


def _assess(
    tree: Tree, index_folder: str, files: list[ChangedFile], links: dict[SectionName, CodeLink]
) -> list[Affected]:
    added = "\n".join(file.added for file in files if not is_test(file.path))
    removed = "\n".join(file.removed for file in files if not is_test(file.path))
    code_terms = _changed_terms(tree, added, removed)
    prose_terms = _changed_terms(tree, _prose_in(added), _prose_in(removed))
    gone, redefined = _changed_names(tree, index_folder, files, removed)

    best_linked = sorted(links, key=lambda name: -links[name].strength)[:_CANDIDATES]
    found = _candidates(tree, [code_terms, prose_terms], [*gone, *redefined, *best_linked], links)
    _note_lost_constants(tree, found, files, removed)
    code_matches = [_match(tree, affected.section, code_terms) for affected in found]
    prose_matches = [_match(tree, affected.section, prose_terms) for affected in found]
    code_unit = max((sum(match.values()) for match in code_matches), default=0.0) or 1.0
    prose_unit = max((sum(match.values()) for match in prose_matches), default=0.0) or 1.0
    spellings = {
        analyse(word).strip(): word.lower() for word in re.findall(r"[A-Za-z][a-z]{2,}", f"{removed} {added}"[:100_000])
    }
    for affected, code_match, prose_match in zip(found, code_matches, prose_matches, strict=True):
        name = section_name(affected.entry.path, affected.section.anchor)
        affected.removed = list(dict.fromkeys([*gone.get(name, []), *affected.removed]))
        affected.redefined = redefined.get(name, [])
        affected.prose_match = sum(prose_match.values())
        best_terms = sorted(code_match, key=code_match.__getitem__, reverse=True)
        affected.shared_words = [spellings[term] for term in best_terms if term in spellings]
        affected.score = (
            sum(code_match.values()) / code_unit
            + 0.25 * affected.prose_match / prose_unit
            + 0.5 * affected.link.strength
            + (1.5 if affected.removed else 0.0)
            + (0.3 if affected.redefined else 0.0)
        )
        if affected.entry.demotion_reason:
            affected.score *= _DEMOTED
    found.sort(key=lambda affected: (-affected.score, affected.id))
    found = [affected for affected in found[:MOST_SECTIONS] if affected.why]
    for place, affected in enumerate(found):
        affected.likely = _is_likely(affected, place)
    return [affected for affected in found if affected.likely or affected.score >= _LEAST_SHARE * found[0].score]


def _is_likely(affected: Affected, place: int) -> bool:
    """Return whether the evidence is strong enough to ask someone to look."""
    if affected.removed:
        return True
    if place >= _MOST_LIKELY_BY_RANK or affected.entry.demotion_reason:
        return False
    link = affected.link
    is_habit = any(found.commits >= 3 and found.commits * 2 >= found.file_commits for found in link.co_changes)
    says_the_same = math.sqrt(link.co_change) * affected.prose_match >= _LIKELY_MATCH
    return bool(affected.redefined) or is_habit or says_the_same


def _prose_in(code: str) -> str:
    return " ".join(comment + string for comment, string in _COMMENTS_AND_STRINGS.findall(code))


def _changed_terms(tree: Tree, added: str, removed: str) -> dict[str, float]:
    """Return the terms that say most about a change, each with its value. One that is on both sides says little."""
    came, went = Counter(analyse(added).split()), Counter(analyse(removed).split())
    counts = {term: abs(came[term] - went[term]) + 0.3 * min(came[term], went[term]) for term in came | went}
    values = {}
    for term in sorted(counts, key=lambda term: -counts[term])[:80]:
        sections = tree.view.searcher.frequency(term) if len(term) > 1 and not term.isdigit() else 0
        if sections and term not in _KEYWORDS:
            weight = math.log1p(counts[term]) * (0.5 if is_common_word(term) else 1)
            values[term] = weight * rarity(min(sections, tree.section_count), tree.section_count)
    return dict(sorted(values.items(), key=lambda item: -item[1])[:_MOST_TERMS])


def _match(tree: Tree, section: SectionRecord, terms: dict[str, float]) -> dict[str, float]:
    """Return what each of the terms gives to a section's BM25 score."""
    counts = Counter(f"{section.heading * 2}{section.body}".split())
    usual = max(1.0, tree.term_count / tree.section_count)
    saturation = 1.5 * (0.35 + 0.65 * max(section.body.count(" "), usual / 3) / usual)
    return {term: value * counts[term] / (counts[term] + saturation) for term, value in terms.items() if counts[term]}


def _changed_names(
    tree: Tree, index_folder: str, files: list[ChangedFile], removed_lines: str
) -> tuple[dict[SectionName, list[str]], dict[SectionName, list[str]]]:
    """Return, by section, the names and paths that the change removes, and the names whose definitions it changes."""
    still_there = {key for file in files for key in code_names.names_in_code(file.after)}
    still_there |= {key for file in files for key in code_names.names_defined(file.after)}
    defined = code_names.names_defined(removed_lines)
    deleted = {f"/{file.path}" for file in files if file.before and not file.after}
    ends = {path[at:] for path in deleted for at, character in enumerate(path) if character == "/"}
    gone: dict[SectionName, list[str]] = defaultdict(list)
    redefined: dict[SectionName, list[str]] = defaultdict(list)
    with suppress(sqlite3.Error), closing(MentionIndex(index_folder)) as index:
        mentions = index.mentions([*defined, *ends])
        keys = {mention.key for mention in mentions} - still_there
        gone_keys = {
            key for key in sorted(keys)[:_MOST_SEARCHED] if not _is_elsewhere(tree, key, defined.get(key, ""), files)
        }
        for weight, mention in weigh_mentions(mentions):
            name = section_name(mention.path, mention.anchor)
            # A bare name such as `server.ts` is as often an example as a reference.
            is_bare_name = mention.key.rfind("/") == 0 and mention.key not in deleted
            if mention.key in gone_keys and not (is_bare_name and has_common_stem(mention.key)):
                gone[name].append(mention.written)
            elif mention.key in still_there and weight >= _LEAST_REDEFINED_WEIGHT:
                redefined[name].append(mention.written)
    return gone, redefined


def _note_lost_constants(tree: Tree, found: list[Affected], files: list[ChangedFile], removed_lines: str) -> None:
    """Add to each section the constants that it names and the changed files have lost, as `removed` or `dropped`.

    The index knows only the names in code spans, and code has many ways to define a variable. But a name such as
    `CACHE_TTL` is no ordinary word, so it is looked for in the plain text of both.
    """
    kept = {name for file in files for name in _CONSTANT.findall(file.after)}
    lost = set(_CONSTANT.findall(removed_lines)) - kept
    if not lost:
        return
    lines: dict[str, list[str]] = defaultdict(list)
    for path in {affected.entry.path for affected in found}:
        with suppress(ContextError):
            lines[path] = read_text(tree.root, path, tree.listing.scope.document_bytes).split("\n")
    naming: dict[str, list[Affected]] = defaultdict(list)
    for affected in found:
        own_lines = lines[affected.entry.path][affected.section.first_line - 1 : affected.section.last_line]
        for name in lost.intersection(_CONSTANT.findall("\n".join(own_lines))):
            naming[name].append(affected)
    for name in sorted(naming)[:_MOST_SEARCHED]:
        is_elsewhere = _is_elsewhere(tree, code_names.key_of(name), name, files)
        for affected in naming[name]:
            (affected.dropped if is_elsewhere else affected.removed).append(name)


def _is_elsewhere(tree: Tree, key: str, name: str, files: list[ChangedFile]) -> bool:
    """Return whether the code outside the change still has this path or this name."""
    if key.startswith("/"):
        return any(path not in {file.path for file in files} for path in tree.resolver.ending_with(key[1:]))
    left_out = [f":(exclude,icase)*{suffix}" for suffix in DOCUMENT_SUFFIXES]
    left_out += (f":(exclude,literal){file.path}" for file in files)
    holders = git(tree.root, "grep", "--cached", "--no-textconv", "-lwIFz", "-e", name, "--", ".", *left_out) or ""
    return any(not is_test(path) for path in holders.split("\0") if path)


def _candidates(
    tree: Tree, queries: Sequence[dict[str, float]], names: Iterable[SectionName], links: dict[SectionName, CodeLink]
) -> list[Affected]:
    """Return the named sections, and those that match the queries best, but for any that cannot become untrue."""
    ids = tree.section_ids(names)
    for terms in filter(None, queries):
        ids += tree.view.searcher.best("section", dict.fromkeys(terms, 1.0), _CANDIDATES)
    found = []
    for row_id, section in tree.view.catalog.sections(ids).items():
        entry = tree.by_id.get(file_of(row_id))
        if not entry or not is_document(entry.path) or entry.private:
            continue
        # An old version's page is in the tree if the current version has no page of that name.
        if entry.demotion_reason not in _NEVER_UNTRUE and not tree.editions.is_other_version(entry.path):
            found.append(Affected(entry, section, links.get(section_name(entry.path, section.anchor)) or CodeLink()))
    return found


def _edits(document: ChangedFile, anchor: str, front_matter_bytes: int) -> bool:
    """Return whether a change to a document alters the words of one section, in any of its parts."""

    def words(text: str) -> list[str]:
        parsed = parse(document.path, text, front_matter_bytes)
        parts = (part for part in parsed.sections if part.anchor.partition("~")[0] == anchor.partition("~")[0])
        return "".join(map(parsed.source, parts)).split()

    return words(document.before) != words(document.after)
