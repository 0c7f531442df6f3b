"""The `impact` command."""

from typing import Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.base.files import inside
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.impact.api import ChangeRequest, find_impact


def impact(
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Only these files.")] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Only what the next commit would hold.")] = False,
    since: Annotated[str, typer.Option(metavar="REV", help="All that differs from where this branch left REV.")] = "",
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if a likely section was not updated.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Name the sections that a change to the code may have made untrue."""
    with opened(root) as workspace:
        if staged and since:
            raise UsageError("--staged and --since name different changes. Pass one of them.")
        paths = [_from_root(workspace.locations.root, file) for file in files or ()]
        found = find_impact(workspace, ChangeRequest(paths, staged, since))
    if as_json:
        print_json({"sections": [affected.as_json() for affected in found]})
    else:
        for affected in found:
            marks = ["likely" if affected.likely else "maybe", *(["updated"] if affected.updated else [])]
            print(printable(f"{affected.id} ({', '.join(marks)}): {'; '.join(affected.why)}"))
    if strict and any(affected.likely and not affected.updated for affected in found):
        raise typer.Exit(1)


def _from_root(root: str, file: str) -> str:
    path = inside(root, file)
    if path is None:
        raise UsageError(f"{file} is not within {root}. Name a file there, or pass another --root.")
    return path
