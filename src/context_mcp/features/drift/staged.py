"""What the commit being made touches."""

import os
import posixpath
from collections.abc import Mapping

from context_mcp.base.errors import UsageError
from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of, git_folder
from context_mcp.features.drift.finding import Finding
from context_mcp.tree.conventions import folders_above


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
