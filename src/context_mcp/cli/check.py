"""The `check` command, which reports drift and mends it."""

import sys
from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.plurals import counted
from context_mcp.cli import check_formats
from context_mcp.cli.annotations import checkout_prefix
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.drift.api import (
    BASELINE,
    AddEntry,
    CheckOptions,
    CheckResult,
    Finding,
    Relink,
    RemoveEntry,
    Repairs,
    run_check,
)
from context_mcp.features.policy_checks import PolicyChecks


class OutputFormat(StrEnum):
    """The values of `--format`."""

    text = "text"
    json = "json"
    sarif = "sarif"
    github = "github"


def check(
    fix: Annotated[bool, typer.Option("--fix", help="List unlisted files, and repair moved links.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="With --fix, also remove dead entries.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", "--dry-run", help="Show what --fix would change, and write nothing.")
    ] = False,
    staged: Annotated[bool, typer.Option("--staged", help="Only what the staged changes touch.")] = False,
    notes: Annotated[bool, typer.Option("--notes", help="Also show doubtful cases.")] = False,
    warn_only: Annotated[bool, typer.Option("--warn-only", help="Exit 0 whatever is found.")] = False,
    accept: Annotated[
        bool, typer.Option("--write-baseline", help="Silence today's findings, in .context-mcp/baseline.json.")
    ] = False,
    style: Annotated[OutputFormat | None, typer.Option("--format", help="How to report. Default: text.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Find where indexes, links and routes no longer match the files."""
    if as_json and style not in (None, OutputFormat.json):
        raise UsageError(f"--json and --format {style} ask for different outputs. Pass one of them.")
    if style is None:
        style = OutputFormat.json if as_json else OutputFormat.text
    if prune and not (fix or diff):
        raise UsageError("--prune removes entries while fixing. Pass it with --fix, or with --diff to preview.")
    if diff and style in (OutputFormat.sarif, OutputFormat.github):
        raise UsageError(f"--format {style} has no place for a diff. Leave out --diff, or use --json.")
    if accept and (fix or diff or staged):
        raise UsageError("--write-baseline records the whole tree as it is. Run it without --fix, --diff or --staged.")
    options = CheckOptions(fix=fix, preview=diff, prune=prune, staged=staged, write_baseline=accept)
    try:
        with opened(root) as workspace:
            found = run_check(workspace, PolicyChecks(workspace, workspace.local_caller("cli")), options)
    except ContextError as error:
        if not warn_only:
            raise
        print(printable(str(error)), file=sys.stderr)
        return
    shown = [finding for finding in found.findings if notes or finding.severity != "note"]
    if accept:
        _say(f"Wrote {counted(found.accepted, 'finding')} to {BASELINE}.", style)
    repairs = found.repairs
    if repairs:
        for problem in repairs.problems:
            print(printable(problem), file=sys.stderr)
    if repairs and diff:
        _preview(repairs, shown, style)
    else:
        if repairs:
            _say(f"Mended {_describe_repairs(repairs)}.", style)
        _report(found, shown, style, checkout_prefix(workspace.locations.root), fixed=fix, pruned=prune)
    if not warn_only and any(finding.severity == "error" for finding in shown):
        raise typer.Exit(1)


def _report(
    found: CheckResult, shown: list[Finding], style: OutputFormat, prefix: str, *, fixed: bool, pruned: bool
) -> None:
    """Print the findings to show in the chosen format, with a summary where the format has room for one."""
    if style is OutputFormat.json:
        print_json({"findings": [finding.as_json() for finding in shown]})
    elif style is OutputFormat.sarif:
        print_json(check_formats.as_sarif(shown, prefix))
    else:
        repairs = Counter(type(finding.repair) for finding in shown if finding.severity != "note")
        summary = check_formats.summary(
            shown,
            hidden=len(found.findings) - len(shown),
            silenced=found.silenced,
            mendable=0 if fixed else repairs[AddEntry] + repairs[Relink],
            prunable=0 if pruned else repairs[RemoveEntry],
        )
        lines = (
            check_formats.as_annotations(shown, prefix)
            if style is OutputFormat.github
            else check_formats.as_text(shown)
        )
        print(printable("\n".join([*lines, summary])))


def _preview(repairs: Repairs, shown: list[Finding], style: OutputFormat) -> None:
    """Print the edits that `--fix` would make."""
    patch = "".join(file.diff() for file in repairs.files)
    if style is OutputFormat.json:
        print_json({"findings": [finding.as_json() for finding in shown], "diff": patch})
    else:
        print(printable(patch), end="", flush=True)
    print(printable(f"--fix would mend {_describe_repairs(repairs)}."), file=sys.stderr)


def _describe_repairs(repairs: Repairs) -> str:
    """Return words such as "2 findings in INDEX.md"."""
    paths = sorted({file.path for file in repairs.files})
    if not paths:
        return "nothing"
    where = ", ".join(paths) if len(paths) <= 5 else counted(len(paths), "file")
    return f"{counted(len(repairs.mended), 'finding')} in {where}"


def _say(message: str, style: OutputFormat) -> None:
    """Print a status message. It goes to stderr if stdout is in a format that a program reads."""
    print(printable(message), file=sys.stdout if style is OutputFormat.text else sys.stderr)
