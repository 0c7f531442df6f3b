"""One trigger phrase that is sent to two targets."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.name_conflicts import project_of
from context_mcp.features.drift.checks.wording import line_of
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, is_within, name_of
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import phrases

_MOST_RIVALS = 3  # A word on more rows than this is a category.
_MOST_COMPARED = 30
_DECLARES = re.compile(r"^[ \t]*(?:triggers|trigger_phrases)\s*[:=]", re.M | re.I)
_PHRASE_COLUMN = re.compile(r"\b(?:triggers?|keywords?|phrases?|says?|signals?)\b", re.I)
_NEED_COLUMN = re.compile(r"\b(?:when|if|tasks?|topics?|intents?|needs?|requests?|questions?|situations?|want)\b", re.I)
_QUOTED = re.compile(r"[\"“「«]([^\"“”「」«»]{2,200})[\"”」»](\s*\()?")
# Such rows say how often to read a file, or answer a question, and do not compete.
_NO_TRIGGER = re.compile(
    r"(?:always|every|all|any|each|before|after|during|on|at|as|when needed|if needed|session)\b.*"
    r"|yes|no|n a|none|otherwise|else|default|fallback|optional|required|auto(?:matic)?|manual|etc|see|\d*"
)


class _Claim(NamedTuple):
    phrase: str
    source: str
    line: int
    targets: tuple[str, ...]
    is_row: bool  # Else it is the target's own front matter.
    is_firm: bool = True  # False where words beside the phrase may narrow it.
    heading: str = ""  # What a row stands under, where that may narrow it.


def find_shared_triggers(context: CheckContext) -> Iterator[Finding]:
    by_phrase: dict[str, list[_Claim]] = defaultdict(list)
    for claim in (*_rows(context), *_declarations(context)):
        by_phrase[_key(claim.phrase)].append(claim)
    for phrase, claims in by_phrase.items():
        if phrase and 1 < len(claims) <= _MOST_COMPARED:
            yield from _compare(context, claims)


def _key(phrase: str) -> str:
    return " ".join(re.findall(r"\w[\w+#]*", phrase.casefold()))


def _compare(context: CheckContext, claims: list[_Claim]) -> Iterator[Finding]:
    is_category = len({claim.targets for claim in claims}) > _MOST_RIVALS
    reported: set[tuple[str, ...]] = set()
    for at, claim in enumerate(claims):
        # A row that names both, or leads from one to the other, reconciles them.
        rivals = [
            other
            for other in claims[:at]
            if not any(_agree(context, third, claim) and _agree(context, third, other) for third in claims)
        ]
        if not rivals or claim.targets in reported:
            continue
        reported.add(claim.targets)
        rival = max(rivals, key=lambda other: _compete(claim, other))
        is_settled = is_category or _hands_over(context, claim, rival) or _hands_over(context, rival, claim)
        severity: Severity = "warning" if _compete(claim, rival) and not is_settled else "note"
        line, other_line = _line(context, claim), _line(context, rival)
        message = (
            f'"{claim.phrase}" leads to {claim.targets[0]} here, '
            f"and to {rival.targets[0]} at {rival.source}:{other_line}."
        )
        target = claim.targets[0] if claim.is_row else rival.targets[0]
        fix = "Keep the phrase for one of them, or narrow each so that they differ."
        yield Finding("conflict", severity, claim.source, line, target, message, fix)


def _line(context: CheckContext, claim: _Claim) -> int:
    if claim.is_row:
        return claim.line
    text = context.text(claim.source)
    key_line = line_of(text, _DECLARES.pattern)
    return (
        key_line - 1 + line_of(text.split("\n", key_line - 1)[-1], rf"{re.escape(claim.phrase)}[\"']?\s*(?:[,;|\]]|$)")
    )


def _agree(context: CheckContext, one: _Claim, other: _Claim) -> bool:
    if one.source in other.targets or other.source in one.targets:
        return True
    return any(_is_same_place(context, ours, theirs) for ours in one.targets for theirs in other.targets)


def _is_same_place(context: CheckContext, one: str, other: str) -> bool:
    """Whether they are copies or namesakes, or one is an expert and the other a part of it."""
    ours, theirs = (folder_of(path) or path if conventions.is_guide(path) else path for path in (one, other))
    if is_within(ours, theirs) or is_within(theirs, ours):
        return True
    first, second = context.tree.files.get(one), context.tree.files.get(other)
    if first and second and (first.digest == second.digest or (first.name and first.name == second.name)):
        return True
    return name_of(one).lower() == "skill.md" and name_of(ours) == name_of(theirs)


def _compete(one: _Claim, other: _Claim) -> bool:
    """Whether one reader meets both, with nothing to choose by."""
    if not (one.is_firm and other.is_firm):
        return False
    if one.source == other.source:
        return one.heading == other.heading or not one.heading or not other.heading
    if one.is_row and other.is_row and folder_of(one.source) != folder_of(other.source):
        return False
    return project_of(one.targets[0]) == project_of(other.targets[0])


def _hands_over(context: CheckContext, one: _Claim, other: _Claim) -> bool:
    """Whether one skill names the other, as a general one does when it passes work on."""
    name = "" if one.is_row or other.is_row else context.tree.files[other.source].name
    if not name:
        return False
    spelling = re.escape(name) if "-" in name else rf"(?<=[`/]){re.escape(name)}"  # Else it is just a word.
    return re.search(rf"(?<![\w-]){spelling}(?![\w-])", context.text(one.source)) is not None


def _declarations(context: CheckContext) -> Iterator[_Claim]:
    tree = context.tree
    for path in context.paths:
        if tree.files[path].indexed and not tree.files[path].standing:
            text = context.text(path)
            if text.startswith(("---", "+++")) and _DECLARES.search(text, 0, 8000):
                declared = (one for one in tree.references(path) if one.form == "trigger" and not one.entry)
                yield from (_Claim(one.about, path, 0, (path,), is_row=False) for one in declared)


def _rows(context: CheckContext) -> Iterator[_Claim]:
    tree = context.tree
    for source in dict.fromkeys(route.source for route in tree.experts.routes):
        if tree.files[source].standing not in ("", "generated"):
            continue
        rows: dict[tuple[int, str, str], list[str]] = defaultdict(list)
        for one, target in tree.targets(source):
            if one.routing and (source, one.line) in tree.experts.route_lines:
                rows[one.line, one.entry, one.about].append(target.path)
        lines = context.text(source).split("\n")
        surroundings = list(_surroundings(lines))
        for (line, entry, about), targets in rows.items():
            if line <= len(lines):
                heading, header = surroundings[line - 1]
                cell, is_list = _trigger_cell(lines[line - 1], header, about) if entry == "row" else (about, False)
                for phrase, is_firm, is_quoted in _phrases(cell, is_list):
                    yield _Claim(phrase, source, line, tuple(targets), True, is_firm, "" if is_quoted else heading)


def _surroundings(lines: list[str]) -> Iterator[tuple[str, str]]:
    """For each line, the heading above it and the header of its table."""
    heading = header = ""
    for line in lines:
        heading = line if line.startswith("#") else heading
        header = (header or line) if "|" in line else ""
        yield heading, header


def _trigger_cell(row: str, header: str, about: str) -> tuple[str, bool]:
    """The cell that says when, and whether its column is one of phrases. Other cells may well repeat."""
    titles, cells = (re.split(r"(?<!\\)\|", line.strip(" \t>").strip("|")) for line in (header, row))
    for column in (_PHRASE_COLUMN, _NEED_COLUMN):
        for title, cell in zip(titles, cells, strict=False):
            if column.search(title):
                return plain(cell), column is _PHRASE_COLUMN
    return about.partition(" | ")[0], False


def _phrases(cell: str, is_list: bool) -> list[tuple[str, bool, bool]]:
    """Each phrase, whether it is firm, and whether it is quoted."""
    if quoted := _QUOTED.findall(cell):
        return [(phrase, not aside, True) for phrase, aside in quoted]
    if _NO_TRIGGER.fullmatch(_key(cell)):
        return []
    clauses = phrases(cell)
    is_sentence = re.search(r"[(:]|\b(?:and|or)\b", cell) or any(len(clause.split()) > 3 for clause in clauses)
    if len(clauses) > 1 and is_sentence and not is_list:  # "Adding, editing or removing a page" is one need.
        return [(cell, True, False), *((clause, False, False) for clause in clauses)]
    return [(clause, "(" not in cell, False) for clause in clauses if not _NO_TRIGGER.fullmatch(_key(clause))]
