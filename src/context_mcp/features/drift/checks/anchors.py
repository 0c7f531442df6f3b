"""Check that the anchor of a reference is in the document that it leads to."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.mass_failures import Failure
from context_mcp.features.drift.checks.mentions import Mentions
from context_mcp.features.drift.checks.repairs import Remedies
from context_mcp.features.drift.checks.transclusion import Transclusion
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree.formats import format_of, is_editable, syntax_of
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.resolver import Target
from context_mcp.tree.sites.site import Site

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|top|readme|_\d+|[/!:].*|[^=<>{}$]*+[=<>{}$].*", re.I)
_DECLARED = re.compile(
    r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:?(?:\s*+\.[\w-]++)*+\s*+#([^\s}]+)|^\(([^\s()]+)\)=|[\s\]](\^[\w-]+)$""",
    re.M,
)
_HTML_HEADING = re.compile(r"<h[1-6][^<>]*+>(.{1,500}?)</h[1-6]>", re.I | re.S)
_BEFORE_BADGE = re.compile(r"^[ \t]*+#++ ([^<\n]++)<[A-Z]", re.M)
_FOOTNOTE = re.compile(r"^[ \t]*+\[\^([^\s\[\]]++)\]:", re.M)
_DECORATION = re.compile(r":[a-z][\w+-]*+:|\{\{[^{}]*+\}\}|\{%[^{}]*+%\}")  # An emoji's name, or template code.
# What a build may turn into an anchor: a comment that a hook reads, or a template's tag.
_MARKER = re.compile(r"<!--[ \t]*+[\w-]++:[^\n<>]*+>|\{\{[<%][^\n{}]*+|\{%[^\n{}]*+")
_TAB = re.compile(r'^[ \t]*+===[!+]? "([^"\n]++)"', re.M)
_ARGUMENT = re.compile(r"""["']([^"'\n]++)["']|([^\s"'=<>]++)\s*+-->""")
_MOST_SUGGESTIONS = 20  # For each document. Each compares one name with all of its anchors.


class _DocumentAnchors:
    """The anchors of one page, which is given as its document and then those that it includes."""

    def __init__(self, documents: list[Document], site: Site | None, *, is_whole: bool) -> None:
        self.is_whole = is_whole  # False if the page also includes something that we cannot read.
        self._documents = documents
        # On most sites, an id that the author gives a heading replaces the one from its words.
        keeps_slugs = site is None or site.generator.has_labels or site.generator.links_by_name
        found = (anchor for document in documents for anchor in _anchors_of(document, keeps_slugs=keeps_slugs))
        self.anchors = dict.fromkeys(unicodedata.normalize("NFC", anchor.lower()) for anchor in found if anchor)
        self.by_letters: dict[str, list[str]] = defaultdict(list)  # By the anchor without its punctuation.
        for anchor in self.anchors:
            self.by_letters[_letters(anchor)].append(anchor)
        self._similar: dict[str, list[str]] = {}

    @cached_property
    def respelled(self) -> set[str]:
        """The letters of the anchors as generators spell them: some drop accents, other scripts, emoji or badges."""
        titles = [heading.title for document in self._documents for heading in document.outline.headings]
        badged = (
            _letters(title.lower()) for document in self._documents for title in _BEFORE_BADGE.findall(document.text)
        )
        plain = (_letters(_DECORATION.sub("", title.lower())) for title in titles if _DECORATION.search(title))
        spellings = {*self.by_letters, *plain, *badged}
        folded = {unicodedata.normalize("NFKD", one).encode("ascii", "ignore").decode() for one in spellings}
        return (spellings | folded) - {""} | set(self.by_letters)

    @cached_property
    def _marked(self) -> set[str]:
        markers = (marker for document in self._documents for marker in _MARKER.findall(document.text))
        return {_letters("".join(groups).lower()) for marker in markers for groups in _ARGUMENT.findall(marker)}

    @cached_property
    def _tabs(self) -> tuple[str, ...]:
        titles = (title for document in self._documents for title in _TAB.findall(document.text))
        return tuple({_letters(_DECORATION.sub("", title.lower())) for title in titles} - {""})[:2000]

    def is_marked(self, wanted: str) -> bool:
        """Whether markup names an anchor, which a build may then make. A tab's follows that of its heading."""
        return _letters(wanted) in self._marked or _letters(wanted).endswith(self._tabs)

    def similar(self, wanted: str) -> list[str]:
        """The anchor most like `wanted`, if any is near and this document has suggestions left."""
        if wanted not in self._similar and len(self._similar) < _MOST_SUGGESTIONS:
            self._similar[wanted] = difflib.get_close_matches(wanted[:200], list(self.anchors)[:2000], 1, 0.6)
        return self._similar.get(wanted, [])


def _anchors_of(document: Document, *, keeps_slugs: bool) -> Iterator[str]:
    outline = document.outline
    yield from (section.anchor for section in document.sections)
    yield from (*outline.anchors, *outline.labels)
    is_markdown = syntax_of(document.path) == "markdown"
    for heading in outline.headings:
        if keeps_slugs or not is_markdown or not heading.explicit_id:
            yield slug(heading.title[:300])
    if is_markdown:
        yield from (slug(re.sub(r"<[^<>]*>", "", title).strip()) for title in _HTML_HEADING.findall(document.text))
        yield from map("".join, _DECLARED.findall(document.text))
        yield from (f"{kind}{name}" for name in _FOOTNOTE.findall(document.text) for kind in ("fn-", "fnref-"))


class AnchorChecker:
    """Checks the anchors of references in one tree. Each target is read once."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._resolver = context.tree.resolver
        self._transclusion = Transclusion(context)
        self._known: dict[str, _DocumentAnchors] = {}
        self._mentions = cache(partial(Mentions, context))

    def check(self, source: str, reference: Reference, target: Target | None, remedies: Remedies) -> Failure | None:
        """Return a failure if the reference's target is there and lacks the anchor."""
        if reference.form == "label" and target is None and syntax_of(source) == "asciidoc":
            target = Target(source, reference.target)  # An id that no document has, or a section's title.
        elif reference.form not in ("link", "wikilink", "code", "plain"):
            return None
        if target is None or not target.anchor or not target.exact or _NOT_A_HEADING.fullmatch(target.anchor):
            return None
        entry = self._context.tree.original(target.path)
        if entry is None or entry.private or not _has_anchors(target.path):
            return None
        wanted = unicodedata.normalize("NFC", target.anchor.removeprefix("user-content-").lower())
        if reference.form == "wikilink" and not wanted.startswith("^"):
            wanted = slug(wanted.rpartition("#")[2])
        if target.path not in self._known and self._context.tree.view.catalog.section_id(entry.id, wanted):
            return None  # The index spares us parsing the file.
        known = self._anchors(target.path)
        if wanted in known.anchors:
            return None
        # Site generators and other formats punctuate anchors in their own ways.
        site = self._resolver.sites.of(target.path)
        # In a vault, a link spells the heading itself. One that is spelt as a slug is meant for the code host.
        is_for_site = site is not None and not (site.generator.links_by_name and slug(target.anchor) == target.anchor)
        is_loose = is_for_site or reference.form == "wikilink" or not is_editable(target.path)
        if is_loose and _letters(wanted) in known.respelled:
            return None
        if reference.form in ("code", "plain") and self._mentions(source).may_be_example(reference):
            return None

        severity: Severity = "error" if reference.form == "link" else "warning"
        is_built = self._may_be_built(source, target.path, wanted, known)
        if is_built or not (known.anchors or (site and site.generator.has_labels)):
            severity = "note"
        alike = known.by_letters.get(_letters(wanted), [])
        near = alike or (known.similar(wanted) if self._context.suggests and not is_built else [])
        fix, repair = remedies.for_anchor(reference, alike, near)
        message = f"{target.path} has no anchor #{target.anchor}."
        finding = Finding("missing", severity, source, reference.line, target.path, message, fix, repair)
        return Failure(finding, reference, is_anchor=True, is_built=is_built)

    def _anchors(self, path: str) -> _DocumentAnchors:
        if path not in self._known:
            paths, is_whole = self._transclusion.page(path)
            documents = list(map(self._context.document, paths))
            self._known[path] = _DocumentAnchors(documents, self._resolver.sites.of(path), is_whole=is_whole)
        return self._known[path]

    def _may_be_built(self, source: str, path: str, wanted: str, known: _DocumentAnchors) -> bool:
        """Whether a build may give the page `path` an anchor that its source lacks."""
        if not known.is_whole:
            return True
        site = self._resolver.sites.of(path)
        # An anchor in a part of a page may be anywhere in the whole.
        is_antora_page = site is not None and site.generator.has_resource_ids and "/pages/" in path
        if source == path and not is_antora_page and self._transclusion.is_included(path):
            return True
        if site is None or site.generator.links_by_name:
            return False
        generator = site.generator
        if generator.built_anchors and re.search(generator.built_anchors, wanted):
            return True
        if generator.romanises_anchors and wanted.isascii() and not all(map(_is_latin, known.anchors)):
            return True
        return known.is_marked(wanted)


def _has_anchors(path: str) -> bool:
    """Whether we know the anchors of a file. `llms.txt` is Markdown, but is not rendered with any."""
    found = format_of(path)
    return (
        found is not None and found.syntax in ("markdown", "asciidoc", "org") and path.lower().endswith(found.suffixes)
    )


def _letters(anchor: str) -> str:
    return re.sub(r"[\W_]", "", anchor)


def _is_latin(anchor: str) -> bool:
    return all(character < "\u0250" or not character.isalpha() for character in anchor)
