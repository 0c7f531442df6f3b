"""The command that reports drift, and mends it."""

import os
import sys
from collections import Counter
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.locations import checkout_of
from context_mcp.base.plurals import counted
from context_mcp.cli import check_formats
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.features.drift.finding import AddEntry, Finding, Relink, RemoveEntry

if TYPE_CHECKING:
    from context_mcp.features.drift.fix.fixing import Repairs
    from context_mcp.features.drift.review import Review


class Format(StrEnum):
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
    style: Annotated[Format | None, typer.Option("--format", help="How to report. Default: text.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Find where indexes, links and routes no longer match the files."""
    from context_mcp.features.drift import baseline, cached_counts
    from context_mcp.features.drift.fix import fixing
    from context_mcp.features.drift.review import review, staged_names
    from context_mcp.features.policy_checks import PolicyChecks

    if as_json and style not in (None, Format.json):
        raise UsageError(f"--json and --format {style} ask for different outputs. Pass one of them.")
    style = Format.json if as_json else style or Format.text
    if prune and not (fix or diff):
        raise UsageError("--prune removes entries while fixing. Pass it with --fix, or with --diff to preview.")
    if diff and style in (Format.sarif, Format.github):
        raise UsageError(f"--format {style} has no place for a diff. Leave out --diff, or use --json.")
    if accept and (fix or diff or staged):
        raise UsageError("--write-baseline records the whole tree as it is. Run it without --fix, --diff or --staged.")
    try:
        with opened(root) as workspace:
            locations = workspace.locations
            accepted = baseline.Baseline() if accept else baseline.read_baseline(locations.root)
            names = staged_names(locations.root, locations.environ) if staged else None
            policy = PolicyChecks(workspace, workspace.local_caller("cli"))
            look = partial(review, workspace.live(), workspace.counter(), accepted, names, policy)
            found, repairs = fixing.fix(look, prune=prune) if fix and not diff else (look(), None)
            if not staged:
                cached_counts.remember(workspace.live().index.folder, found, accepted, workspace.loaded.text)
            if diff:
                repairs = fixing.repair(found, prune=prune, save=False)
            if accept:
                total = baseline.write_baseline(locations.root, found.findings)
                _say(f"Wrote {counted(total, 'finding')} to {baseline.BASELINE}.", style)
                doubts = [one for one in found.findings if one.severity == "note"]
                found = found._replace(findings=doubts, silenced=found.silenced + total)
    except ContextError as error:
        if not warn_only:
            raise
        print(printable(str(error)), file=sys.stderr)
        return
    shown = [one for one in found.findings if notes or one.severity != "note"]
    for problem in repairs.problems if repairs else ():
        print(printable(problem), file=sys.stderr)
    if repairs and diff:
        _preview(repairs, shown, style)
    else:
        if repairs:
            _say(f"Mended {_extent(repairs)}.", style)
        _report(found, shown, style, _prefix(locations.root), fixed=fix, pruned=prune)
    if not warn_only and any(one.severity == "error" for one in shown):
        raise typer.Exit(1)


def _report(found: "Review", shown: list[Finding], style: Format, prefix: str, *, fixed: bool, pruned: bool) -> None:
    if style is Format.json:
        print_json({"findings": [one.as_json() for one in shown]})
    elif style is Format.sarif:
        print_json(check_formats.as_sarif(shown, prefix))
    else:
        repairs = Counter(type(one.repair) for one in shown if one.severity != "note")
        summary = check_formats.summary(
            shown,
            hidden=len(found.findings) - len(shown),
            silenced=found.silenced,
            mendable=0 if fixed else repairs[AddEntry] + repairs[Relink],
            prunable=0 if pruned else repairs[RemoveEntry],
        )
        lines = check_formats.as_annotations(shown, prefix) if style is Format.github else check_formats.as_text(shown)
        print(printable("\n".join([*lines, summary])))


def _preview(repairs: "Repairs", shown: list[Finding], style: Format) -> None:
    patch = "".join(file.diff() for file in repairs.files)
    if style is Format.json:
        print_json({"findings": [one.as_json() for one in shown], "diff": patch})
    else:
        print(printable(patch), end="", flush=True)
    print(printable(f"--fix would mend {_extent(repairs)}."), file=sys.stderr)


def _extent(repairs: "Repairs") -> str:
    paths = sorted({file.path for file in repairs.files})
    where = ", ".join(paths) if len(paths) <= 5 else counted(len(paths), "file")
    return f"{counted(len(repairs.mended), 'finding')} in {where}" if paths else "nothing"


def _say(message: str, style: Format) -> None:
    """A program that reads stdout gets nothing there but its format."""
    print(printable(message), file=sys.stdout if style is Format.text else sys.stderr)


def _prefix(root: str) -> str:
    """Code hosts count paths from the top of the checkout."""
    path = os.path.relpath(root, checkout_of(root) or root).replace(os.sep, "/")
    return "" if path == "." else f"{path}/"
