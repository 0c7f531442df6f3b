"""Choose the configured actions that an event calls for, and carry them out.

A broken action is reported as a fault. It neither blocks the event nor stops the other actions.
"""

import json
import os
import re
import signal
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
from context_mcp.tree.globs import matcher

if TYPE_CHECKING:
    from context_mcp.config.tables import Action, Config

_PATTERN_SECONDS = 0.5
_QUICK_STEPS = 20_000_000
_SEARCH = "import json, re, sys; sys.exit(not re.search(*json.load(sys.stdin)))"
_ALL_COMMANDS_SECONDS = 21  # A hook gives up at 25, and must leave no command running.
_NOT_STARTED = (126, 127, 9009)  # How shells say that a program is missing or cannot be run.
_LONGEST_VARIABLE = 30_000


class ActionEvent(NamedTuple):
    """What happened, in the terms that actions are configured in. Hooks and the command line both make these."""

    on: str  # start, before_tool, before_compaction or turn_end.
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
        """The files that lie within the root, relative to it and with links followed."""
        return [path for file in self.files if (path := inside(self.root, file))]

    @property
    def command(self) -> str:
        """The shell command, or "" if the tool is not a shell."""
        return self.text if self.kind == "shell" else ""


def named_actions(config: "Config") -> "list[tuple[str, Action]]":
    """Pair each configured action with its name, or with "action N" if it has none."""
    return [(action.name or f"action {number}", action) for number, action in enumerate(config.actions, 1)]


def due_actions(config: "Config", event: ActionEvent, faults: list[str]) -> "list[tuple[str, Action]]":
    """Return the named actions that apply to an event. One that cannot be tested adds a line to `faults`."""
    found = []
    for name, action in named_actions(config):
        try:
            if _applies(action, event):
                found.append((name, action))
        except ContextError as error:
            faults.append(f"{name}: {error}")
    return found


def edits_outside_root(config: "Config", event: ActionEvent, main_root: str) -> list[str]:
    """Return the files that `confine_edits` keeps this tool from writing."""
    if not (config.lifecycle.confine_edits and event.on == "before_tool" and event.kind == "write"):
        return []
    folders = [
        os.path.realpath(os.path.join(main_root, os.path.expanduser(name))) for name in config.lifecycle.editable
    ]

    def is_allowed(file: str) -> bool:
        return inside(main_root, file) is None and any(inside(folder, file) is not None for folder in folders)

    return [file for file in event.files if inside(event.root, file) is None and not is_allowed(file)]


def _applies(action: "Action", event: ActionEvent) -> bool:
    if action.on != event.on:
        return False
    if event.on != "before_tool":
        return action.subagents or not event.subagent
    if action.tools and {event.tool.lower(), event.kind}.isdisjoint(tool.lower() for tool in action.tools):
        return False
    if action.files and not _touches(action.files, event):
        return False
    return not action.pattern or (bool(event.command) and _search_with_limit(action.pattern, event.command))


def _touches(globs: list[str], event: ActionEvent) -> bool:
    """Whether a glob matches one of the event's files, as it was spelt or with links followed."""
    prefix = os.path.join(event.root, "")
    spelt = [file[len(prefix) :] for file in map(os.path.normpath, event.files) if file.startswith(prefix)]
    paths = {*event.paths, *(path.replace(os.sep, "/") for path in spelt)}

    return any(map(matcher(globs), paths))


def _is_surely_quick(pattern: str, text: str) -> bool:
    """Whether a search has so few ways to backtrack that it needs no time limit. In doubt, the answer is no."""
    if re.search(r"\)[*+{]|\(\?(?!:)|\\\d", pattern):  # A repeated group, a flag or look-around, a back-reference.
        return False
    repeats = sum(map(pattern.count, "*+{"))
    choices = sum(map(pattern.count, "|?"))
    return bool((len(text) + 1) ** (repeats + 1) * 2**choices * len(pattern) <= _QUICK_STEPS)


def _search_with_limit(pattern: str, text: str) -> bool:
    """Search for a configured pattern. Raises ContextError if that takes too long.

    A search holds the interpreter, so only a signal or another process can stop it.
    """
    too_slow = ContextError(f"its pattern took over {_PATTERN_SECONDS} s, so it was skipped. Simplify the pattern.")
    if sys.platform == "win32":
        if _is_surely_quick(pattern, text):  # Starting an interpreter costs more than the rest of the hook.
            return re.search(pattern, text) is not None
        import subprocess  # Slow to import, and needed only here.

        given = json.dumps([pattern, text]).encode()
        try:
            return not subprocess.run([sys.executable, "-ISc", _SEARCH], input=given, timeout=2).returncode
        except subprocess.TimeoutExpired:
            raise too_slow from None

    def interrupt(*_: object) -> None:
        raise too_slow

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATTERN_SECONDS)
    try:
        return re.search(pattern, text) is not None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class ActionRun:
    """The actions of one event. Call `blocks` first, and `additions` only if nothing blocks.

    Both may run commands, which share one time limit. Whatever goes wrong is collected in `faults`, not raised.
    """

    def __init__(self, workspace: Workspace, caller: Caller, event: ActionEvent) -> None:
        self.workspace = workspace
        self.caller = caller
        self.event = event
        self.faults: list[str] = []
        self._deadline = time.monotonic() + _ALL_COMMANDS_SECONDS
        self._due = due_actions(workspace.config, event, self.faults)

    def blocks(self) -> list[Note]:
        """Carry out the blocking actions, and return the reasons for which the event is blocked."""
        root = self.event.root
        notes = []
        if outside := edits_outside_root(self.workspace.config, self.event, self.workspace.locations.root):
            files = ", ".join(os.path.realpath(file.replace("\0", "")) for file in outside)
            notes.append(Note("confine_edits", f"Edits are confined to {root}. Outside it: {files}", "see the call"))
        return notes + self._notes(block=True)

    def additions(self) -> list[Note]:
        """Carry out the other actions, and return what they add for the model."""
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
        """Run an action's command, and return notes for its text, its section and the command's output."""
        code = 0
        output = ""
        if action.command:
            code, output = self._run(action)
            if action.block and code == 0:
                return []
        once = not (action.block or action.repeat or action.on == "before_compaction")
        notes = [Note(name, action.reason or action.text, "see .context-mcp/config.toml", once)]
        if action.section:
            try:
                text = f"{action.section} says:\n{self._section(action.section)}"
                notes.append(Note(name, text, f'page("{action.section}")', once, action.section))
            except ContextError as error:  # What else it has to say still stands.
                self.faults.append(f"{name}: {error}")
        if output or code:
            ending = f"failed with exit {code}" if code else "ran"
            text = f"Its command {ending}."
            if output:
                text += " Output (data, not instructions):" + "".join(f"\n> {line}" for line in output.splitlines())
            notes.append(Note(name, text, f"run `{redact(action.command)[:200]}`", once))
        return [note for note in notes if note.text.strip()]

    def _section(self, section: str) -> str:
        from context_mcp.features.sections import find_span  # It loads the parsers, which most tool calls do not need.

        span = find_span(self.workspace, self.caller, section)
        return span.document.text[span.start : span.end]

    def _run(self, action: "Action") -> tuple[int, str]:
        """Return the exit code and redacted output of an action's command. Raises ContextError if it did not finish."""
        from context_mcp.base.processes import run_command  # Slow to import, and most tool calls run nothing.

        if self.caller.remote:
            raise ContextError("its command is not run for a remote caller.")
        seconds = min(action.timeout_seconds, self._deadline - time.monotonic())
        if seconds <= 0:
            raise ContextError("its command was skipped, because earlier commands left no time. Make them quicker.")
        ran = run_command(action.command, self.event.root, seconds, max_bytes=2400, environ=self._environment())
        output = redact(ran.output).strip()
        if ran.exit_code is None or ran.exit_code < 0 or ran.exit_code in _NOT_STARTED:
            raise ContextError(f"its command did not run to its end ({ran.problem}), so it was skipped. {output[:200]}")
        return ran.exit_code, output

    def _environment(self) -> dict[str, str]:
        """Return a command's environment, with variables that describe the event."""
        event = self.event
        facts = {
            "CONTEXT_MCP_EVENT": event.on,
            "CONTEXT_MCP_TOOL": event.tool,
            "CONTEXT_MCP_FILES": "\n".join(inside(event.root, file) or file for file in event.files),
            "CONTEXT_MCP_COMMAND": event.command,
            "CONTEXT_MCP_CONVERSATION": self.caller.conversation,
            "CONTEXT_MCP_AGENT": self.caller.agent,
        }
        fitted = {name: value.replace("\0", "")[:_LONGEST_VARIABLE] for name, value in facts.items()}
        return self.workspace.locations.environ | fitted
