"""Which rules govern some files."""

import os
from collections.abc import Iterable, Sequence

from context_mcp.base.caller import Caller
from context_mcp.base.files import encodable, inside
from context_mcp.core.workspace import Workspace
from context_mcp.features.rules.catalog import Row, current_rows
from context_mcp.features.rules.entry import CachedRule, Match

__all__ = ["Match", "matches_in", "rules_for", "without_copies"]


def rules_for(workspace: Workspace, caller: Caller, files: Sequence[str]) -> list[Match]:
    """Most specific first. Files are absolute or from the root, and need not exist; nothing governs one outside it."""
    if not files:
        return []
    workspace.reload_config()
    root = workspace.root_of(caller)
    paths = list(dict.fromkeys(path for file in files if (path := _from_root(root, file))))
    private = caller.sees_private_files and not caller.unasked
    rows = current_rows(workspace.locations, workspace.config, caller, root, paths, lambda: workspace)
    return without_copies(matches_in(rows, paths, private=private))


def matches_in(rows: list[Row], paths: list[str], *, private: bool) -> list[Match]:
    """One for each rule, copies included."""
    matches = []
    for base, literals, packed in rows:
        likely = [path for path in paths for literal in literals if literal in path and path.startswith(base)]
        if not likely or ((rule := CachedRule(packed)).private and not private):
            continue
        if found := [match for path in dict.fromkeys(likely) if (match := rule.match(path))]:
            matches.append(max(found, key=lambda match: match.weight))
    return sorted(matches, key=lambda one: (-one.weight, not one.rule.binding, one.rule.place))


def without_copies(matches: Iterable[Match]) -> list[Match]:
    """Of near-identical rules the first stays, unless only a later one is binding."""
    matches, seen, kept = list(matches), set(), set()
    for match in sorted(matches, key=lambda one: not one.rule.binding):
        if match.rule.key not in seen:
            kept.add(match)
            seen.update([match.rule.key, *(copy[0] for copy in match.rule.copies)])
    return [match for match in matches if match in kept]


def _from_root(root: str, file: str) -> str | None:
    file = encodable(file.strip())
    path = inside(root, file if "/" in file else file.replace("\\", "/"))
    if path is None or not file:
        return None
    # A folder stands for whatever may be put in it.
    return f"{path}/*".lstrip("/") if file.endswith("/") or os.path.isdir(os.path.join(root, path)) else path
