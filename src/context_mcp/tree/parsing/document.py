"""A parsed file."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree.conventions import is_document, stem_of
from context_mcp.tree.formats import format_of
from context_mcp.tree.parsing import front_matter
from context_mcp.tree.parsing.front_matter import FrontMatter
from context_mcp.tree.parsing.outline import MOST_MARKS, Outline
from context_mcp.tree.parsing.prose import opening_sentence
from context_mcp.tree.parsing.sections import Section, cut

_CACHED_CHARACTERS = 200_000
_UNDERLINED = re.compile(r"(?:.*\n){1,2}([^\w\s])\1*[ \t]*(?:\n|\Z)")


@dataclass(frozen=True)
class Document:
    path: str
    text: str
    front: FrontMatter
    outline: Outline
    sections: list[Section]

    def id(self, section: Section) -> str:
        return section_id(self.path, section.anchor)

    def source(self, section: Section) -> str:
        return self.text[section.start : section.end]

    def body(self, section: Section) -> str:
        """A section's text without its heading or the front matter."""
        text = self.text[max(section.start, self.front.end) : section.end]
        return without_heading(text) if section.level and section.part == 1 else text

    def family(self, first: int) -> list[Section]:
        """The section at this position, with its later parts and its subsections."""
        level, last = self.sections[first].level, first + 1
        while last < len(self.sections) and (self.sections[last].part > 1 or self.sections[last].level > level > 0):
            last += 1
        return self.sections[first:last]

    @cached_property
    def title(self) -> str:
        first = next((section.trail[-1] for section in self.sections if section.trail), "")
        return self.front.text("title") or first or self.front.text("name") or stem_of(self.path)

    @cached_property
    def description(self) -> str:
        """What the front matter says that the document is about."""
        return self.front.text("description", "summary", "metadata.description")

    @cached_property
    def summary(self) -> str:
        """The description, or failing that the first sentence of prose."""
        if self.description or not is_document(self.path):
            return self.description
        return next(filter(None, (opening_sentence(self.body(section)) for section in self.sections[:3])), "")

    @cached_property
    def triggers(self) -> list[str]:
        keys = ("triggers", "trigger_phrases", "metadata.triggers", "when_to_use", "when-to-use")
        phrases: list[str] = []
        for key in keys:
            value = self.front.values.get(key, [])
            phrases += re.split(r"[,;|\n]", value) if isinstance(value, str) else value
        return [phrase for item in phrases if (phrase := one_line(item).strip(" \"'"))]

    @property
    def problem(self) -> str:
        if self.front.problem:
            return f"front matter at line {self.front.problem_line} does not parse: {self.front.problem}"
        return f"headings and links past the first {MOST_MARKS:,} are read as plain text" * self.outline.is_cut


def section_id(path: str, anchor: str) -> str:
    return f"{path}#{anchor}" if anchor or is_document(path) else path


def without_heading(text: str) -> str:
    underlined = (
        None if text.startswith(("# ", "## ", "### ", "#### ", "##### ", "###### ")) else _UNDERLINED.match(text)
    )
    return text[underlined.end() :] if underlined else text.partition("\n")[2]


def parse(path: str, text: str, front_matter_bytes: int) -> Document:
    front, outline = FrontMatter(), Outline()
    file_format = format_of(path)
    if file_format and is_document(path):
        opens_with_overline = file_format.has_overlines and text.lstrip("\n").startswith("----")
        if not opens_with_overline:
            front = front_matter.parse(text, front_matter_bytes)
        outline = file_format.scan(text, front.end)
    return Document(path, text, front, outline, cut(text, outline))


_small, _large = lru_cache(maxsize=128)(parse), lru_cache(maxsize=2)(parse)


def parse_cached(path: str, text: str, front_matter_bytes: int) -> Document:
    """Keyed by the text itself, so that it cannot be stale."""
    return (_small if len(text) <= _CACHED_CHARACTERS else _large)(path, text, front_matter_bytes)
