"""Whether a repository may have some text of the user's own sources sent, by a boot entry or by a `needs`."""

import json

from context_mcp.base.errors import RefusedError, StoreError
from context_mcp.base.files import digest
from context_mcp.core.workspace import Workspace
from context_mcp.store.trust import is_trusted


def approval_for(section: str) -> str:
    """Return the digest under which a person lets the repository name `section`, such as `me:profile.md`."""
    return digest(json.dumps(["personal", section]))


def check_approved(workspace: Workspace, section: str) -> None:
    """Raise a RefusedError unless a person has let the repository name `section`."""
    try:
        is_approved = is_trusted(workspace.store, approval_for(section))
    except StoreError:
        is_approved = False
    if not is_approved:
        raise RefusedError("it is in the user's own source, and they have yet to allow that with `context-mcp trust`.")
