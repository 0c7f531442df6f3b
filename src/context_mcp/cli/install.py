"""The `install` and `uninstall` commands."""

from typing import Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.base.locations import Locations
from context_mcp.cli.common import Json, Root, print_json, printable
from context_mcp.features.install import api

_CLIENTS = f"One of {', '.join(api.TARGETS)}."
Local = Annotated[bool, typer.Option("--local", help="For you alone, in this repository. No tracked file changes.")]
User = Annotated[bool, typer.Option("--user", help="For you alone, in every repository.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")]

_DONE = {"create": "Created", "update": "Updated", "remove": "Removed"}


def install(
    client: Annotated[
        str | None, typer.Argument(metavar="CLIENT", help=f"{_CLIENTS} Without it, list those that are found.")
    ] = None,
    local: Local = False,
    user: User = False,
    command: Annotated[
        str | None,
        typer.Option("--command", metavar="WORDS", help="How the client starts context-mcp. Default: this copy."),
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Use a team's server, with CONTEXT_MCP_TOKEN.")
    ] = None,
    dry_run: DryRun = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Register the server and its hooks in a client's settings for this repository, or for every one."""
    scope = _scope(local=local, user=user)
    if client is None:
        _print_found(api.found_clients(Locations(root)), as_json=as_json)
        return
    target = api.target_named(client)
    result = api.install(Locations(root), target, scope=scope, command=command, url=url, dry_run=dry_run)
    _print(target.name, scope, result, dry_run=dry_run, as_json=as_json)


def uninstall(
    client: Annotated[str, typer.Argument(metavar="CLIENT", help=_CLIENTS)],
    local: Local = False,
    user: User = False,
    dry_run: DryRun = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Remove what `install` added with the same flag, and nothing else."""
    scope = _scope(local=local, user=user)
    target = api.target_named(client)
    locations = Locations(root)
    result = api.uninstall(locations, target, scope=scope, dry_run=dry_run)
    others = [one.scope for one in api.installations_of(locations, target) if one.scope != scope and not one.problem]
    notes = [f"{target.name} is still attached here by its {other} installation." for other in others]
    _print(target.name, scope, result._replace(notes=[*result.notes, *notes]), dry_run=dry_run, as_json=as_json)


def _scope(*, local: bool, user: bool) -> str:
    """Return the scope that the flags name."""
    if local and user:
        raise UsageError("Give --local for this repository, or --user for every repository, but not both.")
    if local:
        return "local"
    return "user" if user else "project"


def _print_found(found: list[api.FoundClient], *, as_json: bool) -> None:
    """Print the clients that were found, and how to install for one."""
    if as_json:
        print_json({"clients": [client._asdict() for client in found]})
        return
    lines = ["Clients found:" if found else f"No client was found. The clients are {', '.join(api.TARGETS)}."]
    for client in found:
        state = f"installed ({', '.join(client.installed)})" if client.installed else "not installed"
        lines.append(f"  {client.client:<9} {state:<26} {', '.join(client.signs)}".rstrip())
    example = f"context-mcp install {found[0].client if len(found) == 1 else 'CLIENT'}"
    lines += [
        "Nothing was changed. To install:",
        f"  {example} --local   for you, in this repository; no tracked file changes",
        f"  {example} --user    for you, in every repository",
        f"  {example}           for the team, in files to commit",
    ]
    print(printable("\n".join(lines)))


def _print(client: str, scope: str, result: api.InstallResult, *, dry_run: bool, as_json: bool) -> None:
    """Print what was changed, or would be, as text or as JSON."""
    next_steps = () if dry_run else result.next_steps
    changed = [change for change in result.changes if change.action != "keep"]
    if as_json:
        print_json(
            {
                "client": client,
                "scope": scope,
                "dry_run": dry_run,
                "changed": bool(changed),
                "command": result.command or None,
                "files": [change._asdict() for change in result.changes],
                "notes": result.notes,
                "next_steps": next_steps,
            }
        )
        return
    if not changed:
        lines = ["Nothing to change."]
    elif dry_run:
        lines = [change.diff for change in changed]
        lines += [f"Would {change.action} {change.path}" for change in changed]
    else:
        lines = [f"{_DONE[change.action]} {change.path}" for change in changed]
    lines += [f"Note: {note}" for note in result.notes]
    lines += [f"Next: {step}" for step in next_steps]
    print(printable("\n".join(lines)))
