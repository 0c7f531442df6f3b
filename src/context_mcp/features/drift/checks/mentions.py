"""Judge the paths that a document only mentions: in code spans, in prose, or in a drawn tree.

Most such paths that lead nowhere are not drift. They are examples, or belong to some other project.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from context_mcp.features.drift.check_context import CheckContext, ResolvedReference
from context_mcp.features.drift.checks import examples
from context_mcp.features.drift.checks.severity import SiblingEntries, has_extension, is_hypothetical
from context_mcp.features.drift.finding import Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, name_of, stem_of
from context_mcp.tree.parsing import list_items
from context_mcp.tree.parsing.references import Reference

# Any project has these, so they do not show that a drawing is of this one.
_IN_ANY_PROJECT = frozenset(
    "readme license index main package tsconfig pyproject cargo config src lib docs test tests public scripts assets"
    " .gitignore .github".split()
)
_MARKED = re.compile(r"\b(?:optional|required)\b", re.I)
_INTRODUCTION_LINES = 3


class Mentions:
    """Judges the mentions in the document `source`."""

    def __init__(self, context: CheckContext, source: str) -> None:
        self._context = context
        self._source = source
        self._supposed_drawings: dict[int, bool] = {}  # By the first line of the code block.

    @cached_property
    def siblings(self) -> SiblingEntries:
        """The document's entries."""
        return SiblingEntries(self._context.links(self._source))

    @cached_property
    def _lines(self) -> list[str]:
        return self._context.text(self._source).split("\n")

    def line_of(self, reference: Reference) -> str:
        """Return the text of a reference's line."""
        return self._lines[reference.line - 1] if 0 < reference.line <= len(self._lines) else ""

    def severity(self, reference: Reference, path: str, *, existed: bool, has_folder: bool) -> Severity | None:
        """Return the severity of a mention that leads nowhere, or None if it is no drift.

        Args:
            reference: The mention.
            path: The path that it spells.
            existed: Whether git saw the file deleted or renamed.
            has_folder: Whether the path leads into a folder that exists.
        """
        if path.startswith(("/", "@")) or not (has_extension(path) or path.endswith("/") or existed):
            return None
        if self.is_example(reference) or (examples.is_stand_in(path) and not existed):
            return None
        if self._context.tree.editions.is_secondary(self._source):
            return None  # An old version names old files, and a translation's examples cannot be told from the rest.
        line = self.line_of(reference)
        if reference.form == "tree" and "/" not in path.rstrip("/") and line[:1].isalnum() and path.endswith("/"):
            return None  # A drawing's top line is the project's own name.
        source, siblings = self._source, self.siblings
        if not self._means_its_paths:
            return "warning" if existed and siblings.mostly_resolve(reference) else None
        is_document = conventions.names_document(path)
        is_entry = siblings.is_subject(reference) and reference.entry != "tree"
        is_listed_document = is_entry and is_document
        if reference.form != "tree" and not is_listed_document and self._context.tree.resolver.ending_with(path):
            return None  # Several files have this name, and it may mean any of them.
        if reference.entry == "arrow" and not (is_document or existed or "/" in path):
            return "note"  # Advice on where something goes, which holds whether or not the file is there yet.
        is_declared = conventions.is_strict_index(source) or (
            reference.routing and is_document and conventions.is_router(source)
        )
        # A path into a folder that never was is about some other project.
        is_here = has_folder or existed or "/" not in path.strip("./")
        is_among_real_files = is_here and siblings.mostly_resolve(reference)
        if (is_listed_document or (is_entry and existed)) and (is_declared or is_among_real_files):
            return "error"
        if existed and (reference.entry or not is_hypothetical(line)):
            return "warning"
        if is_hypothetical(line):
            return None
        if is_among_real_files or (is_entry and is_declared):
            return "warning"
        if has_folder and is_document and conventions.is_router(source):
            return "warning"
        return "note" if reference.form != "tree" and (is_document or has_folder) else None

    def is_example(self, reference: Reference) -> bool:
        """Whether a mention plainly illustrates something, or lies in a drawing of a supposed project."""
        if reference.form in ("tree", "diagram"):
            return self._is_in_supposed_drawing(reference.line)
        return examples.is_illustration(self.line_of(reference), reference.target)

    def may_be_example(self, reference: Reference) -> bool:
        """Whether there is any sign that a reference, of any form, is an example."""
        line = self.line_of(reference)
        if reference.form not in ("code", "plain"):
            return examples.shows_how_to_link(line, reference.target)
        return examples.may_be_illustration(line, reference.target) or reference.line in self._listed_as_examples

    @cached_property
    def _means_its_paths(self) -> bool:
        """Whether the document's job is to point at files. An essay named `routing.md` has no routes to show it."""
        source = self._source
        if stem_of(source) in ("index", "_index") and self._context.tree.resolver.sites.of(source):
            return False  # A site gives this name to ordinary pages, which speak of the reader's files.
        if conventions.is_rule(source) or conventions.is_manifest(source) or conventions.is_index(source):
            return True
        if not conventions.is_router(source):
            return False
        if source.lower() in conventions.ENTRY_FILES or stem_of(source).isupper():
            return True
        return any(reference.routing and target for reference, target in self._context.links(source))

    @cached_property
    def _listed_as_examples(self) -> set[int]:
        """The lines of the lists, tables and code blocks whose introduction calls them examples."""
        found = set()
        in_blocks = {line for block in self._blocks for line in block}
        is_example = False
        for number, line in enumerate(self._lines, 1):
            if number in in_blocks or list_items.ITEM.match(line) or line.startswith((" ", "\t", "|")):
                if is_example:
                    found.add(number)
            elif line.strip():
                is_example = examples.introduces_example(line)
        return found

    @cached_property
    def _blocks(self) -> list[range]:
        """The lines of each code block, in order."""
        verbatim = self._context.document(self._source).outline.verbatim
        blocks = (range(block.first_line, block.last_line + 1) for block in verbatim)
        return sorted(blocks, key=lambda block: block.start)

    def _block_at(self, line: int) -> int:
        """Return the first line of the code block that holds `line`."""
        position = bisect_right(self._blocks, line, key=lambda block: block.start)
        return self._blocks[position - 1].start if position else line

    @cached_property
    def _drawings(self) -> dict[int, list[ResolvedReference]]:
        """The names in each drawn tree, by the first line of its code block."""
        drawings = defaultdict(list)
        for reference, target in self._context.links(self._source):
            if reference.form == "tree":
                drawings[self._block_at(reference.line)].append((reference, target))
        return drawings

    def _is_in_supposed_drawing(self, line: int) -> bool:
        start = self._block_at(line)
        if start not in self._supposed_drawings:
            self._supposed_drawings[start] = self._is_supposed(start)
        return self._supposed_drawings[start]

    def _is_supposed(self, start: int) -> bool:
        """Whether the drawing that starts on this line is of an imagined project, or is a template."""
        above = [line for line in self._lines[max(0, start - 2 - _INTRODUCTION_LINES) : start - 1] if line.strip()]
        heading = max((at for at, line in enumerate(above) if line.startswith("#")), default=0)
        if examples.introduces_example(" ".join(above[heading:])):
            return True
        drawn = self._drawings.get(start, [])
        if not drawn:
            return False
        top, top_target = drawn[0]
        if top_target or not all(reference.target.startswith(top.target) for reference, _ in drawn):
            return False
        # The top folder is not there, so it is either the project's own name or a stand-in.
        if examples.is_stand_in(top.target) or any(_is_sample(reference) for reference, found in drawn if not found):
            return True
        if not folder_of(self._source):
            return False
        real = (target.path for _, target in drawn if target and target.exact)
        return sum(name_of(stem_of(path)).lower() not in _IN_ANY_PROJECT for path in real) < 2


def _is_sample(drawn: Reference) -> bool:
    """Whether a name in a drawing is made up, or is marked as a template's are."""
    return stem_of(drawn.target).lower() in ("example", "sample") or _MARKED.search(drawn.about) is not None
