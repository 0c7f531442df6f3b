"""Carry out the configured actions. One that is broken is reported, and neither blocks nor stops the others."""

import os
import time
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.matching import ActionEvent, due, edits_outside_root
from context_mcp.features.actions.notes import Note

if TYPE_CHECKING:
    from context_mcp.config.tables import Action

_ALL_COMMANDS_SECONDS = 21  # A hook gives up at 25, and must leave no command running.
_NOT_STARTED = (126, 127, 9009)  # How shells say that a program is missing or cannot be run.
_LONGEST_VARIABLE = 30_000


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
