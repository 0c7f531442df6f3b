"""The `serve` command. It imports the server only once the options are checked, so that `--help` stays quick."""

import os
from typing import Annotated, Any, Literal

import typer

from context_mcp.base.errors import UsageError
from context_mcp.base.locations import Locations
from context_mcp.base.scopes import attached_root, check_scope, starts_anywhere
from context_mcp.base.urls import is_loopback
from context_mcp.cli.common import Repositories, Root, Scope
from context_mcp.core.workspace import Workspace
from context_mcp.server.options import HttpOptions
from context_mcp.tokens.counter import MINIMUM_TOKENS

_INDEX_WAIT_SECONDS = 20.0
_DEFAULT = HttpOptions()


def _option(name: str, description: str, **more: Any) -> Any:
    """Declare an option of the HTTP server, which an environment variable can also give."""
    variable = "CONTEXT_MCP_" + name.replace("-", "_").upper()
    return typer.Option(f"--{name}", envvar=variable, help=f"{description} Or {variable}.", show_envvar=False, **more)


def serve(
    context: typer.Context,
    root: Root = None,
    watch: Annotated[bool, typer.Option(help="Watch for changes, or sweep for them on every call.")] = True,
    tools: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Further toolsets, with commas between: memory, plan.")
    ] = None,
    scope: Scope = "project",
    repository: Repositories = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve Streamable HTTP instead of stdio. The options below need it.")
    ] = False,
    host: Annotated[str, _option("host", "The address to listen on.", metavar="H")] = _DEFAULT.host,
    port: Annotated[int, _option("port", "0 takes a free port.", min=0, max=65535, metavar="N")] = _DEFAULT.port,
    auth: Annotated[bool, _option("auth", "Require a bearer token. Any address but loopback needs it.")] = False,
    allow_host: Annotated[
        list[str] | None, _option("allow-host", "Further names that clients use for the server.", metavar="NAMES")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _option("allow-origin", "Further web origins that may call it.", metavar="ORIGINS")
    ] = None,
    max_request_bytes: Annotated[
        int, _option("max-request-bytes", "The largest request.", min=1024, metavar="N")
    ] = _DEFAULT.request_bytes,
    calls_per_minute: Annotated[
        int, _option("calls-per-minute", "For each principal, on this replica; 0 for any.", min=0, metavar="N")
    ] = _DEFAULT.calls_per_minute,
    daily_tokens: Annotated[
        int, _option("daily-tokens", "For each principal, on all replicas; 0 for any.", min=0, metavar="N")
    ] = 0,
    drain_seconds: Annotated[
        float, _option("drain-seconds", "How long to go on serving, unready, after SIGTERM.", min=0, metavar="S")
    ] = 0,
    dashboard: Annotated[bool, _option("dashboard", "Serve /dashboard/ too, to operators' tokens.")] = False,
    log_format: Annotated[Literal["json", "text"], _option("log-format", "Of the log on stderr.")] = "json",
) -> None:
    """Run the MCP server."""
    toolsets = _split_names(tools)
    check_scope(scope)
    if http and (scope != "project" or repository):
        raise UsageError("--scope and --repository are for a server that a client starts. With --http, use --root.")
    if not http:
        for name in context.params.keys() - {"root", "watch", "tools", "scope", "repository", "http"}:
            source = context.get_parameter_source(name)
            if source and source.name == "COMMANDLINE":
                raise UsageError(f"--{name.replace('_', '-')} needs --http.")
        locations = _locations(root, scope, repository or [])
        if locations is None:
            from context_mcp.server.idle import serve_idle

            serve_idle()
            return
        workspace = Workspace(locations, wait_seconds=_INDEX_WAIT_SECONDS)
        from context_mcp.server.stdio import serve_stdio

        serve_stdio(workspace, watch=watch, toolsets=toolsets)
    options = HttpOptions(
        host=host.strip("[]"),
        port=port,
        auth=auth,
        allowed_hosts=_split_names(allow_host),
        allowed_origins=_split_names(allow_origin),
        request_bytes=max_request_bytes,
        calls_per_minute=calls_per_minute,
        daily_tokens=daily_tokens,
        drain_seconds=drain_seconds,
        dashboard=dashboard,
        log_format=log_format,
    )
    _check_options(options)
    workspace = Workspace(Locations(root), wait_seconds=_INDEX_WAIT_SECONDS)
    from context_mcp.server.http import serve_http

    serve_http(workspace, options, watch=watch, toolsets=toolsets)


def _locations(root: str | None, scope: str, repositories: list[str]) -> Locations | None:
    """Return what an installation in `scope` serves from here, or None if it has nothing to do."""
    if not starts_anywhere(scope, repositories):
        return Locations(root)
    start = os.environ.get("CLAUDE_PROJECT_DIR", "") if root is None else root
    found = attached_root(start or ".", scope, repositories, os.environ)
    if found is None:
        return None
    locations = Locations(found)
    if scope == "plugin":
        from context_mcp.features.install.api import has_other_server

        if has_other_server(locations):
            return None
    return locations


def _check_options(options: HttpOptions) -> None:
    """Raise `UsageError` for options that are unsafe together, or malformed."""
    remedy = "Add --auth, and make tokens with `context-mcp token create`."
    if not options.auth and not is_loopback(options.host):
        raise UsageError(f"On {options.host!r}, others could read the repository without a token. {remedy}")
    if not options.auth and (options.dashboard or options.daily_tokens):
        option = "--dashboard" if options.dashboard else "--daily-tokens"
        raise UsageError(f"{option} must know who calls. {remedy}")
    if 0 < options.daily_tokens < MINIMUM_TOKENS:
        raise UsageError(f"--daily-tokens is at least {MINIMUM_TOKENS}, the smallest budget of a reply; or 0 for any.")
    if any("/" in name or name == "*" for name in options.allowed_hosts):
        raise UsageError("--allow-host takes names, such as context.example or context.example:8443.")
    if any("://" not in origin for origin in options.allowed_origins):
        raise UsageError("--allow-origin takes origins, such as https://app.example.")


def _split_names(given: list[str] | None) -> list[str]:
    """Return the names in a repeatable option, each value of which may hold several, between commas or spaces."""
    return ",".join(given or []).replace(",", " ").split()
