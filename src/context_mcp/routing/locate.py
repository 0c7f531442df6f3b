"""Work out which text an argument of `page` names."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from context_mcp.base.errors import NotFoundError, RefusedError, UnreadableError, UsageError
from context_mcp.base.files import digest, inside
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree.conventions import folders_above, name_of, natural_order
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import Document, section_id
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.reading import read_document
from context_mcp.tree.resolver import join
from context_mcp.tree.snapshot import Tree

_SELECTOR = re.compile(r"(.+?)(@\d{1,12}-\d{1,12}\.[0-9a-f]{4}|:\d{1,12}(?:-\d{1,12})?)", re.S)
_MOST_OFFERED = 6


@dataclass(frozen=True)
class Span:
    """Some text of one file, by character offsets."""

    document: Document
    start: int
    end: int
    private: bool
    pause: int | None = None  # Where one part ends, if only that was asked for.

    def cursor(self, start: int) -> str:
        """The `next` value for the rest. It carries a check, since offsets mean nothing in an edited file."""
        return f"{self.document.path}@{start}-{self.end}.{_check(self.document)}"


def readings(argument: str) -> list[tuple[str, str]]:
    """The ways to read an argument as a path and a selector. A file's name may itself hold `#`, `:` or `@`."""
    found = [(argument, "")]
    if selected := _SELECTOR.fullmatch(argument):
        found.append((selected[1], selected[2]))
    return found + [(argument[: mark.start()], argument[mark.start() :]) for mark in re.finditer("#", argument)][:4]


def from_root(root: str, path: str) -> str | None:
    """A path as given, in its usual spelling; None if it leaves the root."""
    if os.path.isabs(path):
        return inside(root, path)
    return join("", path.replace("\\", "/") if os.name == "nt" or "/" not in path else path)


def locate_in_listing(listing: Listing, path: str, selector: str) -> Span | None:
    """The common case, which needs no index: a document by its own path."""
    if path not in listing.documents:
        return None
    return select(read_document(listing.root, path, listing.scope), selector, path in listing.private)


def locate(tree: Tree, argument: str) -> Span:
    options = [(from_root(tree.root, path), selector) for path, selector in readings(argument)]
    for path, selector in options:
        if path and (real := tree.listing.real(path)) in tree.files:
            return select(tree.document(real), selector, tree.files[real].private)
    paths = [path for path, _ in options]
    found = _heading_like_a_path(tree, argument)
    if not found:
        _explain_unserved(tree, argument, paths)
        found = _by_ending(tree, argument) or _by_heading(tree, argument)
    if len(found) > 1:
        raise NotFoundError(f"{argument!r} is ambiguous. Pass one of: {_some(path + one for path, one in found)}")
    if not found:
        raise NotFoundError(_not_found(tree, argument, options[-1][0] or argument))
    return select(tree.document(found[0][0]), found[0][1], tree.files[found[0][0]].private)


def select(document: Document, selector: str, private: bool) -> Span:
    size = len(document.text)
    if not selector:
        return Span(document, 0, size, private)
    if selector[0] == "#":
        family = document.family(_position(document, selector[1:], private))
        is_part = family[0].part > 1 and len(family) > 1 and family[1].part > 1
        return Span(document, family[0].start, family[-1].end, private, family[0].end if is_part else None)
    first, last, *_ = [*map(int, re.findall(r"[-:@](\d+)", selector))] * 2
    if selector[0] == "@":
        if selector[-4:] != _check(document) or not first <= last <= size:
            raise NotFoundError(f'{document.path} has changed since that page. Start again: page("{document.path}").')
        return Span(document, first, last, private)
    lines = document.text.split("\n")
    count = max(1, len(lines) - (not lines[-1]))
    if not 1 <= first <= min(last, count):
        raise UsageError(f"{document.path} has lines 1-{count}; {selector[1:]} is not a range of them.")
    start, end = (sum(map(len, lines[:number])) + min(number, len(lines)) for number in (first - 1, last))
    return Span(document, start, min(end, size), private)


def _position(document: Document, anchor: str, private: bool) -> int:
    anchors = [section.anchor for section in document.sections]
    for spelling in (anchor, unquote(anchor), slug(unquote(anchor))):
        if spelling in anchors:
            return anchors.index(spelling)
    if private:  # Its headings are its text.
        raise NotFoundError(f'{document.path} has no such section. page("{document.path}") serves it all.')
    import difflib

    near = difflib.get_close_matches(anchor.lower()[:200], anchors[:5000], 3, 0.5) or anchors[:3]
    offered = _some(section_id(document.path, one) for one in near)
    raise NotFoundError(f"{document.path} has no section #{anchor}. Nearest: {offered}")


def _check(document: Document) -> str:
    return digest(document.text)[:4]


def _explain_unserved(tree: Tree, argument: str, paths: list[str | None]) -> None:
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
            raise UsageError(f'{argument} is a folder. Use open_manifest("{real}").')
        chain = [real, *folders_above(real)]
        if ("/" in real or "." in real) and not (
            listing.ignored.isdisjoint(chain) and listing.left_out.isdisjoint(chain)
        ):
            raise RefusedError(f"{path} is ignored by git or excluded, and is not served.")
        if real in listing.files and ("/" in real or "." in real):
            raise RefusedError(f"{path} is neither a document nor a data file that a manifest lists. Read it directly.")


def _by_ending(tree: Tree, argument: str) -> list[tuple[str, str]]:
    for tail, selector in readings(argument):
        matches = (
            tree.resolver.ending_with(tail) or tree.resolver.ending_with(f"{tail}.md")
            if "/" in tail or "." in tail or selector
            else []
        )
        originals = {entry.path for path in matches if (entry := tree.original(path)) and not entry.private}
        paths = sorted(originals, key=natural_order)
        if len(paths) > 1 and selector.startswith("#"):
            paths = [one for one in paths if tree.view.catalog.section_id(tree.files[one].id, selector[1:])] or paths
        if paths:
            return [(path, selector) for path in paths]
    return []


def _by_heading(tree: Tree, argument: str) -> list[tuple[str, str]]:
    heading = " ".join(argument.lstrip("#").split())
    rows = (
        tree.view.catalog.named(slug(heading) if "~" not in heading else heading, heading, 50) if slug(heading) else []
    )
    entries = ((tree.by_id.get(file_id), anchor) for file_id, anchor in rows)
    found = sorted((entry.path, f"#{anchor}") for entry, anchor in entries if entry and not entry.private)
    exact = [pair for pair in found if pair[1] in (argument, f"#{argument}")]
    return exact or found or ([] if "." in argument else _by_ending(tree, f"{argument}.md"))


def _heading_like_a_path(tree: Tree, argument: str) -> list[tuple[str, str]]:
    """`Secrets` and `/deploy` would be refused as paths, yet are ordinary headings."""
    if not (argument.startswith("/") or (is_secret_file(argument) and "." not in argument)):
        return []

    def is_titled(path: str, selector: str) -> bool:
        sections = (one for one in tree.document(path).sections if f"#{one.anchor}" == selector and one.trail)
        return any(one.trail[-1].casefold() == argument.casefold() for one in sections)

    return [pair for pair in _by_heading(tree, argument) if is_titled(*pair)]


def _not_found(tree: Tree, argument: str, path: str) -> str:
    names: dict[str, list[str]] = {}
    for entry in tree.by_id.values():
        if not entry.private:
            names.setdefault(name_of(entry.path).lower(), []).append(entry.path)
    import difflib

    near = difflib.get_close_matches(name_of(path).lower()[:200], sorted(names)[:20_000], 3, 0.7)
    offered = f" Nearest: {_some(one for name in near for one in sorted(names[name]))}." if near else ""
    what = f"{path} no longer exists, or never did" if "." in name_of(path) else f"Nothing is named {argument!r}"
    return f"{what}.{offered} route(task) finds sections by subject."


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _MOST_OFFERED} more" if len(listed) > _MOST_OFFERED else ""
    return ", ".join(listed[:_MOST_OFFERED]) + more
