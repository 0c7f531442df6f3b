"""The `init` operation, which plans each change and applies them in order."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG
from context_mcp.features.init.block import render_block
from context_mcp.features.init.change import InitChange, created, edited, put
from context_mcp.features.init.configuration import commented_configuration
from context_mcp.features.init.entry_file import EntryFile
from context_mcp.features.init.git_hook import git_hook
from context_mcp.features.init.scaffold import scaffold
from context_mcp.features.project_map.api import MAP_PATH, render_map
from context_mcp.tree.editing import TextFile
from context_mcp.tree.experts import Expert
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree


class InitResult(NamedTuple):
    """Each file that `init` considered, changed or not, and advice for the user."""

    changes: list[InitChange]
    notes: list[str]


def initialise(live: LiveTree, *, dry_run: bool = False, experts: Sequence[str] = (), hook: bool = False) -> InitResult:
    """Write the configuration, the marked block and the project map. A second run changes nothing.

    Args:
        live: The repository's tree.
        dry_run: Plan the changes, and write nothing.
        experts: The names of experts whose first files should also be created.
        hook: Whether to add the pre-commit check too.

    Raises:
        RefusedError: A file cannot be changed safely, or cannot be written.
        UsageError: One of `experts` cannot name a folder.
    """
    # Everything that can be refused is planned before the first write.
    tree = live.refresh()
    notes = EntryFile(tree).notes()
    _map_file(live.root)
    changes = [created(live.root, CONFIG, commented_configuration(), "the configuration")]
    new_experts = []
    for name in {name.casefold(): name for name in experts}.values():
        new_expert, expert_files = scaffold(tree, name)
        new_experts.append(new_expert)
        changes += expert_files
    if hook:
        changes += git_hook(live.root)

    # The block and the map describe the files written before them, which is why a second run has nothing to do.
    _apply(changes, dry_run=dry_run)
    block = live.read(partial(_block, pending=new_experts if dry_run else ()), sweep=True)
    _apply([block], dry_run=dry_run)
    for expert in new_experts:
        if not dry_run and not live.refresh().experts.named(expert.name):
            notes.append(
                f"{expert.manifest} declares no expert named {expert.name}. Is it ignored, or named otherwise?"
            )
    project_map = live.read(_map, sweep=True)
    _apply([project_map], dry_run=dry_run)

    changes += [block, project_map]
    if dry_run and project_map.action == "keep" and any(change.action != "keep" for change in changes):
        notes.append(f"{MAP_PATH} is current now, and would be refreshed after the other changes.")
    return InitResult(changes, notes)


def _apply(changes: list[InitChange], *, dry_run: bool) -> None:
    if dry_run:
        return
    for change in changes:
        try:
            change.apply()
        except OSError as error:
            raise RefusedError(f"{change.path} cannot be written: {error.strerror}.") from None


def _block(tree: Tree, pending: Sequence[Expert]) -> InitChange:
    """Plan the change to the marked block."""
    entry = EntryFile(tree)
    entry.put_block(render_block(entry, pending))
    return edited(entry.file, "the marked block")


def _map(tree: Tree) -> InitChange:
    """Plan the change to the project map."""
    file = _map_file(tree.root)
    put(file, range(1, len(file.lines) + 1), render_map(tree).removesuffix("\n").split("\n"))
    return edited(file, "the project map")


def _map_file(root: str) -> TextFile:
    """Open the project map. Raises RefusedError if it is reached through a link."""
    file = TextFile.open(root, MAP_PATH)
    if file.path != MAP_PATH:  # It is rewritten whole, and what a link leads to is someone's own.
        raise RefusedError(f"{MAP_PATH} leads through a link to {file.path}, so it is not written. Remove the link.")
    return file
