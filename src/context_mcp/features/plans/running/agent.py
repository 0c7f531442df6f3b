"""Run an agent on a prompt, in a folder and within a time limit.

The agent is the command in `plan.agent`, or else `claude -p` with our server and hooks.
"""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.base.processes import CommandResult, run_long_command
from context_mcp.base.programs import find_program
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.install.api import (
    SERVER,
    TARGETS,
    ClientSettings,
    choose_launcher,
    join,
    our_hooks,
    server_name,
)
from context_mcp.features.jobs import job_file

if TYPE_CHECKING:
    from context_mcp.config.tables import Plan

_LONGEST_CAUSE = 300
# These would tie the agent to whatever started us.
_NOT_PASSED_ON = ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CONTEXT_MCP_STEP", "CONTEXT_MCP_ISOLATED")
_CLAUDE = TARGETS["claude"]


class AgentResult(NamedTuple):
    """How an agent's process ended, and its final answer."""

    answer: str
    problem: str  # Empty if it ended well.
    overflowed: bool
    conversation: str  # Empty unless the client names it.


def run_agent(
    workspace: Workspace,
    plan: "Plan",
    prompt: str,
    folder: str,
    timeout_seconds: float,
    *,
    step: int = 0,
    read_only: bool = False,
    tick: Callable[[float], None] = lambda _seconds: None,
) -> AgentResult:
    """Run one fresh agent process, as a scheduled caller, and return how it ended.

    Args:
        plan: The trusted `[plan]` settings, as they stood before any agent could edit them.
        step: The id of the step that the agent works on, or 0.
        read_only: Whether it is a reviewer, which may not change files.
        tick: Called now and then with the seconds so far.
    """
    locations = workspace.locations
    command = plan.agent.strip() or claude_command(locations, plan, folder, read_only=read_only, has_step=bool(step))
    environ = {name: value for name, value in locations.environ.items() if name not in _NOT_PASSED_ON}
    environ.setdefault("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "30000")  # Or its first request may lack our tools.
    environ |= {"CONTEXT_MCP_SCHEDULED": "1", "CONTEXT_MCP_ROLE": "review" if read_only else "work"}
    if step:
        environ["CONTEXT_MCP_STEP"] = str(step)
    if not plan.agent.strip() and not plan.project_settings:
        environ["CONTEXT_MCP_ISOLATED"] = "1"
    lock = f"{job_file(workspace, 'agent', folder)}.lock"
    with tempfile.TemporaryDirectory() as scratch:
        environ["CONTEXT_MCP_BRIEF"] = os.path.join(scratch, "brief.md")
        with open(environ["CONTEXT_MCP_BRIEF"], "w", encoding="utf-8", errors="replace") as file:
            file.write(prompt)
        ran = run_long_command(command, folder, timeout_seconds, stdin=prompt, lock=lock, environ=environ, tick=tick)
    return _interpret(ran)


def _interpret(ran: CommandResult) -> AgentResult:
    """Read an agent's answer and any failure from what its process printed, as JSON or as plain text."""
    result = _result_in(ran.output)
    answer = redact(str(result.get("result") or "") if result else ran.output).strip()
    conversation = str(result.get("session_id") or "")
    if result.get("terminal_reason") == "prompt_too_long":
        return AgentResult(answer, "prompt too long", overflowed=True, conversation=conversation)
    problem = ran.problem
    if not problem and result.get("is_error"):
        problem = "reported an error"
    if problem:
        cause = redact(ran.errors).strip() or answer
        if result and answer:  # A client that answers in JSON explains its failure there.
            cause = answer
        if cause:
            problem += f": {' '.join(cause.split())[-_LONGEST_CAUSE:]}"
    return AgentResult(answer, problem, overflowed=False, conversation=conversation)


def _result_in(output: str) -> dict[str, Any]:
    """Return the result object of Claude Code's `json` or `stream-json` output, or an empty one."""
    for text in (output, output.strip().rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            found = json.loads(text)
            if isinstance(found, list) and found:  # With `--verbose`, every message is listed.
                found = found[-1]
            if isinstance(found, dict) and found.keys() & {"result", "is_error", "terminal_reason"}:
                return found
    return {}


def find_claude(locations: Locations) -> str:
    """Return the path of `claude`. Raises RefusedError if it is not on the PATH."""
    if (program := find_program("claude", path=locations.environ.get("PATH", ""))) is None:
        raise RefusedError(f"`claude` is not on the PATH. Install Claude Code, or set plan.agent in {CONFIG}.")
    return program


def claude_command(locations: Locations, plan: "Plan", folder: str, *, read_only: bool, has_step: bool) -> list[str]:
    """Return the command line of the built-in agent.

    With `-p`, Claude Code runs a folder's hooks and servers without asking. So it is told to leave the folder's
    settings unread, unless `plan.project_settings` is set and the agent is no reviewer.
    """
    files = ClientSettings(folder, _CLAUDE)
    launcher = choose_launcher(locations, None).words
    loads_project = plan.project_settings and not read_only
    name = server_name(files.server, _CLAUDE) if loads_project else SERVER
    serve = [*launcher[1:], "serve", "--root", folder]
    tools = list(_CLAUDE.allowed)
    if has_step:
        serve += ["--tools", "plan"]
        tools.append("step")
    servers = {"mcpServers": {name: {"command": launcher[0], "args": serve, **_CLAUDE.server_keys}}}
    # What a repository forbids still holds, though what it allows does not.
    settings: dict[str, Any] = {
        "permissions": {key: files.hooks.get(("permissions", key), list) for key in ("deny", "ask")}
    }
    command = [find_claude(locations), "-p", "--output-format", "json", "--mcp-config", json.dumps(servers)]
    if not loads_project:
        command += ["--setting-sources", "user", "--strict-mcp-config"]
    allowed = [f"mcp__{name}__{tool}" for tool in tools]
    if read_only:
        command += ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"]
        settings["permissions"]["deny"] = [*settings["permissions"]["deny"], f"mcp__{name}__step"]
    else:
        command += ["--permission-mode", "acceptEdits"]
        allowed += plan.allowed_tools
        hooked_events = {hook.path[1] for hook in our_hooks(files.hooks, _CLAUDE, files.launcher) if loads_project}
        group = [{"hooks": [{**_CLAUDE.hook_keys, "command": join([*launcher, "hook"])}]}]
        settings["hooks"] = {event: group for event in _CLAUDE.events if event not in hooked_events}
    settings["permissions"]["allow"] = allowed  # Not as arguments, where one could pass for an option.
    return [*command, "--settings", json.dumps(settings)]
