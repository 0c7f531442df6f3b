"""Mandatory snippets: which of them a brief must carry, and whether it does."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError
from context_mcp.base.files import inside
from context_mcp.core.workspace import Workspace
from context_mcp.tree import globs

if TYPE_CHECKING:
    from context_mcp.config.tables import Snippet

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# A path may hold spaces where it is quoted, and brackets where it stands alone.
_MENTIONS = (
    re.compile(r"`([^`\n]+)`"),
    re.compile(r'"([^"\n]+)"'),
    re.compile(r"(\S+)"),
    re.compile(r"([^\s`'\"“”‘’()\[\]<>,;|=]+)"),
)
_PLACE_IN_FILE = re.compile(r"(?:#|::|:\d).*")
_LONGEST_PATH = 1000


class Required(NamedTuple):
    name: str
    text: str


class Registry:
    """The snippets as they apply to one subagent, and the files that it is given."""

    def __init__(self, workspace: Workspace, caller: Caller, agent_type: str = "", files: Sequence[str] = ()) -> None:
        self._workspace, self._caller, self._files = workspace, caller, files
        self._root = workspace.root_of(caller)
        self._snippets = [
            snippet
            for snippet in workspace.config.snippets
            if not snippet.agent_types or {"*", agent_type.casefold()} & {one.casefold() for one in snippet.agent_types}
        ]
        self._texts: dict[str, str | ContextError] = {}
        self.problems: list[str] = []  # A line for each snippet that was due, and whose text cannot be had.

    def read_all(self) -> None:
        """Ahead of need, for a caller that will ask from inside the exit's transaction."""
        for snippet in self._snippets:
            self._read(snippet)

    def missing(self, brief: str) -> list[Required]:
        wording, carried = _Wording(brief, self._files, self._root), _bare(brief)
        due = (Required(one.name, self._text(one)) for one in self._snippets if wording.meets(one))
        return [one for one in due if _bare(one.text) not in carried]

    def completing(self, render: Callable[[list[Required]], str]) -> list[Required]:
        """Those with which `render` gives a brief that passes. One's own words may call for another."""
        added: list[Required] = []
        while more := [one for one in self.missing(render(added)) if one not in added]:
            added += more
        return added

    def _text(self, snippet: "Snippet") -> str:
        if isinstance(text := self._read(snippet), str):
            return text
        if (problem := f"Snippet {snippet.name} cannot be read: {text}") not in self.problems:
            self.problems.append(problem)
        return ""

    def _read(self, snippet: "Snippet") -> str | ContextError:
        if snippet.name not in self._texts:
            try:
                self._texts[snippet.name] = snippet_text(self._workspace, self._caller, snippet)
            except ContextError as error:
                self._texts[snippet.name] = error
        return self._texts[snippet.name]


def snippet_text(workspace: Workspace, caller: Caller, snippet: "Snippet") -> str:
    if not snippet.section.strip():
        return snippet.text.strip()
    from context_mcp.core.lookup import find_span  # Kept off the hook's path where every snippet is written out.
    from context_mcp.tree.parsing.document import without_heading

    span = find_span(workspace.live_for(caller), snippet.section, private=False)
    document = span.document
    text = document.text[max(span.start, document.front.end) : span.end].strip()
    first = next((one for one in document.sections if span.start <= one.start < span.end and one.level), None)
    if first is not None and first.part == 1 and text.startswith(document.source(first).strip()):
        text = without_heading(text).strip()
    if not text:
        raise NotFoundError(f"{snippet.section} holds no text. Write the snippet there, or name another section.")
    return text


def joined(snippets: Sequence[Required]) -> str:
    return "\nThroughout the task:" * bool(snippets) + "".join(f"\n{snippet.text}\n" for snippet in snippets)


def _bare(text: str) -> str:
    """Without what wrapping, indenting and quoting change."""
    return "".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).replace(">", "").split())


class _Wording:
    """What a brief speaks of."""

    def __init__(self, brief: str, files: Sequence[str], root: str) -> None:
        self._brief, self._files, self._root = brief, files, root

    def meets(self, snippet: "Snippet") -> bool:
        if snippet.words and not any(map(self._says, snippet.words)):
            return False
        patterns = [glob for spelling in snippet.files for glob in globs.split(spelling)]
        return not patterns or any(map(globs.matcher(patterns), self._paths))

    def _says(self, phrase: str) -> bool:
        # Only ASCII letters bound a word, since some scripts put no space between words.
        words = r"[\s>]+".join(map(re.escape, phrase.split()))
        return re.search(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])", self._brief, re.I) is not None

    @cached_property
    def _paths(self) -> set[str]:
        paths = set()
        for spelling in {*self._files, *self._mentions()}:
            path = spelling.replace("\\", "/")
            path = (inside(self._root, path) or "") if os.path.isabs(path) else os.path.normpath(path)
            if (path := path.replace(os.sep, "/")).split("/")[0] not in ("", ".", ".."):
                paths.add(path)
                if spelling.endswith("/") or os.path.isdir(os.path.join(self._root, path)):
                    paths.add(f"{path}/*")  # A folder stands for what is in it.
        return paths

    def _mentions(self) -> Iterator[str]:
        for found in {found for pattern in _MENTIONS for found in pattern.findall(self._brief)}:
            if len(found) > _LONGEST_PATH or "://" in found or "\0" in found:
                continue
            word = _PLACE_IN_FILE.sub("", found).lstrip("(`'\"*@").rstrip(".,;:!?)`'\"*")
            if any(mark in word for mark in "/\\.") or os.path.isfile(os.path.join(self._root, word)):
                yield word
