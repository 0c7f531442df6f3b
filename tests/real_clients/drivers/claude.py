"""Claude Code, and as much of Anthropic's Messages API as it needs."""

import json
import uuid

from real_clients.steps import call
from real_clients.wire import URL, Asked, Message, as_json, as_stream, joined, text_of

TITLE = "Claude Code"
PROGRAM = "claude-code/node_modules/@anthropic-ai/claude-code-linux-*/claude"
LIMITS = {}

_TOO_LONG = "prompt is too long: 2000000 tokens > 1000000 maximum"


def prepare(home, root):
    path = home / "claude/.claude.json"
    path.parent.mkdir(exist_ok=True)
    state = json.loads(path.read_bytes()) if path.exists() else {}
    # As the user does in the client's first dialog. Until then it ignores what the project allows.
    state.setdefault("projects", {}).setdefault(str(root), {})["hasTrustDialogAccepted"] = True
    path.write_text(json.dumps(state), encoding="utf-8")
    return {
        "CLAUDE_CONFIG_DIR": path.parent,
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # On a busy machine the server would otherwise miss the first request.
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
        "MCP_TIMEOUT": "60000",
    }


def command(prompt, resume=None):
    words = ["claude", "-p", prompt, "--output-format", "json", "--permission-mode", "default"]
    return [*words, "--allowedTools", "Write", *(["--resume", resume.main.session] if resume else [])]


def parse(path, headers, body):
    if path != "/v1/messages":
        return _error(404, "not_found_error", path)
    asked = Asked(
        messages=[one for message in body["messages"] for one in _messages(message)],
        tools=[tool["name"] for tool in body.get("tools", [])],
        system=text_of(body.get("system")),
        session=headers["x-claude-code-session-id"],
        agent=headers.get("x-claude-code-agent-id", ""),
        summary="<summary>The work so far.</summary>",
        body=body,
    )
    new = joined(asked.unanswered)
    return asked._replace(wants_summary="TEXT ONLY" in new and "<summary>" in new)


def _messages(message):
    content = message["content"]
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "tool_result":
            yield Message("tool", text_of([block]), bool(block.get("is_error")))
        else:
            yield Message("assistant" if message["role"] == "assistant" else "user", text_of([block]))


def respond(step, asked):
    if step.get("compact"):
        return _error(400, "invalid_request_error", _TOO_LONG)
    unique, usage = uuid.uuid4().hex, {"input_tokens": step.get("context_tokens", 100), "output_tokens": 10}
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": step["tool"], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}, "end_turn"
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": asked.body["model"]}
    return as_stream(
        [
            {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def _error(status, kind, message):
    return as_json({"type": "error", "error": {"type": kind, "message": message}}, status)


def tool_name(tool):
    return f"mcp__context-mcp__{tool}"


def ours(tool, /, **arguments):
    return call(tool_name(tool), **arguments)


def read(path):
    return call("Read", file_path=path)


def write(path, content):
    return call("Write", file_path=path, content=content)


def delegate(brief, **arguments):
    defaults = {"description": "Delegated work", "subagent_type": "general-purpose", "run_in_background": False}
    return call("Agent", prompt=brief, **defaults | arguments)


def compact():
    """Refuse the request as too long. The client summarises all but the last step and its result, and asks again."""
    return {"compact": True}
