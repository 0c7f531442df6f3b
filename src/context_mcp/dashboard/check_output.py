"""Find the lines of a check's output that say why it failed."""

import re
from typing import NamedTuple

from context_mcp.base.hidden_characters import without_terminal_codes
from context_mcp.base.plurals import counted

_FAILURE = re.compile(
    r"\b(?:fail(?:ed|ures?|s|ing)?|errors?|fatal|panic(?:ked)?|traceback|not ok)\b|(?-i:[a-z](?:Error|Exception)\b|^E )"
    r"|[✗✕✖×●]",
    re.I,
)
_SUCCESS = re.compile(r"^\W*(?:ok\b|PASS|[✓✔])|\bPASSED\b|\.\.\. ok$|\b0 (?:errors|failures|failed)\b")
_MOST_FROM_FAILURES = 9
_LINES_AFTER_A_FAILURE = 2
_LAST_LINES = 4
_LONGEST_LINE = 240


class Line(NamedTuple):
    """One line of an excerpt. Its tone is "failure", "gap" for a count of lines left out, or empty."""

    text: str
    tone: str


class Output(NamedTuple):
    """A check's output as plain text, and the part to show first."""

    text: str
    excerpt: list[Line]
    is_cut: bool  # Whether the excerpt leaves anything out.


def check_output(printed: str) -> Output:
    """Return what a check printed, without a terminal's codes, and an excerpt: its first failures and its last lines.

    Most tools sum up at the end, so the excerpt serves even when no line is recognised as a failure.
    """
    text = without_terminal_codes(printed).strip("\n").rstrip()
    lines = text.split("\n")
    failures = {at for at, line in enumerate(lines) if _FAILURE.search(line) and not _SUCCESS.search(line)}
    near = sorted({at + after for at in failures for after in range(_LINES_AFTER_A_FAILURE + 1)})
    first = [at for at in near if at < len(lines)][:_MOST_FROM_FAILURES]
    room = _MOST_FROM_FAILURES + _LAST_LINES
    last = room if len(lines) <= room or not failures else _LAST_LINES
    kept = sorted({*first, *range(max(0, len(lines) - last), len(lines))})
    excerpt = []
    for previous, at in zip([-1, *kept], kept, strict=False):
        if left_out := at - previous - 1:
            excerpt.append(Line(f"… {counted(left_out, 'line')} …", "gap"))
        shown = lines[at][:_LONGEST_LINE] + ("…" if len(lines[at]) > _LONGEST_LINE else "")
        excerpt.append(Line(shown, "failure" if at in failures else ""))
    return Output(text, excerpt, is_cut=[line.text for line in excerpt] != lines)
