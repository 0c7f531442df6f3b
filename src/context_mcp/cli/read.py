"""The commands that read the tree: `route`, `manifest`, `page` and `tree`."""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_mcp.base.hints import as_commands
from context_mcp.cli.common import (
    Files,
    Json,
    Root,
    exit_code,
    from_here,
    opened,
    print_json,
    printable,
    shell_caller,
    task_and_files,
)
from context_mcp.core.delivery.reply import Reply
from context_mcp.reports.figures import format_tokens
from context_mcp.repository import ReadOperations

Budget = Annotated[int | None, typer.Option(metavar="TOKENS", help="The most that the reply may cost.")]
Conversation = Annotated[str, typer.Option(metavar="ID", help="Count against this conversation's window.")]


def route(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]", help="The task or question, in quotes. Optional with --files."),
    ] = None,
    files: Files = None,
    within: Annotated[str, typer.Option(metavar="EXPERT", help="Only this expert or folder.")] = "",
    explain: Annotated[bool, typer.Option("--explain", help="Show each result's score, and its signals.")] = False,
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Find the experts and sections for a task, or for some files."""
    task, files = task_and_files("route", words or [], files, needs_task=False)
    with opened(root, one_reply=True) as workspace:
        operations = ReadOperations(workspace, shell_caller(workspace, conversation))
        files = from_here(workspace.locations.root, files)
        print_reply(operations.route(task, files, within, budget, explain=explain), as_json)


def manifest(
    expert: Annotated[
        str, typer.Argument(metavar="[EXPERT]", help="An expert's name, a manifest or a folder. Default: the root.")
    ] = "",
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show an expert's manifest, and what is really beneath it."""
    _send(root, conversation, as_json, lambda operations: operations.open_manifest(expert, budget))


def page(
    section: Annotated[
        str, typer.Argument(metavar="SECTION", help="An id, a path, path:10-40, a unique heading or a Next value.")
    ],
    further: Annotated[
        list[str] | None, typer.Argument(metavar="[SECTION]...", help="Further sections, which share the budget.")
    ] = None,
    more: Annotated[
        list[str] | None, typer.Option("--more", metavar="SECTION", help="A further section. May be repeated.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Resend what this conversation already has.")] = False,
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Print sections or files, verbatim."""
    others = [*(further or []), *(more or [])]
    _send(root, conversation, as_json, lambda operations: operations.page(section, budget, again, others))


def _send(root: str | None, conversation: str, as_json: bool, ask: Callable[[ReadOperations], Reply]) -> None:
    with opened(root, one_reply=True) as workspace:
        print_reply(ask(ReadOperations(workspace, shell_caller(workspace, conversation))), as_json)


def print_reply(reply: Reply, as_json: bool) -> None:
    """Print a reply as text or JSON. If it is a failure, print its error on stderr and exit with its code."""
    if as_json:
        print_json({**reply.meta, "text": reply.text})
    if reply.error is not None:
        print(printable(as_commands(str(reply.error))), file=sys.stderr)
        raise typer.Exit(exit_code(reply.error))
    if not as_json:
        text = printable(reply.text) if sys.stdout.isatty() else reply.text  # A pipe gets it verbatim.
        print(text.removesuffix("\n"))


def tree(root: Root = None, as_json: Json = False) -> None:
    """List the experts and documents, with their costs in tokens."""
    from context_mcp.reports.tree import tree_report  # The other commands here are run far more often.

    with opened(root) as workspace:
        report = tree_report(workspace)
        if as_json:
            print_json(report)
        else:
            print(printable("\n".join(_tree_lines(report))))


def _tree_lines(report: dict[str, Any]) -> list[str]:
    """Lay `tree_report` out as an outline, with each expert's documents and inner experts indented beneath it."""
    documents = defaultdict(list)
    for document in report["documents"]:
        documents[document["expert"]].append(document)
    experts = defaultdict(list)
    for expert in report["experts"]:
        experts[expert["parent"]].append(expert)

    def line(tokens: int, text: str) -> str:
        return f"{format_tokens(tokens, report['exact']):>10}  {text}"

    def beneath(scope: str | None, indent: str) -> tuple[list[str], int]:
        """Return the lines of everything in `scope`, and its tokens."""
        lines = []
        total = 0
        for document in documents[scope]:
            lines.append(line(document["tokens"], indent + _document_label(document, scope)))
            if not document["copy_of"]:
                total += document["tokens"]
        for expert in experts[scope]:
            inner, tokens = beneath(expert["scope"], indent + "  ")
            label = f"{indent}[{expert['name']}] {expert['scope']}"
            is_single_file = expert["scope"] == expert["path"] and len(inner) == 1
            if is_single_file:
                lines.append(line(tokens, label))
            else:
                lines += [line(tokens, f"{label}/"), *inner]
            total += tokens
        return lines, total

    outline, _ = beneath(None, "")
    counts = f"in {len(report['documents']):,} files; {len(report['experts']):,} experts, named in brackets"
    return [f"{'Tokens':>10}  {report['root']}", *outline, line(report["tokens"], counts)]


def _document_label(document: dict[str, Any], scope: str | None) -> str:
    notes = []
    if document["kind"] == "data":
        notes.append("data")
    if document["private"]:
        notes.append("private")
    if document["copy_of"]:
        notes.append(f"same as {document['copy_of']}")
    name: str = document["path"].removeprefix(f"{scope}/")
    return f"{name}  ({', '.join(notes)})" if notes else name
