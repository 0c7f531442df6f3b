"""The root's AGENTS.md, and the place of the marked block in it."""

import os
import re

from context_mcp.base.errors import RefusedError
from context_mcp.features.init.change import between, put
from context_mcp.tree import conventions
from context_mcp.tree.editing import TextFile
from context_mcp.tree.parsing.document import parse
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.snapshot import Tree

BEGIN = "<!-- context-mcp:begin -->"
END = "<!-- context-mcp:end -->"

_MARKER = re.compile(r" {0,3}<!--\s*context-mcp:(begin|end)\s*-->\s*")


class EntryFile:
    """Opening it proves that the block can be written."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        name = _in_any_case(tree.root, "AGENTS.md")
        self.file = TextFile.open(tree.root, name)
        self._name, path = name, self.file.path
        if not conventions.is_document(path) or ".git" in path.lower().split("/"):
            raise RefusedError(f"{name} is a link to {path}, which is not a document. Make it a Markdown file.")
        if any("\0" in line for line in self.file.lines):
            raise RefusedError(f"{path} is binary, or UTF-16 without a byte-order mark. Save it as UTF-8.")
        self._span = self._find(self.file.lines)
        if self._span is None and self._find([*self.file.lines, "", BEGIN, END]) is None:
            raise RefusedError(f"{path} ends inside a code block. Close its fence, and run this again.")

    def tree_without_block(self) -> Tree:
        """The block's table is read back as routes. Built from those, it would keep alive whatever it once named."""
        return _Masked(self._tree, self.file.path, self._span) if self._span else self._tree

    def put_block(self, block: list[str]) -> None:
        lines = self.file.lines
        if self._span:
            put(self.file, self._span, block)
        else:
            self.file.insert_after(len(lines), ["", *block] if lines and lines[-1].strip() else block)

    def notes(self) -> list[str]:
        return [*self._missing_import(), *self._copies()]

    def _copies(self) -> list[str]:
        """The block makes them differ, which `check` then reports."""
        files, own = self._tree.files, self.file.path
        return [
            f"{name} is a copy of {self._name}, and gets no block. Replace its text with the line @{self._name}."
            for name in ("CLAUDE.md", "GEMINI.md")
            if name != own and name in files and own in files and files[name].digest == files[own].digest
        ]

    def _missing_import(self) -> list[str]:
        """Claude Code loads CLAUDE.md, so the block reaches it only through a link or an import."""
        tree = self._tree
        names = (_in_any_case(tree.root, "CLAUDE.md"), ".claude/CLAUDE.md")
        loaded = [path for name in names if (path := tree.listing.real(name)) in tree.files]
        for path in loaded:
            if path == self.file.path:
                return []
            imports = (one for one in tree.references(path) if one.form == "import")
            # Candidates, not targets: on a dry run the entry file may not exist.
            named = (tree.resolver.candidates(path, one, one.target)[:1] for one in imports)
            reached = {tree.listing.real(one) for paths in named for one in paths}
            loaded += sorted(one for one in reached - set(loaded) if one in tree.files or one == self.file.path)
        if not loaded:
            return []
        line = f"@{'../' * loaded[0].count('/')}{self._name}"
        return [
            f"{loaded[0]} does not import {self._name}, so Claude Code may miss the block. Add the line {line} to it."
        ]

    def _find(self, lines: list[str]) -> range | None:
        document = parse("AGENTS.md", "\n".join(lines) + "\n", self._tree.listing.scope.front_matter_bytes)
        code = [block for block in document.outline.verbatim if block.language != "comment"]
        found: dict[str, list[int]] = {"begin": [], "end": []}
        for number, line in enumerate(lines, 1):
            marker = _MARKER.fullmatch(line)
            if marker and not any(block.first_line <= number <= block.last_line for block in code):
                found[marker[1]].append(number)
        return between(self.file.path, found["begin"], found["end"])


class _Masked(Tree):
    """A tree in which some lines of one file, and of its copies, refer to nothing."""

    def __init__(self, tree: Tree, path: str, span: range) -> None:
        super().__init__(tree.listing, tree.view)
        self._masked, self._span = tree.original(path), span

    def references(self, path: str) -> list[Reference]:
        found = super().references(path)
        if self.original(path) != self._masked:
            return found
        return [one for one in found if one.line not in self._span]


def _in_any_case(root: str, name: str) -> str:
    """The root's file of this name as it is spelt on disk; capitals win."""
    return min((one for one in os.listdir(root) if one.lower() == name.lower()), default=name)
