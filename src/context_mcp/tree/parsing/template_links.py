"""Links that are written as template code, such as Hugo's `{{< ref "page" >}}`. A Markdown parser does not see them."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from context_mcp.tree.outline import Link, Verbatim

# Each names its target in a group. Group names repeat the way of resolving, with a number to tell them apart.
_TAGS = (
    r"\{\{[<%] *+(?:rel)?ref ++(?:path=)?[\"`]?(?P<page1>[^\"`\s<>%{}]++)[\"`]? *+[>%]\}\}",
    r"(?:\{\{ *+site\.baseurl *+\}\}/?)?\{%-? *+link ++(?P<file1>[^\s%{}]++) *+-?%\}",
    r"(?:\{\{ *+site\.baseurl *+\}\}/?)?\{%-? *+post_url ++(?P<post1>[^\s%{}]++) *+-?%\}",
    r"\{\{ *+[\"'](?P<address1>[^\"'\s{}]++)[\"'] *+\| *+(?:relative|absolute)_url *+\}\}",
    r"\{\{ *+site\.baseurl *+\}\}(?P<address2>/[^\s\"'()<>{}#]++)(?!\{)",
)
_TEMPLATE_LINK = re.compile(rf"(?:{'|'.join(_TAGS)})(?P<anchor>#[\w.:%-]++)?")
_OPENING = re.compile(r"\{[{%][-<% ]*+(?:ref|relref|link|post_url|site\.|[\"'])")  # Far quicker to search for.
_RAW = re.compile(r"\{%-? *+(end)?raw *+-?%\}")
_LONGEST_LINE = 4000


def template_links(text: str, verbatim: Sequence[Verbatim]) -> list[Link]:
    """Return the template links of a whole text, outside code and Liquid's raw blocks. Targets are as written."""
    if not _OPENING.search(text):
        return []
    links = []
    blocks = sorted(verbatim)
    is_raw = False
    for number, line in enumerate(text.split("\n"), 1):
        if "{" not in line:
            continue
        marks = _RAW.findall(line)
        if marks:
            is_raw = marks[-1] != "end"
        block = bisect_right(blocks, number, key=lambda block: block.first_line) - 1
        if marks or is_raw or (block >= 0 and blocks[block].last_line >= number):
            continue
        for match in _TEMPLATE_LINK.finditer(line[:_LONGEST_LINE]):
            is_in_code_span = line.count("`", 0, match.start()) % 2
            if not is_in_code_span:
                links.append(Link(number, match[0], "", "link"))
    return links


def unwrapped(target: str) -> tuple[str, str] | None:
    """Return what a template link names (`page`, `file`, `post` or `address`) and its target. None for other links."""
    match = _TEMPLATE_LINK.fullmatch(target) if target.startswith("{") else None
    if match is None:
        return None
    group, inner = next((group, inner) for group, inner in match.groupdict().items() if inner)
    return group.rstrip("12"), inner + (match["anchor"] or "")
