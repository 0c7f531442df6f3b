"""The `stale` check: paths, identifiers, flags and settings that git shows were removed from the code, or renamed."""

import re
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.severity import is_hypothetical, is_placeholder
from context_mcp.features.drift.finding import Finding
from context_mcp.tree.snapshot import Tree
from context_mcp.tree.staleness.results import StaleName, load_results, still_stale

_NEW = re.compile(r"\b(?:add|new|will|would|could)\b|\[ \]", re.I)  # The file is still to be written.


def find_stale(context: CheckContext) -> Iterator[Finding]:
    """Yield a warning for each stale name. A check with a time limit reports only what an earlier scan found.

    The scan also finds dead source paths that git never had. Nothing shows that those were removed, so they are of
    the kind `missing`.
    """
    tree = context.tree
    if context.is_hurried:
        results = load_results(tree.view.folder)
        paths = results.names.keys() & set(context.paths)
        names = {path: still_stale(tree.root, results, path, context.text(path)) for path in paths}
    else:
        from context_mcp.tree.staleness.scanning import scan  # The bundle's hook has no use for it.

        names = scan(tree.listing, tree.view.folder)
    for path in context.paths:
        for stale in _names_that_count(tree, path, names):
            if stale.removal.is_recorded:
                yield _finding(path, stale)
            elif not (is_placeholder(stale.name) or is_hypothetical(stale.line_text) or _NEW.search(stale.line_text)):
                message, fix = f"{stale.name} is not there.", "Name the file that is meant, or remove the reference."
                yield Finding("missing", "warning", path, stale.line, stale.name, message, fix, source=stale.name)


def _names_that_count(tree: Tree, path: str, names: dict[str, list[StaleName]]) -> list[StaleName]:
    """Return those stale names of a document that someone should mend there."""
    if path not in names or path in tree.copies or tree.editions.is_other_version(path):
        return []  # An old version rightly describes old code.
    original = tree.editions.current_path(path)
    if original == path:
        return names[path]
    # The words that excuse a name, such as "removed", are known only in English.
    in_original = {stale.name for stale in names.get(original, ())}
    return [stale for stale in names[path] if stale.name in in_original]


def without_repeats(findings: set[Finding]) -> set[Finding]:
    """Keep one finding where this check and `missing` report the same reference: the latter's, unless it is a note."""
    stale = {_place(finding): finding for finding in findings if finding.source}
    repeats = set()
    for finding in findings:
        if finding.kind == "missing" and not finding.source and (same := stale.get(_place(finding))):
            repeats.add(finding if finding.severity == "note" else same)
    return findings - repeats


def _place(finding: Finding) -> tuple[str, int, str]:
    return finding.path, finding.line, finding.target.rstrip("/")


def _finding(path: str, stale: StaleName) -> Finding:
    removal = stale.removal
    target = removal.source if stale.is_path else stale.name
    origin = "" if stale.is_path else f", from {removal.source},"
    message = f"`{stale.name}`{origin} was {removal.describe()}."
    fix = "Describe what the code has now, or say here that it was removed."
    if removal.new_name:
        fix = f"Change it to {removal.new_name}, and check that the text around it still holds."
    return Finding("stale", "warning", path, stale.line, target, message, fix, source=removal.source)
