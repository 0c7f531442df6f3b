"""As much of OpenAI's Chat Completions API as Copilot CLI and OpenCode need."""

import json
import uuid

from real_clients.wire import Asked, Message, as_stream, text_of

SUMMARY = "A summary of the work so far."


def read_request(body):
    """The request, without anything that only the client's own headers or words say."""
    spoken = [(message["role"], text_of(message.get("content"))) for message in body["messages"]]
    return Asked(
        messages=[Message(role, text) for role, text in spoken if role != "system"],
        tools=[tool[tool["type"]]["name"] for tool in body.get("tools", [])],
        system="\n".join(text for role, text in spoken if role == "system"),
        summary=SUMMARY,
        body=body,
    )


def respond(step, asked):
    unique, tokens = uuid.uuid4().hex, step.get("context_tokens", 100)
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{unique}", "type": "function", "function": function}]}
    else:
        delta = {"content": step["text"]}
    chunk = {"id": unique, "object": "chat.completion.chunk", "created": 1, "model": asked.body["model"]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool" in step else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    return as_stream(
        [
            {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {**chunk, "choices": [ending], "usage": usage},
            "[DONE]",
        ]
    )
