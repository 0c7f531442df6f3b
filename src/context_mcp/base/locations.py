"""Where things are: the root, its git checkout, and the user's cache and state folders.

Hooks load this module, so it spells out each platform's folders instead of importing a library for them.
"""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from context_mcp.base.errors import UsageError
from context_mcp.base.files import digest, inside
from context_mcp.base.letter_case import as_listed, ignores_case, is_same_place

FOLDER = ".context-mcp"
CONFIG = f"{FOLDER}/config.toml"
STORE = "store.sqlite3"
ORIGIN = "origin.json"  # Beside the store, it records the root. See `store/origin.py`.
FOLLOWING = "following"  # A file that lies beside the store while a step of the plan is under way.


class Locations:
    """One root, the folders that hold its index and its store, and the environment that chose them.

    Without a `root`, it is searched for upward from `CLAUDE_PROJECT_DIR` or the working folder. Raises UsageError if
    the root is not a folder. Nothing is created on disk.

    Attributes:
        environ: A copy of the given environment, or of the process's. Code that has a `Locations` reads variables
        here.
        root: The real path of the folder that is served.
        main_root: The same folder in the repository's main checkout, if the root is in a worktree.
        cache: The user's folder for what can be rebuilt. `index` is this root's folder within it.
        state: The user's folder for what must last. `state_dir` is this repository's folder within it.
        store: The SQLite file in `state_dir`.
        user_config: The user's own configuration file, which applies in every repository.
    """

    def __init__(self, root: str | os.PathLike[str] | None = None, environ: Mapping[str, str] | None = None) -> None:
        self.environ = dict(os.environ if environ is None else environ)
        if root is None:
            root = find_root(self.environ.get("CLAUDE_PROJECT_DIR") or ".")
        given = os.fspath(root)
        self.root = os.path.realpath(given)
        if not os.path.isdir(self.root):
            raise UsageError(f"The root {given} is not a folder. Pass the repository's folder as --root.")
        self.cache, self.state, settings = _user_folders(self.environ)
        self.user_config = os.path.join(settings, "config.toml")
        self.index = os.path.join(self.cache, "index", folder_name(self.root))
        self.main_root = _main_checkout(self.root)  # All of a repository's worktrees share its store.
        self.state_dir = _state_folder(self.state, self.root, self.main_root)
        self.store = os.path.join(self.state_dir, STORE)

    def flag(self, name: str) -> bool:
        """Return whether an environment variable is switched on: set, and not to 0, false or no."""
        return self.environ.get(name, "").lower() not in ("", "0", "false", "no")

    @property
    def offline(self) -> bool:
        """Whether downloads are forbidden."""
        return self.flag("CONTEXT_MCP_OFFLINE")

    @property
    def database_url(self) -> str:
        """The URL of a PostgreSQL store. It is empty if the store is SQLite."""
        return self.environ.get("CONTEXT_MCP_DATABASE_URL", "").strip()

    @property
    def principal(self) -> str | None:
        """The person whom local calls run for, or None in a scheduled run."""
        return None if self.flag("CONTEXT_MCP_SCHEDULED") else self.user

    @property
    def agent(self) -> str:
        """The name of the agent whose boot entries and memories apply, if there is one."""
        return self.environ.get("CONTEXT_MCP_AGENT", "")

    @property
    def user(self) -> str:
        """The local user's name."""
        for name in ("LOGNAME", "USER", "USERNAME"):
            if self.environ.get(name):
                return self.environ[name]
        if sys.platform == "win32":
            return "local"
        try:
            import pwd

            return pwd.getpwuid(os.getuid()).pw_name
        except KeyError:  # A container's user may have no name.
            return "local"


def find_root(start: str) -> str:
    """Return the nearest folder from `start` upward that has `.context-mcp/` or `.git`, or else `start`."""
    for folder in upward(os.path.realpath(start)):
        if _is_marked(folder):
            return folder
    return start


def find_project(start: str, environ: Mapping[str, str]) -> str | None:
    """Return the root above `start` as `find_root` does, or None if `start` is in no project.

    The home folder and those above it are never a project, though many people keep their dotfiles in a checkout there.
    """
    if not os.path.isdir(start):
        return None
    root = os.path.realpath(find_root(start))
    return root if _is_marked(root) and not holds_home(root, environ) else None


def holds_home(folder: str, environ: Mapping[str, str]) -> bool:
    """Return whether `folder` is the home folder or one above it."""
    above = upward(os.path.realpath(home_folder(environ)))
    return any(os.path.exists(other) and os.path.samefile(folder, other) for other in above)


def _is_marked(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, FOLDER)) or os.path.lexists(os.path.join(folder, ".git"))


def home_folder(environ: Mapping[str, str]) -> str:
    """Return the home folder as coding clients find it. On Windows they ignore the HOME that Git's bash sets."""
    return environ.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def apps_folder(environ: Mapping[str, str]) -> str:
    """Return the folder in which desktop programs keep the user's settings."""
    home = home_folder(environ)
    if sys.platform == "win32":
        return environ.get("APPDATA") or os.path.join(home, "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.join(home, "Library", "Application Support")
    return environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")


def upward(folder: str) -> list[str]:
    """Return `folder`, followed by each folder above it."""
    folders = [folder]
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        folders.append(folder)
    return folders


def checkout_of(folder: str) -> str | None:
    """Return the top of the git checkout that holds `folder`, or None if it is in none."""
    return next((top for top in upward(folder) if os.path.lexists(os.path.join(top, ".git"))), None)


def git_folder(checkout: str) -> str:
    """Return the checkout's own git folder. In a worktree or a submodule, `.git` is a file that names it."""
    entry = os.path.join(checkout, ".git")
    pointer = _first_line(entry).removeprefix("gitdir:").strip()
    return os.path.realpath(os.path.join(checkout, pointer)) if pointer else entry


def common_git_folder(checkout: str) -> str:
    """Return the git folder that the checkout shares with the repository's other worktrees."""
    own = git_folder(checkout)
    listed = os.path.realpath(os.path.join(own, _first_line(os.path.join(own, "gitdir"))))
    common = os.path.dirname(os.path.dirname(own))
    # The repository must name this worktree in return, or any folder could claim another's store and trust.
    is_worktree = listed == os.path.join(checkout, ".git") and own.startswith(os.path.join(common, "worktrees", ""))
    return common if is_worktree and own != listed else os.path.join(checkout, ".git")


def root_for(root: str, workdir: str) -> str:
    """Return the folder that corresponds to `root` in the worktree that holds `workdir`.

    If `workdir` is not in another worktree that git lists for this repository, return `root` itself.
    """
    if not workdir or "\0" in workdir:
        return root
    ours = checkout_of(root)
    theirs = checkout_of(os.path.realpath(os.path.join(root, workdir)))
    if ours is None or theirs is None or theirs == ours:
        return root
    same = os.path.normpath(os.path.join(theirs, os.path.relpath(root, ours)))
    is_listed = common_git_folder(theirs) in (common_git_folder(ours), git_folder(ours))
    return same if is_listed and os.path.isdir(same) and inside(theirs, same) is not None else root


def _main_checkout(root: str) -> str:
    """Return the folder that corresponds to `root` in the repository's main checkout."""
    checkout = checkout_of(root)
    if checkout is None:
        return root
    common = common_git_folder(checkout)
    main = os.path.dirname(common) if os.path.basename(common) == ".git" else common
    return os.path.normpath(os.path.join(main, os.path.relpath(root, checkout)))


def _state_folder(state: str, root: str, main_root: str) -> str:
    """Return the repository's folder under `state`, which is the same in whatever letter case its root is written.

    A new one is named after the root's own spelling. One that was made under another spelling stays in use.
    """
    as_written = os.path.join(state, folder_name(main_root))
    if os.path.isdir(as_written) or not ignores_case(root):
        return as_written
    own_spelling = _main_checkout(as_listed(root))
    usual = os.path.join(state, folder_name(own_spelling))
    if os.path.isdir(usual) or not os.path.isdir(state):
        return usual
    with suppress(OSError):
        for name in sorted(os.listdir(state)):
            if is_same_place(_recorded_root(os.path.join(state, name)), own_spelling):
                return os.path.join(state, name)
    return usual


def _recorded_root(folder: str) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError), open(os.path.join(folder, ORIGIN), "rb") as file:
        return str(json.load(file)["root"])
    return ""


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).strip().replace("\0", "")
    except OSError:
        return ""


def folder_name(path: str) -> str:
    """Return the name of a root's folder under the cache or state folder: its own name and a digest of its path."""
    readable = "".join(char if char.isascii() and char.isalnum() else "-" for char in os.path.basename(path))
    return f"{readable[:40].strip('-') or 'root'}-{digest(ascii(os.path.normcase(path)))[:16]}"


def _user_folders(environ: Mapping[str, str]) -> tuple[str, str, str]:
    """Return the user's cache folder, state folder and configuration folder."""
    home = environ.get("HOME") or os.path.expanduser("~")
    if own := environ.get("CONTEXT_MCP_HOME"):
        base = os.path.abspath(os.path.expanduser(own))
    elif sys.platform == "win32":
        base = os.path.join(environ.get("LOCALAPPDATA") or home, "context-mcp")
    elif sys.platform == "darwin":
        support = f"{home}/Library/Application Support/context-mcp"
        return f"{home}/Library/Caches/context-mcp", support, support
    else:
        cache = environ.get("XDG_CACHE_HOME") or f"{home}/.cache"
        state = environ.get("XDG_STATE_HOME") or f"{home}/.local/state"
        settings = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        return f"{cache}/context-mcp", f"{state}/context-mcp", f"{settings}/context-mcp"
    return os.path.join(base, "cache"), os.path.join(base, "state"), base
