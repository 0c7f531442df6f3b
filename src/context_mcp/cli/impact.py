"""The `impact` command."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from context_mcp.base.accents import as_on_disk
from context_mcp.base.errors import UsageError
from context_mcp.base.files import inside
from context_mcp.base.git_index import index_variables
from context_mcp.base.plurals import counted
from context_mcp.cli.annotations import annotation, checkout_prefix
from context_mcp.cli.common import Json, Root, from_here, opened, print_json, printable
from context_mcp.features.impact.api import Affected, ChangeRequest, Coverage, find_coverage, find_impact


class ImpactFormat(StrEnum):
    """The values of `--format`."""

    text = "text"
    json = "json"
    github = "github"


def impact(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Only these files, changed or not, or the changes in these folders."),
    ] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Only what the next commit would hold.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="REV", help="All that differs from where this branch left REV.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if a likely section was not updated.")] = False,
    style: Annotated[ImpactFormat | None, typer.Option("--format", help="How to report. Default: text.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Name the sections that a change to the code may have made untrue."""
    if as_json and style not in (None, ImpactFormat.json):
        raise UsageError(f"--json and --format {style} ask for different outputs. Pass one of them.")
    if since == "":  # An unset variable in a script would otherwise pass for a change with no impact.
        raise UsageError("--since is empty. Pass a revision, such as origin/main.")
    if staged and since:
        raise UsageError("--staged and --since name different changes. Pass one of them.")
    with opened(root) as workspace:
        top = workspace.locations.root
        paths = [_from_root(top, file) for file in from_here(top, files or [])]
        variables = index_variables(top, workspace.locations.environ) if staged else None
        request = ChangeRequest(paths, staged, since or "", variables)
        found = find_impact(workspace, request)
        coverage = find_coverage(workspace, request)
    notes = [f"Note: {note}" for note in coverage.notes]
    if as_json or style is ImpactFormat.json:
        print_json({"sections": [affected.as_json() for affected in found]})
        for note in notes:
            print(_one_line(note), file=sys.stderr)
    else:
        if style is ImpactFormat.github:
            lines = [*_as_annotations(found, coverage, checkout_prefix(top))]
        else:
            lines = [*_as_text(found), *notes]
        print("\n".join(map(_one_line, [*lines, _summary(found, coverage, request)])))
    if strict and any(map(_needs_review, found)):
        raise typer.Exit(1)


def _from_root(root: str, file: str) -> str:
    path = inside(root, as_on_disk(root, file))
    if path is None:
        raise UsageError(f"{file} is not within {root}. Name a file there, or pass another --root.")
    return path


def _needs_review(affected: Affected) -> bool:
    return affected.likely and not affected.updated


def _one_line(text: str) -> str:
    """Return `text` fit for a terminal. A file's name can hold a line break, which would pass for a line of ours."""
    return printable(text.replace("\n", " "))


def _as_text(found: list[Affected]) -> Iterator[str]:
    """Yield each section's place and then its reasons: likely sections first, and updated ones last."""
    for affected in sorted(found, key=lambda affected: (affected.updated, not affected.likely)):
        verdict = "updated" if affected.updated else "likely" if affected.likely else "possible"
        yield f"{affected.entry.path}:{affected.section.first_line}: {verdict}: {affected.id}"
        yield from (f"    {reason}" for reason in affected.why)


def _as_annotations(found: list[Affected], coverage: Coverage, prefix: str) -> Iterator[str]:
    """Yield a warning for each likely section that was not updated, and a notice for each note."""
    for affected in filter(_needs_review, found):
        yield annotation(
            "warning",
            "\n".join([f"This change has likely made {affected.id} untrue:", *affected.why]),
            file=prefix + affected.entry.path,
            line=affected.section.first_line,
            endLine=affected.section.last_line,
            title="context-mcp impact",
        )
    for note in coverage.notes:
        yield annotation("notice", note, title="context-mcp impact")


def _summary(found: list[Affected], coverage: Coverage, request: ChangeRequest) -> str:
    """Return the report's last line."""
    if not coverage.source_files:
        if request.files:
            return "There is no source file to weigh among those named."
        if request.staged:
            return "No source file is staged."
        if request.since:
            return f"No source file has changed since {request.since}."
        return "No source file has changed since the last commit. For committed work, pass --since REV."
    if not found:
        return f"No section seems affected by {counted(coverage.source_files, 'source file')}."
    likely = sum(map(_needs_review, found))
    updated = sum(affected.updated for affected in found)
    parts = [
        f"{counted(likely, 'section')} likely to need an update" if likely else "No section likely needs an update"
    ]
    if possible := len(found) - likely - updated:
        parts.append(f"{possible} possible")
    if updated:
        parts.append(f"{updated} already updated")
    return "; ".join(parts) + "."
