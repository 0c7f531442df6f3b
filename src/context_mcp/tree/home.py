"""Recognise a home folder, and the places in one that hold no project's documents."""

import os

_MARKERS = frozenset(
    ".ssh .gnupg .bash_history .zsh_history .Trash .local .npm .conda .rustup .claude.json NTUSER.DAT".split()
)
_KEYS = ".aws .azure .kube .docker .password-store .config/gcloud .config/gh"
_CLIENTS = (
    ".claude/projects .claude/plans .claude/todos .claude/tasks .claude/file-history .claude/agent-memory"
    " .claude/plugins .codex/sessions .codex/archived_sessions .codex/memories .gemini/tmp .gemini/history"
    " .gemini/antigravity .cursor/projects .cursor/chats .cursor/plans .cursor/extensions"
    " .codeium .copilot/session-state .config/Code .config/Cursor"
    " .vscode/extensions .vscode-server .cursor-server"
)
_PACKAGES = (
    ".cargo .rustup go/pkg .conda .mamba micromamba .m2 .ivy2 .nuget .gem .nvm .pyenv .rbenv .bun .deno .pub-cache"
    " .local/share .local/state .local/lib .local/pipx Library AppData"
)
_IN_A_HOME = f"{_KEYS} {_CLIENTS} {_PACKAGES}".split()
# These mean the same wherever they lie.
_NAMES = frozenset(".ssh .gnupg .Trash .Trashes $RECYCLE.BIN .npm".split())
_ENDINGS = ("/.local/share/Trash", "/.cargo/registry", "/.cargo/git", "/go/pkg/mod", "/.conda/pkgs")


def own_home() -> str:
    """Return the real path of this user's home folder."""
    return os.path.realpath(os.path.expanduser("~"))


def looks_like_home(names: set[str]) -> bool:
    """Whether a folder with these entries is somebody's home, or a copy of one."""
    return len(names & _MARKERS) >= 2


def personal_folders(home: str) -> set[str]:
    """Return the absolute paths at which this home keeps its trash, keys, clients' records and packages."""
    return {os.path.normpath(os.path.join(home, folder)) for folder in _IN_A_HOME}


def is_personal_anywhere(path: str) -> bool:
    """Whether a folder's path from the root shows by itself that it holds trash, keys or packages."""
    name = path.rpartition("/")[2]
    return name in _NAMES or name.startswith(".Trash-") or f"/{path}".endswith(_ENDINGS)
