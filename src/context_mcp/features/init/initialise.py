"""The `init` operation."""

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
    changes: list[InitChange]
    notes: list[str]


def initialise(live: LiveTree, *, dry_run: bool = False, expert: str | None = None, hook: bool = False) -> InitResult:
    # Whatever can be refused is asked before the first write.
    tree = live.refresh()
    entry = EntryFile(tree)
    notes = entry.notes()
    _map_file(live.root)
    configuration = created(live.root, CONFIG, commented_configuration(), "the configuration")
    new, scaffolded = (None, []) if expert is None else scaffold(tree, expert)
    hooked = git_hook(live.root) if hook else []
    changes: list[InitChange] = []

    def make(*planned: InitChange) -> None:
        changes.extend(planned)
        for change in () if dry_run else planned:
            try:
                change.apply()
            except OSError as error:
                raise RefusedError(f"{change.path} cannot be written: {error.strerror}.") from None

    # Each step describes the ones before it, which is why a second run has nothing to do.
    make(configuration, *scaffolded, *hooked)
    make(live.read(partial(_block, pending=new if dry_run else None), sweep=True))
    if new and not dry_run and not live.refresh().experts.named(new.name):
        notes.append(f"{new.manifest} declares no expert named {new.name}. Is it ignored, or named otherwise?")
    make(live.read(_map, sweep=True))
    if dry_run and changes[-1].action == "keep" and any(one.action != "keep" for one in changes):
        notes.append(f"{MAP_PATH} is current now, and would be refreshed after the other changes.")
    return InitResult(changes, notes)


def _block(tree: Tree, pending: Expert | None) -> InitChange:
    entry = EntryFile(tree)
    entry.put_block(render_block(entry, pending))
    return edited(entry.file, "the marked block")


def _map(tree: Tree) -> InitChange:
    file = _map_file(tree.root)
    put(file, range(1, len(file.lines) + 1), render_map(tree).removesuffix("\n").split("\n"))
    return edited(file, "the project map")


def _map_file(root: str) -> TextFile:
    file = TextFile.open(root, MAP_PATH)
    if file.path != MAP_PATH:  # It is rewritten whole, and what a link leads to is someone's own.
        raise RefusedError(f"{MAP_PATH} leads through a link to {file.path}, so it is not written. Remove the link.")
    return file
