"""A sort of `conflict`: a current document links to a decision that has been superseded."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.wording import blocks
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.parsing.references import Reference

_OPENING = 1500
_STATUS = re.compile(
    r"(?:\bstatus[\s*:|_=\"'-]{1,40}|\[x\][ *]+)(super[sc]eded|replaced|obsolete|deprecated)\b"
    r"|^[>*_ \t]*(superseded)[ _-]by\b[*:_= \"']*+(?!null|none|n/a|tbd|false|\[\])(?:[\[\w.]|\n\s*- \S)",
    re.I | re.M,
)
_REPLACEMENT = re.compile(r"(?:super[sc]eded|replaced)[ _-]by\b(.*(?:\n.+)?)", re.I)
_DECISIONS = re.compile(
    r"(?:^|[/_-])(?:adrs?|decisions?|rfcs?|proposals?)(?:[/_.-]|$)|(?:^|/)\d{3,4}-[a-z][^/]*$", re.I
)
_RECORDS = re.compile(r"\d{4}-\d\d-\d\d|(?:^|/)(?:blog|_?posts|meetings?|minutes|journal|plans?|post-?mortems?)/", re.I)
_ACKNOWLEDGED = re.compile(
    r"~~|\b(?:super[sc]ed|replace[sd]\b|deprecat|obsolete|retired|histor(?:ic|y)|previous|former|earlier|original"
    r"|old(?:er)?\b|legacy|no longer|used to|archive|predecessor|outdated)",
    re.I,
)


class _Retired(NamedTuple):
    """What a superseded document says of itself: its status, and the path of its replacement or ""."""

    status: str
    successor: str


def find_links_to_superseded(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each link to a superseded document that does not say that it is superseded."""
    files = context.tree.files
    retired: dict[str, _Retired] = {}
    for path in context.paths:
        if files[path].demotion_reason != "superseded":
            continue
        if retirement := _retirement(context, path):
            retired[path] = retirement
    if not retired:
        return
    for source in context.paths:
        if not files[source].demotion_reason:
            links = [(reference, target.path) for reference, target in context.links(source) if target]
            if any(path in retired for _, path in links):
                yield from _in_document(context, source, links, retired)


def _retirement(context: CheckContext, path: str) -> _Retired | None:
    """Read a document's status. Returns None for a rejected proposal, or a template's empty `superseded_by`."""
    opening = context.text(path)[: context.document(path).front.end + _OPENING]
    status = _STATUS.search(opening)
    if status is None:
        return None
    said = " ".join(_REPLACEMENT.findall(opening))
    linked = (target.path for reference, target in context.links(path) if target and reference.target in said)
    siblings = context.tree.by_folder[folder_of(path)]
    named = (sibling for sibling in siblings if said and conventions.stem_of(sibling) in said)
    successor = next((other for other in chain(linked, named) if other != path), "")
    return _Retired((status[1] or status[2]).lower(), successor)


def _in_document(
    context: CheckContext, source: str, links: list[tuple[Reference, str]], retired: dict[str, _Retired]
) -> Iterator[Finding]:
    """Yield the findings of one document. `links` are its references, each with the path that it leads to."""
    around: dict[int, tuple[range, str]] = {}  # For each line, its block's lines, and its heading and block as text.
    heading = ""
    for lines, text in blocks(context.text(source)):
        if text.startswith("##"):
            heading = text
        around.update(dict.fromkeys(lines, (lines, f"{heading}\n{text}")))
    listed = {path for reference, path in links if reference.entry and not reference.routing}
    keeps_most_of = cache(partial(_lists_most_decisions, context, listed))
    linked_in: dict[range, set[str]] = defaultdict(set)  # By block.
    for reference, path in links:
        if reference.line in around:
            linked_in[around[reference.line][0]].add(path)
    to_retired = {(reference.line, path): reference for reference, path in links if path in retired}
    for (_, path), reference in to_retired.items():
        status, successor = retired[path]
        lines, text = around.get(reference.line, (range(0), ""))
        is_beside_successor = successor in linked_in[lines]
        if source == successor or is_beside_successor or _ACKNOWLEDGED.search(text.replace(reference.target, "")):
            continue
        # Fellow decisions and the decisions' index list the old with the new.
        is_fellow = folder_of(source) == folder_of(path) and (_DECISIONS.search(source) or conventions.is_index(source))
        if _DECISIONS.search(path) and (is_fellow or (path in listed and keeps_most_of(folder_of(path)))):
            continue
        is_pointer = reference.form not in ("code", "plain") or reference.entry
        is_meant = is_pointer or conventions.is_guide(source) or conventions.is_rule(source)
        is_decision = status != "deprecated" or _DECISIONS.search(path)
        is_history = _RECORDS.search(source) or (_DECISIONS.search(source) and not conventions.is_guide(source))
        severity: Severity = "warning" if is_meant and is_decision and not is_history else "note"
        message = f"This points to {path}, which is {status}" + (f" by {successor}." if successor else ".")
        fix = f"Point to {successor or 'what replaced it'}, or say here that it is {status}."
        yield Finding("conflict", severity, source, reference.line, path, message, fix)


def _lists_most_decisions(context: CheckContext, listed: set[str], folder: str) -> bool:
    """Whether `listed` holds most documents of a folder, as a log of all decisions does."""
    decisions = {path for path in context.tree.by_folder[folder] if not conventions.is_guide(path)}
    return len(listed & decisions) > max(1, len(decisions) / 2)
