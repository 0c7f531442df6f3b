"""The `oversized` check: a guide holds too much besides its pointers, or a client always loads too much.

Sizes are in characters and bytes, as clients state their limits, so the token vocabulary cannot change a result.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.base.clients import CLIENTS
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, rules
from context_mcp.tree.conventions import folder_of, folders_above, name_of
from context_mcp.tree.parsing import front_matter

_CODEX_BYTES = 32 * 1024
_CLAUDE_CHARACTERS = 40_000
_WINDSURF_CHARACTERS = 12_000
_LONGEST_POINTER = 400
_ENTRY_FILES = {
    **{name: CLIENTS[name].shared_entry_files for name in ("claude", "gemini")},
    "copilot": (".github/copilot-instructions.md",),
}
_MOVE_OUT = "Move the detail into documents of its own, and leave a line that points to each."


class _Limits(NamedTuple):
    """The characters of content above which a guide gets a note, and a warning."""

    note: int
    warning: int


_ROUTER_CONTENT = _Limits(8_000, 12_000)
# Ordinary entry files and skills are long.
_ENTRY_CONTENT = _Limits(20_000, 32_000)
_SKILL_CONTENT = _Limits(25_000, 50_000)


def find_oversized(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each file that is too large for its job, or for a client's limit."""
    declared = [_rule(context, path) for path in context.paths if conventions.is_rule(path)]
    found = (*_cut_by_codex(context), *_cut_by_windsurf(context, declared), *_always_loaded(context, declared))
    by_path: dict[str, Finding] = {}
    for finding in (*found, *_overfull_guides(context)):  # One for each file is enough, since the remedy is the same.
        by_path.setdefault(finding.path, finding)
    yield from by_path.values()


def _rule(context: CheckContext, path: str) -> rules.Rule:
    return rules.read_rule(path, front_matter.parse(context.text(path), context.tree.listing.scope.front_matter_bytes))


def _finding(path: str, message: str, fix: str = _MOVE_OUT, severity: Severity = "warning") -> Finding:
    return Finding("oversized", severity, path, 1, path, message, fix)


def _cut_by_codex(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each AGENTS.md that Codex cuts off.

    Codex joins every AGENTS.md from the root down to the working folder, and drops whatever is past its limit.
    """
    listing, checked = context.tree.listing, set(context.paths)
    named = (path for path in (*context.paths, *listing.links) if name_of(path) == "AGENTS.md")
    by_folder = {folder_of(path): listing.real(path) for path in named if listing.real(path) in checked}
    sizes = {folder: len(context.text(path).encode("utf-8", "replace")) for folder, path in by_folder.items()}
    settings = context.text(".codex/config.toml") if ".codex/config.toml" in listing.files else ""
    configured = re.search(r"^project_doc_max_bytes\s*=\s*(\d[\d_]{0,12})", settings, re.M)
    limit = int(configured[1].replace("_", "")) if configured else _CODEX_BYTES
    for folder, path in by_folder.items():
        above = sum(sizes.get(parent, 0) for parent in folders_above(folder))
        if above <= limit < above + sizes[folder] and not conventions.is_archived(path):
            subject = "With the AGENTS.md files above it, this" if above else "This"
            size = f"{subject} is {above + sizes[folder]:,} bytes."
            yield _finding(path, f"{size} Codex loads the first {limit:,} (project_doc_max_bytes) and drops the rest.")


def _cut_by_windsurf(context: CheckContext, declared: list[rules.Rule]) -> Iterator[Finding]:
    """Yield a finding for each Windsurf rule that is past that client's limit."""
    for rule in declared:
        size = len(context.text(rule.path))
        if rule.client == "windsurf" and size > _WINDSURF_CHARACTERS:
            message = f"This rule is {size:,} characters. Windsurf's limit for one is {_WINDSURF_CHARACTERS:,}."
            yield _finding(rule.path, message, "Split it into several rules.")


def _always_loaded(context: CheckContext, declared: list[rules.Rule]) -> Iterator[Finding]:
    """Yield a finding for each client whose entry files, standing rules and imports are too large together."""
    listing, checked = context.tree.listing, set(context.paths)
    loaded: dict[str, list[str]] = defaultdict(list)
    for client, names in _ENTRY_FILES.items():
        loaded[client] += (path for path in map(listing.real, names) if path in checked)
    entries = {path for paths in loaded.values() for path in paths}
    for rule in declared:
        is_everywhere = rule.client == "copilot" and any(map(rules.matches_everything, rule.globs))
        if rule.client and not rule.base and (rule.always or is_everywhere):
            loaded[rule.client].append(rule.path)
    for client, paths in loaded.items():
        sizes = {path: len(context.text(path)) for path in _with_imports(context, paths, client)}
        total = sum(sizes.values())
        if total <= _CLAUDE_CHARACTERS:
            continue
        largest = sorted(sizes, key=lambda path: (-sizes[path], path))
        reader = "Claude Code" if client == "claude" else client.title()
        parts = ", ".join(f"{path} ({sizes[path]:,})" for path in largest[:3])
        what = f"{len(sizes)} files, the largest being {parts}" if len(sizes) > 1 else "this file"
        message = (
            f"{reader} always loads {total:,} characters from {what}. "
            f"Claude Code warns once a single such file passes {_CLAUDE_CHARACTERS:,}."
        )
        fix = (
            "Point to the detail instead of importing or including it, and give rules globs so that they load on need."
        )
        path = paths[0] if paths[0] in entries else next(path for path in largest if path in paths)
        yield Finding("oversized", "warning", path, 1, largest[0], message, fix)


def _with_imports(context: CheckContext, paths: list[str], client: str) -> list[str]:
    """Return `paths` and, if the client expands imports, the public files that they import at any depth."""
    tree = context.tree
    found = dict.fromkeys(paths)
    if client not in CLIENTS or not CLIENTS[client].expands_imports:
        return list(found)
    for _ in range(tree.listing.scope.import_depth):
        links = (link for path in paths if path in tree.listing.documents for link in context.links(path))
        imported = {
            target.path for reference, target in links if reference.form == "import" and target and target.exact
        }
        paths = sorted(path for path in imported - found.keys() if path in tree.files and not tree.files[path].private)
        found.update(dict.fromkeys(paths))
    return list(found)


def _overfull_guides(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each guide that holds too much text besides its pointers."""
    for path in context.paths:
        entry = context.tree.files[path]
        if not entry.indexed or entry.demotion_reason:
            continue
        limits = _content_limits(context, path)
        if limits is None or len(context.text(path)) <= limits.note:
            continue
        content = _content_characters(context, path)
        severity: Severity
        if content > limits.warning:
            severity, limit = "warning", limits.warning
        elif content > limits.note:
            severity, limit = "note", limits.note
        else:
            continue
        message = (
            f"This is read whole on the way to anything beneath it, and holds {content:,} characters besides "
            f"its pointers. The limit for such a file is {limit:,}."
        )
        yield _finding(path, message, severity=severity)


def _content_characters(context: CheckContext, path: str) -> int:
    """Return a guide's length without its entries. The excess of a very long entry counts as content."""
    text = context.text(path)
    entry_lines = {reference.line for reference, _ in context.links(path) if reference.entry}
    entries = (line for number, line in enumerate(text.split("\n"), 1) if number in entry_lines)
    return len(text) - sum(min(len(line) + 1, _LONGEST_POINTER) for line in entries)


def _content_limits(context: CheckContext, path: str) -> _Limits | None:
    """Return a file's limits, or None if it may be any length, as a README or a site's page may."""
    if not conventions.is_guide(path):
        return None
    name, stem = name_of(path).lower(), conventions.stem_of(path)
    if name == "skill.md":
        return _SKILL_CONTENT
    if name in ("expert.md", "llms.txt") or stem in ("INDEX", "RESOLVER"):
        return _ROUTER_CONTENT
    if conventions.is_manifest(path) or path.lower() in conventions.ENTRY_FILES:
        return _ENTRY_CONTENT
    if name.startswith("readme"):
        return None
    if conventions.is_index(path):
        beside = context.tree.by_folder[folder_of(path)]
        return _ROUTER_CONTENT if any(name_of(sibling).lower() == "expert.md" for sibling in beside) else None
    routes = sum(route.source == path for route in context.tree.experts.routes)
    fewest_routes = 2 if stem.isupper() else 5  # With fewer, it may be an essay about routing.
    return _ROUTER_CONTENT if routes >= fewest_routes else None
