"""The `init` command, which sets a repository up."""

from typing import Annotated

import typer

from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.init.api import initialise, suggested_sources

_DONE = {"create": "Created", "update": "Updated", "keep": "Kept"}
_PLANNED = {"create": "Would create", "update": "Would update", "keep": "Would keep"}


def init(
    expert: Annotated[
        list[str] | None,
        typer.Option(
            "--expert", metavar="NAME", help="Also scaffold this expert's EXPERT.md and INDEX.md. Repeatable."
        ),
    ] = None,
    hook: Annotated[bool, typer.Option("--git-hook", help="Also add a pre-commit check that never blocks.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Write a commented configuration, the project map and a marked block in AGENTS.md."""
    with opened(root) as workspace:
        changes, notes = initialise(workspace.live(), dry_run=dry_run, experts=expert or (), hook=hook)
        notes += [suggestion.summary() for suggestion in suggested_sources(workspace)]
    changed = any(change.action != "keep" for change in changes)
    if as_json:
        files = [
            {"path": change.path, "action": change.action, "about": change.about, "diff": change.diff}
            for change in changes
        ]
        print_json({"dry_run": dry_run, "changed": changed, "files": files, "notes": notes})
        return
    lines = [change.diff for change in changes if dry_run and change.diff]
    verbs = _PLANNED if dry_run else _DONE
    lines += [f"{verbs[change.action]} {change.path}: {change.about}" for change in changes]
    if not changed:
        lines.append("Nothing to change.")
    lines += [f"Note: {note}" for note in notes]
    print(printable("\n".join(lines)))
