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
from context_mcp.core.delivery.allowance import SENT_TOKENS, Allowance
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
_PLACE_IN_FILE = r"(?:#|::|:\d).*"
_LONGEST_PATH = 1000


class RequiredSnippet(NamedTuple):
    """A snippet that a brief must carry, with its text read."""

    name: str
    text: str
    section: str = ""  # Where the text is from, if it is from a document.


def sections_sent(snippets: Sequence[RequiredSnippet], allowance: Allowance) -> list[dict[str, object]]:
    """Describe the sections that these snippets quote, for the `unlisted` of a draft that holds them."""
    return [
        {"id": section, "path": section.partition("#")[0], SENT_TOKENS: allowance.count(text)}
        for _, text, section in snippets
        if section
    ]


class SnippetRegistry:
    """The configured snippets, as they apply to one type of subagent and the files that it is given.

    A snippet that applies but cannot be read is never reported as missing. It adds a line to `problems` instead.
    """

    def __init__(self, workspace: Workspace, caller: Caller, agent_type: str = "", files: Sequence[str] = ()) -> None:
        self._workspace = workspace
        self._caller = caller
        self._files = files
        self._root = workspace.root_of(caller)
        self._snippets = [
            snippet
            for snippet in workspace.config.snippets
            if not snippet.agent_types or {"*", agent_type.casefold()} & set(map(str.casefold, snippet.agent_types))
        ]
        self._texts: dict[str, str | ContextError] = {}
        self.problems: list[str] = []

    def read_all(self) -> None:
        """Read every snippet's text now, for a caller that will ask from inside the sender's transaction."""
        for snippet in self._snippets:
            self._read(snippet)

    def missing(self, brief: str) -> list[RequiredSnippet]:
        """Return the snippets that apply to this brief and whose text it lacks."""
        subjects = _BriefSubjects(brief, self._files, self._root)
        carried = _normalised(brief)
        due = (
            RequiredSnippet(snippet.name, self._text(snippet), snippet.section.strip())
            for snippet in self._snippets
            if subjects.meets(snippet)
        )
        return [snippet for snippet in due if _normalised(snippet.text) not in carried]

    def for_unread_brief(self, known: str) -> list[RequiredSnippet]:
        """Return every snippet that could apply to a brief which cannot be read, but for those in the `known` text.

        The text of a snippet with conditions on words or files starts by stating them, for the subagent to judge.
        """
        carried = _normalised(known)
        return [
            RequiredSnippet(snippet.name, _conditions(snippet) + text, snippet.section.strip())
            for snippet in self._snippets
            if _normalised(text := self._text(snippet)) not in carried
        ]

    def completing(self, render: Callable[[list[RequiredSnippet]], str]) -> list[RequiredSnippet]:
        """Return the snippets with which `render` gives a complete brief. One's own words may call for another."""
        added: list[RequiredSnippet] = []
        while True:
            more = [snippet for snippet in self.missing(render(added)) if snippet not in added]
            if not more:
                return added
            added += more

    def _text(self, snippet: "Snippet") -> str:
        """Return a snippet's text, or record a problem and return ""."""
        text = self._read(snippet)
        if isinstance(text, str):
            return text
        problem = f"Snippet {snippet.name} cannot be read: {text}"
        if problem not in self.problems:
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
    """Return a snippet's own text, or its section's without the heading. Raises ContextError if there is none."""
    if not snippet.section.strip():
        return snippet.text.strip()
    # These load the parsers, which a hook does not need where every snippet is written out.
    from context_mcp.features.sections import find_span
    from context_mcp.tree.parsing.document import without_heading

    span = find_span(workspace, caller, snippet.section)
    document = span.document
    text = document.text[max(span.start, document.front.end) : span.end].strip()
    headed = (section for section in document.sections if span.start <= section.start < span.end and section.level)
    first = next(headed, None)
    if first is not None and first.part == 1 and text.startswith(document.source(first).strip()):
        text = without_heading(text).strip()
    if not text:
        raise NotFoundError(f"{snippet.section} holds no text. Write the snippet there, or name another section.")
    return text


def snippets_block(snippets: Sequence[RequiredSnippet]) -> str:
    """Return the snippets as a part of a brief, or "" if there are none."""
    if not snippets:
        return ""
    return "\nThroughout the task:" + "".join(f"\n{snippet.text}\n" for snippet in snippets)


def _conditions(snippet: "Snippet") -> str:
    """Return a line that states a snippet's conditions on words and files, or "" if it has none."""
    conditions = []
    if snippet.words:
        conditions.append("mentions " + " or ".join(f'"{phrase}"' for phrase in snippet.words))
    if snippet.files:
        conditions.append("concerns " + " or ".join(snippet.files))
    return f"If your task {' and '.join(conditions)}:\n" if conditions else ""


def _normalised(text: str) -> str:
    """Remove what wrapping, indenting and quoting change, so that two texts can be compared."""
    return "".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).replace(">", "").split())


class _BriefSubjects:
    """The words and paths that a brief mentions, which decide whether a snippet applies to it."""

    def __init__(self, brief: str, files: Sequence[str], root: str) -> None:
        self._brief = brief
        self._files = files
        self._root = root

    def meets(self, snippet: "Snippet") -> bool:
        """Whether the brief meets the snippet's conditions on words and on files."""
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
        """The given and the mentioned paths that lie within the root, relative to it."""
        paths = set()
        for spelling in {*self._files, *self._mentions()}:
            path = spelling.replace("\\", "/")
            path = (inside(self._root, path) or "") if os.path.isabs(path) else os.path.normpath(path)
            path = path.replace(os.sep, "/")
            if path.split("/")[0] not in ("", ".", ".."):
                paths.add(path)
                if spelling.endswith("/") or os.path.isdir(os.path.join(self._root, path)):
                    paths.add(f"{path}/*")  # A folder stands for what is in it.
        return paths

    def _mentions(self) -> Iterator[str]:
        """Yield whatever in the brief looks like a path, without a line number or an anchor."""
        for found in {found for pattern in _MENTIONS for found in pattern.findall(self._brief)}:
            if len(found) > _LONGEST_PATH or "://" in found or "\0" in found:
                continue
            word = re.sub(_PLACE_IN_FILE, "", found).lstrip("(`'\"*@").rstrip(".,;:!?)`'\"*")
            if any(mark in word for mark in "/\\.") or os.path.isfile(os.path.join(self._root, word)):
                yield word
