"""Gemini CLI, and as much of the Gemini API as it needs."""

import json

from real_clients.steps import call, holding
from real_clients.wire import URL, Asked, Message, as_json, as_stream, joined

TITLE = "Gemini CLI"
PROGRAM = "gemini-cli/node_modules/@google/gemini-cli/bundle/gemini.js"
LIMITS = {
    "compaction": "No event follows its automatic compression, so the bundle comes with the next tool's result or "
    "prompt. Lost text is sent again at once."
}

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def prepare(home, root):
    (home / ".gemini").mkdir(exist_ok=True)
    for name, values in (("settings.json", _SETTINGS), ("trustedFolders.json", {str(root): "TRUST_FOLDER"})):
        path = home / ".gemini" / name
        present = json.loads(path.read_bytes()) if path.exists() else {}
        path.write_text(json.dumps(present | values), encoding="utf-8")
    # Otherwise it starts itself a second time, with more memory.
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_NO_RELAUNCH": "true"}


def command(prompt, resume=None):
    """Only edits are approved here, so that our tools are offered only if `install` has seen to it."""
    words = ["gemini", "-m", "gemini-2.5-pro", "--approval-mode", "auto_edit", "-p", prompt]
    return [*words, *(["-r", "latest"] if resume else [])]


def parse(path, headers, body):
    if path.endswith(":countTokens"):
        return as_json({"totalTokens": 100})
    asked = Asked(
        messages=[_message(content["role"], part) for content in body["contents"] for part in content["parts"]],
        tools=[tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])],
        system="\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", [])),
        summary="<state_snapshot>The work so far.</state_snapshot>",
        body=body,
    )
    if path.endswith(":streamGenerateContent"):
        return asked
    if "<state_snapshot>" in joined(asked.unanswered):
        return asked._replace(wants_summary=True)
    return as_json(_answer([{"text": "{}"}], 100))


def _message(role, part):
    if result := part.get("functionResponse", {}).get("response"):
        return Message("tool", "\n".join(map(str, result.values())), "error" in result)
    return Message("assistant" if role == "model" else "user", part.get("text", ""))


def respond(step, asked):
    answer = _answer([_part(one, asked) for one in step.get("together", [step])], step.get("context_tokens", 100))
    return as_json(answer) if asked.wants_summary else as_stream([answer])


def _part(step, asked):
    if "tool" in step:
        return {"functionCall": {"name": step["tool"], "args": step["arguments"]}}
    if "complete_task" in asked.tools:  # A subagent may end in no other way.
        return {"functionCall": {"name": "complete_task", "args": {"result": {"response": step["text"]}}}}
    return {"text": step["text"]}


def _answer(parts, tokens):
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens}}


def tool_name(tool):
    return f"mcp_context-mcp_{tool}"


def ours(tool, /, **arguments):
    return call(tool_name(tool), **arguments)


def read(path):
    return call("read_file", file_path=path)


def write(path, content):
    return call("write_file", file_path=path, content=content)


def delegate(brief):
    return call("invoke_agent", agent_name="generalist", prompt=brief)


def together(*calls):
    """Several calls in one answer, which the client runs side by side."""
    return {"together": calls}


def compact():
    """Report over half of the model's limit. The client summarises what came before the latest prompt."""
    return holding(600_000, call("list_directory", dir_path="db"))
