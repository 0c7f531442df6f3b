"""Scan a text file. It declares no markup, so only what means the same to any reader counts as structure."""

import re

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline, Verbatim

_MARKED = re.compile(r"(#{1,6}|={1,6}) +(\w.{0,120})")
_RULE = re.compile(r"([-=~^*+#])\1{2,}")
_LINK = re.compile(r"(?<![\w\]])\[([^\[\]]{1,200})\]\(([\w./#:%-]{1,300}\.[A-Za-z][\w#/-]{0,100})\)")
_LONGEST_TITLE = 120


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of a plain text whose body starts at the offset `body_start`.

    A heading stands after a blank line, and is underlined or starts with `#` or `=`. Links are written as in Markdown.
    """
    first = text.count("\n", 0, body_start)
    lines = ["", *(line.rstrip() for line in text.split("\n")), "", ""]  # Padded, so that a line's index is its number.
    lines[first] = ""
    outline = Outline()
    styles: list[str] = []  # An underlined title's level is the order in which its style first appears.
    fence_line = 0
    for number in range(first + 1, len(lines) - 2):
        line = lines[number]
        if line.startswith("```"):
            if fence_line:
                outline.verbatim.append(Verbatim(fence_line, number, lines[fence_line].strip("` ")))
            fence_line = 0 if fence_line else number
        if fence_line or not line:
            continue
        if len(outline.headings) + len(outline.links) > MOST_MARKS:
            outline.is_cut = True
            break
        if not lines[number - 1] and (heading := _heading(lines, number, styles)):
            outline.headings.append(heading)
        if "](" in line:
            outline.links += (Link(number, target, label, "link") for label, target in _LINK.findall(line))
    return outline


def _heading(lines: list[str], number: int, styles: list[str]) -> Heading | None:
    """Return the heading that starts at line `number`, or None. A new style of underline is added to `styles`."""
    line, below = lines[number], lines[number + 1]
    if marked := _MARKED.fullmatch(line):
        is_comment = below.startswith(line[0] + " ")  # A run of such lines.
        return None if is_comment else Heading(number, len(marked[1]), marked[2].rstrip("#= "))
    has_overline = _RULE.fullmatch(line) is not None
    title, rule = (below.strip(), lines[number + 2]) if has_overline else (line, below)
    if not (_RULE.fullmatch(rule) and len(title) <= _LONGEST_TITLE and re.match(r"[\w`\"]", title)):
        return None
    style = rule[0] * (1 + has_overline)
    if style not in styles:
        styles.append(style)
    return Heading(number, styles.index(style) + 1, title.replace("`", ""))
