"""A hook event and its response, in a form that is the same for every client.

A client's dialect turns its own JSON into an `Event`, and a `HookResponse` back into JSON. Hook handlers see only these
two types.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

READ_TOOLS = ("route", "open_manifest", "page")
OUR_TOOLS = (*READ_TOOLS, "remember", "step")

_LONGEST_PATH = 4096
_LONGEST_NAME = 200
_LARGEST_WINDOW_TOKENS = 10**9


class ForeignEventError(Exception):
    """The event came from another client than the one that the hook was installed for."""

    def __init__(self, sender: str) -> None:
        super().__init__(sender)
        self.sender = sender


class UnknownEventError(Exception):
    """The event has a name that its client's dialect does not know."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def kind_of(name: str, kinds: Mapping[str, str]) -> str:
    """Look up a client's name for an event in its table of kinds. Raises UnknownEventError if it is not there."""
    if name not in kinds:
        raise UnknownEventError(name)
    return kinds[name]


def short_path(path: str) -> str:
    """Return `path`, cut to a length that a file system takes, since resolving one costs the square of its length.

    It is normalised first, so that padding such as `a/../` cannot hide from a guard where the path leads.
    """
    if len(path) <= _LONGEST_PATH:
        return path
    return os.path.normpath(path)[:_LONGEST_PATH]


class Event(NamedTuple):
    """One thing that happened in a conversation, such as a prompt or a tool call.

    Fields that the client did not give are empty.
    """

    # start, prompt, before_tool, after_tool, before_compaction, after_compaction, turn_end or end
    kind: str
    session: str
    subagent: str = ""
    agent_type: str = ""
    cwd: str = ""
    transcript: str = ""
    cause: str = ""  # Of a start: startup, resume, clear or compact. Of a compaction: auto or manual.
    text: str = ""  # The prompt, a compaction's summary, a turn's last message, a shell command or a subagent's brief.
    tool: str = ""  # The client's name for it; for one of ours, its bare name.
    action: str = ""  # What the tool does: read, write, shell, dispatch, ours or other.
    arguments: Mapping[str, Any] = {}
    files: Sequence[str] = ()  # What it reads or writes, as the client spelt them.
    output: str | None = None  # What a read gave, where the client says.
    printed: str = ""  # The start of a shell command's output, where the client says.
    inherited: str = ""  # What hooks told its parent, at the start of a subagent that is known to have that too.
    window_tokens: int = 0  # The size of the model's context, where the client says.
    at: float = 0.0  # When the client made the event, in seconds since the epoch, where it says.
    continued: bool = False  # Whether a hook has already kept this turn from ending.
    busy: bool = False  # Whether subagents are still running in the background.

    def within_limits(self) -> "Event":
        """Return the event with its names and paths cut to size. `text` stays whole, for the guards that read it."""
        return self._replace(
            agent_type=self.agent_type[:_LONGEST_NAME],
            cause=self.cause[:_LONGEST_NAME],
            tool=self.tool[:_LONGEST_NAME],
            cwd=short_path(self.cwd),
            transcript=short_path(self.transcript),
            files=[short_path(file) for file in self.files],
            window_tokens=self.window_tokens if 0 < self.window_tokens <= _LARGEST_WINDOW_TOKENS else 0,
        )

    @property
    def conversation(self) -> str:
        """The id of the model's context: the session's, with the subagent's if there is one."""
        if self.session and self.subagent:
            return f"{self.session}/{self.subagent}"
        return self.session

    @property
    def continues_turn(self) -> bool:
        """Whether a prompt is no person's, but a background task's report or our own reason for holding the turn."""
        return self.text.lstrip().startswith(("<task-notification>", "context-mcp ("))

    @property
    def may_concern_plan(self) -> bool:
        """Whether the tool call might change the plan or give trust. This spares most shell commands a parse."""
        if self.action == "shell":
            text = self.text.replace('"', "").replace("'", "")
            return "mcp" in text.lower() and any(word in text for word in ("plan", "trust", "source"))
        return self.action == "ours" and self.tool == "step"


class HookResponse:
    """What the handlers of one event want to tell the client. Each handler adds to it."""

    def __init__(self) -> None:
        self.context: list[str] = []  # Texts for the model.
        self.refusals: list[str] = []  # Why the tool may not run, or the turn may not end.
        self.for_summariser = ""  # What a compaction should keep. It is printed as plain text.
        self.arguments: dict[str, Any] | None = None  # New arguments for the tool, if they are to change.
