"""Search one line for many patterns, at a cost that does not depend on the line's length."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

_WORD = re.compile(r"[^\W_]+")
_MARGIN = 200  # Characters of markup that may stand on either side of what is sought.


class LineSearch:
    """A generated line may hold thousands of links, so each search looks only where its rarest word stands."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans: dict[re.Pattern[str], list[tuple[int, int]]] = {}

    def find(self, pattern: str, sought: str, mark: str) -> list[tuple[int, int]]:
        """The spans of the first group of `pattern`. Every match must hold `mark` and the words of `sought`."""
        words = _WORD.findall(sought)
        if not words or len(self.text) <= _MARGIN:
            return [match.span(1) for match in re.finditer(pattern, self.text)] if mark in self.text else []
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
