"""The commands that manage sources."""

import sys
from typing import Annotated

import typer

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import CONFIG
from context_mcp.cli.common import Json, Root, opened, print_json, printable, shell_caller
from context_mcp.config.tables import Source
from context_mcp.core.workspace import Workspace
from context_mcp.features.sources.api import (
    SourceState,
    Updated,
    add_source,
    remove_source,
    source_states,
    typed_source,
    update_sources,
)

app = typer.Typer(
    help="Manage sources: folders, git repositories and packages that are searched with this repository.",
    no_args_is_help=True,
)

_NONE = "There are no sources. Add one with `context-mcp source add NAME LOCATION`."


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What its ids start with, as in NAME:path#anchor.")],
    location: Annotated[str, typer.Argument(metavar="LOCATION", help="A folder, or a git address.")] = "",
    package: Annotated[
        str, typer.Option(metavar="NAME", help="An installed package instead: NAME, npm:NAME or python:NAME.")
    ] = "",
    ref: Annotated[str, typer.Option("--ref", metavar="REF", help="A branch, a tag or a commit to fetch.")] = "",
    folder: Annotated[str, typer.Option(metavar="PATH", help="Serve only this folder of it.")] = "",
    user: Annotated[bool, typer.Option("--user", help="For you alone, in every repository.")] = False,
    push: Annotated[bool, typer.Option("--push", help="Let its rules bind, and hooks push its text.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Add a source, and approve it. A git repository is fetched now."""
    with opened(root) as workspace:
        options = Source(ref=ref, folder=folder, package=package, push=push)
        table = typed_source(workspace.locations, location, options, is_personal=user)
        caller = shell_caller(workspace, "")
        state = add_source(workspace, caller, name, table, is_personal=user, may_prompt=_has_terminal())
    file = workspace.locations.user_config if user else CONFIG
    if as_json:
        print_json(state.as_json() | {"file": file})
        return
    print(f"Added {name} to {file}.")
    _show(state)
    if user and name in workspace.config.sources:
        print(f"For you, it takes the place of this repository's source {name}.")
    if state.documents:
        print(f"`route` now searches it. Browse it with `context-mcp manifest {name}:`.")
    elif not state.problem:
        print("It has no documents yet.")


@app.command("list")
def list_sources(root: Root = None, as_json: Json = False) -> None:
    """List the sources, with the version or commit, the age and the size of each."""
    with opened(root) as workspace:
        workspace.reload_config()
        states = source_states(workspace, shell_caller(workspace, ""))
    if as_json:
        print_json({"sources": [state.as_json() for state in states]})
    else:
        for state in states:
            _show(state)
    _require_user_config(workspace)
    if not states and not as_json:
        print(_NONE)


@app.command()
def update(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Default: all of them.")] = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Fetch the git sources again, and index every source. Exits with 1 if any fails."""
    with opened(root) as workspace:
        updates = update_sources(workspace, shell_caller(workspace, ""), name, may_prompt=_has_terminal())
    if as_json:
        rows = [
            done.state.as_json() | {"previous": done.previous, "changed": done.changed, "error": done.error}
            for done in updates
        ]
        print_json({"sources": rows})
    for done in updates:
        if done.error:
            print(printable(done.error), file=sys.stderr)
        elif not as_json:
            print(printable(f"{done.state.name} {_outcome(done)}: {done.state.standing()}"))
    if not name:
        _require_user_config(workspace)
    if not updates and not as_json:
        print(_NONE)
    if any(done.error for done in updates):
        raise typer.Exit(1)


@app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `source list` shows it.")],
    user: Annotated[bool, typer.Option("--user", help="Your own, if the repository has one of the same name.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Remove a source from its configuration file. Its folder, repository or package is not touched."""
    with opened(root) as workspace:
        removed = remove_source(workspace, name, only_personal=user)
    if as_json:
        print_json({"removed": removed.name, "personal": removed.is_personal, "file": removed.file})
    else:
        print(printable(f"Removed {removed.name} from {removed.file}."))


def _show(state: SourceState) -> None:
    print(printable(f"{state.name}: {state.origin()}\n  {state.standing()}"))


def _outcome(done: Updated) -> str:
    if done.state.kind != "git":
        return "needs no fetching"
    if not done.changed:
        return "is up to date"
    return f"was updated from {done.previous[:12]}" if done.previous else "was fetched"


def _require_user_config(workspace: Workspace) -> None:
    """Raise ConfigError if the user's own sources were left out because their file is invalid."""
    if problem := workspace.sources.user_problem:
        raise ConfigError(problem)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
