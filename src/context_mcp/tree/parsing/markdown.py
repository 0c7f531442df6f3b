"""Scan Markdown and MDX with a CommonMark parser."""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

from context_mcp.tree.outline import MOST_MARKS, Heading, Link, Outline, Verbatim

# The metadata option would take any two rules for front matter, and the attribute option eats `/users/{id}`.
_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_WIKILINKS
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
)
_EXPLICIT_ID = re.compile(r"\{(?::?\s*#([^\s{}]+)[^{}]*|/\*\s*#?([^\s*]+)\s*\*/)\}[\s#]*\Z")
_JSX_TAG_LINE = re.compile(r"^[ \t]*</?[A-Za-z][^<>\n]*>[ \t]*$", re.M)
_JSX_COMMENT = re.compile(r"^[ \t]*\{/\*(?:(?!\{/\*).)*?\*/\}", re.M | re.S)
_HTML_LINK = re.compile(r"""<(a|img)\s[^<>]{0,500}?\b(?:href|src)=["']([^"'<>\n]+)["']""", re.I)

Events = Iterator[tuple[Any, Any]]


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of a Markdown text whose body starts at the offset `body_start`."""
    return _Scan(text[body_start:], text.count("\n", 0, body_start) + 1).run()


def scan_mdx(text: str, body_start: int) -> Outline:
    """Return the outline of an MDX text whose body starts at the offset `body_start`."""
    # CommonMark would read a component as an HTML block, and hide the headings inside it. Line numbers are kept.
    body = _JSX_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text[body_start:])
    return scan(text[:body_start] + _JSX_TAG_LINE.sub("", body), body_start)


class _Scan:
    """One pass over the parser's events, which fills an outline."""

    def __init__(self, body: str, first_line: int) -> None:
        self._data = body.encode()  # The parser's offsets count bytes.
        self._events: Events = _PARSER.events_with_range(body, merge_text=True)
        self._offset = 0
        self._line = first_line  # The line of that offset.
        self._outline = Outline()

    def run(self) -> Outline:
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
        return self._outline

    def _open(self, tag: dict[str, Any], span: dict[str, int]) -> None:
        if "Heading" in tag:
            self._heading(int(tag["Heading"]["level"][1]), span)  # The parser's levels are "H1" to "H6".
        elif "CodeBlock" in tag:
            language = tag["CodeBlock"]["Fenced"] if isinstance(tag["CodeBlock"], dict) else "indented"
            self._verbatim(span, language.split(" ")[0].lower())
        elif "Link" in tag or "Image" in tag:
            line = self._line_at(span["start"])
            self._link(tag, line, self._inner_text())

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

    def _link(self, tag: dict[str, Any], line: int, label: str) -> None:
        ((kind, link),) = tag.items()
        if link["link_type"] != "Email":
            form = "wikilink" if isinstance(link["link_type"], dict) else kind.lower()
            self._outline.links.append(Link(line, link["dest_url"], label, form))

    def _inner_text(self) -> str:
        """The plain text up to the end of the element just opened. Links inside it are noted too."""
        parts: list[str] = []
        opened: list[tuple[Any, int]] = []
        for event, _ in self._events:
            if isinstance(event, str):
                parts.append(" ")
            elif "Start" in event:
                opened.append((event["Start"], len(parts)))
            elif "End" in event:
                if not opened:
                    break
                tag, first = opened.pop()
                if isinstance(tag, dict):
                    self._link(tag, self._line, "".join(parts[first:]))
                    if "Image" in tag:
                        del parts[first:]
            else:
                parts.append(event.get("Text") or event.get("Code") or "")
        return "".join(parts)

    def _html(self, span: dict[str, int]) -> None:
        """Note a comment, or the links and images in a piece of HTML."""
        source = self._source(span)
        if source.lstrip().startswith("<!--"):
            if source.endswith("\n"):
                self._verbatim(span, "comment")
            return
        line = self._line_at(span["start"])
        offset = 0
        for match in _HTML_LINK.finditer(source):
            line += source.count("\n", offset, match.start(2))
            offset = match.start(2)
            self._outline.links.append(Link(line, match[2], "", "link" if match[1].lower() == "a" else "image"))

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
