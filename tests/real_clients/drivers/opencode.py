"""OpenCode, with the scripted model as a provider of the user's own."""

import json
import shutil

from real_clients.drivers.chat_completions import read_request, respond
from real_clients.steps import call, holding, say
from real_clients.wire import URL

TITLE = "OpenCode"
PROGRAM = "opencode/node_modules/opencode-linux-*/bin/opencode"
LIMITS = {}

_SETTINGS = {
    "autoupdate": False,
    "share": "disabled",
    "snapshot": False,
    "model": "scripted/model",
    "enabled_providers": ["scripted"],
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
            "models": {"model": {"limit": {"context": 200_000, "output": 8_000}}},
        }
    },
}
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


def prepare(home, root):
    # A run can exit with a lock held, and the next would wait a minute for it to go stale.
    shutil.rmtree(home / ".local/state/opencode/locks", ignore_errors=True)
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(_SETTINGS),  # This leaves the user's file to `install --user`.
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        "npm_config_offline": "true",  # It would fetch its library for plugins, which ours does not need.
    }


def command(prompt, resume=None):
    return ["opencode", "run", *(["--session", resume.main.session] if resume else []), prompt]


def parse(path, headers, body):
    asked = read_request(body)
    if asked.system.startswith("You are a title generator"):
        return respond(say("A title"), asked)
    own, parent = headers["x-session-id"], headers.get("x-parent-session-id")
    return asked._replace(session=parent or own, agent=own if parent else "", wants_summary=not asked.tools)


def tool_name(tool):
    return f"context-mcp_{tool}"


def ours(tool, /, **arguments):
    return call(tool_name(tool), **arguments)


def read(path):
    return call("read", filePath=path)


def write(path, content):
    return call("write", filePath=path, content=content)


def shell(command):
    return call("bash", command=command, description="Run a command")


def delegate(brief):
    return call("task", prompt=brief, subagent_type="general", description="Delegated work")


def compact():
    return holding(199_000, call("bash", command="true", description="Do nothing"))
