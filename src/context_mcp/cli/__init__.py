"""The command line: each command parses its arguments, calls one operation and prints the result.

Most modules hold one command, and are named after it. `read` holds `route`, `manifest`, `page` and `tree`, and `common`
holds the options and output that commands share. `plain_arguments` spares the commonest calls Typer's parser.
To add a command, name it in `_HELP_SECTIONS` and `_load`.
"""

import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from context_mcp.base.errors import ContextError
from context_mcp.cli.common import Root, exit_code
from context_mcp.cli.plain_arguments import plain_arguments
from context_mcp.version import __version__

_HELP = """Give a coding agent the few hundred tokens of a repository's documents that it needs, when it needs them.

\b
Start with these three, in your repository:
  context-mcp route "a task"    See what an agent would be told
  context-mcp install claude    Attach it to your client
  context-mcp spend             See what was served, and what it cost
"""
_HELP_SECTIONS = {
    "Serve and read": ["serve", "route", "manifest", "page", "tree"],
    "Set up": ["init", "install", "uninstall", "source", "trust", "status"],
    "Keep true": ["check", "impact", "map", "eval", "upkeep"],
    "Boot and memory": ["boot", "memory"],
    "Policy": ["rules", "brief", "actions", "nudge", "hook"],
    "Plans": ["plan"],
    "Operate": ["spend", "dashboard", "token", "store"],
}
_COMMANDS = [name for names in _HELP_SECTIONS.values() for name in names]


class _SectionedHelp(TyperGroup):
    """Lists the commands in `--help` under the titles of `_HELP_SECTIONS`."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in _COMMANDS if name in self.commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _HELP_SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(120)) for name in names])


def _load(name: str) -> Callable[..., object]:
    """Import one command, so that running it does not pay for the imports of the others."""
    match name:
        case "serve":
            from context_mcp.cli.serve import serve

            return serve
        case "route":
            from context_mcp.cli.read import route

            return route
        case "manifest":
            from context_mcp.cli.read import manifest

            return manifest
        case "page":
            from context_mcp.cli.read import page

            return page
        case "tree":
            from context_mcp.cli.read import tree

            return tree
        case "init":
            from context_mcp.cli.init import init

            return init
        case "install":
            from context_mcp.cli.install import install

            return install
        case "uninstall":
            from context_mcp.cli.install import uninstall

            return uninstall
        case "source":
            from context_mcp.cli.source import app as source_app

            return source_app
        case "trust":
            from context_mcp.cli.trust import trust

            return trust
        case "status":
            from context_mcp.cli.status import status

            return status
        case "check":
            from context_mcp.cli.check import check

            return check
        case "impact":
            from context_mcp.cli.impact import impact

            return impact
        case "map":
            from context_mcp.cli.project_map import project_map

            return project_map
        case "eval":
            from context_mcp.cli.evaluate import evaluate

            return evaluate
        case "upkeep":
            from context_mcp.cli.upkeep import app as upkeep_app

            return upkeep_app
        case "boot":
            from context_mcp.cli.boot import boot

            return boot
        case "memory":
            from context_mcp.cli.memory import app as memory_app

            return memory_app
        case "rules":
            from context_mcp.cli.rules import rules

            return rules
        case "brief":
            from context_mcp.cli.brief import brief

            return brief
        case "actions":
            from context_mcp.cli.actions import actions

            return actions
        case "nudge":
            from context_mcp.cli.nudge import nudge

            return nudge
        case "hook":
            from context_mcp.cli.hook import hook

            return hook
        case "plan":
            from context_mcp.cli.plan import app as plan_app

            return plan_app
        case "spend":
            from context_mcp.cli.spend.command import app as spend_app

            return spend_app
        case "dashboard":
            from context_mcp.cli.dashboard import dashboard

            return dashboard
        case "token":
            from context_mcp.cli.token import app as token_app

            return token_app
        case "store":
            from context_mcp.cli.store import app as store_app

            return store_app
    raise LookupError(f"The command {name} is in _HELP_SECTIONS, and not in _load.")


def build(only: str = "") -> typer.Typer:
    """Return the Typer application, with every command unless `only` names the one to import."""
    app = typer.Typer(
        cls=_SectionedHelp,
        help=_HELP,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    names = [only] if only in _COMMANDS else _COMMANDS
    for name in names:
        command = _load(name)
        if isinstance(command, typer.Typer):
            if command.registered_callback is None:
                command.callback()(_pass_root_down)
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _pass_root_down(context: typer.Context, root: Root = None) -> None:
    """Give the subcommand a `--root` that was typed before its name."""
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
    _pass_root_down(context, root)
    _start_logging()


def _start_logging() -> None:
    level = os.environ.get("CONTEXT_MCP_LOG", "").upper()
    logging.basicConfig(level=logging.WARNING, format="context-mcp: %(message)s")
    logging.getLogger("context_mcp").setLevel(logging.getLevelNamesMapping().get(level, logging.WARNING))


def _run_without_typer(name: str, arguments: dict[str, Any]) -> None:
    """Run a command whose arguments are already parsed, and exit as Typer would."""
    _start_logging()
    try:
        _load(name)(**arguments)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def run() -> None:
    """Run the command in `sys.argv`. A `ContextError` becomes a line on stderr and an exit code."""
    for stream in (sys.stdout, sys.stderr):  # Documents hold every script, whatever the locale.
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    name = "".join(sys.argv[1:2])
    arguments = plain_arguments(name, sys.argv[2:])
    try:
        if arguments is None:
            build(name)(prog_name="context-mcp")
        else:
            _run_without_typer(name, arguments)
    except ContextError as error:
        print(error, file=sys.stderr)
        sys.exit(exit_code(error))
