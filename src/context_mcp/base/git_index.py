"""Find the index that holds the commit being made, for a command that runs as one of git's hooks."""

import os
from collections.abc import Mapping

from context_mcp.base.locations import checkout_of, git_folder


def index_variables(root: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that point git at the index which `environ` names, unless that is another repository's.

    `git commit -a` and `git commit FILE` stage into a temporary index, which they name to their hooks.
    """
    named = environ.get("GIT_INDEX_FILE")
    checkout = checkout_of(root)
    if not named or not checkout:
        return {}
    path = os.path.join(checkout, named)
    folder = os.path.realpath(os.path.dirname(path))
    is_foreign = folder != os.path.realpath(git_folder(checkout)) and os.path.exists(os.path.join(folder, "HEAD"))
    return {} if is_foreign else {"GIT_INDEX_FILE": path}
