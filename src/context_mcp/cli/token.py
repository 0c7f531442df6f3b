"""The commands that manage bearer tokens."""

import sys
import time
from typing import Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import Json, Root, opened, print_json, print_table
from context_mcp.store import credentials

app = typer.Typer(help="Manage the bearer tokens that `serve --http --auth` accepts.", no_args_is_help=True)


@app.command()
def create(
    principal: Annotated[str | None, typer.Option(metavar="NAME", help="The person whom it stands for.")] = None,
    scheduled: Annotated[bool, typer.Option("--scheduled", help="For a job, which has no principal.")] = False,
    operator: Annotated[bool, typer.Option("--operator", help="It also opens the dashboard.")] = False,
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent whose boot entries and memories apply.")] = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Make a token, and show it once."""
    if scheduled == (principal is not None):
        raise UsageError("Pass either --principal NAME or --scheduled.")
    with opened(root) as workspace, workspace.store.transaction() as connection:
        made, token = credentials.create(connection, principal, operator=operator, agent=agent)
    if as_json:
        print_json({"id": made.id, "token": token})
    else:
        print(token)
        print(f"Its id is {made.id}. It is not shown again. Clients read it from CONTEXT_MCP_TOKEN.", file=sys.stderr)


@app.command("list")
def list_tokens(root: Root = None, as_json: Json = False) -> None:
    """List the tokens by id, revoked ones too."""
    with opened(root) as workspace, workspace.store.transaction(write=False) as connection:
        found = credentials.list_all(connection)
    if as_json:
        print_json({"tokens": [credential._asdict() for credential in found]})
    elif not found:
        print("There are no tokens. Make one with `context-mcp token create --principal NAME`.")
    else:
        rows = [_row(credential) for credential in found]
        print_table(("Id", "Principal", "Operator", "Agent", "Created", "Revoked"), rows)


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` shows it.")],
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Refuse a token from its next request on."""
    with opened(root) as workspace, workspace.store.transaction() as connection:
        revoked = credentials.revoke(connection, token_id.strip())
    if as_json:
        print_json(revoked._asdict())
    else:
        print(f"Revoked {revoked.id}.")


def _row(credential: credentials.Credential) -> tuple[str, ...]:
    """Return a token's cells in the table that `token list` prints."""
    return (
        credential.id,
        credential.principal or "(scheduled)",
        "yes" if credential.operator else "",
        credential.agent,
        _day(credential.created_at),
        _day(credential.revoked_at),
    )


def _day(at: float | None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at)) if at else ""
