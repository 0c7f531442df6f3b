"""The `conflict` check: places where the tree says two things at once.

It finds a trigger that leads to two targets, a name that two experts declare, and copies of a file that have diverged.
`superseded` adds links to decisions that have been replaced.
"""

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

# The shares of their wording that two files must have in common to count as copies, and as close copies.
_COPY = 0.5
_CLOSE_COPY = 0.8
_MOST_BY_ACCIDENT = 4  # If more copies than this differ, they may be meant to.
_COLLECTION = re.compile(r"(?:^|/)(?:\.[^/]+/|(?:skills|experts)/)")
_IN_SKILL = re.compile(r"(.*(?:^|/)skills/)([^/]+/.+)")
_ENTRY = re.compile(r"(.*?)(?:^|/)(?:\.claude/|\.github/)?(?:agents|claude|gemini|copilot-instructions)\.md", re.I)
_CLIENTS = frozenset("claude cursor codex copilot gemini windsurf kiro cline opencode".split())
_READERS = _CLIENTS | {"agents", "assistants", "arguments"}


def find_conflicts(context: CheckContext) -> Iterator[Finding]:
    """Yield the findings of every sort of conflict."""
    is_secondary = context.tree.editions.is_secondary
    for find in (find_shared_triggers, find_shared_names, find_diverged_copies, find_links_to_superseded):
        # Versions and translations of a page repeat its names and triggers, and differ from it on purpose.
        yield from (one for one in find(context) if not is_secondary(one.path) and not is_secondary(one.target))


class _TriggerUse(NamedTuple):
    """One place where a trigger phrase is sent to some targets."""

    phrase: str
    source: str
    line: int
    targets: tuple[str, ...]
    is_row: bool  # Else it is the target's own front matter.
    is_firm: bool = True  # False where words beside the phrase may narrow it.
    heading: str = ""  # What a row stands under, where that may narrow it.


def find_shared_triggers(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding where one trigger phrase leads to unrelated targets."""
    by_phrase: dict[str, list[_TriggerUse]] = defaultdict(list)
    for use in (*_uses_in_rows(context), *_uses_in_front_matter(context)):
        by_phrase[_phrase_key(use.phrase)].append(use)
    for phrase, uses in by_phrase.items():
        if phrase and 1 < len(uses) <= _MOST_COMPARED:
            yield from _judge_uses(context, uses)


def _phrase_key(phrase: str) -> str:
    return " ".join(re.findall(r"\w[\w+#]*", phrase.casefold()))


def _judge_uses(context: CheckContext, uses: list[_TriggerUse]) -> Iterator[Finding]:
    """Yield a finding for each use of one phrase that disagrees with an earlier use."""
    is_category = len({use.targets for use in uses}) > _MOST_RIVALS
    reported: set[tuple[str, ...]] = set()
    for position, use in enumerate(uses):
        # A row that names both, or leads from one to the other, reconciles them.
        rivals = [
            other
            for other in uses[:position]
            if not any(_agree(context, third, use) and _agree(context, third, other) for third in uses)
        ]
        if not rivals or use.targets in reported:
            continue
        reported.add(use.targets)
        rival = max(rivals, key=lambda other: _compete(use, other))
        is_settled = is_category or _hands_over(context, use, rival) or _hands_over(context, rival, use)
        severity: Severity = "warning" if _compete(use, rival) and not is_settled else "note"
        line, other_line = _line_of_use(context, use), _line_of_use(context, rival)
        message = (
            f'"{use.phrase}" leads to {use.targets[0]} here, and to {rival.targets[0]} at {rival.source}:{other_line}.'
        )
        target = use.targets[0] if use.is_row else rival.targets[0]
        fix = "Keep the phrase for one of them, or narrow each so that they differ."
        yield Finding("conflict", severity, use.source, line, target, message, fix)


def _line_of_use(context: CheckContext, use: _TriggerUse) -> int:
    """Return the line of a use. For one in front matter, that is the phrase's first line from the key on."""
    if use.is_row:
        return use.line
    text = context.text(use.source)
    key_line = line_of(text, _DECLARES.pattern)
    from_key = text.split("\n", key_line - 1)[-1]
    return key_line - 1 + line_of(from_key, rf"{re.escape(use.phrase)}[\"']?\s*(?:[,;|\]]|$)")


def _agree(context: CheckContext, use: _TriggerUse, other: _TriggerUse) -> bool:
    """Whether two uses lead to the same place, or one leads to the file that holds the other."""
    if use.source in other.targets or other.source in use.targets:
        return True
    return any(_is_same_place(context, ours, theirs) for ours in use.targets for theirs in other.targets)


def _is_same_place(context: CheckContext, path: str, other: str) -> bool:
    """Whether two targets are copies or share a name, or one is an expert and the other a part of it."""
    ours, theirs = _scope_of(path), _scope_of(other)
    if is_within(ours, theirs) or is_within(theirs, ours):
        return True
    first, second = context.tree.files.get(path), context.tree.files.get(other)
    if first and second and (first.digest == second.digest or (first.name and first.name == second.name)):
        return True
    return name_of(path).lower() == "skill.md" and name_of(ours) == name_of(theirs)


def _scope_of(path: str) -> str:
    """Return the folder that a guide stands for. Any other file, and a guide at the root, stands for itself."""
    if conventions.is_guide(path) and folder_of(path):
        return folder_of(path)
    return path


def _compete(use: _TriggerUse, other: _TriggerUse) -> bool:
    """Whether an agent would meet both uses, with nothing to tell it which to follow."""
    if not (use.is_firm and other.is_firm):
        return False
    if use.source == other.source:
        return use.heading == other.heading or not use.heading or not other.heading
    if use.is_row and other.is_row and folder_of(use.source) != folder_of(other.source):
        return False
    return project_of(use.targets[0]) == project_of(other.targets[0])


def _hands_over(context: CheckContext, use: _TriggerUse, other: _TriggerUse) -> bool:
    """Whether one skill names the other, as a general one does when it passes work on."""
    name = "" if use.is_row or other.is_row else context.tree.files[other.source].name
    if not name:
        return False
    spelling = re.escape(name) if "-" in name else rf"(?<=[`/]){re.escape(name)}"  # Else it is just a word.
    return re.search(rf"(?<![\w-]){spelling}(?![\w-])", context.text(use.source)) is not None


def _uses_in_front_matter(context: CheckContext) -> Iterator[_TriggerUse]:
    """Yield the triggers that documents declare for themselves."""
    tree = context.tree
    for path in context.paths:
        if tree.files[path].indexed and not tree.files[path].demotion_reason:
            text = context.text(path)
            if text.startswith(("---", "+++")) and _DECLARES.search(text, 0, 8000):
                declared = (
                    reference
                    for reference in tree.references(path)
                    if reference.form == "trigger" and not reference.entry
                )
                yield from (_TriggerUse(reference.about, path, 0, (path,), is_row=False) for reference in declared)


def _uses_in_rows(context: CheckContext) -> Iterator[_TriggerUse]:
    """Yield the trigger phrases of every routing table and routing list."""
    tree = context.tree
    for source in dict.fromkeys(route.source for route in tree.experts.routes):
        if tree.files[source].demotion_reason not in ("", "generated"):
            continue
        rows: dict[tuple[int, str, str], list[str]] = defaultdict(list)
        for reference, target in tree.targets(source):
            if reference.routing and (source, reference.line) in tree.experts.route_lines:
                rows[reference.line, reference.entry, reference.about].append(target.path)
        lines = context.text(source).split("\n")
        surroundings = list(_surroundings(lines))
        for (line, entry, about), targets in rows.items():
            if line > len(lines):
                continue
            heading, header = surroundings[line - 1]
            cell, is_list = about, False
            if entry == "row":
                cell, is_list = _trigger_cell(lines[line - 1], header, about)
            for phrase in _phrases(cell, is_list):
                under = "" if phrase.is_quoted else heading
                yield _TriggerUse(
                    phrase.text, source, line, tuple(targets), is_row=True, is_firm=phrase.is_firm, heading=under
                )


def _surroundings(lines: list[str]) -> Iterator[tuple[str, str]]:
    """For each line, the heading above it and the header of its table."""
    heading = header = ""
    for line in lines:
        if line.startswith("#"):
            heading = line
        if "|" not in line:
            header = ""
        elif not header:
            header = line
        yield heading, header


def _trigger_cell(row: str, header: str, about: str) -> tuple[str, bool]:
    """Return the cell of a row that says when to follow it, and whether its column lists phrases."""
    titles, cells = (re.split(r"(?<!\\)\|", line.strip(" \t>").strip("|")) for line in (header, row))
    for column in (_PHRASE_COLUMN, _NEED_COLUMN):
        for title, cell in zip(titles, cells, strict=False):
            if column.search(title):
                return plain(cell), column is _PHRASE_COLUMN
    return about.partition(" | ")[0], False


class _Phrase(NamedTuple):
    """One trigger of a routing row."""

    text: str
    is_firm: bool  # False where words beside the phrase may narrow it.
    is_quoted: bool = False


def _phrases(cell: str, is_list: bool) -> list[_Phrase]:
    """Split a cell into its triggers. `is_list` is whether its column is headed as a list of phrases."""
    if quoted := _QUOTED.findall(cell):
        return [_Phrase(phrase, is_firm=not aside, is_quoted=True) for phrase, aside in quoted]
    if _NO_TRIGGER.fullmatch(_phrase_key(cell)):
        return []
    clauses = phrases(cell)
    is_sentence = re.search(r"[(:]|\b(?:and|or)\b", cell) or any(len(clause.split()) > 3 for clause in clauses)
    if len(clauses) > 1 and is_sentence and not is_list:  # "Adding, editing or removing a page" is one need.
        return [_Phrase(cell, is_firm=True), *(_Phrase(clause, is_firm=False) for clause in clauses)]
    triggers = (clause for clause in clauses if not _NO_TRIGGER.fullmatch(_phrase_key(clause)))
    return [_Phrase(clause, is_firm="(" not in cell) for clause in triggers]


def project_of(path: str) -> str:
    """Return the project or plugin that a skill, expert or rule belongs to. Each has its own names and triggers."""
    found = _COLLECTION.search(path)
    return path[: found.start()] if found else ""


def find_shared_names(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding where two experts declare one name, unless they are copies for different clients."""
    files = context.tree.files
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in sorted({expert.manifest for expert in context.tree.experts if expert.manifest}, key=copy_rank):
        if files[path].name and not files[path].demotion_reason:
            by_name[files[path].name.casefold()].append(path)
    pairs = (pair for paths in by_name.values() for pair in _each_with_first(paths))
    rivals = [pair for pair in pairs if not _are_variants(*pair) or _likeness(context, *pair) < _COPY]
    # Where many skills have a version of their own for each client, that is on purpose.
    by_design = sum(_are_variants(*pair) for pair in rivals) > _MOST_BY_ACCIDENT
    for path, other in rivals:
        name = files[path].name
        is_same_kind = conventions.is_manifest(path) == conventions.is_manifest(other)
        compete = is_same_kind and project_of(path) == project_of(other)
        severity: Severity = "warning" if compete and not (by_design and _are_variants(path, other)) else "note"
        if name_of(folder_of(path)) == name != name_of(folder_of(other)):
            path, other = other, path  # The name belongs to the one whose folder has it.
        message = f'The name "{name}" is also declared by {other}.'
        line = line_of(context.text(path), r"^name\s*[:=]")
        yield Finding("conflict", severity, path, line, other, message, "Rename one of the two, or merge them.")


def _each_with_first(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Pair each path after the first with the first of its project. A project's first gets the first of all."""
    first_in: dict[str, str] = {}
    for path in paths:
        first = first_in.setdefault(project_of(path), path)
        if path != paths[0]:
            yield path, paths[0] if first == path else first


def _are_variants(path: str, other: str) -> bool:
    """Whether two files are versions of one skill, rule or entry file for different clients."""
    return _copy_key(path) is not None and _copy_key(path) == _copy_key(other)


def find_diverged_copies(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding where copies of a skill, rule or entry file no longer say the same."""
    files = context.tree.files
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for path in context.paths:
        key = _copy_key(path)
        if key and files[path].demotion_reason in ("", "generated"):
            groups[key].append(path)
    pairs: Counter[tuple[str, str]] = Counter()
    differing: list[tuple[str, str, int, bool]] = []
    for paths in groups.values():
        for path, original in _each_with_first(sorted(paths, key=copy_rank)):
            if _copy_set(path) == _copy_set(original):
                continue
            pairs[_copy_set(path), _copy_set(original)] += 1
            if files[path].digest == files[original].digest:
                continue
            if divergence := _divergence(context, path, original):
                differing.append((path, original, *divergence))
    diverged = Counter((_copy_set(path), _copy_set(original)) for path, original, _, _ in differing)
    for path, original, line, is_oversight in differing:
        copy_sets = _copy_set(path), _copy_set(original)
        # Where most of a large set differs, something rewrites them for each client on purpose.
        by_design = diverged[copy_sets] > max(_MOST_BY_ACCIDENT, pairs[copy_sets] / 2)
        severity: Severity = "warning" if is_oversight and not by_design else "note"
        message = f"This is a copy of {original}, but the two no longer say the same."
        fix = "Bring them into line, or keep one and make the other a link to it or an import of it."
        yield Finding("conflict", severity, path, line, original, message, fix)


def _copy_key(path: str) -> tuple[str, ...] | None:
    """Return a key that a file shares with its copies for other clients, or None if such files have no copies."""
    if skill := _IN_SKILL.fullmatch(path):
        return "skill", skill[2].lower()
    if conventions.is_rule(path):
        client, base = rules.client_and_base(path)
        if not client:
            return None
        return "rule", base, conventions.stem_of(path).lower().removesuffix(".instructions")
    if entry_file := _ENTRY.fullmatch(path):
        return "entry", entry_file[1]
    return None


def _copy_set(path: str) -> str:
    """Return the collection that a copy is in: its skills folder, its rules' client, or else the file itself."""
    if found := _IN_SKILL.fullmatch(path):
        return found[1]
    return rules.client_and_base(path)[0] or path


def _body(context: CheckContext, path: str) -> str:
    """Return a file's text with blank lines in place of its front matter, which differs from client to client."""
    text = context.text(path)
    end = front_matter.parse(text, 0).end  # With no room for values, it finds the end and parses nothing.
    return "\n" * text.count("\n", 0, end) + text[end:]


def _likeness(context: CheckContext, path: str, other: str) -> float:
    return overlap(words(_body(context, path)), words(_body(context, other))).likeness


def _divergence(context: CheckContext, path: str, original: str) -> tuple[int, bool] | None:
    """Return the line where a copy departs from its original, and whether that is plainly an oversight.

    Returns None if the two say the same, or are too different to be copies.
    """
    ours, theirs = _body(context, path), _body(context, original)
    our_words, their_words = words(ours), words(theirs)
    if our_words == their_words:
        return None
    likeness = overlap(our_words, their_words).likeness
    if likeness < _COPY:
        return None
    added, dropped = _own_lines(ours, their_words), _own_lines(theirs, our_words)
    if not added and not dropped:
        return None
    projects = {project_of(path), project_of(original)}
    is_kept_in_step = len(projects) == 1 or ("" in projects and likeness >= _CLOSE_COPY)
    is_generated = context.tree.files[path].demotion_reason or context.tree.files[original].demotion_reason
    is_entry = _ENTRY.fullmatch(path) is not None
    return (added[0] if added else 1), (is_entry or is_kept_in_step) and not is_generated


def _own_lines(text: str, other: list[str]) -> list[int]:
    """Return the lines where `text` says something that the words `other` do not.

    Headings do not count, nor does anything that concerns one client.
    """
    said = f" {' '.join(other)} "
    lines = []
    client_level = 0  # The level of the heading about one client that we are under, or 0.
    for numbers, block in blocks(text):
        wording = words(block)
        level = len(block) - len(block.lstrip("#"))
        if level:
            if not client_level or level <= client_level:
                client_level = 0 if level == 1 or _CLIENTS.isdisjoint(wording) else level
        elif wording and not client_level and _READERS.isdisjoint(wording) and f" {' '.join(wording)} " not in said:
            lines.append(numbers[0])
    return lines
