"""Commands that read the tree."""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_mcp.cli.common import (
    Files,
    Json,
    Root,
    exit_code,
    from_here,
    opened,
    print_json,
    printable,
    task_and_files,
)
from context_mcp.core.delivery.reply import Reply
from context_mcp.reports.tree import tree_report
from context_mcp.repository import ReadOperations

Budget = Annotated[int | None, typer.Option(metavar="TOKENS", help="The most that the reply may cost.")]
Conversation = Annotated[str, typer.Option(metavar="ID", help="Count against this conversation's window.")]


def route(
    words: Annotated[list[str], typer.Argument(metavar="TASK", help="The task or question, in quotes.")],
    files: Files = None,
    within: Annotated[str, typer.Option(metavar="EXPERT", help="Only this expert or folder.")] = "",
    explain: Annotated[bool, typer.Option("--explain", help="Show each signal's share of each result.")] = False,
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Find the experts and sections for a task."""
    task, files = task_and_files("route", words, files)
    with opened(root) as workspace:
        reader = ReadOperations(workspace, workspace.local_caller("cli", conversation))
        files = from_here(workspace.locations.root, files)
        print_reply(reader.route(task, files, within, budget, explain=explain), as_json)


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
    _send(root, conversation, as_json, lambda reader: reader.open_manifest(expert, budget))


def page(
    section: Annotated[
        str, typer.Argument(metavar="SECTION", help="An id, a path, path:10-40, a unique heading or a Next value.")
    ],
    again: Annotated[bool, typer.Option("--again", help="Resend what this conversation already has.")] = False,
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Print a section or a file, verbatim."""
    _send(root, conversation, as_json, lambda reader: reader.page(section, budget, again))


def _send(root: str | None, conversation: str, as_json: bool, ask: Callable[[ReadOperations], Reply]) -> None:
    with opened(root) as workspace:
        print_reply(ask(ReadOperations(workspace, workspace.local_caller("cli", conversation))), as_json)


def print_reply(reply: Reply, as_json: bool) -> None:
    if as_json:
        print_json({**reply.meta, "text": reply.text})
    if reply.error is not None:
        print(printable(str(reply.error)), file=sys.stderr)
        raise typer.Exit(exit_code(reply.error))
    if not as_json:
        print((printable(reply.text) if sys.stdout.isatty() else reply.text).removesuffix("\n"))


def tree(root: Root = None, as_json: Json = False) -> None:
    """List the experts and documents, with their costs in tokens."""
    with opened(root) as workspace:
        report = tree_report(workspace)
        if as_json:
            print_json(report)
        else:
            print(printable("\n".join(_tree_lines(report))))


def _tree_lines(report: dict[str, Any]) -> list[str]:
    mark = "" if report["exact"] else "~"
    documents, experts = defaultdict(list), defaultdict(list)
    for document in report["documents"]:
        documents[document["expert"]].append(document)
    for expert in report["experts"]:
        experts[expert["parent"]].append(expert)

    def beneath(scope: str | None, indent: str) -> tuple[list[str], int]:
        lines, total = [], 0
        for one in documents[scope]:
            notes = ["data"] * (one["kind"] == "data") + ["private"] * one["private"]
            notes += [f"same as {one['copy_of']}"] if one["copy_of"] else []
            name = one["path"].removeprefix(f"{scope}/") + (f"  ({', '.join(notes)})" if notes else "")
            lines.append(f"{mark + format(one['tokens'], ','):>10}  {indent}{name}")
            total += 0 if one["copy_of"] else one["tokens"]
        for one in experts[scope]:
            inner, tokens = beneath(one["scope"], indent + "  ")
            is_single = one["scope"] == one["path"] and len(inner) == 1
            lines.append(
                f"{mark + format(tokens, ','):>10}  {indent}[{one['name']}] {one['scope']}{'/' * (not is_single)}"
            )
            lines += [] if is_single else inner
            total += tokens
        return lines, total

    counts = f"in {len(report['documents']):,} files; {len(report['experts']):,} experts, named in brackets"
    return [
        f"{'Tokens':>10}  {report['root']}",
        *beneath(None, "")[0],
        f"{mark + format(report['tokens'], ','):>10}  {counts}",
    ]
