"""Where things are: the root, and the user's cache and state folders. The environment is read here, once.

Hooks pass through this module, so it spells out the platforms' folders instead of importing a library for them.
"""

import os
import sys
from collections.abc import Mapping

from context_mcp.base.errors import UsageError
from context_mcp.base.files import digest, inside

FOLDER = ".context-mcp"
CONFIG = f"{FOLDER}/config.toml"
STORE = "store.sqlite3"
FOLLOWING = "following"  # Beside the store while a step of the plan is under way.


class Locations:
    """One root, the folders that hold its index and store, and the environment that chose them."""

    def __init__(self, root: "str | os.PathLike[str] | None" = None, environ: Mapping[str, str] | None = None) -> None:
        self.environ = dict(os.environ if environ is None else environ)
        given = os.fspath(root) if root is not None else find_root(self.environ.get("CLAUDE_PROJECT_DIR") or ".")
        self.root = os.path.realpath(given)
        if not os.path.isdir(self.root):
            raise UsageError(f"The root {given} is not a folder. Pass the repository's folder as --root.")
        self.cache, self.state = _user_folders(self.environ)
        self.index = os.path.join(self.cache, "index", folder_name(self.root))
        self.main_root = _main_checkout(self.root)  # All of a repository's worktrees share its store.
        self.state_dir = os.path.join(self.state, folder_name(self.main_root))
        self.store = os.path.join(self.state_dir, STORE)

    def flag(self, name: str) -> bool:
        return self.environ.get(name, "").lower() not in ("", "0", "false", "no")

    @property
    def offline(self) -> bool:
        return self.flag("CONTEXT_MCP_OFFLINE")

    @property
    def database_url(self) -> str:
        """Empty for the embedded store."""
        return self.environ.get("CONTEXT_MCP_DATABASE_URL", "").strip()

    @property
    def principal(self) -> str | None:
        """Whom local calls run for: nobody, in a scheduled run."""
        return None if self.flag("CONTEXT_MCP_SCHEDULED") else self.user

    @property
    def agent(self) -> str:
        return self.environ.get("CONTEXT_MCP_AGENT", "")

    @property
    def user(self) -> str:
        for name in ("LOGNAME", "USER", "USERNAME"):
            if self.environ.get(name):
                return self.environ[name]
        try:
            import pwd

            return pwd.getpwuid(os.getuid()).pw_name
        except (ImportError, KeyError):  # A container's user may have no name.
            return "local"


def find_root(start: str) -> str:
    """The nearest folder upward that has `.context-mcp/` or `.git`, else `start`."""
    for folder in upward(os.path.realpath(start)):
        if os.path.isdir(os.path.join(folder, FOLDER)) or os.path.lexists(os.path.join(folder, ".git")):
            return folder
    return start


def upward(folder: str) -> list[str]:
    """`folder`, then each folder above it."""
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def checkout_of(folder: str) -> str | None:
    """The top of the git checkout that holds `folder`."""
    return next((top for top in upward(folder) if os.path.lexists(os.path.join(top, ".git"))), None)


def git_folder(checkout: str) -> str:
    """The checkout's own git folder, which a worktree or a submodule names in a file."""
    entry = os.path.join(checkout, ".git")
    pointer = _first_line(entry).removeprefix("gitdir:").strip()
    return os.path.realpath(os.path.join(checkout, pointer)) if pointer else entry


def common_git_folder(checkout: str) -> str:
    """The git folder that all of a repository's worktrees share."""
    own = git_folder(checkout)
    listed = os.path.realpath(os.path.join(own, _first_line(os.path.join(own, "gitdir"))))
    common = os.path.dirname(os.path.dirname(own))
    # The repository must name this worktree in return, or any folder could claim another's store and trust.
    is_worktree = listed == os.path.join(checkout, ".git") and own.startswith(os.path.join(common, "worktrees", ""))
    return common if is_worktree and own != listed else os.path.join(checkout, ".git")


def root_for(root: str, workdir: str) -> str:
    """The same folder as `root` in the worktree that holds `workdir`, if git lists that for this repository."""
    if not workdir or "\0" in workdir:
        return root
    ours, theirs = checkout_of(root), checkout_of(os.path.realpath(os.path.join(root, workdir)))
    if ours is None or theirs is None or theirs == ours:
        return root
    same = os.path.normpath(os.path.join(theirs, os.path.relpath(root, ours)))
    is_listed = common_git_folder(theirs) in (common_git_folder(ours), git_folder(ours))
    return same if is_listed and os.path.isdir(same) and inside(theirs, same) is not None else root


def _main_checkout(root: str) -> str:
    """The same folder as `root`, in the repository's main checkout."""
    checkout = checkout_of(root)
    if checkout is None:
        return root
    common = common_git_folder(checkout)
    main = os.path.dirname(common) if os.path.basename(common) == ".git" else common
    return os.path.normpath(os.path.join(main, os.path.relpath(root, checkout)))


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).strip().replace("\0", "")
    except OSError:
        return ""


def folder_name(path: str) -> str:
    """The name of a root's folder in the cache or state folder: its own name, then a digest of its path."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in os.path.basename(path))
    return f"{readable[:40].strip('-') or 'root'}-{digest(ascii(os.path.normcase(path)))[:16]}"


def _user_folders(environ: Mapping[str, str]) -> tuple[str, str]:
    home = environ.get("HOME") or os.path.expanduser("~")
    if own := environ.get("CONTEXT_MCP_HOME"):
        base = os.path.abspath(os.path.expanduser(own))
    elif sys.platform == "win32":
        base = os.path.join(environ.get("LOCALAPPDATA") or home, "context-mcp")
    elif sys.platform == "darwin":
        return f"{home}/Library/Caches/context-mcp", f"{home}/Library/Application Support/context-mcp"
    else:
        cache = environ.get("XDG_CACHE_HOME") or f"{home}/.cache"
        state = environ.get("XDG_STATE_HOME") or f"{home}/.local/state"
        return f"{cache}/context-mcp", f"{state}/context-mcp"
    return os.path.join(base, "cache"), os.path.join(base, "state")
