"""The `status` command."""

from typing import Annotated, Any

import typer
from rich.filesize import decimal

from context_mcp.base.errors import UsageError
from context_mcp.base.plurals import counted
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.hooks.error_log import hook_notices
from context_mcp.reports.status import status_report

_FILES_SHOWN = 30
_UNREAD_SHOWN = 3  # Of each kind.


def status(
    root: Root = None,
    as_json: Json = False,
    probe: Annotated[
        bool,
        typer.Option(
            "--probe", help="Instead, start the server and send a hook as each client would. Exit 1 on a fault."
        ),
    ] = False,
    trust_settings: Annotated[
        bool,
        typer.Option(
            "--trust-settings", help="Let --probe run any command, and contact any server, that is installed."
        ),
    ] = False,
) -> None:
    """Show what is indexed, what was skipped and why, which clients are attached, and where state is kept."""
    if probe:
        raise typer.Exit(_probe(root, as_json=as_json, trust_settings=trust_settings))
    if trust_settings:
        raise UsageError("--trust-settings needs --probe.")
    with opened(root) as workspace:
        report = status_report(workspace)
        report["notices"] += hook_notices(workspace.locations)
    if as_json:
        print_json(report)
    else:
        print(printable("\n".join([*_summary_lines(report), *_problem_lines(report), *_unread_lines(report)])))


def _probe(root: str | None, *, as_json: bool, trust_settings: bool) -> int:
    """Probe each installed client, print what was found, and return the exit code."""
    from context_mcp.features.probe.api import Finding, probe_clients

    with opened(root) as workspace:
        report = probe_clients(workspace, trust_settings=trust_settings)
        report.findings.extend(Finding("warning", "hook_log", notice) for notice in hook_notices(workspace.locations))
    if as_json:
        print_json(report.as_json())
    else:
        print(printable(report.text()))
    return 0 if report.ok else 1


def _summary_lines(report: dict[str, Any]) -> list[str]:
    tokenizer = report["tokenizer"]
    config = report["config"]
    accuracy = "exact" if tokenizer["exact"] else f"estimates: {tokenizer['problem'] or 'no vocabulary yet'}"
    untrusted = ""
    if config["untrusted"]:
        untrusted = f"; not in force until `context-mcp trust`: {', '.join(config['untrusted'])}"
    names = ("documents", "data_files", "copies", "sections", "experts", "routes")
    counts = ", ".join(f"{name}: {report[name]:,}" for name in names).replace("_", " ")
    lines = [
        f"Root       {report['root']}",
        f"Tree       {counts}",
        f"Config     {config['path'] or 'none'}{untrusted}",
        *_source_lines(report),
        f"Tokenizer  {tokenizer['encoding']} x {tokenizer['scale']:g}, {accuracy}",
        f"Index      {report['index']['path']}",
        f"History    {_history(report['history'])}",
        f"Store      {report['store']['problem'] or report['store']['path']}",
        f"Disk       {_disk(report['disk'])}",
    ]
    clients = [_client_line(client) for client in report["attached"]] or ["no client; see `context-mcp install`"]
    lines.append("Attached   " + "\n           ".join(clients))
    if report["hooks_log"]:
        lines.append(f"Hook log   {report['hooks_log']}")
    if servers := report["untrusted_servers"]:
        lines.append(f"Servers    not probed until `context-mcp trust`: {', '.join(servers)}")
    if ignored := report["ignored_boot_entries"]:
        lines.append(f"Boot       sends files that git ignores: {', '.join(ignored)}")
    lines += [f"Notice     {notice}" for notice in report["notices"]]
    return lines


def _source_lines(report: dict[str, Any]) -> list[str]:
    """Describe the user's own configuration, each source, and each dependency that could be one."""
    own = report["user_config"]
    groups = {
        "Personal": [f"not in force: {own['problem']}" if own["problem"] else own["path"]] if own["path"] else [],
        "Sources": [f"{source['name']}, {source['summary']}" for source in report["sources"]],
        "Packages": [suggestion["summary"] for suggestion in report["suggested_sources"]],
    }
    return [f"{'' if n else label:<11}{line}" for label, lines in groups.items() for n, line in enumerate(lines)]


def _problem_lines(report: dict[str, Any]) -> list[str]:
    """List the files that have policy errors, were skipped, or are served with problems."""
    lines = []
    policy = [
        {"path": f"{error['path']}:{error['line']}", "reason": f"{error['message']} {error['fix']}"}
        for error in report["policy"]
    ]
    listed = {"Policy errors": policy, "Skipped": report["skipped"], "Served, with problems": report["problems"]}
    for title, files in listed.items():
        if files:
            lines.append(f"{title}:")
            lines += [f"  {file['path']}: {file['reason']}" for file in files[:_FILES_SHOWN]]
        if len(files) > _FILES_SHOWN:
            lines.append(f"  and {len(files) - _FILES_SHOWN:,} more; see --json")
    return lines


def _unread_lines(report: dict[str, Any]) -> list[str]:
    """Count each kind of file that looks like documentation and was not read, and say what to do."""
    lines = ["Not read, though it looks like documentation:"] if report["unread"] else []
    for unread in report["unread"]:
        named = ", ".join(unread["paths"][:_UNREAD_SHOWN])
        if unread["count"] > _UNREAD_SHOWN:
            named += f" and {unread['count'] - _UNREAD_SHOWN:,} more"
        lines += [f"  {unread['kind']}, {counted(unread['count'], 'file')}: {named}", f"    {unread['remedy']}"]
    return lines


def _history(history: dict[str, Any]) -> str:
    """Say how many commits link code to sections, or why there are fewer than there could be."""
    commits = counted(history["commits"], "commit")
    return {
        "whole": commits,
        "shallow": f"{commits}; this is a shallow clone, and `git fetch --unshallow` gives more",
        "reading": f"still being read, in the background; {commits} so far",
        "no_commits": "none: there are no commits yet",
        "no_git": "none: the root is not in a git repository",
        "failed": f"cannot be read: {history['problem']}",
    }[history["state"]]


def _disk(used: dict[str, int]) -> str:
    index, history, state, total = (decimal(used[f"{name}_bytes"]) for name in ("index", "history", "state", "total"))
    return f"index {index}, history {history}, store and snapshots {state}; all repositories {total}"


def _client_line(installed: dict[str, Any]) -> str:
    """Say what is installed for one client, and give the command that installs whatever is missing."""
    client = installed["client"]
    if installed["scope"] != "project":
        client += f" ({installed['scope']})"
    if installed["problem"]:
        return f"{client}: unknown. {installed['problem']}"
    server = "server" if installed["server"] else "no server"
    remedy = installed["install_command"]
    if installed["url"]:
        server += f" at {installed['url']}"
        remedy += f" --url {installed['url']}"
        if not installed["has_token"]:
            server += " (CONTEXT_MCP_TOKEN is not set)"
    missing = installed["missing_hooks"]
    if not installed["hooks"]:
        hooks = "no hooks"
    elif missing:
        hooks = f"hooks except {', '.join(missing)}"
    else:
        hooks = "hooks"
    line = f"{client}: {server}, {hooks}"
    if installed["command"]:
        verdict = "resolves" if installed["resolves"] else "is not found"
        line += f", {installed['command'][0]} {verdict}"
    if not installed["server"] or missing or installed["resolves"] is False:
        line += f"; run `{remedy}`"
    return line
