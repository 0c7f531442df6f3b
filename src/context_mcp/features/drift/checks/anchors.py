"""Check that the anchor of a link is in the document that it leads to."""

import difflib
import re
from collections import defaultdict

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.navigation import site_files
from context_mcp.features.drift.finding import Finding, Relink, Severity
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.resolver import Target

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|top|readme|_\d+|[/!:].*|[^=<>{}$]*+[=<>{}$].*", re.I)
_DECLARED = re.compile(r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:?\s*#([^\s}]+)|^\(([^\s()]+)\)=|\s(\^[\w-]+)$""", re.M)
_HTML_HEADING = re.compile(r"<h[1-6][^<>]*+>(.{1,500}?)</h[1-6]>", re.I | re.S)
# Headings may arrive from elsewhere when the site is built.
_INCLUDES = re.compile(r"^(?:import |::: ?\w+\.|--8<--|[ \t]*\{[{%!]|```\{(?:include|eval-rst))", re.M)
_MOST_SUGGESTIONS = 20  # For each document. Each compares one name with all of its anchors.


class _Known:
    """The anchors of one document."""

    def __init__(self, document: Document) -> None:
        headings = (one for section in document.sections for one in (section.anchor, slug("".join(section.trail[-1:]))))
        in_html = (slug(re.sub(r"<[^<>]*>", "", title).strip()) for title in _HTML_HEADING.findall(document.text))
        declared = map("".join, _DECLARED.findall(document.text))
        self.anchors = dict.fromkeys(one.lower() for one in (*headings, *in_html, *declared) if one)
        self.has_includes = _INCLUDES.search(document.text) is not None
        self.by_letters: dict[str, list[str]] = defaultdict(list)
        for anchor in self.anchors:
            self.by_letters[_letters(anchor)].append(anchor)
        self._similar: dict[str, list[str]] = {}

    def similar(self, wanted: str) -> list[str]:
        """The anchor most like `wanted`, if any is near and this document has suggestions left."""
        if wanted not in self._similar and len(self._similar) < _MOST_SUGGESTIONS:
            self._similar[wanted] = difflib.get_close_matches(wanted[:200], list(self.anchors)[:2000], 1, 0.6)
        return self._similar.get(wanted, [])


class Anchors:
    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._known: dict[str, _Known] = {}
        self._has_site = bool(site_files(context.tree))

    def check(self, source: str, reference: Reference, target: Target) -> Finding | None:
        entry = self._context.tree.original(target.path)
        is_markdown = target.path.lower().endswith((".md", ".mdx", ".markdown", ".mdc"))
        if (
            entry is None
            or entry.private
            or not is_markdown
            or not target.exact
            or _NOT_A_HEADING.fullmatch(target.anchor)
        ):
            return None
        wanted = target.anchor.removeprefix("user-content-").lower()
        if reference.form == "wikilink" and not wanted.startswith("^"):
            wanted = slug(wanted.rpartition("#")[2])
        if target.path not in self._known and self._context.tree.view.catalog.section_id(entry.id, wanted):
            return None
        if target.path not in self._known:
            self._known[target.path] = _Known(self._context.document(target.path))
        known = self._known[target.path]
        if wanted in known.anchors:
            return None
        alike = known.by_letters.get(_letters(wanted), [])
        if alike and (self._has_site or reference.form == "wikilink"):
            return None  # Site generators punctuate anchors in their own ways.
        near = alike or (known.similar(wanted) if self._context.suggests else [])
        severity: Severity = "error" if reference.form == "link" else "warning"
        if not known.anchors or (self._has_site and known.has_includes):
            severity = "note"
        respelled = f"{reference.target.partition('#')[0]}#{near[0]}" if near else ""
        return Finding(
            "missing",
            severity,
            source,
            reference.line,
            target.path,
            f"{target.path} has no anchor #{target.anchor}.",
            f"Did you mean #{near[0]}?" if near else "Name one of its headings, or drop the anchor.",
            Relink(reference.target, respelled) if len(alike) == 1 else None,
        )


def _letters(anchor: str) -> str:
    return re.sub(r"[\W_]", "", anchor)
