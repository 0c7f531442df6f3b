"""The `store` commands: `status`, `export`, `import` and `adopt`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import mkstemp
from typing import Annotated, TextIO

import typer

from context_mcp.base.errors import StoreError, UsageError
from context_mcp.base.files import encoding_of, rename
from context_mcp.base.plurals import counted
from context_mcp.cli.common import Json, Root, opened, print_json, print_table, printable
from context_mcp.store import contexts
from context_mcp.store.adoption import adopt_store
from context_mcp.store.database import PATIENT_SECONDS
from context_mcp.store.recovery import choose_orphan, store_notices
from context_mcp.store.transfer import count_rows, export_lines, import_lines

app = typer.Typer(help="Inspect, back up and move the store.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def status(root: Root = None, as_json: Json = False) -> None:
    """Say which engine holds the store, whether it answers, and how many rows it has, awaits and has lost."""
    with opened(root) as workspace:
        store = workspace.store
        backlog = workspace.sender.ledger.backlog
        tables = {}
        problem = None
        try:
            tables = count_rows(store)
        except StoreError as error:
            problem = error
        spool = {"waiting": len(backlog.waiting()), "limit": store.spool_rows, "lost": backlog.lost}
        notices = store_notices(workspace.locations)
        if as_json:
            report = {"engine": store.engine, "path": store.name, "problem": str(problem) if problem else None}
            print_json({**report, "tables": tables, "spool": spool, "notices": notices})
        else:
            print(printable(f"Store: {store.name} ({store.engine})"))
            print(f"Ledger rows in this machine's spool: {spool['waiting']:,} waiting, {spool['lost']:,} lost")
            if tables:
                print_table(["table", "rows"], [[name, f"{rows:,}"] for name, rows in tables.items()], right=["rows"])
            for notice in notices:
                print(printable(notice))
        if problem:
            raise problem


@app.command()
def export(
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="Where to write, or - for stdout.")] = "-",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Write a snapshot of the store as JSON lines. It holds everyone's private memories."""
    with opened(root) as workspace:
        ledger = workspace.sender.ledger
        if ledger.backlog.waiting(1):
            with suppress(StoreError), ledger.writing(PATIENT_SECONDS):
                pass  # Opening the transaction takes the spooled rows in, so that the export has them.
        rows = 0
        with _writing(file) as stream:
            for line in export_lines(workspace.store):
                if line.startswith("["):  # A row, and not a header.
                    rows += 1
                stream.write(f"{line}\n")
    if file == "-":
        return
    if as_json:
        print_json({"file": file, "rows": rows})
    else:
        # The device may be stdout itself, where the message would spoil the export.
        print(printable(f"Exported {rows:,} rows to {file}."), file=sys.stderr if _is_device(file) else sys.stdout)


@app.command("import")
def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export, or - for stdin.")],
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the store holds.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Fill the store from an export of either engine: all of it, or nothing."""
    with opened(root) as workspace:
        store = workspace.store
        tables = import_lines(store, _lines(file), "The input" if file == "-" else file, replace=replace)
        with store.transaction() as connection:
            contexts.set_following(store.path, contexts.needs_following(connection))
    if as_json:
        print_json({"rows": sum(tables.values()), "tables": tables})
    else:
        print(printable(f"Imported {sum(tables.values()):,} rows into {store.name}."))


@app.command()
def adopt(
    store: Annotated[
        str, typer.Argument(metavar="[STORE]", help="The old root, or the name that `status` gives its store.")
    ] = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Take over the memories, plans and ledger that this repository had before it was moved or renamed."""
    with opened(root) as workspace:
        orphan = choose_orphan(workspace.locations, store)
        added = adopt_store(workspace.locations, workspace.store, orphan)
    if as_json:
        print_json({"store": orphan.folder, "root": orphan.root or None, "tables": added})
        return
    counts = (
        counted(added["memories"], "memory", "memories"),
        counted(added["steps"], "step"),
        counted(added["ledger"], "ledger row"),
        counted(added["credentials"], "bearer token"),
    )
    print(printable(f"Adopted from {orphan.root or orphan.folder}: {', '.join(counts)}."))
    print("Trust is not adopted. If the configuration needs it, run `context-mcp trust`.")


def _is_device(file: str) -> bool:
    """Return whether `file` exists and is not an ordinary file, as with `/dev/stdout` or a pipe."""
    return os.path.exists(file) and not os.path.isfile(file)


@contextmanager
def _writing(file: str) -> Iterator[TextIO]:
    """Open `file`, or stdout for `-`, for an export. An existing file is replaced only once the new one is whole."""
    if file == "-":
        yield sys.stdout
        return
    try:
        if _is_device(file):
            with open(file, "w", encoding="utf-8") as stream:
                yield stream
            return
        target = os.path.realpath(file)
        descriptor, temporary = mkstemp(".tmp", dir=os.path.dirname(target))
        try:
            with open(descriptor, "w", encoding="utf-8", newline="\n") as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            rename(temporary, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
    except OSError as error:
        raise UsageError(f"{file} cannot be written: {error.strerror}. Name another file, or - for stdout.") from None


def _lines(file: str) -> Iterator[str]:
    """Yield the lines of `file`, or of stdin for `-`. It may be in UTF-16, as PowerShell's redirection writes it."""
    try:
        with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as stream:
            encoding = encoding_of(stream.peek(2)[:2])
            for line in io.TextIOWrapper(stream, encoding if "16" in encoding else "utf-8"):
                yield line.lstrip("\ufeff")
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}. Pass a file, or - for stdin.") from None
    except UnicodeError:
        raise UsageError(f"{file} is not text. Unpack it first, if it is compressed.") from None
