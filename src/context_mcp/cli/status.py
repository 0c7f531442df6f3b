"""The `status` command."""

from typing import Any

from rich.filesize import decimal

from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.hooks.error_log import hook_notices
from context_mcp.reports.status import status_report

_FILES_SHOWN = 30


def status(root: Root = None, as_json: Json = False) -> None:
    """Show what is indexed, what was skipped and why, which clients are attached, and where state is kept."""
    with opened(root) as workspace:
        report = status_report(workspace)
        report["notices"] += hook_notices(workspace.locations)
    if as_json:
        print_json(report)
        return
    tokenizer, config = report["tokenizer"], report["config"]
    counted = "exact" if tokenizer["exact"] else f"estimates: {tokenizer['problem'] or 'no vocabulary yet'}"
    untrusted = f"; not in force until `context-mcp trust`: {', '.join(config['untrusted'])}" * bool(
        config["untrusted"]
    )
    names = ("documents", "data_files", "copies", "sections", "experts", "routes")
    counts = ", ".join(f"{name}: {report[name]:,}" for name in names).replace("_", " ")
    lines = [
        f"Root       {report['root']}",
        f"Tree       {counts}",
        f"Config     {config['path'] or 'none'}{untrusted}",
        f"Tokenizer  {tokenizer['encoding']} x {tokenizer['scale']:g}, {counted}",
        f"Index      {report['index']['path']}",
        f"Store      {report['store']['problem'] or report['store']['path']}",
        f"Disk       {_disk(report['disk'])}",
    ]
    clients = [_attachment(one) for one in report["attached"]] or ["no client; see `context-mcp install`"]
    lines.append("Attached   " + "\n           ".join(clients))
    if report["hooks_log"]:
        lines.append(f"Hook log   {report['hooks_log']}")
    if servers := report["untrusted_servers"]:
        lines.append(f"Servers    not probed until `context-mcp trust`: {', '.join(servers)}")
    if ignored := report["ignored_boot_entries"]:
        lines.append(f"Boot       sends files that git ignores: {', '.join(ignored)}")
    lines += [f"Notice     {notice}" for notice in report["notices"]]
    policy = [
        {"path": f"{one['path']}:{one['line']}", "reason": f"{one['message']} {one['fix']}"} for one in report["policy"]
    ]
    listed = {"Policy errors": policy, "Skipped": report["skipped"], "Served, with problems": report["problems"]}
    for title, files in listed.items():
        if files:
            lines += [f"{title}:", *(f"  {one['path']}: {one['reason']}" for one in files[:_FILES_SHOWN])]
            lines += [f"  and {len(files) - _FILES_SHOWN:,} more; see --json"] * (len(files) > _FILES_SHOWN)
    print(printable("\n".join(lines)))


def _disk(used: dict[str, int]) -> str:
    index, state, total = (decimal(used[f"{name}_bytes"]) for name in ("index", "state", "total"))
    return f"index {index}, store and snapshots {state}; all repositories {total}"


def _attachment(one: dict[str, Any]) -> str:
    client, missing = one["client"], one["missing_hooks"]
    if one["problem"]:
        return f"{client}: unknown. {one['problem']}"
    hooks = "no hooks" if not one["hooks"] else f"hooks except {', '.join(missing)}" if missing else "hooks"
    parts = ["server" if one["server"] else "no server", hooks]
    if one["url"]:
        parts[0] += f" at {one['url']}" + ("" if one["has_token"] else " (CONTEXT_MCP_TOKEN is not set)")
    if one["command"]:
        parts.append(f"{one['command'][0]} {'resolves' if one['resolves'] else 'is not found'}")
    is_whole = one["server"] and not missing and one["resolves"] is not False
    remedy = f"context-mcp install {client}" + (f" --url {one['url']}" if one["url"] else "")
    return f"{client}: {', '.join(parts)}" + ("" if is_whole else f"; run `{remedy}`")
