"""What a format's scanner reports about a text. Lines count from 1."""

from dataclasses import dataclass, field
from typing import NamedTuple

MOST_MARKS = 100_000  # Markdown headings and links. A file of nothing else must not hold up the whole index.


class Heading(NamedTuple):
    """A heading. Level 1 is the highest, and `explicit_id` is an anchor that the author gave it."""

    line: int
    level: int
    title: str
    explicit_id: str = ""


class Link(NamedTuple):
    """A link or image, with its target as written."""

    line: int
    target: str
    label: str
    form: str  # link, image, wikilink, or in reST: document, label


class Verbatim(NamedTuple):
    """Lines that are not prose: code, or a comment."""

    first_line: int
    last_line: int
    language: str


@dataclass
class Outline:
    """The structure of one text, in order of line. It is all that a format's scanner has to find."""

    headings: list[Heading] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    verbatim: list[Verbatim] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # Names for lines that hold across documents: reST, MyST.
    anchors: dict[str, int] = field(default_factory=dict)  # This document's anchors that are not headings, and lines.
    title: str = ""  # The document's title, in a format that states one. Otherwise the headings decide.
    description: str = ""  # The same, for what it is about.
    opening: str = ""  # Its first paragraph as plain text, in a format whose markup `prose` does not know.
    problem: str = ""  # Why a part of the text could not be scanned, in words for its owner.
    is_cut: bool = False  # Whether the scan stopped at MOST_MARKS.
