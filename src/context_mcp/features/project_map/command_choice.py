"""Gather the commands of a project and its packages, and put first those that a newcomer needs."""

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
from context_mcp.features.project_map.ecosystems import Package, PackageWorkspace, is_auxiliary
from context_mcp.features.project_map.project_files import ProjectFiles

_MOST_FOLDERS = 8
_VERIFYING = ("test", "check", "lint", "build", "types")
_URGENCY = (*_VERIFYING, "setup", "format", "run")
# Here the root's command covers every member.
_RECURSIVE = ("Rust", "Maven", "Gradle")


class Choice(NamedTuple):
    """The commands to show in the map."""

    commands: list[Command]  # The most needed first.
    unread: int  # Packages whose own commands were not looked for.


def choose(files: ProjectFiles, packages: list[Package], workspaces: list[PackageWorkspace]) -> Choice:
    """Return the commands of the root and of its main packages. CI is read only if a test or lint command is
    missing.
    """
    root = [*script_commands(files), *_declared(files, "")]
    root_purposes = {command.purpose for command in root if not command.is_variant}
    covered = {workspace.ecosystem for workspace in workspaces if workspace.ecosystem in _RECURSIVE}
    nested = [package for package in packages if package.folder and package.ecosystem not in covered]
    folders = _folders_to_read(nested, workspaces, root)

    ranked: list[tuple[int, Command]] = []  # A lower tier is more needed.
    seen: Counter[tuple[str, str]] = Counter()
    for folder in ("", *folders):
        found = list(_declared(files, folder)) if folder else root
        for command in sorted(found, key=lambda command: command.is_variant):
            tier = _tier(command, rivals=seen[folder, command.purpose])
            seen[folder, command.purpose] += 1
            if folder:
                tier += 1
                if workspaces and command.purpose in root_purposes:
                    tier += 2
                if is_auxiliary(folder):
                    tier += 2
                command = command._replace(text=f"cd {shlex.quote(folder)} && {command.text}", body="")
            ranked.append((tier, command))

    known = {purpose for _, purpose in seen}
    if not known.issuperset(("test", "lint")):
        ranked += [(1, command) for command in workflow_commands(files) if command.purpose not in known]
    unique: dict[str, Command] = {}
    for _, command in sorted(ranked, key=lambda pair: (pair[0], _URGENCY.index(pair[1].purpose))):
        unique.setdefault(command.text, command)
    return Choice(list(unique.values()), len({package.folder for package in nested}.difference(folders)))


def _folders_to_read(nested: list[Package], workspaces: list[PackageWorkspace], root: list[Command]) -> list[str]:
    """Return the folders of the nested packages whose commands would add to those of the root."""
    tests = [command for command in root if command.purpose == "test"]
    is_node_workspace = any(workspace.ecosystem == "Node" for workspace in workspaces)
    if is_node_workspace and any(command.source == "package.json" for command in tests):
        # The root's scripts test the workspace, so each member's would only repeat them.
        nested = [package for package in nested if package.ecosystem != "Node"]
    if any(not command.is_variant for command in tests):
        nested = [package for package in nested if not is_auxiliary(package.folder)]
    return list(dict.fromkeys(package.folder for package in nested))[:_MOST_FOLDERS]


def _tier(command: Command, rivals: int) -> int:
    """Rate a command, where lower is more needed. `rivals` earlier commands in its folder have the same purpose."""
    tier = min(rivals, 3)
    if rivals and command.is_variant:
        tier += 2
    if command.purpose not in _VERIFYING:
        tier += 1
    return tier


def _declared(files: ProjectFiles, folder: str) -> Iterator[Command]:
    """Yield the commands of one folder. Hand-written tasks come first, since they carry the project's own flags."""
    for reader in (runner_commands, node_commands, python_commands, toolchain_commands):
        yield from reader(files, folder)
