"""Find the rules that govern some files, refreshing the catalog first if the disk has changed."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from context_mcp.base.accents import as_on_disk
from context_mcp.base.caller import Caller
from context_mcp.base.files import encodable, inside
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.rules.catalog import CatalogFile, Row
from context_mcp.features.rules.entry import CachedRule, Match

if TYPE_CHECKING:
    from context_mcp.config.tables import Config


def rules_for(workspace: Workspace, caller: Caller, files: Sequence[str]) -> list[Match]:
    """Return the rules that govern `files`, most specific first and without near-identical copies.

    Files are absolute or relative to the root, and need not exist. Nothing governs a file outside the root.
    """
    if not files:
        return []
    workspace.reload_config()
    root = workspace.root_of(caller)
    paths = list(dict.fromkeys(path for file in files if (path := _from_root(root, file))))
    private = caller.sees_private_files and not caller.unasked
    rows = current_rows(workspace.locations, workspace.config, caller, root, paths, lambda: workspace)
    return without_copies(matches_in([*rows, *pushed_rows(workspace, caller)], paths, private=private))


def pushed_rows(workspace: Workspace, caller: Caller) -> list[Row]:
    """Return the rules of those of the caller's sources that have `push = true`, for `matches_in`."""
    entries = workspace.sources.searched_for(caller._replace(unasked=True))
    if not entries:
        return []
    from context_mcp.features.rules.source_rules import source_rows  # Most hooks have no such source.

    return list(source_rows(workspace, caller, entries))


def current_rows(
    locations: Locations,
    config: "Config",
    caller: Caller,
    root: str,
    files: Sequence[str],
    get_workspace: Callable[[], Workspace],
) -> list[Row]:
    """Return every rule under `root` as it is on disk now, for `matches_in`.

    A hurried caller on a large tree checks only near the known rules and near `files`, so it may be late to see a
    distant document become a rule. `get_workspace` is called only if the catalog must be rebuilt.
    """
    saved = CatalogFile.of_root(locations, config, root)
    catalog = saved.load()
    if current := saved.confirm(catalog, root, files, hurried=caller.hurried):
        return current.rows
    from context_mcp.features.rules.building import build  # It loads the parsers, which most hooks do not need.

    catalog = build(get_workspace().live_for(caller).listing(), catalog)
    saved.save(catalog)
    return catalog.rows


def matches_in(rows: list[Row], paths: list[str], *, private: bool) -> list[Match]:
    """Return each rule's best match among `paths`, most specific first, and the repository's before a source's.

    `private` admits the rules in the root's private files. Those of the user's own sources are there by their choice.
    """
    matches = []
    for base, literals, packed in rows:
        likely = [path for path in paths for literal in literals if literal in path and path.startswith(base)]
        if not likely:
            continue
        rule = CachedRule.unpack(packed)
        if rule.private and not private and not rule.source:
            continue
        found = [match for match in map(rule.match, dict.fromkeys(likely)) if match]
        if found:
            matches.append(max(found, key=lambda match: match.weight))
    return sorted(matches, key=_precedence)


def _precedence(match: Match) -> tuple[int, bool, bool, str]:
    return -match.weight, not match.rule.binding, bool(match.rule.source), match.rule.place


def without_copies(matches: Iterable[Match]) -> list[Match]:
    """Keep one of each set of near-identical rules: the first binding one, or else the first."""
    matches = list(matches)
    seen: set[str] = set()
    kept: set[Match] = set()
    for match in sorted(matches, key=lambda match: not match.rule.binding):
        if match.rule.key not in seen:
            kept.add(match)
            seen.update([match.rule.key, *(copy.key for copy in match.rule.copies)])
    return [match for match in matches if match in kept]


def _from_root(root: str, file: str) -> str | None:
    """Return a file's path relative to the root, or None if it is outside."""
    file = encodable(file.strip())
    path = inside(root, as_on_disk(root, file if "/" in file else file.replace("\\", "/")))
    if path is None or not file:
        return None
    # A folder stands for whatever may be put in it.
    return f"{path}/*".lstrip("/") if file.endswith("/") or os.path.isdir(os.path.join(root, path)) else path
