"""The built-in profile: `claude -p`, with our server and hooks, and without what the repository would have it run."""

import json
import shutil
from typing import TYPE_CHECKING, Any

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.features.install.api import SERVER, TARGETS, Files, choose_launcher, join, our_hooks, server_name

if TYPE_CHECKING:
    from context_mcp.config.tables import Plan

_CLAUDE = TARGETS["claude"]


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
