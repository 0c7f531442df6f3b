"""Work out the edits that change one reference's target, and nothing else on its line."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from context_mcp.tree.parsing.references import Reference

_CODE_SPAN = re.compile(r"(?<!`)(`++)[^`]++\1")
_LINK = re.compile(r"\[\[[^\[\]]*\]\]|\[(?:[^\[\]]|\[[^\[\]]*\])*\]\([^()]*\)|\w{2,10}://\S+|<[^<>]*>")
_DEFINITION = re.compile(r"[ \t>]*(?P<name>\[[^\]]+\]):\s*(?:<(?P<bracketed>[^<>]*)>|(?P<bare>\S+))")
_BRACKETED = re.compile(r"\[[^\[\]]+\]")
_WRAPPED_LINES = 3

_WORD = re.compile(r"[^\W_]+")
_MARGIN = 200  # Characters of markup that may stand on either side of what is sought.


class Edit(NamedTuple):
    """Replace the characters from `start` to `end` of one line with `text`."""

    line: int
    start: int
    end: int
    text: str


class LineSearch:
    """Searches one line for many patterns, at a cost that does not grow with the line's length.

    A generated line may hold thousands of links, so each search looks only around its rarest word.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans: dict[re.Pattern[str], list[tuple[int, int]]] = {}

    def find(self, pattern: str, sought: str, mark: str) -> list[tuple[int, int]]:
        """Return the span of the first group in each match of `pattern`.

        Every match must contain `mark` and the words of `sought`, which are used to narrow the search.
        """
        words = _WORD.findall(sought)
        if not words or len(self.text) <= _MARGIN:
            if mark not in self.text:
                return []
            return [match.span(1) for match in re.finditer(pattern, self.text)]
        reach = 4 * len(sought) + _MARGIN  # It may be escaped, and repeated as a label.
        spans: set[tuple[int, int]] = set()
        for position in min((self._positions.get(word, []) for word in words), key=len):
            start, end = max(0, position - reach), position + reach
            if self.text.find(mark, start, end) >= 0:  # Compiling a pattern costs far more than this test.
                matches = re.compile(pattern).finditer(self.text, start, end)
                spans.update(match.span(1) for match in matches if match.start() <= position < match.end())
        return sorted(spans)

    def is_inside(self, markup: re.Pattern[str], position: int) -> bool:
        """Whether `position` lies within a match of `markup`."""
        if markup not in self._spans:
            self._spans[markup] = [match.span() for match in markup.finditer(self.text)]
        spans = self._spans[markup]
        before = bisect_right(spans, position, key=lambda span: span[0])
        return before > 0 and position < spans[before - 1][1]

    @cached_property
    def open_brackets(self) -> int:
        """How many more square brackets the line opens than it closes."""
        return self.text.count("[") - self.text.count("]")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for match in _WORD.finditer(self.text):
            positions[match[0]].append(match.start())
        return positions


class Respeller:
    """Works out the edits to the references of one file. `rst` is whether it is reStructuredText."""

    def __init__(self, lines: Sequence[str], *, rst: bool) -> None:
        self._lines = lines
        self._is_rst = rst
        self._searches: dict[int, LineSearch] = {}
        self._bracketed: dict[int, set[str]] = {}

    def respell(self, reference: Reference, new: str) -> list[Edit]:
        """Return the edits that make `reference` name `new`, or none if its text cannot be found."""
        number, form = reference.line, reference.form
        target = reference.target.rstrip("\\")
        old = re.escape(target)
        if form == "wikilink":
            patterns = rf"\[\[\s*({old})\s*\\?[|\]]", rf"\[\[{old}\\?\|({old})\]\]"
            return [edit for pattern in patterns for edit in self._edits(number, pattern, target, new.rstrip("\\"))]
        if form == "code":
            return self._edits(number, rf"`\s*({old})\s*`", target, new, outside=[_LINK])
        if self._is_rst and form in ("link", "image", "document"):
            patterns = rf"(?:<|:doc:`|::\s+|^\s+)({old})(?:>|`|\s*$)", rf"`({old})\s+<{old}>"
            return [edit for pattern in patterns for edit in self._edits(number, pattern, target, new, outside=[])]
        if form in ("link", "image"):
            return self._respell_link(reference, new)
        if " " in new and form != "plain":
            return []
        bare = rf"(?<![\w./-])({old})(?![\w/#-]|\.\w)"
        return self._edits(number, bare, target, f"`{new}`" if " " in new else new, outside=[_LINK, _CODE_SPAN])

    def _respell_link(self, reference: Reference, new: str) -> list[Edit]:
        """Return the edits for a Markdown or HTML link: at the link or its definition, and in its label."""
        target = reference.target
        old = r"\\?".join(map(re.escape, target))
        encoded = re.sub(r"[\s()<>\"|]", lambda match: quote(match[0]), new)
        edits: list[Edit] = []
        for number in range(reference.line, min(reference.line + _WRAPPED_LINES, len(self._lines)) + 1):
            edits += self._edits(number, rf"\]\(\s*({old})(?=[\s)]|$)", target, encoded, mark="](")
            edits += self._edits(number, rf"\]\(\s*<({old})>", target, new, mark="<")
            edits += self._edits(number, rf"\b(?:href|src)=[\"']({old})[\"']", target, encoded, mark="=")
            closed_here = 1 if number > reference.line else 0
            if edits or self._search(number).open_brackets + closed_here <= 0:
                break
        destination = rf"\(\s*<?{old}[\s>)]"
        if not edits:
            destination = r"\[[^\]]"
            for number, definition in self._definitions_used(reference):
                if definition["bracketed"] is not None:
                    edits.append(Edit(number, *definition.span("bracketed"), new))
                else:
                    edits.append(Edit(number, *definition.span("bare"), encoded))
        if edits and reference.label and label_repeats_target(reference):
            label = _as_labels(new)[_as_labels(target).index(reference.label)]
            pattern = rf"\[[*_`]*({re.escape(reference.label)})[*_`]*\](?={destination})"
            edits += self._edits(reference.line, pattern, reference.label, label, outside=[])
        return edits

    def _definitions_used(self, reference: Reference) -> list[tuple[int, re.Match[str]]]:
        """The definitions of a reference's target whose names stand on its line, each with its own line number."""
        number = reference.line
        if number not in self._bracketed:
            text = " ".join(self._lines[number - 1 : number + _WRAPPED_LINES])
            self._bracketed[number] = set(_BRACKETED.findall(text.lower()))
        by_name = self._definitions.get(reference.target.replace("\\", ""), {})
        return [found for name in by_name.keys() & self._bracketed[number] for found in by_name[name]]

    @cached_property
    def _definitions(self) -> dict[str, dict[str, list[tuple[int, re.Match[str]]]]]:
        """The lines such as `[name]: target`, by target and then by name."""
        found: dict[str, dict[str, list[tuple[int, re.Match[str]]]]] = defaultdict(dict)
        for number, line in enumerate(self._lines, 1):
            if match := _DEFINITION.match(line):
                target = (match["bracketed"] or match["bare"] or "").replace("\\", "")
                found[target].setdefault(match["name"].lower(), []).append((number, match))
        return found

    def _edits(
        self,
        number: int,
        pattern: str,
        sought: str,
        new: str,
        *,
        mark: str = "",
        outside: Sequence[re.Pattern[str]] = (_CODE_SPAN,),
    ) -> list[Edit]:
        """Put `new` for the first group of each match on a line, except within the markup named by `outside`."""
        search = self._search(number)
        return [
            Edit(number, start, end, new)
            for start, end in search.find(pattern, sought, mark)
            if not any(search.is_inside(markup, start) for markup in outside)
        ]

    def _search(self, number: int) -> LineSearch:
        if number not in self._searches:
            self._searches[number] = LineSearch(self._lines[number - 1])
        return self._searches[number]


def label_repeats_target(reference: Reference) -> bool:
    """Whether a link's text is its own path, and so changes with it."""
    return reference.label in _as_labels(reference.target)


def _as_labels(target: str) -> list[str]:
    """The ways that a label repeats its link's path."""
    whole = target.removeprefix("mdc:").replace("%20", " ")
    path = whole.partition("#")[0]
    return [whole, path, whole.removeprefix("./"), path.removeprefix("./"), target, f"{path.rstrip('/')}/"]
