"""Comments that silence findings: `context-mcp: ignore`, `ignore-next-line` and `ignore-file`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.finding import Finding

_WORDS = r"[ \t]*context-mcp:[ \t]*ignore(?P<reach>-next-line|-file)?(?!-?\w)(?P<kinds>(?:[ \t,]+[a-z]+)*+)"
_MARKDOWN = re.compile(rf"(?<!\\)(?:<!--|\{{/\*){_WORDS}.{{0,500}}?(?:-->|\*/\}})")
_RST = re.compile(rf"^[ \t]*\.\. {_WORDS}.*")
_CODE_SPAN = re.compile(r"(?<![`\\])(`++).+?(?<!`)\1(?!`)")
_ABOUT_THE_TARGET = ("unlisted", "unreachable")


class _Silence(NamedTuple):
    line: int | None  # None for the whole file.
    kinds: list[str]  # Empty for all.


def without_silenced(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    # A draft can excuse its own absence, though the file to mend is the index.
    locations = {
        one: [(one.path, one.line), *([(one.target, None)] if one.kind in _ABOUT_THE_TARGET else [])]
        for one in findings
    }
    paths = {path for pairs in locations.values() for path, _ in pairs}
    silenced: dict[tuple[str, int | None], set[str]] = defaultdict(set)  # The kinds at each place; "" for all.
    for path in paths:
        for silence in _silences(context, path):
            silenced[path, silence.line].update(silence.kinds or [""])

    def is_silenced(kind: str, path: str, line: int | None) -> bool:
        return any(not silenced[path, where].isdisjoint((kind, "")) for where in (line, None))

    return [one for one, pairs in locations.items() if not any(is_silenced(one.kind, *pair) for pair in pairs)]


def is_silencing_line(line: str) -> bool:
    """Whether a line is nothing but such a comment, and so belongs with the line beneath it."""
    return bool(_MARKDOWN.fullmatch(line.lstrip(" \t>").rstrip()) or _RST.match(line))


def _silences(context: CheckContext, path: str) -> Iterator[_Silence]:
    if path not in context.tree.files or "context-mcp:" not in context.text(path):
        return
    lines = context.text(path).split("\n")
    document = context.document(path)
    code = [block for block in document.outline.verbatim if block.language != "comment"]
    in_code = {number for block in code for number in range(block.first_line, block.last_line + 1)}
    front_lines = document.text.count("\n", 0, document.front.end)
    pattern = _RST if path.lower().endswith(".rst") else _MARKDOWN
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
    later = range(number, len(lines))
    return next((at + 1 for at in later if lines[at].strip(" \t>") and not is_silencing_line(lines[at])), len(lines))
