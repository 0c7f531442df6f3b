"""The `install` and `uninstall` commands."""

from collections.abc import Sequence
from typing import Annotated

import typer

from context_mcp.base.locations import Locations
from context_mcp.cli.common import Json, Root, print_json, printable
from context_mcp.features.install import api

Client = Annotated[str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(api.TARGETS)}.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")]

_DONE = {"create": "Created", "update": "Updated", "remove": "Removed"}


def install(
    client: Client,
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
    """Register the server and its hooks in a client's settings for this repository."""
    target = api.target_named(client)
    result = api.install(Locations(root), target, command=command, url=url, dry_run=dry_run)
    _print(target.name, result, () if dry_run else target.next_steps, dry_run=dry_run, as_json=as_json)


def uninstall(client: Client, dry_run: DryRun = False, root: Root = None, as_json: Json = False) -> None:
    """Remove what `install` added, and nothing else."""
    target = api.target_named(client)
    result = api.uninstall(Locations(root), target, dry_run=dry_run)
    _print(target.name, result, (), dry_run=dry_run, as_json=as_json)


def _print(client: str, result: api.InstallResult, next_steps: Sequence[str], *, dry_run: bool, as_json: bool) -> None:
    """Print what was changed, or would be, as text or as JSON."""
    changed = [change for change in result.changes if change.action != "keep"]
    if as_json:
        print_json(
            {
                "client": client,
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
