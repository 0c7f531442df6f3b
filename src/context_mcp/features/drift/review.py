"""Run every check on the tree, and keep the findings that should be reported."""

import posixpath
from collections.abc import Callable, Mapping
from typing import NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.base.git import git
from context_mcp.base.git_index import index_variables
from context_mcp.base.locations import checkout_of
from context_mcp.core.sources import Sources
from context_mcp.features.drift.baseline import Baseline, without_accepted
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.conflicts import find_conflicts
from context_mcp.features.drift.checks.into_sources import find_missing_in_sources, without_sources_own
from context_mcp.features.drift.checks.invalid import find_invalid
from context_mcp.features.drift.checks.missing import find_missing
from context_mcp.features.drift.checks.outdated_entries import find_outdated
from context_mcp.features.drift.checks.oversized import find_oversized
from context_mcp.features.drift.checks.stale import find_stale, without_repeats
from context_mcp.features.drift.checks.unlisted import find_unlisted
from context_mcp.features.drift.checks.unreachable import find_unreachable
from context_mcp.features.drift.finding import Finding
from context_mcp.features.drift.memo import Memo
from context_mcp.features.drift.silencing import without_silenced
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

# Takes the tree and its findings, and returns them with those of other features' checks.
ExtraChecks = Callable[[Tree, list[Finding]], list[Finding]]

_CHECKS = (
    find_missing,
    find_unlisted,
    find_unreachable,
    find_outdated,
    find_conflicts,
    find_oversized,
    find_invalid,
    find_stale,
)


class Review(NamedTuple):
    """The result of one run of the checks: the tree as it was read, the findings, and how many were hidden."""

    context: CheckContext
    findings: list[Finding]
    silenced: int


def review(
    live: LiveTree,
    count: TokenCounter,
    baseline: Baseline,
    staged: set[str] | None,
    extra_checks: ExtraChecks,
    hurry: Callable[[], None] | None = None,
    *,
    sources: Sources | None = None,
    remembers: bool = False,
) -> Review:
    """Run every check on the tree as it is now. No file of the repository is written.

    Args:
        live: The tree, which is brought up to date first.
        count: The token counter.
        baseline: The accepted findings, which are hidden like those that a comment silences.
        staged: The result of `staged_names`, to keep only what a commit touches. None keeps everything.
        extra_checks: Adds the findings of checks that need more than the tree.
        hurry: A time limit. See `CheckContext`.
        sources: The workspace's sources. Without them, no reference is followed into one.
        remembers: Whether to reuse what the last such review worked out, and save the same for the next.
    """

    def read(tree: Tree) -> Review:
        memo = Memo(tree.root, live.index.folder if remembers else None)
        context = CheckContext(tree, count, hurry, memo)
        context.source_folders = sources.folders_in_root() if sources else []
        found = extra_checks(tree, _find_drift(context, sources))
        if staged is not None:
            found = [finding for finding in found if _is_touched(finding, staged)]
        kept = without_accepted(baseline, without_silenced(context, found))
        memo.save()
        return Review(context, kept, silenced=len(found) - len(kept))

    return live.read(read, sweep=True)


def _find_drift(context: CheckContext, sources: Sources | None) -> list[Finding]:
    """Return the findings of all checks, without duplicates, sorted by file and line."""
    findings = without_repeats({finding for check in _CHECKS for finding in check(context)})
    if sources is not None:
        findings = set(without_sources_own([*findings, *find_missing_in_sources(context, sources)], sources))
    return sorted(findings, key=lambda found: (found.path, found.line, found.kind, found.target, found.message))


def staged_names(root: str, environ: Mapping[str, str]) -> set[str]:
    """Return each staged path, with the shorter names that can refer to it: its folders, and itself with no suffix.

    Raises UsageError if git cannot read a repository at `root`.
    """
    listed = None
    if checkout_of(root):
        # Without rename detection, both sides of a rename are listed.
        arguments = ("diff", "--cached", "--name-only", "--no-renames", "--relative", "-z")
        listed = git(root, *arguments, variables=index_variables(root, environ))
    if listed is None:
        raise UsageError(f"--staged needs git, and git cannot read a repository at {root}. Run check without it.")
    names: set[str] = set()
    for path in filter(None, listed.split("\0")):
        names.update((path, posixpath.splitext(path)[0], *folders_above(path)))
    return names - {""}


def _is_touched(finding: Finding, names: set[str]) -> bool:
    """Whether the finding's file, its target or its source is among the staged names."""
    target = finding.target
    return not names.isdisjoint((finding.path, finding.source, target.rstrip("/"), target.partition("#")[0]))
