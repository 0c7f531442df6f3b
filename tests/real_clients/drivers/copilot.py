"""Copilot CLI, with the scripted model as a provider of the user's own."""

import json

from real_clients.drivers.chat_completions import SUMMARY, read_request
from real_clients.drivers.chat_completions import respond as respond
from real_clients.steps import after_summary, call, holding
from real_clients.wire import URL, joined

TITLE = "Copilot CLI"
PROGRAM = "copilot/node_modules/@github/copilot-linux-*/copilot"
LIMITS = {}


def prepare(home, root):
    path = home / ".copilot/config.json"  # The client's own state. The user's settings are in other files.
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"trustedFolders": [str(root)]}), encoding="utf-8")
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


def command(prompt, resume=None):
    return ["copilot", "--allow-all-tools", "--no-auto-update", "-p", prompt, *(["--continue"] if resume else [])]


def parse(path, headers, body):
    asked = read_request(body)
    kind = headers.get("x-interaction-type")
    return asked._replace(
        agent=None if kind == "conversation-subagent" else "",
        wants_summary=kind == "conversation-compaction",
        awaits_summary=SUMMARY not in joined(asked.messages),
    )


def tool_name(tool):
    return f"context-mcp-{tool}"


def ours(tool, /, **arguments):
    return call(tool_name(tool), **arguments)


def read(path):
    return call("view", path=path)


def write(path, content):
    return call("create", path=path, file_text=content)


def shell(command):
    return call("bash", command=command, description="Run a command")


def delegate(brief, agent_type="general-purpose"):
    return call("task", prompt=brief, agent_type=agent_type, name="helper", description="Work", mode="sync")


def compact():
    """Report a full context. The client summarises in the background, while the model takes one more step."""
    idle = call("glob", pattern="*.nothing")
    return [holding(900_000, idle), after_summary(idle)]
