"""Read file names out of the folder trees and diagrams that people draw in code blocks."""

import re
from collections.abc import Iterator

_NODE = re.compile(r"[\[(\"]([\w./-]+\.[A-Za-z]\w{0,8})[\])\"]")
_BRANCH = re.compile(r"((?:[\s│├└─┬┣┗━┃|`+\\]|-(?=[-\s]))*)(.*)")
_COMMENT = re.compile(r"\s+(?:#|←|<-+|//|—|–|--?\s|→|\()\s*|\s{2,}(?=\S)")
_NAME = re.compile(r"[\w.@+\[\]-][\w.@+\[\]/-]*")


def names_in_block(lines: list[str], language: str) -> Iterator[tuple[int, str, str, str]]:
    """Each name's line within the block, its path, its comment, and its form."""
    if language == "mermaid":
        for offset, line in enumerate(lines):
            yield from ((offset, name, "", "diagram") for name in _NODE.findall(line))
        return
    rows = [(offset, *_row(line[:500])) for offset, line in enumerate(lines) if line.strip(" \t│|`~")]
    named = [row for row in rows if row[2]]
    drawn = any(mark in line for line in lines for mark in ("├", "└", "|--", "`--"))
    if len(named) * 2 < len(rows) or not (drawn or any(names[0].endswith("/") for _, _, names, _ in named)):
        return
    above: list[tuple[int, str]] = []
    for offset, indent, names, comment in named:
        above = [outer for outer in above if outer[0] < indent][:40]
        folder = above[-1][1] if above else ""
        yield from ((offset, folder + name, comment, "tree") for name in names if name.strip("./"))
        above.append((indent, folder + names[0].rstrip("/") + "/" if names[0].strip("./") else folder))


def _row(line: str) -> tuple[int, list[str], str]:
    branch = _BRANCH.match(line)
    assert branch is not None  # Both groups may be empty.
    text, *comment = _COMMENT.split(branch[2].rstrip(), maxsplit=1)
    names = [name for name in re.split(r",\s*|\s+", text) if name and name not in ("...", "…")]
    is_names = all(_NAME.fullmatch(name) and (len(names) == 1 or re.search(r"\w\.\w|/", name)) for name in names)
    return len(branch[1]), names if is_names else [], "".join(comment).strip("#←) ")
