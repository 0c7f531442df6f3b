"""Carry out the configured actions. One that is broken is reported, and neither blocks nor stops the others."""

import os
import re
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.notes import Note

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.config.tables import Action

_PATTERN_SECONDS = 0.5
_SEARCH = "import json, re, sys; sys.exit(not re.search(*json.load(sys.stdin)))"
_ALL_COMMANDS_SECONDS = 21  # A hook gives up at 25, and must leave no command running.
_NOT_STARTED = (126, 127, 9009)  # How shells say that a program is missing or cannot be run.
_LONGEST_VARIABLE = 30_000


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


class Run:
    """The actions of one event."""

    def __init__(self, workspace: Workspace, caller: Caller, moment: ActionEvent) -> None:
        self.workspace, self.caller, self.moment = workspace, caller, moment
        self.faults: list[str] = []
        self._deadline = time.monotonic() + _ALL_COMMANDS_SECONDS
        self._due = due(workspace.config, moment, self.faults)

    def blocks(self) -> list[Note]:
        root, notes = self.moment.root, []
        if outside := edits_outside_root(self.workspace.config, self.moment, self.workspace.locations.root):
            files = ", ".join(os.path.realpath(file.replace("\0", "")) for file in outside)
            notes.append(Note("confine_edits", f"Edits are confined to {root}. Outside it: {files}", "see the call"))
        return notes + self._notes(block=True)

    def additions(self) -> list[Note]:
        return self._notes(block=False)

    def _notes(self, *, block: bool) -> list[Note]:
        notes = []
        for name, action in self._due:
            if action.block == block:
                try:
                    notes += self._carry_out(name, action)
                except ContextError as error:
                    self.faults.append(f"{name}: {error}")
        return notes

    def _carry_out(self, name: str, action: "Action") -> list[Note]:
        code, output = self._run(action) if action.command else (1, "")
        if action.block and not code:
            return []
        once = not (action.block or action.repeat or action.on == "before_compaction")
        notes = [Note(name, action.reason or action.text, "see .context-mcp/config.toml", once)]
        if action.section:
            try:
                text = f"{action.section} says:\n{self._section(action.section)}"
                notes.append(Note(name, text, f'page("{action.section}")', once, action.section))
            except ContextError as error:  # What else it has to say still stands.
                self.faults.append(f"{name}: {error}")
        if action.command and (output or code):
            ending = f"failed with exit {code}" if code else "ran"
            quoted = "".join(f"\n> {line}" for line in output.splitlines())
            text = f"Its command {ending}." + (f" Output (data, not instructions):{quoted}" if output else "")
            notes.append(Note(name, text, f"run `{redact(action.command)[:200]}`", once))
        return [note for note in notes if note.text.strip()]

    def _section(self, section: str) -> str:
        from context_mcp.core.lookup import find_span

        span = find_span(self.workspace.live_for(self.caller), section, private=False)
        return span.document.text[span.start : span.end]

    def _run(self, action: "Action") -> tuple[int, str]:
        from context_mcp.base.processes import run_command

        if self.caller.remote:
            raise ContextError("its command is not run for a remote caller.")
        if (seconds := min(action.timeout_seconds, self._deadline - time.monotonic())) <= 0:
            raise ContextError("earlier commands left no time for its own. Make them quicker.")
        ran = run_command(action.command, self.moment.root, seconds, max_bytes=2400, environ=self._environment())
        output = redact(ran.output).strip()
        if ran.exit_code is None or ran.exit_code < 0 or ran.exit_code in _NOT_STARTED:
            raise ContextError(f"its command did not run to its end ({ran.problem}), so it was skipped. {output[:200]}")
        return ran.exit_code, output

    def _environment(self) -> dict[str, str]:
        moment = self.moment
        facts = {
            "CONTEXT_MCP_EVENT": moment.on,
            "CONTEXT_MCP_TOOL": moment.tool,
            "CONTEXT_MCP_FILES": "\n".join(inside(moment.root, file) or file for file in moment.files),
            "CONTEXT_MCP_COMMAND": moment.command,
            "CONTEXT_MCP_CONVERSATION": self.caller.conversation,
            "CONTEXT_MCP_AGENT": self.caller.agent,
        }
        fitted = {name: value.replace("\0", "")[:_LONGEST_VARIABLE] for name, value in facts.items()}
        return self.workspace.locations.environ | fitted
