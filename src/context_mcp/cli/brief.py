"""The command that builds a subagent's brief, or lints one."""

from typing import Annotated

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import (
    Files,
    Json,
    Root,
    from_here,
    opened,
    print_json,
    printable,
    read_input,
    task_and_files,
)
from context_mcp.cli.read import Budget, print_reply
from context_mcp.features.briefs.api import SnippetRegistry, send_brief


def brief(
    words: Annotated[list[str] | None, typer.Argument(metavar="TASK", help="What the subagent is to do.")] = None,
    files: Files = None,
    agent_type: Annotated[str, typer.Option(metavar="TYPE", help="The type of the subagent.")] = "",
    lint: Annotated[
        str | None, typer.Option(metavar="FILE", help="Name the snippets that this brief lacks. - is standard input.")
    ] = None,
    budget: Budget = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Build a subagent's brief: task, rules, mandatory snippets and pointers. Or lint one."""

    words, files = words or [], files or []
    if lint is not None:
        if (words and not files) or budget is not None:
            raise UsageError("--lint checks a brief that is already written. Pass it without TASK or --budget.")
        _lint(read_input(lint), [*files, *words], agent_type, root, as_json)
        return
    task, files = task_and_files("brief", words, files)
    with opened(root) as workspace:
        files = from_here(workspace.locations.root, files)
        reply = send_brief(workspace, workspace.local_caller("cli"), task, files, agent_type, budget)
        print_reply(reply, as_json)


def _lint(text: str, files: list[str], agent_type: str, root: str | None, as_json: bool) -> None:
    """Print the snippets that a written brief lacks. Exits 1 if it lacks any, or if one cannot be read."""
    with opened(root) as workspace:
        workspace.reload_config()
        files = from_here(workspace.locations.root, files)
        registry = SnippetRegistry(workspace, workspace.local_caller("cli"), agent_type, files)
        missing = registry.missing(text)
    if as_json:
        print_json({"missing": [snippet._asdict() for snippet in missing], "problems": registry.problems})
    else:
        lines = [f"Missing snippet {snippet.name}:\n{snippet.text}\n" for snippet in missing] + registry.problems
        print(printable("\n".join(lines).rstrip() or "The brief carries every snippet that it must."))
    if missing or registry.problems:
        raise typer.Exit(1)
