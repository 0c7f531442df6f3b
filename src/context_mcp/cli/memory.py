"""Commands that write and manage memories."""

import os
import sys
from typing import Annotated

import typer

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import decode, write_atomically
from context_mcp.cli.common import Json, Root, opened, print_json, print_table
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory import api
from context_mcp.features.memory.api import day_of
from context_mcp.store import memories
from context_mcp.store.memories import KINDS, Memory

app = typer.Typer(help="Record and manage what is remembered.", no_args_is_help=True, rich_markup_mode=None)

Principal = Annotated[str | None, typer.Option(metavar="NAME", help="Act for this person. Default: the local user.")]
Scheduled = Annotated[bool, typer.Option("--scheduled", help="Act for nobody: shared memories only.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Ids, as `memory list` shows them.")]


@app.command()
def add(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to remember.")],
    private: Annotated[bool, typer.Option("--private", help="For the principal only. Default for most kinds.")] = False,
    shared: Annotated[bool, typer.Option("--shared", help="For everyone. Default for tasks and failures.")] = False,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="For this agent only. Default: CONTEXT_MCP_AGENT, else all.")
    ] = None,
    importance: Annotated[
        int | None, typer.Option(metavar="1-5", help=f"Ranks it at boot. Default: {api.DEFAULT_IMPORTANCE}.")
    ] = None,
    supersedes: Annotated[str, typer.Option(metavar="ID", help="The memory that this one replaces.")] = "",
    principal: Principal = None,
    scheduled: Scheduled = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Remember something."""
    if private and shared:
        raise UsageError("Pass --private or --shared, not both.")
    with opened(root) as workspace:
        agent = workspace.locations.agent if agent is None else agent
        caller = Caller("cli", _principal(workspace, principal, scheduled), agent=agent)
        reach = shared if shared or private else None
        written = api.remember(
            workspace, caller, kind, text, shared=reach, importance=importance, supersedes=supersedes
        )
    if as_json:
        print_json({**api.as_record(written.memory), "merged": written.merged, "superseded": written.superseded})
    else:
        print(written)


@app.command("list")
def list_memories(
    kind: Annotated[str, typer.Option("--kind", metavar="KIND", help="Only this kind.")] = "",
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this agent is given.")] = None,
    closed: Annotated[bool, typer.Option("--all", help="Also those that are done or superseded.")] = False,
    principal: Principal = None,
    scheduled: Scheduled = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """List the shared memories and your own, newest first."""
    if kind and kind not in KINDS:
        raise UsageError(f"--kind must be one of {', '.join(KINDS)}.")
    with opened(root) as workspace, workspace.store.transaction(write=False) as connection:
        found = memories.every(connection, _principal(workspace, principal, scheduled))
    if kind:
        found = [memory for memory in found if memory.kind == kind]
    if agent is not None:
        found = [memory for memory in found if memory.agent in ("", agent)]
    if not closed:
        found = [memory for memory in found if memory.status == "open"]
    if as_json:
        print_json({"memories": [api.as_record(memory) for memory in found]})
    elif found:
        print_table(("Id", "Kind", "Status", "For", "Agent", "Written", "Text"), [_row(memory) for memory in found])
    else:
        print("No memories. Record one with `context-mcp memory add KIND TEXT`.")


def _row(memory: Memory) -> tuple[str, ...]:
    reach = "shared" if memory.shared else "private"
    text = " ".join(memory.text.split())
    return memory.id, memory.kind, memory.status, reach, memory.agent or "all", day_of(memory), text


@app.command()
def done(
    ids: Ids, principal: Principal = None, scheduled: Scheduled = False, root: Root = None, as_json: Json = False
) -> None:
    """Close a task, or anything else that has been dealt with."""
    with opened(root) as workspace:
        finished = api.finish(workspace, _principal(workspace, principal, scheduled), ids)
    if as_json:
        print_json({"done": [memory.id for memory in finished]})
    else:
        print(f"Done: {', '.join(f'memory:{memory.id}' for memory in finished)}.")


@app.command()
def forget(
    ids: Ids, principal: Principal = None, scheduled: Scheduled = False, root: Root = None, as_json: Json = False
) -> None:
    """Erase a memory, and the ledger's copies of it."""
    with opened(root) as workspace:
        gone = api.forget(workspace, _principal(workspace, principal, scheduled), ids)
    if as_json:
        print_json({"forgotten": gone.ids, "payloads_erased": gone.payloads, "scrubbed": gone.scrubbed})
    else:
        names = ", ".join(f"memory:{memory_id}" for memory_id in gone.ids)
        print(f"Forgot {names}. Ledger payloads erased: {gone.payloads:,}.")
    if workspace.store.engine != "sqlite":
        typer.echo("The database's own files, log and backups keep the text until they are recycled.", err=True)
    elif not gone.scrubbed:
        raise RefusedError("Another process is reading the store, so its files keep the text until all have closed it.")


@app.command()
def export(
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="A new file to write. Default: stdout.")] = "-",
    principal: Principal = None,
    scheduled: Scheduled = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Write the shared memories and your own as JSON lines, closed ones too."""
    with opened(root) as workspace:
        lines = api.export_lines(workspace, _principal(workspace, principal, scheduled))
    if file == "-":
        sys.stdout.writelines(lines)
        return
    if os.path.lexists(file):
        raise RefusedError(f"{file} is already there. Name a new file, or redirect the output.")
    try:
        write_atomically(os.path.abspath(file), "".join(lines).encode())
    except OSError as error:
        raise RefusedError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    if as_json:
        print_json({"file": file, "rows": len(lines)})
    else:
        print(f"Exported {len(lines):,} to {file}.", file=sys.stderr)


@app.command("import")
def import_memories(
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="JSON lines, as exported. Default: stdin.")] = "-",
    principal: Principal = None,
    scheduled: Scheduled = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Add the memories in a file: all of them, or none."""
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
            text = decode(source.read())
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Name a file from `memory export`.") from None
    with opened(root) as workspace:
        who = _principal(workspace, principal, scheduled)
        added, known = api.import_lines(workspace, who, text, "stdin" if file == "-" else file)
    if as_json:
        print_json({"imported": added, "already_here": known})
    else:
        print(f"Imported {added:,}; {known:,} already here.")


def _principal(workspace: Workspace, name: str | None, scheduled: bool) -> str | None:
    """Return the person whom a command acts for, or None for a scheduled run."""
    local = None if scheduled else workspace.locations.principal
    if name is None:
        return local
    if local is None:
        raise UsageError("A scheduled run (--scheduled or CONTEXT_MCP_SCHEDULED) has no principal. Drop --principal.")
    if not name.strip() or not name.isprintable():
        raise UsageError("--principal needs a person's name.")
    return name
