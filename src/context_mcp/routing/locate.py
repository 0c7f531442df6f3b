"""Work out which text an argument of `page` names.

An argument is a path with an optional selector: `#anchor`, `:first-last` for lines, or the `@start-end.check` cursor
of an earlier page. It may also be the end of a path, or a heading alone.
"""

import difflib
import os
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import unquote

from context_mcp.base.accents import as_on_disk, both_forms, composed
from context_mcp.base.errors import NotFoundError, RefusedError, UnreadableError, UsageError
from context_mcp.base.files import digest, inside
from context_mcp.base.hints import literal, page_call
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree.conventions import folders_above, name_of, natural_order
from context_mcp.tree.formats import NOTEBOOK, format_of, is_editable
from context_mcp.tree.listing import Listing
from context_mcp.tree.outline import Outline
from context_mcp.tree.parsing.document import Document, section_id
from context_mcp.tree.parsing.passages import open_frame
from context_mcp.tree.parsing.sections import cut, former_slug, slug
from context_mcp.tree.reading import read_document
from context_mcp.tree.resolver import join
from context_mcp.tree.snapshot import Tree

_SELECTOR = re.compile(r"(.+?)(@\d{1,12}-\d{1,12}\.[0-9a-f]{4}|:\d{1,12}(?:-\d{1,12})?)", re.S)
_MOST_OFFERED = 6
_MOST_NAMESAKES = 500  # Enough to reach the current edition of a page that has many.


@dataclass(frozen=True)
class Span:
    """Some text of one file, by character offsets."""

    document: Document
    start: int
    end: int
    private: bool
    pause: int | None = None  # Where one part ends, if only that was asked for.
    source: str = ""  # The name of its source, which then also starts the document's path. Empty for the root.

    @property
    def stop(self) -> int:
        """Where the text that was asked for ends. Later pages go on to `end`."""
        return self.pause or self.end

    @cached_property
    def frame(self) -> str:
        """The header of the table, or the opening fence of the code block, that the span starts within; else ""."""
        text = self.document.text
        return "".join(f"{text[start:end]}\n" for start, end in open_frame(self.document.path, text, self.start))

    @cached_property
    def _check(self) -> str:
        return _checksum(self.document)

    def cursor(self, start: int) -> str:
        """Return the `next` value that continues from `start`. Its checksum shows if the file is edited meanwhile."""
        return f"{self.document.path}@{start}-{self.end}.{self._check}"


def path_selector_pairs(argument: str) -> list[tuple[str, str]]:
    """Return each way to split an argument into path and selector. A file's name may hold `#`, `:` or `@`."""
    found = [(argument, "")]
    if selected := _SELECTOR.fullmatch(argument):
        found.append((selected[1], selected[2]))
    at_hashes = [(argument[: mark.start()], argument[mark.start() :]) for mark in re.finditer("#", argument)]
    return found + at_hashes[:4]


def from_root(root: str, path: str) -> str | None:
    """Return `path` as a normalised path from the root, with its accents as on disk, or None if it leaves the root."""
    if os.path.isabs(path):
        found = inside(root, path)
    else:
        found = join("", path.replace("\\", "/") if os.name == "nt" or "/" not in path else path)
    return found and as_on_disk(root, found)


def locate_in_listing(listing: Listing, path: str, selector: str) -> Span | None:
    """Find a document by its exact path, which needs no index. Returns None if there is no such document."""
    if path not in listing.documents:
        return None
    return select(read_document(listing.root, path, listing.scope), selector, path in listing.private)


def locate(tree: Tree, argument: str) -> Span:
    """Return the text that an argument of `page` names.

    Raises a `ContextError` that says what to pass instead, if the argument is unknown, ambiguous or not served.
    """
    options = [(from_root(tree.root, path), selector) for path, selector in path_selector_pairs(argument)]
    for path, selector in options:
        if not path:
            continue
        real = tree.listing.real(path)
        if real in tree.files:
            return select(tree.document(real), selector, tree.files[real].private)
    paths = [path for path, _ in options]
    found = _heading_like_a_path(tree, argument)
    if not found:
        _raise_if_unserved(tree, argument, paths)
        found = _by_ending(tree, argument) or _by_heading(tree, argument)
    found = [pair for pair in found if not tree.editions.is_secondary(pair[0])] or found
    if len(found) > 1:
        offered = _join_some(path + selector for path, selector in found)
        raise NotFoundError(f"{argument!r} is ambiguous. Pass one of: {offered}")
    if not found:
        raise NotFoundError(_not_found(tree, argument, options[-1][0] or argument))
    path, selector = found[0]
    return select(tree.document(path), selector, tree.files[path].private)


def select(document: Document, selector: str, private: bool) -> Span:
    """Return the span of `document` that a selector names. An empty selector names all of it.

    A section comes with its subsections. A range of lines comes with the bytes of its inline images.
    Raises `NotFoundError` or `UsageError` if the selector does not fit.
    """
    if selector.startswith(":") or (selector.startswith("@") and selector[-4:] != _checksum(document)):
        document = document.with_images
    size = len(document.text)
    if not selector:
        return Span(document, 0, size, private)
    if selector[0] == "#":
        document, selector = _in_plain_parts(document, selector)
        family = document.family(_section_index(document, selector[1:], private))
        is_part = family[0].part > 1 and len(family) > 1 and family[1].part > 1
        pause = family[0].end if is_part else None
        return Span(document, family[0].start, family[-1].end, private, pause)
    numbers = [int(number) for number in re.findall(r"[-:@](\d+)", selector)]
    first = numbers[0]
    last = numbers[1] if len(numbers) > 1 else first
    if selector[0] == "@":
        if selector[-4:] != _checksum(document) or not first <= last <= size:
            raise NotFoundError(
                f"{document.path} has changed since that page. Start again: {page_call(document.path)}."
            )
        return Span(document, first, last, private)
    lines = document.text.split("\n")
    count = document.text.removesuffix("\n").count("\n") + 1
    if not 1 <= first <= min(last, count):
        raise UsageError(f"{document.path} has lines 1-{count}; {selector[1:]} is not a range of them.")
    start = sum(len(line) + 1 for line in lines[: first - 1])
    end = sum(len(line) + 1 for line in lines[:last])
    return Span(document, start, min(end, size), private)


def _in_plain_parts(document: Document, selector: str) -> tuple[Document, str]:
    """Return the document and selector for an id such as `api.yaml#~2`, which a file has where it is read as data.

    Such an id may have been stored, so it names the same part when the file has sections. Any other is unchanged.
    """
    part = re.fullmatch(r"#(?:~([1-9]\d{0,8}))?", selector)
    if not part or is_editable(document.path) or any(section.anchor == selector[1:] for section in document.sections):
        return document, selector
    parts = cut(document.text, Outline())
    if format_of(document.path) is NOTEBOOK:  # Without its outputs, it has fewer parts.
        selector = f"#{parts[min(int(part[1] or 1), len(parts)) - 1].anchor}"
    return replace(document, sections=parts), selector


def _section_index(document: Document, anchor: str, private: bool) -> int:
    anchors = [section.anchor for section in document.sections]
    if anchor in anchors:
        return anchors.index(anchor)
    positions = _other_anchors(document) | _positions(anchors)
    for spelling in (anchor, unquote(anchor), slug(unquote(anchor))):
        if composed(spelling) in positions:
            return positions[composed(spelling)]
    if private:  # Suggesting headings would reveal private text.
        raise NotFoundError(f"{document.path} has no such section. {page_call(document.path)} serves it all.")

    near = difflib.get_close_matches(anchor.lower()[:200], anchors[:5000], 3, 0.5) or anchors[:3]
    offered = _join_some(section_id(document.path, suggestion) for suggestion in near)
    raise NotFoundError(f"{document.path} has no section #{anchor}. Nearest: {offered}")


def _positions(anchors: list[str]) -> dict[str, int]:
    return {composed(anchor): position for position, anchor in reversed(list(enumerate(anchors)))}


def _other_anchors(document: Document) -> dict[str, int]:
    """Return the position of the section that each of a document's labels, inner anchors and former ids leads to."""
    sections, outline = document.sections, document.outline
    lines = document.text.split("\n")
    positions = {}
    for anchor, line in (outline.labels | outline.anchors).items():
        position = max(0, bisect_right(sections, line, key=lambda section: section.first_line) - 1)
        is_last_line = not any(map(str.strip, lines[line : min(sections[position].last_line, line + 5)]))
        names_next_heading = anchor in outline.labels and is_last_line and position + 1 < len(sections)
        positions[composed(anchor)] = position + 1 if names_next_heading else position
    return positions | _positions([section.anchor for section in cut(document.text, outline, former_slug)])


def _checksum(document: Document) -> str:
    return digest(document.text)[:4]


def _raise_if_unserved(tree: Tree, argument: str, paths: list[str | None]) -> None:
    """Raise an error that gives the reason, if one of `paths` names something that is not served."""
    listing = tree.listing
    for path in paths:
        real = None if path is None else inside(tree.root, path)
        if path is None or real is None:
            raise RefusedError(f"{argument} is outside the root, and is not served. Pass a path from the root.")
        if real in tree.view.entries and tree.view.entries[real].skipped:
            raise UnreadableError(f"{real} is not served: {tree.view.entries[real].skipped}.")
        if is_secret_file(path) or is_secret_file(real):
            raise RefusedError(f"{path} looks like a secret, and is never served.")
        if reason := listing.skipped.get(path):
            raise RefusedError(f"{path} is not served: {reason}.")
        if real in tree.by_folder and (argument.endswith("/") or "/" in real or not _by_heading(tree, argument)):
            raise UsageError(f"{argument} is a folder. Use open_manifest({literal(real)}).")
        chain = [real, *folders_above(real)]
        if ("/" in real or "." in real) and not (
            listing.ignored.isdisjoint(chain) and listing.left_out.isdisjoint(chain)
        ):
            raise RefusedError(f"{path} is ignored by git or excluded, and is not served.")
        if real in listing.files and ("/" in real or "." in real):
            raise RefusedError(f"{path} is neither a document nor a data file that a manifest lists. Read it directly.")


def _by_ending(tree: Tree, argument: str) -> list[tuple[str, str]]:
    """Return the (path, selector) pairs of the public files whose paths end with the argument."""
    for tail, selector in path_selector_pairs(argument):
        if not ("/" in tail or "." in tail or selector):
            continue
        endings = (form + suffix for suffix in ("", ".md") for form in both_forms(tail))
        matches = next(filter(None, map(tree.resolver.ending_with, endings)), ())
        originals = {entry.path for entry in map(tree.original, matches) if entry and not entry.private}
        paths = sorted(originals, key=natural_order)
        if len(paths) > 1 and selector.startswith("#"):
            paths = [path for path in paths if tree.view.catalog.section_id(tree.files[path].id, selector[1:])] or paths
        if paths:
            return [(path, selector) for path in paths]
    return []


def _by_heading(tree: Tree, argument: str) -> list[tuple[str, str]]:
    """Return the (path, selector) pairs of the public sections with this heading, or else of files so named."""
    heading = " ".join(argument.lstrip("#").split())
    rows = []
    for form in both_forms(heading) if slug(heading) else ():
        rows += tree.view.catalog.named(form if "~" in form else slug(form), form, _MOST_NAMESAKES)
    entries = ((tree.by_id.get(file_id), anchor) for file_id, anchor in set(rows))
    found = sorted((entry.path, f"#{anchor}") for entry, anchor in entries if entry and not entry.private)
    exact = [pair for pair in found if pair[1] in (argument, f"#{argument}")]
    if found or "." in argument:
        return exact or found
    return _by_ending(tree, f"{argument}.md")


def _heading_like_a_path(tree: Tree, argument: str) -> list[tuple[str, str]]:
    """Find headings such as `Secrets` and `/deploy`, which would be refused if they were read as paths."""
    if not (argument.startswith("/") or (is_secret_file(argument) and "." not in argument)):
        return []

    def is_titled(path: str, selector: str) -> bool:
        sections = (
            section for section in tree.document(path).sections if f"#{section.anchor}" == selector and section.trail
        )
        return any(section.trail[-1].casefold() == argument.casefold() for section in sections)

    return [pair for pair in _by_heading(tree, argument) if is_titled(*pair)]


def _not_found(tree: Tree, argument: str, path: str) -> str:
    """Word the error for an argument that names nothing, with the nearest file names."""
    names: dict[str, list[str]] = {}
    for entry in tree.current.by_id.values():
        if not entry.private:
            names.setdefault(name_of(entry.path).lower(), []).append(entry.path)

    near = difflib.get_close_matches(name_of(path).lower()[:200], sorted(names)[:20_000], 3, 0.7)
    message = f"Nothing is named {argument!r}."
    if "." in name_of(path):
        message = f"{path} no longer exists, or never did."
    if near:
        similar = (found for name in near for found in sorted(names[name]))
        message += f" Nearest: {_join_some(similar)}."
    return f"{message} route(task) finds sections by subject."


def _join_some(names: Iterable[str]) -> str:
    listed = list(names)
    text = ", ".join(listed[:_MOST_OFFERED])
    if len(listed) > _MOST_OFFERED:
        text += f" and {len(listed) - _MOST_OFFERED} more"
    return text
