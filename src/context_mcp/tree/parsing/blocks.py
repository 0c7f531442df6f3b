"""How AsciiDoc and Org mark blocks, lists and lines that say nothing. Their scanners and `passages` share this."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

# What a block holds. A wrapper, such as a quotation or an admonition, holds more of the same markup.
Content = Literal["code", "comment", "table", "wrapper"]


class Block(NamedTuple):
    """A block that one line opens and another closes."""

    content: Content
    closing: str  # The line that closes it, in lower case and without outer white space.
    language: str = ""

    def is_closed_by(self, line: str) -> bool:
        """Return whether `line` ends this block."""
        return line.strip().lower() == self.closing


class BlockMarkup(NamedTuple):
    """The marks of one format."""

    opens: Callable[[str, str], Block | None]  # Given a line and the line above it.
    item: re.Pattern[str]  # The start of a list item, or of a term with its definition.
    silent: re.Pattern[str]  # A whole line that tells a reader nothing, such as a comment or an attribute.


# A link in AsciiDoc or in Org. One of the two groups is its label.
LABELLED_LINK = (
    r"\b(?:xref:|link:|https?://)[^\s\[\]()<>]{1,500}+\[([^\[\]^]{0,300}+)\^?\]"
    r"|\[\[[^\[\]]{1,500}+\]\[([^\[\]]{0,500}+)\]\]"
)

_ASCIIDOC_DELIMITER = re.compile(r"([-./+=*_])\1{3,}|--|[|,:!]={3,}|```[\w+#-]*")
_ASCIIDOC_STYLE = re.compile(r"\[(\w*)[^,\]]*(?:, *([\w+#-]+) *(?=[,\]]))?")
_ASCIIDOC_CONTENTS: dict[str, Content] = {"-": "code", ".": "code", "+": "code", "/": "comment"}
_ASCIIDOC_STYLES: dict[str, Content] = {
    **dict.fromkeys(("source", "listing", "literal", "pass", "stem"), "code"),
    "comment": "comment",
}


def _asciidoc_block(line: str, above: str) -> Block | None:
    line = line.rstrip()
    if not _ASCIIDOC_DELIMITER.fullmatch(line):
        return None
    if line.startswith("`"):
        return Block("code", "```", line[3:].lower())
    if line[0] in "|,:!":
        return Block("table", line)
    attributes = _ASCIIDOC_STYLE.match(above)
    style, language = attributes.groups("") if attributes else ("", "")
    by_mark = None if line == "--" else _ASCIIDOC_CONTENTS.get(line[0])
    return Block(by_mark or _ASCIIDOC_STYLES.get(style, "wrapper"), line, language.lower())


ASCIIDOC = BlockMarkup(
    opens=_asciidoc_block,
    item=re.compile(r"[ \t]*+(?:(?:\*{1,5}|-|\.{1,5}|\d{1,9}\.|<(?:\d+|\.)>)[ \t]+\S|.{1,200}?(?:::|;;)(?:[ \t]|$))"),
    silent=re.compile(
        r"(?://.*|:!?\w[\w-]*!?:(?:[ \t].*)?|\[(?!NOTE|TIP|WARNING|CAUTION|IMPORTANT).*\]|\+|'{3,}|<{3,}"
        r"|(?:ifn?def|ifeval|endif|include|image|toc|video|audio)::.*\])[ \t]*"
    ),
)

_ORG_BLOCK = re.compile(r"[ \t]*#\+begin_(\w+)(?:[ \t]+([\w+#-]+))?", re.I)
_ORG_CONTENTS: dict[str, Content] = {"src": "code", "example": "code", "export": "code", "comment": "comment"}


def _org_block(line: str, _above: str) -> Block | None:
    if opening := _ORG_BLOCK.match(line):
        name = opening[1].lower()
        return Block(_ORG_CONTENTS.get(name, "wrapper"), f"#+end_{name}", (opening[2] or "").lower())
    return Block("comment", ":end:") if line.strip().upper() in (":PROPERTIES:", ":LOGBOOK:") else None


ORG = BlockMarkup(
    opens=_org_block,
    item=re.compile(r"[ \t]*(?:[-+]|[ \t]\*|\d{1,9}[.)])[ \t]+\S"),
    silent=re.compile(r"[ \t]*+(?:#\+.*|#(?: .*)?|:[\w-]+:[ \t]*|-{5,}[ \t]*|\|-[-+|]*[ \t]*|<<[^<>]+>>[ \t]*)"),
)

BY_SYNTAX = {"asciidoc": ASCIIDOC, "org": ORG}
