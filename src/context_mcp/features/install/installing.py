"""Install and uninstall, for a project, for one repository in private, or for the user.

A private installation goes into files that git does not track. Where the client's only file is tracked, it goes into
the user's settings instead, with commands that name the repositories in which to act.
"""

import os
from typing import NamedTuple

from context_mcp.base.clients import InstallTarget
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.locations import Locations, find_root, holds_home
from context_mcp.base.urls import TOKEN_VARIABLE, server_url
from context_mcp.features.install import entries
from context_mcp.features.install.client_settings import (
    TARGETS,
    ClientSettings,
    local_settings,
    main_root,
    user_settings,
)
from context_mcp.features.install.excludes import Excludes, can_hide, is_tracked
from context_mcp.features.install.launcher import choose_launcher
from context_mcp.features.install.saving import Changes, SettingsChange


class InstallResult(NamedTuple):
    """The change to each file, the command that starts context-mcp, and any notes and next steps for the user."""

    changes: list[SettingsChange]
    command: list[str]
    notes: list[str]
    next_steps: tuple[str, ...] = ()


def target_named(name: str) -> InstallTarget:
    """Return the install target of the client called `name`. Raises UsageError if there is no such client."""
    if name.lower() not in TARGETS:
        raise UsageError(f"There is no client {name!r}. The clients are {', '.join(TARGETS)}.")
    return TARGETS[name.lower()]


def install(
    locations: Locations,
    target: InstallTarget,
    *,
    scope: str = "project",
    command: str | None = None,
    url: str | None = None,
    dry_run: bool = False,
) -> InstallResult:
    """Add our server and hooks to a client's settings, or bring them up to date, and return what changed.

    `scope` is project, local or user. `command` replaces the words that start context-mcp. `url` names a team's server
    to use in place of a local one. With `dry_run`, nothing is written. Raises RefusedError if a file cannot be parsed
    or written.
    """
    launcher, notes = choose_launcher(locations, command)
    if url is not None:
        if scope == "user":
            raise UsageError("A team's server holds one repository, so --url cannot go with --user. Use --local.")
        url = server_url(url, locations.environ).geturl()
        notes.append(f"Start the client with your token in {TOKEN_VARIABLE}. It is written to no file.")
    if not target.mixes_transports:
        _refuse_mixed_transports(locations, target, scope, url)
    if scope == "project":
        result = _install_project(locations, target, launcher, url, dry_run=dry_run)
    elif scope == "local":
        result = _install_local(locations, target, launcher, url, dry_run=dry_run)
    else:
        files = user_settings(locations, target)
        result = _install_in_user_settings(locations, files, launcher, "user", files.repositories, dry_run=dry_run)
    return result._replace(notes=[*notes, *result.notes])


def uninstall(
    locations: Locations, target: InstallTarget, *, scope: str = "project", dry_run: bool = False
) -> InstallResult:
    """Remove the entries of one scope, and any file that then holds nothing, and return what changed."""
    changes = Changes(locations)
    notes = []
    if scope == "project":
        files = ClientSettings(locations.root, target)
        launcher = files.launcher
        if holds_project(locations, files):
            notes = _strip_project(files)
        changes.removing(files.all)
    elif scope == "local":
        files = local_settings(locations, target)
        launcher = files.launcher
        _remove_local(changes, files)
        if target.user and main_root(locations) in (users := user_settings(locations, target)).repositories:
            others = [root for root in users.repositories if root != main_root(locations)]
            _narrow(changes, users, users.scope, others)
    else:
        files = user_settings(locations, target)
        launcher = files.launcher
        notes = [f"{root} stays attached by --local, through the same entries." for root in files.repositories]
        _narrow(changes, files, "local", files.repositories)
    return InstallResult(changes.apply(dry_run=dry_run), launcher, notes)


def holds_local(files: ClientSettings) -> bool:
    """Return whether the files from `local_settings` hold a private installation, and not only a project's entries."""
    if not files.shared_with_project:
        return bool(files.scope)
    return files.scope == "local"


def holds_project(locations: Locations, files: ClientSettings) -> bool:
    """Return whether any entries in a project's files are the project's, and not private ones or a user's."""
    return files.scope != "user" and not files.repositories and not _private_occupants(locations, files)


def _private_occupants(locations: Locations, files: ClientSettings) -> list[InstallTarget]:
    """Return the clients whose private installations use one of a project's files."""
    paths = {file.path for file in files.all}
    occupants = []
    for target in TARGETS.values():
        used = paths & {target.local_server_file or target.server_file, target.local_hooks_file or target.hooks_file}
        if not used or target.local_servers_key:
            continue
        local = local_settings(locations, target)
        if holds_local(local) and any(file.path in used and not is_tracked(file) for file in local.all):
            occupants.append(target)
    return occupants


def _refuse_mixed_transports(locations: Locations, target: InstallTarget, scope: str, url: str | None) -> None:
    """Raise RefusedError if this would leave a team's server in a project's settings and a local one in the user's."""
    if url is not None:
        clashes = bool(user_settings(locations, target).launcher)
        remedy = f"Run `context-mcp uninstall {target.name} --user` first, and undo any --local in your own settings."
    elif scope != "project":
        project = ClientSettings(locations.root, target)
        is_replaced = scope == "local" and holds_local(project)
        clashes = bool(entries.server_url(project.server_entry)) and not is_replaced
        remedy = "This repository is attached already. Use --local in your others."
    else:
        return
    if clashes:
        raise RefusedError(
            f"{target.name} would not start here with a team's server in {target.server_file} and a local one in your "
            f"own settings. No file was changed. {remedy}"
        )


def _install_project(
    locations: Locations, target: InstallTarget, launcher: list[str], url: str | None, *, dry_run: bool
) -> InstallResult:
    files = ClientSettings(locations.root, target)
    if files.scope == "user" or files.repositories:
        raise RefusedError(f"{locations.root} holds your own settings, and is no project. Run this in a repository.")
    notes = []
    replaced: list[SettingsChange] = []
    if occupants := _private_occupants(locations, files):
        _add_for_root(trial := Changes(locations), files, launcher, "project", url)
        trial.apply(dry_run=True)  # Whatever refuses the new installation must do so while the old one is whole.
        for occupant in occupants:
            replaced += uninstall(locations, occupant, scope="local", dry_run=dry_run).changes
            notes.append(f"This takes the place of `install {occupant.name} --local`, so git will see its files.")
        files = ClientSettings(locations.root, target)
    changes = Changes(locations)
    _add_for_root(changes, files, launcher, "project", url)
    root = _root_option(locations.root)
    if local := [word for word in (launcher[0], *root) if os.path.isabs(word)]:
        advice = "from a root with .git or .context-mcp" if root else "such as context-mcp"
        notes.append(
            f"{' and '.join(local)} may exist only on this machine. Before you commit "
            f"{' and '.join(file.path for file in files.all)}, install again with a --command that everyone has"
            f", {advice}."
        )
    if skipped := _skipped_in_worktree(locations, target):
        notes.append(f"{skipped}. Install in {main_root(locations)} too, or use --local.")
    by_path = {change.path: change for change in (*replaced, *changes.apply(dry_run=dry_run))}
    return InstallResult(list(by_path.values()), launcher, notes, target.next_steps)


def _install_local(
    locations: Locations, target: InstallTarget, launcher: list[str], url: str | None, *, dry_run: bool
) -> InstallResult:
    if holds_home(locations.root, locations.environ):
        raise RefusedError(f"{locations.root} is no project. Run this in a repository, or use --user for them all.")
    files = local_settings(locations, target)
    if reason := _obstacle_to_local(locations, files):
        if url is not None or target.user is None:
            raise RefusedError(
                f"{reason}, and {target.name} has no other settings for one repository. No file was changed. "
                "Install without --local, and leave the change uncommitted."
            )
        users = user_settings(locations, target)
        scope = "user" if users.scope in ("user", "project") else "local"
        repositories = list(dict.fromkeys([*users.repositories, main_root(locations)]))
        result = _install_in_user_settings(locations, users, launcher, scope, repositories, dry_run=dry_run)
        note = f"{reason}, so this repository is named in your own settings instead."
        return result._replace(notes=[note, *result.notes])
    changes = Changes(locations)
    if excludes := Excludes.of(files.root, target.name):  # First, so that git never sees the files.
        excludes.hide([])
        stripped, is_first = excludes.text, not excludes.is_edited
        excludes.text = excludes.opened
        excludes.hide(files.all)
        changes.adding(excludes, stripped, is_first=is_first)
    _add_for_root(changes, files, launcher, "local", url)
    steps = _user_steps(target, "this repository") if target.local_servers_key else target.next_steps
    return InstallResult(changes.apply(dry_run=dry_run), launcher, [], steps)


def _obstacle_to_local(locations: Locations, files: ClientSettings) -> str:
    """Return why a private installation cannot go into the files from `local_settings`, or an empty string."""
    target = files.target
    shared = files.shared_with_project
    if taken := [file.path for file in files.all if not can_hide(file, is_shared=file in shared)]:
        return f"A change to {' and '.join(taken)} would show in git"
    if holds_local(files):
        return ""
    if files.scope:
        return f"The project's own installation is in {' and '.join(file.path for file in shared)}"
    if target.local_server_is_fallback and os.path.exists(os.path.join(files.root, target.server_file)):
        return f"{target.name} does not read {target.local_server_file} beside {target.server_file}"
    return _skipped_in_worktree(locations, target)


def _skipped_in_worktree(locations: Locations, target: InstallTarget) -> str:
    """Return a statement that the client would not run hooks from this root, or an empty string if it would."""
    if target.runs_worktree_hooks or main_root(locations) == locations.root:
        return ""
    return f"{target.name} does not run a worktree's own {target.hooks_file}"


def _install_in_user_settings(
    locations: Locations,
    files: ClientSettings,
    launcher: list[str],
    scope: str,
    repositories: list[str],
    *,
    dry_run: bool,
) -> InstallResult:
    if os.path.dirname(launcher[0]) and not os.path.isabs(launcher[0]):
        raise UsageError(f"{launcher[0]} is relative, and your own settings apply in every folder. Give its full path.")
    changes = Changes(locations)
    _add(changes, files, launcher, _scope_options(scope, repositories))
    steps = _user_steps(files.target, "any repository" if scope == "user" else "this repository")
    notes = []
    if not files.target.mixes_transports:
        notes.append(f"{files.target.name} will now not start in a repository that was installed with --url.")
    return InstallResult(changes.apply(dry_run=dry_run), launcher, notes, steps)


def _user_steps(target: InstallTarget, where: str) -> tuple[str, ...]:
    return f"Start {target.name} anew, in {where}.", *(target.user.next_steps if target.user else ())


def _scope_options(scope: str, repositories: list[str]) -> list[str]:
    """Return the options by which the server and the hooks know where to act."""
    named = [word for root in repositories for word in ("--repository", root)]
    return [] if scope == "project" else ["--scope", scope, *named]


def _root_option(root: str) -> list[str]:
    """Return `--root` for a folder inside a larger repository, which would otherwise be taken for that repository."""
    return [] if find_root(root) == root else ["--root", root]


def _add_for_root(changes: Changes, files: ClientSettings, launcher: list[str], scope: str, url: str | None) -> None:
    _add(changes, files, launcher, _scope_options(scope, []), root=_root_option(files.root), url=url)


def _add(
    changes: Changes,
    files: ClientSettings,
    launcher: list[str],
    options: list[str],
    *,
    root: list[str] | None = None,
    url: str | None = None,
) -> None:
    """Put our entries into `files`, with `options` for both the server and the hooks."""
    target = files.target
    firsts = [file.text == text for file, text in zip(files.all, files.texts_once_stripped(), strict=True)]
    server_root = ["--root", target.root_variable] if target.root_variable else root or []
    client = [] if target.name == "claude" else ["--client", target.name]
    remote = ["--url", url] if url else []
    files.add(launcher, [*server_root, *options], [*remote, *client, *(root or []), *options], url)
    for file, stripped, is_first in zip(files.all, files.texts_once_stripped(), firsts, strict=True):
        changes.adding(file, stripped, is_first=is_first)


def _strip_project(files: ClientSettings) -> list[str]:
    """Remove a project's entries, but for a server that another client's hooks still rely on. Returns any notes."""
    target = files.target
    held = files.server.text
    files.strip()
    for other in TARGETS.values():
        shares_server = other.name != target.name and other.server_file == target.server_file
        if shares_server and ClientSettings(files.root, other).our_hooks:
            files.server.text = held
            return [f"The server stays in {target.server_file}, since {other.name} uses it too."]
    return []


def _remove_local(changes: Changes, files: ClientSettings) -> None:
    """Remove a private installation from the repository's files, and its block from git's exclude file."""
    if holds_local(files):
        # A pull overwrites an excluded file without asking, and it is then the team's.
        tracked = {file: file.text for file in files.all if is_tracked(file)}
        files.strip()
        for file, text in tracked.items():
            file.text = text
    changes.removing(files.all)
    if excludes := Excludes.of(files.root, files.target.name):
        excludes.hide([])
        changes.removing([excludes])


def _narrow(changes: Changes, files: ClientSettings, scope: str, repositories: list[str]) -> None:
    """Make the entries in the user's settings apply to less, or remove them if that is nothing."""
    if scope == "local" and not repositories:
        files.strip()
        changes.removing(files.all)
    else:
        _add(changes, files, files.launcher or files.our_hooks[0].launcher, _scope_options(scope, repositories))
