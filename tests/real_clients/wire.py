"""What a driver and the scripted model hand each other, whatever the client's wire format."""

import json
from collections.abc import Sequence
from typing import NamedTuple

PORT = 8471  # Each run has a network namespace of its own, so the port is always free.
URL = f"http://127.0.0.1:{PORT}"


class Message(NamedTuple):
    role: str  # "assistant", "tool" for a tool's result, or "user" for all else, such as the text of a hook.
    text: str
    failed: bool = False  # Whether a tool's result is marked as an error, in a format that marks them.


class Asked(NamedTuple):
    """A request for the model's next step."""

    messages: Sequence[Message]
    tools: Sequence[str] = ()  # The names of the tools on offer.
    system: str = ""
    session: str = ""  # Empty if the wire does not say. A run then has one main conversation.
    agent: str | None = None  # Empty for the main agent. With None, a subagent is known by its script's cue.
    wants_summary: bool = False  # The request that makes a compaction. It takes no step of the script.
    awaits_summary: bool = False  # Whether it lacks the summary, in a client that has one written in the background.
    summary: str = "The work so far."  # The answer to that request, in the form that the client expects.
    body: dict | None = None  # The request's JSON, for a driver whose answer depends on it.

    @property
    def unanswered(self):
        """The messages since the model last spoke."""
        spoken = [i + 1 for i, message in enumerate(self.messages) if message.role == "assistant"]
        return self.messages[max(spoken, default=0) :]


class Response(NamedTuple):
    status: int
    content_type: str
    text: str


def as_json(value, status=200):
    return Response(status, "application/json", json.dumps(value))


def as_stream(events):
    """Server-sent events. One with a `type` is named after it, and a string, such as "[DONE]", goes as it is."""
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return Response(200, "text/event-stream", "".join(lines))


def text_of(content):
    """All the text in a string, or in a list of blocks that have `text` or `content`."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (text_of(part.get("text") or part.get("content") or "") for part in content or ())))


def joined(messages):
    return "\n".join(message.text for message in messages if message.text)
