"""The command line: parse, call one operation, print."""

import logging
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from context_mcp.base.errors import ContextError
from context_mcp.cli.common import Root, exit_code
from context_mcp.version import __version__

_HELP = """Give a coding agent the few hundred tokens of a repository's documents that it needs, when it needs them.

\b
Start with these three, in your repository:
  context-mcp route "a task"    See what an agent would be told
  context-mcp install claude    Attach it to your client
  context-mcp spend             See what was served, and what it cost
"""
# Each command's place in this package. Only the one that is run is imported.
_GROUPS = {
    "Serve and read": {
        "serve": "serve.serve",
        "route": "read.route",
        "manifest": "read.manifest",
        "page": "read.page",
        "tree": "read.tree",
    },
    "Set up": {
        "init": "init.init",
        "install": "attach.install",
        "uninstall": "attach.uninstall",
        "trust": "trust.trust",
        "status": "status.status",
    },
    "Keep true": {
        "check": "check.check",
        "map": "project_map.project_map",
        "eval": "evaluate.evaluate",
        "upkeep": "upkeep.app",
    },
    "Boot and memory": {"boot": "boot.boot", "memory": "memory.app"},
    "Policy": {
        "rules": "rules.rules",
        "brief": "brief.brief",
        "actions": "actions.actions",
        "nudge": "nudge.nudge",
        "hook": "hook.hook",
    },
    "Plans": {"plan": "plan.steps.app"},
    "Operate": {
        "spend": "spend.command.app",
        "dashboard": "dashboard.dashboard",
        "token": "token.app",
        "store": "store.app",
    },
}
_COMMANDS = {name: place for commands in _GROUPS.values() for name, place in commands.items()}


class _Grouped(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in _COMMANDS if name in self.commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(120)) for name in names])


def build(only: str = "") -> typer.Typer:
    """With every command, unless `only` names one."""
    app = typer.Typer(
        cls=_Grouped,
        help=_HELP,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        module, _, attribute = _COMMANDS[name].rpartition(".")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            if command.registered_callback is None:
                command.callback()(_hand_on_root)
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _hand_on_root(context: typer.Context, root: Root = None) -> None:
    """`--root` may come before a command's name as well as after it."""
    if root is not None and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"root": root}}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"context-mcp {__version__}")
        raise typer.Exit


def _options(
    context: typer.Context,
    root: Root = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    _hand_on_root(context, root)
    level = os.environ.get("CONTEXT_MCP_LOG", "").upper()
    logging.basicConfig(level=logging.WARNING, format="context-mcp: %(message)s")
    logging.getLogger("context_mcp").setLevel(logging.getLevelNamesMapping().get(level, logging.WARNING))


def run() -> None:
    for stream in (sys.stdout, sys.stderr):  # Documents hold every script, whatever the locale.
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        build("".join(sys.argv[1:2]))(prog_name="context-mcp")
    except ContextError as error:
        print(error, file=sys.stderr)
        sys.exit(exit_code(error))
