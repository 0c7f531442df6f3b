"""The command that lists the lifecycle actions, or carries out those of one event."""

import os
import sys
import time
from enum import StrEnum
from typing import Annotated

import typer

from context_mcp.base.clients.claude import ACTIONS
from context_mcp.base.errors import UsageError
from context_mcp.base.files import storable
from context_mcp.cli.common import Json, Root, from_here, opened, print_json, print_table, printable
from context_mcp.core.delivery.sender import Call
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.api import ActionEvent, ActionRun, compose_notes, named_actions, run_without_hooks

_BUILT_IN = {
    "confine_edits": "before_tool",
    "finish_work": "turn_end",
    "hand_off": "turn_end",
    "index_reminder": "turn_end",
    "impact": "turn_end",
}


class When(StrEnum):
    """The events that an action can be configured for."""

    start = "start"
    before_tool = "before_tool"
    before_compaction = "before_compaction"
    turn_end = "turn_end"


def actions(
    event: Annotated[When | None, typer.Argument(metavar="[EVENT]", help=f"One of {', '.join(When)}.")] = None,
    tool: Annotated[
        str, typer.Option(metavar="NAME", help="The tool, or its kind. Default: shell with --command, else write.")
    ] = "",
    files: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A path that the tool touches or the turn edited; repeatable."),
    ] = None,
    command: Annotated[str, typer.Option(metavar="TEXT", help="The shell command that is about to run.")] = "",
    message: Annotated[
        str, typer.Option(metavar="TEXT", help="The turn's last message, or the compaction's summary.")
    ] = "",
    conversation: Annotated[
        str, typer.Option(metavar="ID", help="Follow one conversation from call to call, as hooks do.")
    ] = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """List the lifecycle actions, or carry out those of one event. Exits 1 if it is blocked."""

    started = time.perf_counter()
    if (tool or command) and event != When.before_tool:
        raise UsageError("--tool and --command describe a tool call. Pass the event before_tool with them.")
    if event == When.before_tool and not (tool or command or files):
        raise UsageError("Say which call it is, with --tool, --files or --command.")
    with opened(root) as workspace:
        workspace.reload_config()
        if event is None:
            return _list(workspace, as_json)
        caller = workspace.local_caller("cli", storable(conversation))
        top = workspace.locations.root
        expanded = [os.path.expanduser(file) for file in files or ()]
        files = [os.path.join(top, path) for path in from_here(top, expanded)]
        if event == When.before_tool and not tool:
            tool = "shell" if command else "write"
        kind = ACTIONS.get(tool, "shell" if command else tool.lower())
        action_event = ActionEvent(event.value, top, tool, kind, files, command or message)
        run = ActionRun(workspace, caller, action_event)
        blocks, additions = run_without_hooks(run)
        budget = workspace.config.lifecycle.budget
        call = Call("actions", {"event": event.value}, caller, budget, started, footer=False, push="binding")
        reply = workspace.sender.deliver(call, compose_notes(blocks or additions))
        faults = run.faults + [
            f"{name}: skipped until `context-mcp trust`." for name, on in _untrusted(workspace) if on == event
        ]
    if as_json:
        print_json({"blocked": bool(blocks), "text": reply.text, "faults": faults, "tokens": reply.meta["tokens"]})
    else:
        print(printable(reply.text), end="")
        print(printable("".join(f"{fault}\n" for fault in faults)), end="", file=sys.stderr)
    raise typer.Exit(bool(blocks))


def _untrusted(workspace: Workspace) -> list[tuple[str, str]]:
    """Return the name and event of each action whose command waits for `context-mcp trust`."""
    loaded = workspace.loaded
    asked = [] if loaded.trusted else loaded.needs_trust.get("actions[].command", [])
    return [(table["name"] or f"`{table['command'][:40]}`", table["on"]) for table in asked]


def _list(workspace: Workspace, as_json: bool) -> None:
    """Print the actions that are switched on, and those that wait for trust."""
    config = workspace.config
    header = ("name", "on", "when", "does")
    rows = [(name, on, "", "built in") for name, on in _BUILT_IN.items() if getattr(config.lifecycle, name)]
    for name, action in named_actions(config):
        when = " ".join([*action.tools, *action.files, action.pattern]).strip()
        what = " ".join((action.command or action.section or action.reason or action.text).split())[:60]
        rows.append((name, action.on, when, f"{'blocks' if action.block else 'adds'}: {what}"))
    rows += [(name, on, "", "nothing until `context-mcp trust`") for name, on in _untrusted(workspace)]
    if as_json:
        print_json({"actions": [dict(zip(header, row, strict=True)) for row in rows]})
    elif rows:
        print_table(header, rows)
    else:
        print("There are no actions. Add [[actions]] or [lifecycle] to .context-mcp/config.toml.")
