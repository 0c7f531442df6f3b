"""The `hook` command's help. The entry point runs the command itself, without loading this package."""

from typing import Annotated

import typer

from context_mcp.base.clients import CLIENTS
from context_mcp.cli.common import Repositories, Root, Scope
from context_mcp.hooks.main import run

*_OTHER_CLIENTS, _LAST_CLIENT = CLIENTS


def hook(
    client: Annotated[
        str, typer.Option(metavar="NAME", help=f"Whose events: {', '.join(_OTHER_CLIENTS)} or {_LAST_CLIENT}.")
    ] = "claude",
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent to boot. Default: CONTEXT_MCP_AGENT.")] = "",
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Ask this server, with CONTEXT_MCP_TOKEN.")] = "",
    root: Root = None,
    scope: Scope = "project",
    repository: Repositories = None,
) -> None:
    """Answer one hook event from stdin. Always exits 0."""
    named = [f"--repository={folder}" for folder in repository or []]
    run(["--client", client, "--agent", agent, "--url", url, "--root", root or "", "--scope", scope, *named])
