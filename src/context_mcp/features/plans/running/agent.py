"""Run the agent command on a prompt, in a folder, within a time."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.base.processes import run_tethered
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.install.api import SERVER, TARGETS, Files, choose_launcher, join, our_hooks, server_name
from context_mcp.features.jobs import job_file

if TYPE_CHECKING:
    from context_mcp.config.tables import Plan

_LONGEST_CAUSE = 300
# These would tie the agent to whatever started us.
_NOT_PASSED_ON = ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CONTEXT_MCP_STEP", "CONTEXT_MCP_ISOLATED")
_CLAUDE = TARGETS["claude"]


class AgentResult(NamedTuple):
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
    """One fresh, scheduled process. `plan` is the trusted table as it stood before any agent could edit it."""
    locations = workspace.locations
    command = plan.agent.strip() or claude_command(locations, plan, folder, read_only=read_only, has_step=bool(step))
    environ = {name: value for name, value in locations.environ.items() if name not in _NOT_PASSED_ON}
    environ.setdefault("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "30000")  # Or its first request may lack our tools.
    environ |= {"CONTEXT_MCP_SCHEDULED": "1", "CONTEXT_MCP_ROLE": "review" if read_only else "work"}
    environ |= {"CONTEXT_MCP_STEP": str(step)} if step else {}
    environ |= {} if plan.agent.strip() or plan.project_settings else {"CONTEXT_MCP_ISOLATED": "1"}
    lock = f"{job_file(workspace, 'agent', folder)}.lock"
    with tempfile.TemporaryDirectory() as scratch:
        environ["CONTEXT_MCP_BRIEF"] = os.path.join(scratch, "brief.md")
        with open(environ["CONTEXT_MCP_BRIEF"], "w", encoding="utf-8", errors="replace") as file:
            file.write(prompt)
        ran = run_tethered(command, folder, timeout_seconds, stdin=prompt, lock=lock, environ=environ, tick=tick)
    result = _result_in(ran.output)
    answer = redact(str(result.get("result") or "") if result else ran.output).strip()
    overflowed = result.get("terminal_reason") == "prompt_too_long"
    problem = "prompt too long" if overflowed else ran.problem or "reported an error" * bool(result.get("is_error"))
    if problem and not overflowed and (cause := (result and answer) or redact(ran.errors).strip() or answer):
        problem += f": {' '.join(cause.split())[-_LONGEST_CAUSE:]}"
    return AgentResult(answer, problem, overflowed, str(result.get("session_id") or ""))


def _result_in(output: str) -> dict[str, Any]:
    """As `--output-format json` gives it, or as `stream-json` and `--verbose` end."""
    for text in (output, output.strip().rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            found = json.loads(text)
            found = found[-1] if isinstance(found, list) and found else found
            if isinstance(found, dict) and found.keys() & {"result", "is_error", "terminal_reason"}:
                return found
    return {}


def find_claude(locations: Locations) -> str:
    if (program := shutil.which("claude", path=locations.environ.get("PATH", ""))) is None:
        raise RefusedError(f"`claude` is not on the PATH. Install Claude Code, or set plan.agent in {CONFIG}.")
    return program


def claude_command(locations: Locations, plan: "Plan", folder: str, *, read_only: bool, has_step: bool) -> list[str]:
    """In `-p` the client runs a folder's hooks and servers without asking, so it is told to leave them unread."""
    files, launcher = Files(folder, _CLAUDE), choose_launcher(locations, None).words
    is_open = plan.project_settings and not read_only
    name = server_name(files.server, _CLAUDE) if is_open else SERVER
    serve = [*launcher[1:], "serve", "--root", folder, *["--tools", "plan"] * has_step]
    servers = {"mcpServers": {name: {"command": launcher[0], "args": serve, **_CLAUDE.server_keys}}}
    # What a repository forbids still holds, though what it allows does not.
    settings: dict[str, Any] = {
        "permissions": {key: files.hooks.get(("permissions", key), list) for key in ("deny", "ask")}
    }
    command = [find_claude(locations), "-p", "--output-format", "json", "--mcp-config", json.dumps(servers)]
    command += [] if is_open else ["--setting-sources", "user", "--strict-mcp-config"]
    allowed = [f"mcp__{name}__{tool}" for tool in (*_CLAUDE.allowed, *["step"] * has_step)]
    if read_only:
        command += ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"]
        settings["permissions"]["deny"] = [*settings["permissions"]["deny"], f"mcp__{name}__step"]
    else:
        command += ["--permission-mode", "acceptEdits"]
        allowed += plan.allowed_tools
        present = {hook.path[1] for hook in our_hooks(files.hooks, _CLAUDE, files.launcher) if is_open}
        group = [{"hooks": [{**_CLAUDE.hook_keys, "command": join([*launcher, "hook"])}]}]
        settings["hooks"] = {event: group for event in _CLAUDE.events if event not in present}
    settings["permissions"]["allow"] = allowed  # Not as arguments, where one could pass for an option.
    return [*command, "--settings", json.dumps(settings)]
