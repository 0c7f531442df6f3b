"""A live link to a decision that has been superseded."""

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
    status: str
    successor: str


def find_links_to_superseded(context: CheckContext) -> Iterator[Finding]:
    files = context.tree.files
    marked = (path for path in context.paths if files[path].standing == "superseded")
    retired = {path: found for path in marked if (found := _retirement(context, path))}
    for source in context.paths if retired else ():
        if not files[source].standing:
            links = [(one, target.path) for one, target in context.links(source) if target]
            if any(path in retired for _, path in links):
                yield from _in_document(context, source, links, retired)


def _retirement(context: CheckContext, path: str) -> _Retired | None:
    """None for a proposal that was only rejected, and for a template's empty `superseded_by`."""
    opening = context.text(path)[: context.document(path).front.end + _OPENING]
    status = _STATUS.search(opening)
    if status is None:
        return None
    said = " ".join(_REPLACEMENT.findall(opening))
    linked = (target.path for one, target in context.links(path) if target and one.target in said)
    siblings = (one for one in context.tree.by_folder[folder_of(path)] if said and conventions.stem_of(one) in said)
    successor = next((one for one in chain(linked, siblings) if one != path), "")
    return _Retired((status[1] or status[2]).lower(), successor)


def _in_document(
    context: CheckContext, source: str, links: list[tuple[Reference, str]], retired: dict[str, _Retired]
) -> Iterator[Finding]:
    around: dict[int, tuple[range, str]] = {}
    heading = ""
    for lines, text in blocks(context.text(source)):
        heading = text if text.startswith("##") else heading
        around.update(dict.fromkeys(lines, (lines, f"{heading}\n{text}")))
    listed = {path for one, path in links if one.entry and not one.routing}
    keeps_most_of = cache(partial(_lists_most_decisions, context, listed))
    linked_in: dict[range, set[str]] = defaultdict(set)  # By block.
    for one, path in links:
        if one.line in around:
            linked_in[around[one.line][0]].add(path)
    for reference, path in {(one.line, path): (one, path) for one, path in links if path in retired}.values():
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
    decisions = {one for one in context.tree.by_folder[folder] if not conventions.is_guide(one)}
    return len(listed & decisions) > max(1, len(decisions) / 2)
