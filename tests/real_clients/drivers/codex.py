"""Codex, and as much of OpenAI's Responses API as it needs.

Its default model calls most tools from JavaScript. The same steps serve `PLAIN_MODEL`, which calls them directly.
"""

import json
import re
import shlex
import uuid

from real_clients.steps import call, holding
from real_clients.wire import URL, Asked, Message, as_json, as_stream, text_of

TITLE = "Codex"
PROGRAM = "codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"
LIMITS = {}
PLAIN_MODEL = "gpt-5.5"
TRUST_HOOKS = "--dangerously-bypass-hook-trust"  # Its documented way to run your own hooks unattended.

_SERVER = "mcp__context_mcp"
_WAIT_MS = 240_000
_SETTINGS = f"""\
model = "gpt-6.3-astra"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "DUMMY_KEY"

[analytics]
enabled = false

[feedback]
enabled = false
"""


def prepare(home, root):
    path = home / ".codex/config.toml"
    path.parent.mkdir(exist_ok=True)
    settings = path.read_text(encoding="utf-8") if path.exists() else ""
    if "[model_providers.scripted]" not in settings:
        first_table = re.search(r"^\[|\Z", settings, re.MULTILINE).start()
        settings = f"{settings[:first_table]}{_SETTINGS}\n{settings[first_table:]}"
    project = f"[projects.{json.dumps(str(root))}]"
    if project not in settings:
        settings += f'\n{project}\ntrust_level = "trusted"\n'
    path.write_text(settings, encoding="utf-8")
    return {"DUMMY_KEY": "dummy"}


def command(prompt, resume=None):
    return ["codex", "exec", *(["resume", resume.main.session] if resume else []), TRUST_HOOKS, prompt]


def parse(path, headers, body):
    if path != "/v1/responses":
        return as_json({"error": {"message": path}}, 404)
    items = body["input"]
    messages = [_message(item) for item in items if item["type"] != "additional_tools"]
    tools = [*body.get("tools", []), *(tool for item in items for tool in item.get("tools", []))]
    session, thread = headers["session-id"], headers["thread-id"]
    return Asked(
        messages=messages,
        tools=list(_names(tools)),
        system=body.get("instructions", ""),
        session=session,
        agent="" if thread == session else thread,
        wants_summary="CONTEXT CHECKPOINT COMPACTION" in messages[-1].text,
        body=body,
    )


def _message(item):
    if item["type"].endswith("_output"):
        return Message("tool", text_of(item.get("output")))
    if item["type"].endswith("_call") or item.get("role") == "assistant":
        return Message("assistant", text_of(item.get("content")))
    # A real model's service would have encrypted a subagent's brief, and would decrypt it here.
    briefs = [part.get("encrypted_content", "") for part in item["content"]]
    return Message("user", text_of(item["content"]) + "".join(briefs))


def _names(tools, prefix=""):
    """The names of the tools on offer, with those that are declared for JavaScript."""
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _names(tool["tools"], f"{tool['name']}__")
        else:
            yield prefix + tool.get("name", tool["type"])
            yield from re.findall(r"declare const tools: \{ (\w+)\(", tool.get("description", ""))


def respond(step, asked):
    unique, tokens = uuid.uuid4().hex, step.get("context_tokens", 100)
    if "tool" in step:
        item = {"call_id": f"call_{unique}", **_call(step, asked.body["model"])}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["text"]}]}
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    return as_stream(
        [
            {"type": "response.created", "response": {"id": f"resp_{unique}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{unique}", "usage": usage}},
        ]
    )


def _call(step, model):
    tool, arguments = step["tool"], step["arguments"]
    namespace, _, name = tool.rpartition("__")
    if model != PLAIN_MODEL and namespace != "collaboration":
        code = f"const result = await tools.{tool}({json.dumps(arguments.get('patch', arguments))});"
        shown = "result.content[0].text" if namespace == _SERVER else "result"
        pragma = f'// @exec: {{"yield_time_ms": {_WAIT_MS}}}'
        return {"type": "custom_tool_call", "name": "exec", "input": f"{pragma}\n{code}\ntext({shown});"}
    if tool == "apply_patch":
        return {"type": "custom_tool_call", "name": tool, "input": arguments["patch"]}
    item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return {**item, "namespace": namespace} if namespace else item


def tool_name(tool):
    return f"{_SERVER}__{tool}"


def ours(tool, /, **arguments):
    return call(tool_name(tool), **arguments)


def read(path):
    return _shell(f"cat {shlex.quote(path)}")


def write(path, content):
    added = "".join(f"+{line}\n" for line in content.splitlines())
    return call("apply_patch", patch=f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n")


def delegate(brief, **arguments):
    """The subagent is a fork of its parent, unless `fork_turns` is "none"."""
    spawn = call("collaboration__spawn_agent", task_name=f"task_{uuid.uuid4().hex[:8]}", message=brief, **arguments)
    return [spawn, call("collaboration__wait_agent", timeout_ms=_WAIT_MS)]


def compact():
    return holding(900_000, _shell("true"))


def _shell(line):
    return call("exec_command", cmd=line, login=False, yield_time_ms=30_000)
