"""The `nudge` command, for clients without hooks."""

import math
import sys
import time
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from context_mcp.base.files import storable
from context_mcp.base.locations import CONFIG
from context_mcp.cli.common import Json, Root, from_here, opened, print_json
from context_mcp.cli.read import Conversation, print_reply
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.sender import Call, Compose
from context_mcp.features.nudges import api as nudges
from context_mcp.routing.locate import from_root


def nudge(
    tool: Annotated[str, typer.Option(metavar="NAME", help="The tool just used, for facets that name tools.")] = "",
    files: Annotated[list[str] | None, typer.Option(metavar="PATH", help="A path just touched; repeatable.")] = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Count one tool call, and print the next nudge if one is due."""
    reply = Reply("", {"tokens": 0, "sections": []})
    result = nudges.NudgeResult()
    started = time.perf_counter()
    with opened(root) as workspace:
        workspace.reload_config()
        caller = workspace.local_caller("cli", storable(conversation))

        def send(name: str, arguments: Mapping[str, Any], budget: int, compose: Compose) -> bool:
            nonlocal reply
            call = Call(name, arguments, caller, budget, started, footer=False, push="optional")
            reply = workspace.sender.deliver(call, compose)
            return bool(reply.text) and reply.error is None

        has_facets = bool(workspace.config.nudges.facets)
        if has_facets:
            top = workspace.locations.root
            paths = [path for file in from_here(top, files or []) if (path := from_root(top, file))]
            result = nudges.nudge(workspace, caller, nudges.Activity([tool], paths), send)
    seconds_left = math.ceil(min(result.seconds_left, sys.maxsize))
    if as_json:
        turn = {"facet": result.facet or None, "calls_left": result.calls_left, "seconds_left": seconds_left}
        print_json({**turn, "text": reply.text, "tokens": reply.meta["tokens"], "sections": reply.meta["sections"]})
    elif result.facet:
        print_reply(reply, as_json=False)
    elif not has_facets:
        print(f"There are no facets. Add [[nudges.facets]] to {CONFIG}.", file=sys.stderr)
    elif result.calls_left or seconds_left:
        print(f"No nudge is due (calls to go: {result.calls_left:,}; seconds: {seconds_left:,}).", file=sys.stderr)
    else:
        print("No nudge: each facet does not apply, is already known, or is over the budget.", file=sys.stderr)
