"""Gather every source's commands, and put first those that a newcomer needs."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.features.project_map.command_readers import (
    Command,
    node_commands,
    python_commands,
    runner_commands,
    script_commands,
    toolchain_commands,
    workflow_commands,
)
from context_mcp.features.project_map.ecosystems import Package, PackageWorkspace, is_aside
from context_mcp.features.project_map.project_files import ProjectFiles

_MOST_FOLDERS = 8
_VERIFYING = ("test", "check", "lint", "build", "types")
_URGENCY = (*_VERIFYING, "setup", "format", "run")
# Here the root's command covers every member.
_RECURSIVE = ("Rust", "Maven", "Gradle")


class Choice(NamedTuple):
    commands: list[Command]  # The most needed first.
    unread: int  # Packages whose own commands were not looked for.


def choose(sources: ProjectFiles, packages: list[Package], workspaces: list[PackageWorkspace]) -> Choice:
    root = [*script_commands(sources), *_declared(sources, "")]
    have = {one.purpose for one in root if not one.is_variant}
    covered = {one.ecosystem for one in workspaces if one.ecosystem in _RECURSIVE}
    nested = [one for one in packages if one.folder and one.ecosystem not in covered]
    # Where the root's scripts test a Node workspace, each member's would only repeat them.
    is_driven = any(one.ecosystem == "Node" for one in workspaces) and any(
        one.purpose == "test" and one.source == "package.json" for one in root
    )
    needed = (one for one in nested if not (is_driven and one.ecosystem == "Node"))
    wanted = [one.folder for one in needed if not (is_aside(one.folder) and "test" in have)]
    folders = list(dict.fromkeys(wanted))[:_MOST_FOLDERS]

    ranked: list[tuple[int, Command]] = []
    seen: Counter[tuple[str, str]] = Counter()
    for folder in ("", *folders):
        found = list(_declared(sources, folder)) if folder else root
        for command in sorted(found, key=lambda one: one.is_variant):
            rivals = seen[folder, command.purpose]
            seen[folder, command.purpose] += 1
            tier = min(rivals, 3) + (2 * command.is_variant if rivals else 0) + (command.purpose not in _VERIFYING)
            if folder:
                tier += 1 + 2 * (command.purpose in have and bool(workspaces)) + 2 * is_aside(folder)
                command = command._replace(text=f"cd {shlex.quote(folder)} && {command.text}", body="")
            ranked.append((tier, command))

    known = {purpose for _, purpose in seen}
    if not known.issuperset(("test", "lint")):
        ranked += [(1, one) for one in workflow_commands(sources) if one.purpose not in known]
    unique: dict[str, Command] = {}
    for _, command in sorted(ranked, key=lambda pair: (pair[0], _URGENCY.index(pair[1].purpose))):
        unique.setdefault(command.text, command)
    return Choice(list(unique.values()), len({one.folder for one in nested}.difference(folders)))


def _declared(sources: ProjectFiles, folder: str) -> Iterator[Command]:
    """Hand-written tasks come first, since they carry the project's own flags."""
    for reader in (runner_commands, node_commands, python_commands, toolchain_commands):
        yield from reader(sources, folder)
