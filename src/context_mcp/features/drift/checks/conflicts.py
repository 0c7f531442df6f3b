"""`conflict`: the tree says two things at once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.superseded import find_links_to_superseded
from context_mcp.features.drift.checks.wording import blocks, line_of, overlap, words
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, rules
from context_mcp.tree.conventions import copy_rank, folder_of, is_within, name_of
from context_mcp.tree.parsing import front_matter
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

_COPY, _CLOSE_COPY = 0.5, 0.8  # Shares of the wording.
_MOST_BY_ACCIDENT = 4
_COLLECTION = re.compile(r"(?:^|/)(?:\.[^/]+/|(?:skills|experts)/)")
_IN_SKILL = re.compile(r"(.*(?:^|/)skills/)([^/]+/.+)")
_ENTRY = re.compile(r"(.*?)(?:^|/)(?:\.claude/|\.github/)?(?:agents|claude|gemini|copilot-instructions)\.md", re.I)
_CLIENTS = frozenset("claude cursor codex copilot gemini windsurf kiro cline opencode".split())
_READERS = _CLIENTS | {"agents", "assistants", "arguments"}


def find_conflicts(context: CheckContext) -> Iterator[Finding]:
    yield from find_shared_triggers(context)
    yield from find_shared_names(context)
    yield from find_diverged_copies(context)
    yield from find_links_to_superseded(context)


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


def project_of(path: str) -> str:
    """The project or plugin that a skill, expert or rule belongs to. Each has names and triggers of its own."""
    found = _COLLECTION.search(path)
    return path[: found.start()] if found else ""


def find_shared_names(context: CheckContext) -> Iterator[Finding]:
    files = context.tree.files
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in sorted({expert.manifest for expert in context.tree.experts if expert.manifest}, key=copy_rank):
        if files[path].name and not files[path].standing:
            by_name[files[path].name.casefold()].append(path)
    pairs = (pair for paths in by_name.values() for pair in _each_with_first(paths))
    rivals = [pair for pair in pairs if not _are_variants(*pair) or _likeness(context, *pair) < _COPY]
    # Where many skills have a version of their own for each client, that is on purpose.
    by_design = sum(_are_variants(*pair) for pair in rivals) > _MOST_BY_ACCIDENT
    for path, other in rivals:
        name = files[path].name
        compete = project_of(path) == project_of(other) and conventions.is_manifest(path) == conventions.is_manifest(
            other
        )
        severity: Severity = "warning" if compete and not (by_design and _are_variants(path, other)) else "note"
        if name_of(folder_of(path)) == name != name_of(folder_of(other)):
            path, other = other, path  # The name belongs to the one whose folder has it.
        message = f'The name "{name}" is also declared by {other}.'
        line = line_of(context.text(path), r"^name\s*[:=]")
        yield Finding("conflict", severity, path, line, other, message, "Rename one of the two, or merge them.")


def _each_with_first(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each later path with the first of its project, or with the first of all if it is that one."""
    first_in: dict[str, str] = {}
    for path in paths:
        first = first_in.setdefault(project_of(path), path)
        if path != paths[0]:
            yield path, paths[0] if first == path else first


def _are_variants(path: str, other: str) -> bool:
    return _copy_key(path) is not None and _copy_key(path) == _copy_key(other)


def find_diverged_copies(context: CheckContext) -> Iterator[Finding]:
    files = context.tree.files
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for path in context.paths:
        if (key := _copy_key(path)) and files[path].standing in ("", "generated"):
            groups[key].append(path)
    pairs: Counter[tuple[str, str]] = Counter()
    differing: list[tuple[str, str, int, bool]] = []
    for paths in groups.values():
        for path, original in _each_with_first(sorted(paths, key=copy_rank)):
            if _shelf(path) != _shelf(original):
                pairs[_shelf(path), _shelf(original)] += 1
                if files[path].digest != files[original].digest and (found := _divergence(context, path, original)):
                    differing.append((path, original, *found))
    diverged = Counter((_shelf(path), _shelf(original)) for path, original, _, _ in differing)
    for path, original, line, is_plain in differing:
        shelves = _shelf(path), _shelf(original)
        # Where most of a large set differs, something rewrites them for each client on purpose.
        by_design = diverged[shelves] > max(_MOST_BY_ACCIDENT, pairs[shelves] / 2)
        severity: Severity = "warning" if is_plain and not by_design else "note"
        message = f"This is a copy of {original}, but the two no longer say the same."
        fix = "Bring them into line, or keep one and make the other a link to it or an import of it."
        yield Finding("conflict", severity, path, line, original, message, fix)


def _copy_key(path: str) -> tuple[str, ...] | None:
    """What a file has in common with its copies for other clients."""
    if found := _IN_SKILL.fullmatch(path):
        return "skill", found[2].lower()
    if conventions.is_rule(path):
        client, base = rules.place_of(path)
        return ("rule", base, conventions.stem_of(path).lower().removesuffix(".instructions")) if client else None
    return ("entry", found[1]) if (found := _ENTRY.fullmatch(path)) else None


def _shelf(path: str) -> str:
    """The set of copies that a file is one of."""
    if found := _IN_SKILL.fullmatch(path):
        return found[1]
    return rules.place_of(path)[0] or path


def _body(context: CheckContext, path: str) -> str:
    """With blank lines for the front matter, whose dialect is each client's own."""
    text = context.text(path)
    end = front_matter.parse(text, 0).end  # With no room for values, it finds the end and parses nothing.
    return "\n" * text.count("\n", 0, end) + text[end:]


def _likeness(context: CheckContext, path: str, other: str) -> float:
    return overlap(words(_body(context, path)), words(_body(context, other))).likeness


def _divergence(context: CheckContext, path: str, original: str) -> tuple[int, bool] | None:
    """The line where a copy departs from its original, and whether that is plainly an oversight."""
    ours, theirs = _body(context, path), _body(context, original)
    our_words, their_words = words(ours), words(theirs)
    if our_words == their_words or (likeness := overlap(our_words, their_words).likeness) < _COPY:
        return None
    added, dropped = _own_lines(ours, their_words), _own_lines(theirs, our_words)
    if not added and not dropped:
        return None
    projects = {project_of(path), project_of(original)}
    is_kept_in_step = len(projects) == 1 or ("" in projects and likeness >= _CLOSE_COPY)
    is_generated = context.tree.files[path].standing or context.tree.files[original].standing
    is_entry = _ENTRY.fullmatch(path) is not None
    return (added[0] if added else 1), (is_entry or is_kept_in_step) and not is_generated


def _own_lines(text: str, other: list[str]) -> list[int]:
    """Where `text` says something that the other does not, apart from headings and what concerns one client."""
    said = f" {' '.join(other)} "
    lines, client_level = [], 0
    for numbers, block in blocks(text):
        wording = words(block)
        if level := len(block) - len(block.lstrip("#")):
            if not client_level or level <= client_level:
                client_level = 0 if level == 1 or _CLIENTS.isdisjoint(wording) else level
        elif wording and not client_level and _READERS.isdisjoint(wording) and f" {' '.join(wording)} " not in said:
            lines.append(numbers[0])
    return lines
