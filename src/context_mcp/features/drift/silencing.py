"""Comments that silence findings: `context-mcp: ignore`, `ignore-next-line` and `ignore-file`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.finding import Finding
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing.document import Document

_WORDS = r"[ \t]*context-mcp:[ \t]*ignore(?P<reach>-next-line|-file)?(?!-?\w)(?P<kinds>(?:[ \t,]+[a-z]+)*+)"
_MARKDOWN = re.compile(rf"(?<!\\)(?:<!--|\{{/\*){_WORDS}.{{0,500}}?(?:-->|\*/\}})")
_RST = re.compile(rf"^[ \t]*\.\. {_WORDS}.*")
_TO_END_OF_LINE = re.compile(rf"^[ \t]*(?://|#){_WORDS}.*")  # AsciiDoc's comment, or Org's.
_BY_SYNTAX = {"rst": _RST, "asciidoc": _TO_END_OF_LINE, "org": _TO_END_OF_LINE}
_CODE_SPAN = re.compile(r"(?<![`\\])(`++).+?(?<!`)\1(?!`)")
_ABOUT_THE_TARGET = ("unlisted", "unreachable")


class _Silence(NamedTuple):
    """What one comment silences."""

    line: int | None  # None for the whole file.
    kinds: list[str]  # Empty for all.


def without_silenced(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    """Return the findings that no `context-mcp: ignore` comment covers, without duplicates."""
    paths = {finding.path for finding in findings}
    paths.update(finding.target for finding in findings if finding.kind in _ABOUT_THE_TARGET)
    # The silenced kinds, by path and line. The line None is the whole file, and the kind "" is every kind.
    silenced: dict[tuple[str, int | None], set[str]] = defaultdict(set)
    for path in paths:
        if path in context.tree.files and "context-mcp:" in context.text(path):
            for silence in _silences(context.document(path)):
                silenced[path, silence.line].update(silence.kinds or [""])

    def is_silenced(finding: Finding) -> bool:
        kinds = silenced[finding.path, finding.line] | silenced[finding.path, None]
        if finding.kind in _ABOUT_THE_TARGET:  # A draft can excuse its own absence from an index.
            kinds |= silenced[finding.target, None]
        return finding.kind in kinds or "" in kinds

    return [finding for finding in dict.fromkeys(findings) if not is_silenced(finding)]


def silenced_lines(document: Document, kind: str) -> set[int | None]:
    """Return the lines on which comments silence one kind of finding. None stands for the whole file."""
    return {silence.line for silence in _silences(document) if not silence.kinds or kind in silence.kinds}


def is_silencing_line(line: str) -> bool:
    """Whether a line holds nothing but a silencing comment, which then applies to the line beneath it."""
    return bool(_MARKDOWN.fullmatch(line.lstrip(" \t>").rstrip()) or _RST.match(line) or _TO_END_OF_LINE.match(line))


def _silences(document: Document) -> Iterator[_Silence]:
    """Yield what each comment in a file silences. Comments in code or front matter do not count."""
    lines = document.text.split("\n")
    code = [block for block in document.outline.verbatim if block.language != "comment"]
    in_code = {number for block in code for number in range(block.first_line, block.last_line + 1)}
    front_lines = document.text.count("\n", 0, document.front.end)
    pattern = _BY_SYNTAX.get(syntax_of(document.path), _MARKDOWN)
    following = 0  # The next line with text. A run of comments shares it.
    for number, line in enumerate(lines[front_lines:], front_lines + 1):
        if "context-mcp:" not in line or number in in_code:
            continue
        for comment in pattern.finditer(_CODE_SPAN.sub("code", line)):
            kinds = re.findall(r"\w+", comment["kinds"])
            if comment["reach"] == "-file":
                yield _Silence(None, kinds)
            elif comment["reach"] or is_silencing_line(line):
                if following <= number:
                    following = _next_line(lines, number)
                yield _Silence(following, kinds)
            else:
                yield _Silence(number, kinds)


def _next_line(lines: list[str], number: int) -> int:
    """Return the first line after line `number` that is neither blank nor a silencing comment, or else the last."""
    for index in range(number, len(lines)):
        if lines[index].strip(" \t>") and not is_silencing_line(lines[index]):
            return index + 1
    return len(lines)
