"""Files with one name: experts that compete for it, and copies that have diverged."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.wording import blocks, line_of, overlap, words
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, rules
from context_mcp.tree.conventions import copy_rank, folder_of, name_of
from context_mcp.tree.parsing import front_matter

_COPY, _CLOSE_COPY = 0.5, 0.8  # Shares of the wording.
_MOST_BY_ACCIDENT = 4
_COLLECTION = re.compile(r"(?:^|/)(?:\.[^/]+/|(?:skills|experts)/)")
_IN_SKILL = re.compile(r"(.*(?:^|/)skills/)([^/]+/.+)")
_ENTRY = re.compile(r"(.*?)(?:^|/)(?:\.claude/|\.github/)?(?:agents|claude|gemini|copilot-instructions)\.md", re.I)
_CLIENTS = frozenset("claude cursor codex copilot gemini windsurf kiro cline opencode".split())
_READERS = _CLIENTS | {"agents", "assistants", "arguments"}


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
