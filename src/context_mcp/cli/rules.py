"""The `rules` command."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from context_mcp.base.errors import ConfigError
from context_mcp.cli.common import Json, Root, from_here, opened, printable, shell_caller
from context_mcp.cli.read import Budget, Conversation, print_reply
from context_mcp.features.rules.api import unreadable_rules
from context_mcp.repository import ToolOperations


def rules(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Paths, which need not exist yet.")],
    budget: Budget = None,
    conversation: Conversation = "",
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Show the rules that govern some files, most specific first."""

    with opened(root) as workspace:
        with suppress(ConfigError):  # The reply reports that.
            for reason in unreadable_rules(workspace.live().listing()):
                print(printable(f"warning: a rule is left out: {reason}"), file=sys.stderr)
        files = from_here(workspace.locations.root, files)
        operations = ToolOperations(workspace, shell_caller(workspace, conversation))
        print_reply(operations.rules(files, budget), as_json)
