"""`Document`, a parsed file, and `parse`, which makes one."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree import inline_images
from context_mcp.tree.conventions import is_document, stem_of
from context_mcp.tree.formats import OPENAPI, format_in
from context_mcp.tree.outline import MOST_MARKS, Outline
from context_mcp.tree.parsing import front_matter
from context_mcp.tree.parsing.front_matter import FrontMatter
from context_mcp.tree.parsing.prose import opening_sentence
from context_mcp.tree.parsing.sections import Section, cut

_CACHED_CHARACTERS = 200_000
# As in Markdown, AsciiDoc and Org; or a key of a specification, under which a line may hold only a bracket.
_MARKED = re.compile(r"""[ \t]*(?:(?:#{1,6}|={1,6}|\*+)[ \t]|"[^"\n]*" ?: ?[{\[])""")
_UNDERLINED = re.compile(r"(?:.*\n){1,2}([^\w\s])\1*[ \t]*(?:\n|\Z)")


@dataclass(frozen=True)
class Document:
    """A file's text with its front matter, outline and sections.

    There is always at least one section. A data file has no front matter or headings, so its sections are only parts.
    """

    path: str
    text: str  # With a name in place of each inline image, so never write it back to the file.
    front: FrontMatter
    outline: Outline
    sections: list[Section]
    text_with_images: str = ""  # The file's own text, where that differs from `text`.

    def id(self, section: Section) -> str:
        """Return the id by which `page` gives this section."""
        return section_id(self.path, section.anchor)

    def source(self, section: Section) -> str:
        """Return a section's whole text, as written."""
        return self.text[section.start : section.end]

    def body(self, section: Section) -> str:
        """Return a section's text without its heading or the front matter."""
        text = self.text[max(section.start, self.front.end) : section.end]
        return without_heading(text) if section.level and section.part == 1 else text

    def family(self, first: int) -> list[Section]:
        """Return the section at position `first`, with its later parts and its subsections."""
        level = self.sections[first].level
        end = first + 1
        while end < len(self.sections):
            section = self.sections[end]
            is_subsection = level > 0 and section.level > level
            if section.part == 1 and not is_subsection:
                break
            end += 1
        return self.sections[first:end]

    @cached_property
    def with_images(self) -> "Document":
        """This document with its inline images as they are written. Its sections have the same ids and lines."""
        images = inline_images.find_images(self.path, self.text_with_images)
        if not images:
            return self
        growth = [0, *accumulate(image.end - image.start - len(image.name) for image in images)]
        name_ends = [image.end - grown for image, grown in zip(images, growth[1:], strict=True)]

        def moved(offset: int) -> int:
            return offset + growth[bisect_right(name_ends, offset)]

        sections = [section._replace(start=moved(section.start), end=moved(section.end)) for section in self.sections]
        front = replace(self.front, end=moved(self.front.end))
        return Document(self.path, self.text_with_images, front, self.outline, sections)

    @cached_property
    def title(self) -> str:
        """The title that the document states, else its top heading, the front matter's name, or the file's name."""
        stated = self.front.text("title") or one_line(self.outline.title[:300])
        return stated or self._top_heading() or self.front.text("name") or stem_of(self.path)

    def _top_heading(self) -> str:
        """Return the heading that names the whole document, or "" if each names only a part of it."""
        headed = [section for section in self.sections if section.level and section.part == 1]
        if not headed:
            return ""
        level = min(section.level for section in headed)
        first, *peers = (section for section in headed if section.level == level)
        if level == 1 and not peers:
            return first.trail[-1]
        opens_document = first is headed[0] and not opening_sentence(self.text[self.front.end : first.start])
        return first.trail[-1] if opens_document and (level == 1 or not peers) else ""

    @cached_property
    def description(self) -> str:
        """What the front matter, or the format's own header, says that the document is about."""
        return self.front.text("description", "summary", "metadata.description") or one_line(self.outline.description)

    @cached_property
    def summary(self) -> str:
        """The description, or failing that the first sentence of prose."""
        if self.description or not is_document(self.path):
            return self.description
        if self.outline.opening:
            return opening_sentence(self.outline.opening)
        return next(filter(None, (opening_sentence(self.body(section)) for section in self.sections[:3])), "")

    @cached_property
    def triggers(self) -> list[str]:
        """The phrases that the front matter gives as reasons to read this document."""
        keys = ("triggers", "trigger_phrases", "metadata.triggers", "when_to_use", "when-to-use")
        phrases: list[str] = []
        for key in keys:
            value = self.front.values.get(key, [])
            phrases += re.split(r"[,;|\n]", value) if isinstance(value, str) else value
        cleaned = (one_line(phrase).strip(" \"'") for phrase in phrases)
        return [phrase for phrase in cleaned if phrase]

    @property
    def problem(self) -> str:
        """What went wrong in parsing, in words for the file's owner, or ""."""
        if self.front.problem:
            return f"front matter at line {self.front.problem_line} does not parse: {self.front.problem}"
        if self.outline.is_cut:
            return f"headings and links past the first {MOST_MARKS:,} are read as plain text"
        return self.outline.problem


def section_id(path: str, anchor: str) -> str:
    """Return the id of a section: `path#anchor`, or the bare path for the start of a data file."""
    return f"{path}#{anchor}" if anchor or is_document(path) else path


def without_heading(text: str) -> str:
    """Return a section's text without the heading that it starts with, whether marked at its start or underlined."""
    underlined = None if _MARKED.match(text) else _UNDERLINED.match(text)
    if underlined:
        return text[underlined.end() :]
    return text.partition("\n")[2]


def parse(path: str, text: str, front_matter_bytes: int) -> Document:
    """Parse `text` in the format of the file at `path`. Front matter over `front_matter_bytes` is not read."""
    written, text = text, inline_images.named(path, text)
    front = FrontMatter()
    outline = Outline()
    if file_format := format_in(path, text):
        opens_with_overline = file_format.has_overlines and text.lstrip("\n").startswith("----")
        if not opens_with_overline and file_format is not OPENAPI:
            front = front_matter.parse(text, front_matter_bytes)
        outline = file_format.scan(text, front.end)
    return Document(path, text, front, outline, cut(text, outline), "" if written == text else written)


_parse_small = lru_cache(maxsize=128)(parse)
_parse_large = lru_cache(maxsize=2)(parse)


def parse_cached(path: str, text: str, front_matter_bytes: int) -> Document:
    """Like `parse`, but remembers recent results. The key includes the text, so a result is never out of date."""
    if len(text) <= _CACHED_CHARACTERS:
        return _parse_small(path, text, front_matter_bytes)
    return _parse_large(path, text, front_matter_bytes)
