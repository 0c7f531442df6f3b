"""Find declared reading: a list under a heading or a lead line such as "Read before changing a tool"."""

import re
from collections.abc import Container, Sequence

from context_mcp.tree.parsing.prose import plain

_LONGEST_LEAD = 200
_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_HINT = re.compile(r"(?i)\b(?:before|when|whenever|if|reading)\b")
_READ = r"(?:read|reading|consult|review|see)"
_LEADS = (
    rf"(?i)(?:\w+[ -]){{0,3}}{_READ}\b(?: [\w-]+){{0,4}}? \(?(?:before|when|whenever|if) (.+)",
    r"(?i)(?:\w+ )?reading (?:list )?for (.+)",
    rf"(?i)(?:before|when|whenever|if) (.+?)[,:]? (?:(?:always|first|please|you must|you should) )*{_READ}\b[^.]*",
)


def occasions(lines: Sequence[str], verbatim: Container[int]) -> dict[int, str]:
    """Return, by line number, the occasion for each line of declared reading, such as "changing a tool".

    A heading speaks for every list up to the next heading. A lead line speaks for the list just below it.
    `verbatim` holds the numbers of the lines in code blocks.
    """
    found = {}
    by_heading = by_lead = ""
    for number, line in enumerate(lines, 1):
        if number in verbatim or not line.strip():
            continue
        if _ITEM.match(line) or line[0] in " \t":
            if by_lead or by_heading:
                found[number] = by_lead or by_heading
        elif line[0] == "#":
            by_heading, by_lead = _occasion(line.strip("# ")), ""
        else:
            by_lead = _occasion(line)
            if line.startswith("**") and line.rstrip(": \r").endswith("**"):  # A bold line serves as a heading.
                by_heading = ""
    return found


def _occasion(lead: str) -> str:
    """Return the words of a heading or lead line that say when to read, or "" if it is not of that kind."""
    if len(lead) > _LONGEST_LEAD or not _HINT.search(lead):
        return ""
    last_sentence = plain(lead).strip("*_:. \r").rpartition(". ")[2]
    text = re.sub(r"^\W+", "", last_sentence)
    match = next(filter(None, (re.fullmatch(pattern, text) for pattern in _LEADS)), None)
    return match[1].strip("*_:,.() ") if match else ""
