"""Put one note in place of many findings, where the likely fault is in what we can see and not in the documents."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.severity import has_extension
from context_mcp.features.drift.finding import Finding
from context_mcp.tree.conventions import folders_above, is_document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import written

_MANY = 100
_MANY_IN_A_SITE = 20  # Of links into one absent folder. A build often fills one, such as a reference to an API.
_LINKS = ("link", "image", "wikilink")


class Failure(NamedTuple):
    """A broken reference and its finding."""

    finding: Finding
    reference: Reference
    is_anchor: bool = False  # Whether the file is there, and only the anchor is not.
    is_built: bool = False  # Whether a site's build seems to make what is missing.
    is_proven: bool = False  # Whether git saw the file deleted or renamed.


class _Way(NamedTuple):
    """How some links fail, in words, and how many of them earn one note."""

    words: str
    least: int


def summarised(context: CheckContext, failures: list[Failure]) -> Iterator[Finding]:
    """Yield the findings of `failures`, with one note in place of each group that fails in one way."""
    totals = _count_styles(context) if len(failures) >= _MANY else Counter()
    for way_of in (_built, partial(_same_style, totals), _same_place):
        groups: dict[_Way | None, list[Failure]] = defaultdict(list)
        for failure in failures:
            groups[way_of(context, failure)].append(failure)
        failures = groups.pop(None, [])
        for way, group in groups.items():
            if way is not None and len(group) >= way.least:
                yield _note(way, group)
            else:
                failures += group
    yield from (failure.finding for failure in failures)


def _note(way: _Way, group: list[Failure]) -> Finding:
    first = group[0].finding
    examples = ", ".join(list(dict.fromkeys(failure.reference.target for failure in group))[:3])
    subject = f"{len(group):,} links, such as {examples}," if len(group) > 1 else examples
    message = f"{subject} could not be confirmed: {way.words}."
    fix = "Check the built site with a link checker. If nothing builds them, mend these links."
    return Finding("missing", "note", first.path, first.line, first.target, message, fix)


def _built(context: CheckContext, failure: Failure) -> _Way | None:
    """Group the links of each site whose pages, or whose anchors, its build seems to make."""
    if not failure.is_built:
        return None
    site = context.tree.resolver.sites.of(failure.finding.target if failure.is_anchor else failure.finding.path)
    builder = f"the build of {site.settings.path}" if site else "a build"
    return _Way(f"{builder} may make {'anchors' if failure.is_anchor else 'pages'} that are in no source file", 1)


def _same_style(totals: Counter[str], context: CheckContext, failure: Failure) -> _Way | None:
    """Group the links of one style. If most of them fail, they follow a rule that we do not know."""
    style = _style(context, failure.finding.path, failure.reference, is_anchor=failure.is_anchor)
    if not style or failure.is_proven:
        return None
    return _Way(
        f"most {style} lead nowhere, so a build may resolve them in its own way", max(_MANY, totals[style] // 2)
    )


def _count_styles(context: CheckContext) -> Counter[str]:
    """Count the links of each style, whether or not they work."""
    return Counter(
        _style(context, source, reference, is_anchor=is_anchor)
        for source in context.paths
        for reference, _ in context.links(source)
        for is_anchor in (False, True)
    )


def _style(context: CheckContext, source: str, reference: Reference, *, is_anchor: bool) -> str:
    """Name a style of link and where it is used, such as "images in docs/". It is "" for a plain link to a document."""
    path, anchor = (written(reference) if reference.form in _LINKS else None) or ("", "")
    if is_anchor:
        kind = "links to anchors" if anchor and reference.form == "link" else ""
    elif not path or reference.form == "wikilink" or reference.target.startswith("mdc:"):
        kind = ""
    elif path.startswith("/"):
        kind = "links that start with a slash"
    elif reference.form == "image":
        kind = "images"
    else:
        is_address = path.endswith(".html") or not (has_extension(path) or is_document(path))
        kind = "links to addresses" if is_address else ""
    site = context.tree.resolver.sites.of(source) if kind else None
    return f"{kind} in {site.content}/" if site and site.content else kind


def _same_place(context: CheckContext, failure: Failure) -> _Way | None:
    """Group the links into one folder that is absent, to one absent file, or to absent anchors of one document."""
    finding = failure.finding
    if failure.is_proven or finding.repair is not None or failure.reference.form not in _LINKS:
        return None
    if failure.is_anchor:
        return _Way(f"they name anchors that {finding.target} lacks, and that a build may add", _MANY)
    absent = [folder for folder in folders_above(finding.target) if folder not in context.tree.listing.folders]
    if not absent:
        return _Way(f"they lead to {finding.target}, which is not there, and which a build may make", _MANY)
    least = _MANY_IN_A_SITE if context.tree.resolver.sites.of(finding.path) else _MANY
    return _Way(f"they lead into {absent[-1]}/, which is not there, and which a build may make", least)
