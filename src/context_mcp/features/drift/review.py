"""One run of the checks, without what is silenced or outside the commit."""

import os
import posixpath
from collections.abc import Callable, Mapping
from typing import NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of, git_folder
from context_mcp.features.drift.baseline import Baseline, without_accepted
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.conflicts import find_conflicts
from context_mcp.features.drift.checks.invalid import find_invalid
from context_mcp.features.drift.checks.missing import find_missing
from context_mcp.features.drift.checks.outdated import find_outdated
from context_mcp.features.drift.checks.oversized import find_oversized
from context_mcp.features.drift.checks.unlisted import find_unlisted
from context_mcp.features.drift.checks.unreachable import find_unreachable
from context_mcp.features.drift.finding import Finding
from context_mcp.features.drift.silencing import without_silenced
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

# Takes the drift, and gives it back with the findings of checks that need more than the tree.
Further = Callable[[Tree, list[Finding]], list[Finding]]

_CHECKS = (find_missing, find_unlisted, find_unreachable, find_outdated, find_conflicts, find_oversized, find_invalid)


class Review(NamedTuple):
    context: CheckContext
    findings: list[Finding]
    silenced: int


def review(
    live: LiveTree,
    count: TokenCounter,
    baseline: Baseline,
    staged: set[str] | None,
    further: Further,
    hurry: Callable[[], None] | None = None,
) -> Review:
    """Run every check on the tree as it is now. For `hurry`, see `Survey`."""

    def read(tree: Tree) -> Review:
        context = CheckContext(tree, count, hurry)
        found = [one for one in further(tree, find_drift(context)) if staged is None or is_touched(one, staged)]
        kept = without_accepted(baseline, without_silenced(context, found))
        return Review(context, kept, len(found) - len(kept))

    return live.read(read, sweep=True)


def find_drift(context: CheckContext) -> list[Finding]:
    findings = {finding for check in _CHECKS for finding in check(context)}
    return sorted(findings, key=lambda one: (one.path, one.line, one.kind, one.target, one.message))


def staged_names(root: str, environ: Mapping[str, str]) -> set[str]:
    """Each staged path from the root, with the shorter names that can refer to it: its folders, or no suffix."""
    checkout = checkout_of(root)
    # Without rename detection, both sides of a rename are listed.
    arguments = ("diff", "--cached", "--name-only", "--no-renames", "--relative", "-z")
    index = _index_file(checkout, environ) if checkout else ""
    listed = git(root, *arguments, variables={"GIT_INDEX_FILE": index} if index else None) if checkout else None
    if listed is None:
        raise UsageError(f"--staged needs git, and git cannot read a repository at {root}. Run check without it.")
    paths = filter(None, listed.split("\0"))
    return {name for path in paths for name in (path, posixpath.splitext(path)[0], *folders_above(path)) if name}


def is_touched(finding: Finding, names: set[str]) -> bool:
    return not names.isdisjoint((finding.path, finding.target.rstrip("/"), finding.target.partition("#")[0]))


def _index_file(checkout: str, environ: Mapping[str, str]) -> str:
    """`git commit -a` and `git commit FILE` stage into a temporary index, which they name to their hooks."""
    if not (named := environ.get("GIT_INDEX_FILE")):
        return ""
    path = os.path.join(checkout, named)
    folder = os.path.realpath(os.path.dirname(path))
    is_anothers = folder != os.path.realpath(git_folder(checkout)) and os.path.exists(os.path.join(folder, "HEAD"))
    return "" if is_anothers else path
