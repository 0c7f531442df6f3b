"""The `boot` command, which prints the boot bundle."""

from typing import Annotated

import typer

from context_mcp.base.clients import CLIENTS
from context_mcp.base.errors import UsageError
from context_mcp.base.files import storable
from context_mcp.cli.common import Json, Root, opened
from context_mcp.cli.read import Budget, print_reply
from context_mcp.repository import ReadOperations


def boot(
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Add this agent's entries and memory. Default: CONTEXT_MCP_AGENT."),
    ] = None,
    principal: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose private memory to add. Default: the local user.")
    ] = None,
    scheduled: Annotated[bool, typer.Option("--scheduled", help="Run for nobody: nothing private.")] = False,
    client: Annotated[
        str, typer.Option(metavar="NAME", help=f"Leave out what this client loads by itself: {', '.join(CLIENTS)}.")
    ] = "claude",
    budget: Budget = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Print what a conversation starts with."""
    if client not in CLIENTS:
        raise UsageError(f"No client is named {client!r}. Pass one of: {', '.join(CLIENTS)}.")
    if principal is not None and not principal.strip():
        raise UsageError("--principal is empty. Pass a name, or --scheduled to run for nobody.")
    with opened(root) as workspace:
        caller = workspace.local_caller("cli")._replace(client=client)
        if scheduled or caller.principal is None:
            if principal is not None:
                cause = "--scheduled" if scheduled else "CONTEXT_MCP_SCHEDULED"
                raise UsageError(f"A scheduled run has no principal. Leave out --principal, or {cause}.")
            caller = caller._replace(principal=None)
        elif principal is not None:
            caller = caller._replace(principal=storable(principal).strip())
        if agent is not None:
            caller = caller._replace(agent=storable(agent).strip())
        print_reply(ReadOperations(workspace, caller).boot(budget), as_json)
