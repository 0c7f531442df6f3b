"""Find the sections that describe some source files, with no set-up.

The evidence is of three kinds: git's history shows what changed together; a section names a file, its folder, or
something that it defines; and a file's comments cite a document. `route`, `impact` and the hooks all start here.
Hooks do so on a tool event, so this module imports nothing heavy.
"""

import glob
import math
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from context_mcp.base.plurals import counted
from context_mcp.tree import code_names
from context_mcp.tree.conventions import folder_of, folders_above, is_test, name_of, stem_of
from context_mcp.tree.history.database import HistoryDatabase, SectionEdit
from context_mcp.tree.index.mentions import Mention, MentionIndex

SectionName = tuple[str, str]  # A document's path, and an anchor without the `~2` of a later part.

MOST_FILES = 50
LARGEST_SOURCE_BYTES = 1_000_000
_HALF_LIFE_SECONDS = 150 * 86_400
_MOST_DEFINED_NAMES = 2000
# Each kind of evidence is measured against the best of its kind, or against this if even the best is weaker.
_FAIR_CO_CHANGE = 0.02
_FAIR_NEIGHBOURS = 0.05
_FAIR_NAMES = 0.3
# Many packages have a file of this name, so the name alone does not say which is meant.
_COMMON_STEMS = frozenset(
    "__init__ __main__ app cli client common config constants core error errors helpers index lib main mod models "
    "package schema server settings setup types util utils".split()
)


class SourceFile(NamedTuple):
    """A file to find the sections for."""

    path: str
    text: str  # Empty if it does not exist, or may not be read.


class CoChange(NamedTuple):
    """How often a section changed together with one file."""

    weight: float  # Old commits, large ones, and files that change with everything count for less.
    path: str
    commits: int
    file_commits: int  # All that changed the file.


class CodeLink:
    """The evidence that one section describes some files."""

    def __init__(self) -> None:
        self.cited_by = ""  # A file whose comments cite the section, or its document.
        self.named_path = ""  # As the section writes it: one of the files, or a folder above one.
        self.path_weight = 0.0  # 1 if that is certainly the file; less for a folder, or a bare name.
        self.names: list[tuple[float, str]] = []  # What the files define and the section names, each with its weight.
        self.co_changes: list[CoChange] = []
        self.neighbours = 0.0  # The weight of its changes with other files in the same folders.
        self.strength = 0.0  # All of that together. The best link of a usual file has about 1.

    @property
    def co_change(self) -> float:
        """The weight of the section's changes with the files themselves."""
        return sum(found.weight for found in self.co_changes)

    @property
    def name_weight(self) -> float:
        """The weight of the names. One that few sections use counts most."""
        return sum(weight for weight, _ in self.names)

    def reasons(self) -> list[str]:
        """Return the evidence in a few words each, the plainest first."""
        found = []
        if self.cited_by:
            found.append(f"cited in {self.cited_by}")
        if self.named_path:
            found.append(f"names {self.named_path}")
        history = []
        if self.co_changes:
            most = max(self.co_changes)
            history.append(f"changed with {most.path} in {counted(most.commits, 'commit')}")
        names = [f"`{name}`" for _, name in sorted(self.names, reverse=True)[:2]]
        defined = [f"names {' and '.join(names)}"] if names else []
        is_habit = any(found.commits > 1 for found in self.co_changes)
        found += history + defined if is_habit else defined + history
        if not found and self.neighbours:
            found.append("changed with files in the same folder")
        return found


def without_tests(paths: Sequence[str]) -> list[str]:
    """Return the first paths that are not tests, or else the tests. They would only lead to pages on testing."""
    return ([path for path in paths if not is_test(path)] or list(paths))[:MOST_FILES]


def find_links(
    root: str, index_folder: str, history: HistoryDatabase | None, files: Sequence[SourceFile]
) -> dict[SectionName, CodeLink]:
    """Return the sections that have anything to do with these files, each with its evidence.

    The names are as history and the index last knew them, so some may no longer exist. A cache that cannot be read
    simply gives no evidence.
    """
    links: dict[SectionName, CodeLink] = defaultdict(CodeLink)
    with suppress(sqlite3.Error):
        if history:
            _add_history(links, history, [file.path for file in files])
    with suppress(sqlite3.Error), closing(MentionIndex(index_folder)) as index:
        _add_defined_names(links, index, files)
        for file in files:
            _add_paths(links, index, root, file.path)
            _add_citations(links, index, file)
        links = {name: link for name, link in links.items() if not index.is_secondary(name[0])}
    _set_strengths(links.values())
    return dict(links)


def edit_weight(edit: SectionEdit, now: int, half_life_seconds: float = _HALF_LIFE_SECONDS) -> float:
    """Return what one commit's change to a section counts for: less if it is old, or one of many."""
    recency = math.pow(0.5, max(0, now - edit.time) / half_life_seconds)
    return max(recency, 0.01) / math.sqrt(edit.sections)


def weigh_mentions(mentions: Sequence[Mention]) -> Iterable[tuple[float, Mention]]:
    """Yield each mention with its weight: less for a name that many sections use, or one among many in its section."""
    sections_with = Counter(mention.key for mention in mentions)
    for mention in mentions:
        yield 1 / sections_with[mention.key] ** 0.7 / (mention.names_in_section + 5) ** 0.25, mention


def section_name(path: str, anchor: str) -> SectionName:
    """Return the name by which links know a section, or any part of it."""
    return path, anchor.partition("~")[0]


def _add_history(links: dict[SectionName, CodeLink], history: HistoryDatabase, paths: list[str]) -> None:
    now = history.state().time
    for path in paths:
        file_commits = history.times_changed(path)
        weights: dict[SectionName, list[float]] = defaultdict(list)
        for edit in history.edits_with(path):
            weights[edit.path, edit.anchor].append(edit_weight(edit, now) / math.sqrt(edit.files))
        for name, each in weights.items():
            weight = sum(each) / math.sqrt(file_commits + 2)
            links[name].co_changes.append(CoChange(weight, path, len(each), file_commits))
    # One file stands for its folder, since the others would find nearly the same.
    for path in {folder_of(path): path for path in paths}.values():
        edits = history.edits_beside(path)
        scale = math.sqrt(len({edit.commit for edit in edits}) + 2)
        for edit in edits:
            links[edit.path, edit.anchor].neighbours += edit_weight(edit, now) / math.sqrt(edit.files) / scale


def _add_defined_names(links: dict[SectionName, CodeLink], index: MentionIndex, files: Sequence[SourceFile]) -> None:
    keys = [key for file in files for key in code_names.names_defined(file.text)][:_MOST_DEFINED_NAMES]
    for weight, mention in weigh_mentions(index.mentions(keys)):
        links[section_name(mention.path, mention.anchor)].names.append((weight, mention.written))


def _add_paths(links: dict[SectionName, CodeLink], index: MentionIndex, root: str, path: str) -> None:
    """Add the sections that name the file, or one of the two folders above it, by any end of its path."""
    targets: dict[str, tuple[int, str]] = {}
    for distance, target in enumerate([path, *folders_above(path)[:-1][:2]]):
        parts = target.split("/")[-12:]
        targets |= {"/" + "/".join(parts[first:]): (distance, target) for first in range(len(parts))}
    for mention in index.mentions(targets):
        distance, target = targets[mention.key]
        # A section that lists dozens of paths is a table of contents, and describes none of them.
        focus = min(1.0, 4 / math.sqrt(mention.names_in_section))
        weight = _certainty(root, mention, target) * focus * (1, 0.4, 0.15)[distance]
        link = links[section_name(mention.path, mention.anchor)] if weight else None
        if link and weight > link.path_weight:
            link.path_weight = weight
            link.named_path = mention.written


def has_common_stem(path: str) -> bool:
    """Return whether a file has a name that most projects use somewhere, such as `index` or `main`."""
    return stem_of(path).lower() in _COMMON_STEMS


def _certainty(root: str, mention: Mention, target: str) -> float:
    """Return how sure it is, from 0 to 1, that a path which ends like `target` means it, and not a namesake."""
    written = mention.key[1:]
    for base in folders_above(mention.path):  # A path is read from beside the document, then from further up.
        meant = f"{base}/{written}".lstrip("/")
        if meant == target:
            return 1.0
        if os.path.exists(os.path.join(root, meant)):
            return 0.0
    steps = written.count("/")
    if has_common_stem(target) or "." not in name_of(target):
        steps -= 1
    return (0.0, 0.5, 0.9)[min(steps, 1) + 1]


def _add_citations(links: dict[SectionName, CodeLink], index: MentionIndex, file: SourceFile) -> None:
    documents, decisions = code_names.citations(file.text)
    cited = []
    for written, anchor in documents[:10]:
        found = index.documents_like(f"*{glob.escape(code_names.path_key(written))}")
        nearby = [f"{base}{code_names.path_key(written)}".lstrip("/") for base in folders_above(file.path)]
        paths = [path for path in nearby if path in found][:1] or found
        if len(paths) == 1:
            cited.append((paths[0], anchor))
    for number in decisions[:10]:
        numbered = re.compile(rf"(?i)(?:adr|decision).*?(?:/|adr[-_]?)0*{number}[-_. ][^/]*$")
        paths = list(filter(numbered.search, index.documents_like(f"*[-_/0rR]{number}[-_. ]*")))
        if len(paths) == 1:
            cited.append((paths[0], ""))
    for path, anchor in cited:
        anchors = [section.anchor for section in index.sections_of(path)]
        if anchors:
            links[path, anchor if anchor in anchors else anchors[0]].cited_by = file.path


def _set_strengths(links: Iterable[CodeLink]) -> None:
    links = list(links)
    co_change_unit = max([_FAIR_CO_CHANGE, *(link.co_change for link in links)])
    neighbours_unit = max([_FAIR_NEIGHBOURS, *(link.neighbours for link in links)])
    names_unit = max([_FAIR_NAMES, *(link.name_weight for link in links)])
    for link in links:
        link.strength = (
            link.co_change / co_change_unit
            + 0.15 * link.neighbours / neighbours_unit
            + 0.3 * math.sqrt(link.name_weight / names_unit)
            + 0.7 * link.path_weight
            + (1.0 if link.cited_by else 0.0)
        )
