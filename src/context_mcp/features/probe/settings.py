"""Find what is wrong with an installation as it is written, without running any of it."""

import os

from context_mcp.base.clients import Client
from context_mcp.base.locations import Locations
from context_mcp.features.install.api import Installation, is_environment
from context_mcp.features.probe.calls import store_of
from context_mcp.features.probe.commands import Command
from context_mcp.features.probe.report import Finding


def reinstall(installed: Installation) -> str:
    """Return the remedy for most faults in the settings."""
    return f"Run `{installed.install_command}`, and restart the client."


def _find_it_anywhere(installed: Installation) -> str:
    """Return the remedy for a program that a client may not find. A plugin has no way to name its path."""
    if installed.scope == "plugin":
        return "Put context-mcp on PATH for good, as `uv tool install` or `pipx install` from its git URL does."
    return reinstall(installed)


def why_it_cannot_work(command: Command, installed: Installation, here: Locations) -> Finding | None:
    """Return an error if the command's program is not there, or it would serve another folder."""
    name = command.launcher[0]
    if command.program() is None:
        if not os.path.dirname(name):
            return Finding("error", "not_on_path", f"{name} is not on the client's PATH.", _find_it_anywhere(installed))
        message = f"{name} is gone, or cannot be run. The program has probably moved."
        return Finding("error", "program_moved", message, reinstall(installed))
    theirs = command.locations()
    if theirs is None or theirs.main_root != here.main_root:
        served = theirs.root if theirs else "a folder that does not exist"
        remedy = f"Remove any --root or cwd from its entry. {reinstall(installed)}"
        return Finding("error", "wrong_root", f"`{command.written}` serves {served}, not this repository.", remedy)
    return None


def path_findings(commands: list[Command], installed: Installation) -> list[Finding]:
    """Return a warning if a command is found only because an environment is active in this terminal."""
    for command in commands:
        name, program = command.launcher[0], command.program()
        if program and not os.path.dirname(name) and is_environment(os.path.dirname(program)):
            message = f"{name} is found in {os.path.dirname(program)}, which is on PATH only while it is activated."
            remedy = f"{_find_it_anywhere(installed)} Or always start the client from such a terminal."
            return [Finding("warning", "not_on_path", message, remedy)]
    return []


def outdated_findings(installed: Installation) -> list[Finding]:
    """Return a warning if the installation lacks something that `install` writes today."""
    # The client's report has a finding of its own for a missing half.
    if not (installed.is_outdated and installed.hooks and installed.server_entry):
        return []
    lacking = "something that this release installs"
    if installed.hooks and installed.missing_hooks:
        lacking = f"hooks for {', '.join(installed.missing_hooks)}"
    message = f"The settings lack {lacking}. They are probably from an earlier release."
    return [Finding("warning", "outdated", message, f"{reinstall(installed)} --dry-run shows the change first.")]


def store_findings(
    client: Client, servers: list[Locations], hooks: list[Locations], here: Locations, installed: Installation
) -> list[Finding]:
    """Return an error if the client's server and hooks would use two stores, or a warning if theirs is not ours."""
    variables = "CONTEXT_MCP_HOME, CONTEXT_MCP_DATABASE_URL and XDG_STATE_HOME"
    for server in servers:
        for hook in hooks:
            if store_of(server) != store_of(hook):
                message = (
                    f"The server would use {store_of(server)}, and the hooks {store_of(hook)}. "
                    'So a reply may say "already sent" of text that the model has lost.'
                )
                remedy = f"Give both the same {variables}."
                if client.launch.server_variables is not None:
                    remedy += f" {client.name} passes on only those that the entry lists. {reinstall(installed)}"
                return [Finding("error", "different_stores", message, remedy)]
    for place in (*servers, *hooks):
        if store_of(place) != store_of(here):
            message = (
                f"{client.name} would use {store_of(place)}, and this terminal uses {store_of(here)}. "
                "So `trust`, `memory` and `spend` here do not concern it."
            )
            return [Finding("warning", "different_stores", message, f"Give both the same {variables}.")]
    return []
