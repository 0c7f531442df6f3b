"""Add, update and remove sources."""

from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ConfigError, NotFoundError, SourceError, UsageError
from context_mcp.config.git_addresses import without_credentials
from context_mcp.config.sources import SourceEntry, personal_entries, repository_entries
from context_mcp.config.tables import Config, Source, UserConfig
from context_mcp.core.workspace import Workspace
from context_mcp.features.sources.config_file import ConfigFile, check_entry
from context_mcp.features.sources.states import SourceState, states_of
from context_mcp.store.trust import approve_also, withdraw
from context_mcp.tree.sources.git_copies import Shelf
from context_mcp.tree.sources.git_fetching import fetch


class Updated(NamedTuple):
    """What `source update` did for one source."""

    state: SourceState
    previous: str = ""  # The commit that a git source had before.
    changed: bool = False  # Whether another commit was fetched.
    error: str = ""  # Why it could not be fetched, or cannot be served.


class Removed(NamedTuple):
    """The source that was removed, and the file that had it."""

    name: str
    is_personal: bool
    file: str


def add_source(
    workspace: Workspace, caller: Caller, name: str, table: Source, *, is_personal: bool, may_prompt: bool
) -> SourceState:
    """Fetch and index a source, then write its entry and approve that entry alone. Doing it again changes nothing.

    With `may_prompt`, git may ask for credentials at the terminal.

    Raises:
        UsageError: The entry or the file is invalid, or the name is taken.
        SourceError: The source cannot be fetched or served. Nothing has been written.
    """
    check_entry(name, table)
    file = ConfigFile(workspace.locations, is_personal=is_personal)
    is_written = _is_written(workspace, name, table, is_personal)
    entry = _new_entry(workspace, name, table, is_personal)
    if entry.kind == "git":
        fetch(entry, workspace.locations, may_prompt=may_prompt)
    (state,) = states_of(workspace, caller, [entry])
    # A package of the user's applies in whichever projects have it, and this need not be one of them.
    if state.problem and not (is_personal and entry.kind == "package"):
        if not is_written:
            _release_copy(workspace, entry)
        raise SourceError("cannot be added", f"{state.problem} Nothing was added.")
    if not is_written:
        file.add(name, table)
    if not is_personal:
        approve_also(workspace.store, entry.approval)
    return state


def update_sources(workspace: Workspace, caller: Caller, name: str, *, may_prompt: bool) -> list[Updated]:
    """Fetch and index the source with this name, or all of them. One that fails does not stop the others.

    Raises NotFoundError if no source has the name, and ConfigError if the repository's configuration is invalid.
    """
    workspace.reload_config()
    entries = workspace.sources.visible_to(caller)
    # A team's server serves the repository's source even where one of the user's takes its name.
    entries += [entry for entry in workspace.sources.of_repository() if entry not in entries and entry.trusted]
    chosen = [entry for entry in entries if name in ("", entry.name)]
    if name and not chosen:
        raise _unknown(workspace, name)
    return [_update(workspace, caller, entry, may_prompt) for entry in chosen]


def remove_source(workspace: Workspace, name: str, *, only_personal: bool) -> Removed:
    """Delete a source's entry, its approval, and its copy in the cache unless another entry uses that.

    If both files have the name, the repository's entry goes, unless `only_personal`. Raises NotFoundError.
    """
    kinds = (True,) if only_personal else (False, True)
    files = (ConfigFile(workspace.locations, is_personal=is_personal) for is_personal in kinds)
    file = next((file for file in files if file.has(name)), None)
    if file is None:
        raise _unknown(workspace, name, only_personal=only_personal)
    entries = workspace.sources.of_user() if file.is_personal else workspace.sources.of_repository()
    file.delete(name)
    for entry in entries:
        if entry.name == name:
            withdraw(workspace.store, entry.approval)
            _release_copy(workspace, entry)
    return Removed(name, file.is_personal, file.shown)


def _is_written(workspace: Workspace, name: str, table: Source, is_personal: bool) -> bool:
    """Return whether the file has this very entry. Raises UsageError if it is invalid, or the name is another's."""
    personal = workspace.sources.user_config.sources
    if is_personal and workspace.sources.user_problem:
        raise ConfigError(workspace.sources.user_problem)
    if not is_personal:
        workspace.reload_config()
        if name in personal:
            raise UsageError(f"Your own source {name} would be served in its place. Choose another name.")
    written = (personal if is_personal else workspace.config.sources).get(name)
    if written not in (None, table):
        remove = f"context-mcp source remove {name}{' --user' if is_personal else ''}"
        raise UsageError(f"There is already a source named {name}. Choose another name, or first run `{remove}`.")
    return written == table


def _new_entry(workspace: Workspace, name: str, table: Source, is_personal: bool) -> SourceEntry:
    """Return the entry as it will be read back. It is trusted, since a person has just typed it."""
    if is_personal:
        return personal_entries(UserConfig(sources={name: table}), workspace.locations)[0]
    return repository_entries(Config(sources={name: table}), workspace.locations, ())[0]._replace(trusted=True)


def _update(workspace: Workspace, caller: Caller, entry: SourceEntry, may_prompt: bool) -> Updated:
    before = after = error = ""
    if entry.kind == "git":
        try:
            before, after = fetch(entry, workspace.locations, may_prompt=may_prompt)
        except SourceError as failure:
            error = str(failure)
    (state,) = states_of(workspace, caller, [entry])  # This indexes it, so that no agent has to wait for that.
    is_optional = entry.is_personal and entry.kind == "package"
    return Updated(state, before, before != after, error or ("" if is_optional else state.problem))


def _release_copy(workspace: Workspace, entry: SourceEntry) -> None:
    if entry.kind == "git":
        with suppress(SourceError):  # Its address is refused, so it has no copy.
            Shelf.of(entry, workspace.locations.cache).release(entry)


def _unknown(workspace: Workspace, name: str, *, only_personal: bool = False) -> NotFoundError:
    entries = workspace.sources.of_user() + ([] if only_personal else workspace.sources.of_repository())
    names = ", ".join(sorted({entry.name for entry in entries}))
    whose = "of yours " if only_personal else ""
    known = f"There are: {names}." if names else "There are none."
    return NotFoundError(f"No source {whose}is named {without_credentials(name)}. {known}")
