"""Scan Markdown and MDX with a CommonMark parser, once `dialects` has rewritten what site generators add."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import pyromark

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline, Verbatim
from context_mcp.tree.parsing.dialects import to_commonmark
from context_mcp.tree.parsing.tags import TAG, read_tag
from context_mcp.tree.parsing.template_links import template_links

# The metadata option would take any two rules for front matter, and the attribute option eats `/users/{id}`.
# The maths option would take the middle of `[$match](a.md) or [$group](b.md)` for a formula.
_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_WIKILINKS
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
)
_EXPLICIT_ID = re.compile(r"\{(?::?\s*#([^\s{}]+)[^{}]*|/\*\s*#?([^\s*]+)\s*\*/)\}[\s#]*\Z")
_ATTRIBUTE_ID = re.compile(r"\{:? *#([\w:.-]+)(?=[ }])")
_HTML_TITLE = re.compile(r"<h1\b[^<>]*+>(.{1,1000}?)</h1>", re.I | re.S)
# What may look like a link inside a line, and is none: maths and template code. A code span opens neither.
_NOT_PROSE = re.compile(
    rb"`[^`]*+`|(\$\$[^$]++\$\$|(?<![\w\\$\[])\$(?=[^\s\d]|\d++[^\s.,])[^$`]++(?<![\s\\\[])\$(?!\w)"
    rb"|\\\((?:(?!\\[()]).)*+\\\)|\\\[ (?:(?!\\[\[\]]).)*+\\\]|\{([{%]|/\*|# )(?:(?!\{[{%/#]|[}%/#]\}).)*+[}%/#]\})"
)
_OPENS_NOT_PROSE = re.compile(rb"[${\\]")

Events = Iterator[tuple[Any, Any]]


def scan(text: str, body_start: int, *, is_mdx: bool = False) -> Outline:
    """Return the outline of a Markdown text whose body starts at the offset `body_start`."""
    first_line = text.count("\n", 0, body_start) + 1
    outline = Outline()
    body = to_commonmark(text[body_start:], first_line, outline, is_mdx=is_mdx)
    needs_sorting = bool(outline.links or outline.verbatim)
    _Scan(body, first_line, outline).run()
    if needs_sorting:
        outline.verbatim.sort()
    if templated := template_links(text, outline.verbatim):
        known = {(link.line, link.target) for link in outline.links}
        outline.links += (link for link in templated if link.line >= first_line and link[:2] not in known)
    if needs_sorting or templated:
        outline.links.sort(key=lambda link: link.line)
    for line, match in _with_lines(_ATTRIBUTE_ID, body, first_line) if "{" in body else ():
        outline.anchors.setdefault(match[1], line)
    return outline


def scan_mdx(text: str, body_start: int) -> Outline:
    """Return the outline of an MDX text whose body starts at the offset `body_start`."""
    return scan(text, body_start, is_mdx=True)


def _with_lines(pattern: re.Pattern[str], text: str, line: int) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each match in a text that starts on `line`, after the number of its own line."""
    offset = 0
    for match in pattern.finditer(text):
        line += text.count("\n", offset, match.start())
        offset = match.start()
        yield line, match


class _Scan:
    """One pass over the parser's events, which fills an outline."""

    def __init__(self, body: str, first_line: int, outline: Outline) -> None:
        self._data = body.encode()  # The parser's offsets count bytes.
        self._events: Events = _PARSER.events_with_range(body, merge_text=True)
        self._offset = 0
        self._line = first_line  # The line of that offset.
        self._outline = outline
        self._line_end = -1  # Of the line that the last link was on.
        self._not_prose: list[tuple[int, int]] = []  # The formulas and template code of that line.

    def run(self) -> None:
        for event, span in self._events:
            if "Start" in event:
                tag = event["Start"]
                if type(tag) is dict:
                    if len(self._outline.headings) + len(self._outline.links) > MOST_MARKS:
                        self._outline.is_cut = True
                        break
                    self._open(tag, span)
                elif tag == "HtmlBlock":
                    self._html(span)
            elif "InlineHtml" in event:
                self._html(span)

    def _open(self, tag: dict[str, Any], span: dict[str, int]) -> None:
        if "Heading" in tag:
            self._heading(int(tag["Heading"]["level"][1]), span)  # The parser's levels are "H1" to "H6".
        elif "CodeBlock" in tag:
            language = tag["CodeBlock"]["Fenced"] if isinstance(tag["CodeBlock"], dict) else "indented"
            self._verbatim(span, language.split(" ")[0].lower())
        elif "Link" in tag or "Image" in tag:
            line = self._line_at(span["start"])
            self._link(tag, line, self._inner_text(), span)

    def _heading(self, level: int, span: dict[str, int]) -> None:
        line = self._line_at(span["start"])
        title = self._inner_text()
        explicit_id = ""
        if title.endswith("}"):
            explicit = _EXPLICIT_ID.search(self._source(span)[-300:])
            if explicit:
                title = title[: title.rfind("{")].rstrip()
                explicit_id = explicit[1] or explicit[2]
        self._outline.headings.append(Heading(line, level, title, explicit_id))

    def _link(self, tag: dict[str, Any], line: int, label: str, span: dict[str, int]) -> None:
        ((kind, link),) = tag.items()
        if link["link_type"] != "Email" and ("://" in link["dest_url"] or self._is_prose(span)):
            form = "wikilink" if isinstance(link["link_type"], dict) else kind.lower()
            self._outline.links.append(Link(line, link["dest_url"], label, form))

    def _inner_text(self) -> str:
        """The plain text up to the end of the element just opened. Links inside it are noted too."""
        parts: list[str] = []
        opened: list[tuple[Any, int]] = []
        for event, span in self._events:
            if isinstance(event, str):
                parts.append(" ")
            elif "InlineHtml" in event:
                self._html(span)
            elif "Start" in event:
                opened.append((event["Start"], len(parts)))
            elif "End" in event:
                if not opened:
                    break
                tag, first = opened.pop()
                if isinstance(tag, dict):
                    self._link(tag, self._line, "".join(parts[first:]), span)
                    if "Image" in tag:
                        del parts[first:]
            else:
                parts.append(event.get("Text") or event.get("Code") or "")
        return "".join(parts)

    def _html(self, span: dict[str, int]) -> None:
        """Note a comment, or the links, anchors and title in a piece of HTML."""
        source = self._source(span)
        if source.lstrip().startswith("<!--"):
            if source.endswith("\n"):
                self._verbatim(span, "comment")
            return
        if "=" in source:
            for line, tag in _with_lines(TAG, source, self._line_at(span["start"])):
                read_tag(tag, line, self._outline)
        if not (self._outline.headings or self._outline.title) and (title := _HTML_TITLE.search(source[:5000])):
            self._outline.title = " ".join(html.unescape(TAG.sub(" ", title[1])).split())

    def _is_prose(self, span: dict[str, int]) -> bool:
        """Return whether a link that the parser found is one, and not a piece of a formula or of template code."""
        if span["start"] > self._line_end:
            line_start = self._data.rfind(b"\n", 0, span["start"]) + 1
            self._line_end = self._data.find(b"\n", span["start"]) % (len(self._data) + 1)
            line = self._data[line_start : self._line_end]
            self._not_prose = []
            if _OPENS_NOT_PROSE.search(line):
                matches = (match for match in _NOT_PROSE.finditer(line) if match[1])
                self._not_prose = [(line_start + match.start(), line_start + match.end()) for match in matches]
        before = bisect_left(self._not_prose, (span["start"], 0))
        return not before or self._not_prose[before - 1][1] < span["end"]

    def _verbatim(self, span: dict[str, int], language: str) -> None:
        first = self._line_at(span["start"])
        self._outline.verbatim.append(Verbatim(first, self._line_at(max(span["start"], span["end"] - 1)), language))

    def _source(self, span: dict[str, int]) -> str:
        return self._data[span["start"] : span["end"]].decode()

    def _line_at(self, offset: int) -> int:
        """Return the line of a byte offset. It only counts forward, so that the whole scan is linear."""
        if offset > self._offset:
            self._line += self._data.count(b"\n", self._offset, offset)
            self._offset = offset
        return self._line
