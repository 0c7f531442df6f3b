"""The command that writes, prints or checks the project map."""

from typing import Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.project_map.api import MAP_PATH, map_of, map_status, write_map


def project_map(
    status: Annotated[bool, typer.Option("--status", help="Say whether it is current; exit 1 if not.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Print it as it would be now, and write nothing.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Write the project map, .context-mcp/PROJECT.md."""

    if status and show:
        raise UsageError("Pass --status or --show, not both.")
    with opened(root) as workspace:
        live = workspace.live()
        text = map_of(live.listing())
        count = workspace.counter()
    found = map_status(live.root, text)
    written = found != "current" and not (status or show)
    if written:
        write_map(live.root, text)
        found = "current"
    if as_json:
        report = {"path": MAP_PATH, "status": found, "written": written, "tokens": count(text), "exact": count.exact}
        print_json({**report, "text": text} if show else report)
    elif show:
        print(printable(text), end="")
    elif written:
        print(f"Wrote {MAP_PATH} ({count.cost(text)} tokens).")
    elif found == "current":
        print(f"{MAP_PATH} is current.")
    else:
        print(f"{MAP_PATH} is {found}. Run `context-mcp map`.")
    if status and found != "current":
        raise typer.Exit(1)
