"""Which actions an event calls for. Every tool call passes through here, so it needs only the configuration."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.config.tables import Action

_PATTERN_SECONDS = 0.5
_SEARCH = "import json, re, sys; sys.exit(not re.search(*json.load(sys.stdin)))"


class ActionEvent(NamedTuple):
    on: str
    root: str  # The worktree that the agent is in.
    tool: str = ""
    kind: str = ""  # Of the tool: read, write, shell or dispatch.
    files: Sequence[str] = ()  # Absolute.
    text: str = ""  # A shell command, or a turn's last message.
    subagent: bool = False
    continued: bool = False  # Whether this turn has already been kept from ending.
    busy: bool = False  # Whether subagents are running in the background.

    @property
    def paths(self) -> list[str]:
        """Where the files really are, for those within the root."""
        return [path for file in self.files if (path := inside(self.root, file))]

    @property
    def command(self) -> str:
        return self.text if self.kind == "shell" else ""


def named(config: "Config") -> "list[tuple[str, Action]]":
    return [(action.name or f"action {number}", action) for number, action in enumerate(config.actions, 1)]


def due(config: "Config", moment: ActionEvent, faults: list[str]) -> "list[tuple[str, Action]]":
    found = []
    for name, action in named(config):
        try:
            found += [(name, action)] if _applies(action, moment) else []
        except ContextError as error:
            faults.append(f"{name}: {error}")
    return found


def edits_outside_root(config: "Config", moment: ActionEvent, main_root: str) -> list[str]:
    """The files that `confine_edits` keeps this tool from writing."""
    if not (config.lifecycle.confine_edits and moment.on == "before_tool" and moment.kind == "write"):
        return []
    folders = [os.path.realpath(os.path.join(main_root, os.path.expanduser(one))) for one in config.lifecycle.editable]

    def is_allowed(file: str) -> bool:
        return inside(main_root, file) is None and any(inside(folder, file) is not None for folder in folders)

    return [file for file in moment.files if inside(moment.root, file) is None and not is_allowed(file)]


def _applies(action: "Action", moment: ActionEvent) -> bool:
    if action.on != moment.on:
        return False
    if moment.on != "before_tool":
        return action.subagents or not moment.subagent
    if action.tools and {moment.tool.lower(), moment.kind}.isdisjoint(tool.lower() for tool in action.tools):
        return False
    if action.files and not _governs(action.files, moment):
        return False
    return not action.pattern or (bool(moment.command) and _is_found(action.pattern, moment.command))


def _governs(globs: list[str], moment: ActionEvent) -> bool:
    prefix = os.path.join(moment.root, "")
    spelt = [one[len(prefix) :] for one in map(os.path.normpath, moment.files) if one.startswith(prefix)]
    paths = {*moment.paths, *(path.replace(os.sep, "/") for path in spelt)}
    if not any(_could_match(glob, path) for glob in globs for path in paths):
        return False
    from context_mcp.tree.globs import matcher

    return any(map(matcher(globs), paths))


def _could_match(glob: str, path: str) -> bool:
    """Spares most calls the import of the matcher: a path holds every plain word of a glob that it matches."""
    return all(word in path for word in re.findall(r"\w+", re.sub(r"[\[{].*[\]}]", "*", glob)))


def _is_found(pattern: str, text: str) -> bool:
    """A search holds the interpreter, so only a signal or another process can put a limit on it."""
    too_slow = ContextError(f"its pattern took over {_PATTERN_SECONDS} s, so it was skipped. Simplify the pattern.")
    if sys.platform == "win32":
        import json
        import subprocess

        given = json.dumps([pattern, text]).encode()
        try:
            return not subprocess.run([sys.executable, "-ISc", _SEARCH], input=given, timeout=2).returncode
        except subprocess.TimeoutExpired:
            raise too_slow from None
    import signal

    def interrupt(*_: object) -> None:
        raise too_slow

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATTERN_SECONDS)
    try:
        return re.search(pattern, text) is not None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
