"""How widely an installation applies, and so which root its server and hooks serve.

`install` writes the scope into the commands that it registers, as `--scope`. A project's commands have none.
"""

import os
from collections.abc import Mapping, Sequence

from context_mcp.base.errors import UsageError
from context_mcp.base.files import inside
from context_mcp.base.locations import find_project, root_for

SCOPES = ("local", "project", "user", "plugin")  # In the order in which clients prefer their servers.
_EVERYWHERE = ("user", "plugin")


def check_scope(scope: str) -> None:
    """Raise UsageError if there is no such scope."""
    if scope not in SCOPES:
        raise UsageError(f"There is no scope {scope!r}. The scopes are {', '.join(SCOPES)}.")


def starts_anywhere(scope: str, repositories: Sequence[str]) -> bool:
    """Return whether an installation is in the user's own settings, so that the client runs it in every folder."""
    return scope in _EVERYWHERE or bool(repositories)


def attached_root(start: str, scope: str, repositories: Sequence[str], environ: Mapping[str, str]) -> str | None:
    """Return the root that an installation in the user's settings serves from the folder `start`, or None.

    That is the nearest of the `repositories`, in any of its worktrees, and in a scope for all projects, of those too.
    """
    if not os.path.isdir(start):
        return None
    start = os.path.realpath(start)
    candidates = (root_for(os.path.realpath(repository), start) for repository in repositories)
    roots = [root for root in candidates if inside(root, start) is not None]
    if scope in _EVERYWHERE and (project := find_project(start, environ)):
        roots.append(project)
    return max(roots, key=len, default=None)
