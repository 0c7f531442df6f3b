"""Find the root's AGENTS.md, and the place of the marked block in it."""

import os
import re

from context_mcp.base.errors import RefusedError
from context_mcp.features.init.change import between, put
from context_mcp.tree import conventions
from context_mcp.tree.editing import TextFile
from context_mcp.tree.formats import is_editable
from context_mcp.tree.parsing.document import parse
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.snapshot import Tree

BEGIN = "<!-- context-mcp:begin -->"
END = "<!-- context-mcp:end -->"

_MARKER = re.compile(r" {0,3}<!--\s*context-mcp:(begin|end)\s*-->\s*")


class EntryFile:
    """The root's AGENTS.md, opened for editing. It need not exist yet.

    Opening it raises RefusedError if the block could not be written safely, so that `init` can stop before any write.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        name = _in_any_case(tree.root, "AGENTS.md")
        self.file = TextFile.open(tree.root, name)
        self._name = name
        path = self.file.path  # This differs from the name if AGENTS.md is a link.
        if not conventions.is_document(path) or ".git" in path.lower().split("/"):
            raise RefusedError(f"{name} is a link to {path}, which is not a document. Make it a Markdown file.")
        if not is_editable(path):
            raise RefusedError(f"{name} is a link to {path}, which is not Markdown. Make it a Markdown file.")
        if any("\0" in line for line in self.file.lines):
            raise RefusedError(f"{path} is binary, or UTF-16 without a byte-order mark. Save it as UTF-8.")
        self._span = self._find(self.file.lines)
        if self._span is None and self._find([*self.file.lines, "", BEGIN, END]) is None:
            raise RefusedError(f"{path} ends inside a code block. Close its fence, and run this again.")

    def tree_without_block(self) -> Tree:
        """Return the tree without the routes that the block's own table declares.

        A new block that was built from those routes would keep every expert that the old one named.
        """
        return _MaskedTree(self._tree, self.file.path, self._span) if self._span else self._tree

    def put_block(self, block: list[str]) -> None:
        """Replace the block in memory, or append it if the file has none."""
        lines = self.file.lines
        if self._span:
            put(self.file, self._span, block)
        elif lines and lines[-1].strip():
            self.file.insert_after(len(lines), ["", *block])
        else:
            self.file.insert_after(len(lines), block)

    def notes(self) -> list[str]:
        """Return advice about other clients' entry files, which do not get the block."""
        return [*self._missing_import(), *self._copies()]

    def _copies(self) -> list[str]:
        """Return a note for each exact copy of AGENTS.md. The block will make it differ, which `check` reports."""
        files, own = self._tree.files, self.file.path
        return [
            f"{name} is a copy of {self._name}, and gets no block. Replace its text with the line @{self._name}."
            for name in ("CLAUDE.md", "GEMINI.md")
            if name != own and name in files and own in files and files[name].digest == files[own].digest
        ]

    def _missing_import(self) -> list[str]:
        """Return a note if Claude Code loads a CLAUDE.md that neither links to nor imports this file."""
        tree = self._tree
        names = (_in_any_case(tree.root, "CLAUDE.md"), ".claude/CLAUDE.md")
        loaded = [path for path in map(tree.listing.real, names) if path in tree.files]
        if not loaded:
            return []
        for path in loaded:  # The list grows as imports are found.
            if path == self.file.path:
                return []
            new = self._imports_of(path) - set(loaded)
            loaded += sorted(imported for imported in new if imported in tree.files or imported == self.file.path)
        line = f"@{'../' * loaded[0].count('/')}{self._name}"
        return [
            f"{loaded[0]} does not import {self._name}, so Claude Code may miss the block. Add the line {line} to it."
        ]

    def _imports_of(self, path: str) -> set[str]:
        """Return the paths that a file imports. They need not exist, since on a dry run AGENTS.md may not."""
        tree = self._tree
        imported = set()
        for reference in tree.references(path):
            if reference.form != "import":
                continue
            if candidates := tree.resolver.candidates(path, reference, reference.target):
                imported.add(tree.listing.real(candidates[0]))
        return imported

    def _find(self, lines: list[str]) -> range | None:
        """Return the line numbers of the block in `lines`, or None. Markers inside code do not count."""
        document = parse("AGENTS.md", "\n".join(lines) + "\n", self._tree.listing.scope.front_matter_bytes)
        code = [block for block in document.outline.verbatim if block.language != "comment"]
        found: dict[str, list[int]] = {"begin": [], "end": []}
        for number, line in enumerate(lines, 1):
            marker = _MARKER.fullmatch(line)
            if marker and not any(block.first_line <= number <= block.last_line for block in code):
                found[marker[1]].append(number)
        return between(self.file.path, found["begin"], found["end"])


class _MaskedTree(Tree):
    """A tree in which some lines of one file, and of its copies, refer to nothing."""

    def __init__(self, tree: Tree, path: str, span: range) -> None:
        super().__init__(tree.listing, tree.view)
        self._masked = tree.original(path)
        self._span = span

    def references(self, path: str) -> list[Reference]:
        found = super().references(path)
        if self.original(path) != self._masked:
            return found
        return [reference for reference in found if reference.line not in self._span]


def _in_any_case(root: str, name: str) -> str:
    """Return `name` as it is spelt in the root, preferring capitals, or unchanged if no such file exists."""
    return min((found for found in os.listdir(root) if found.lower() == name.lower()), default=name)
