"""The files that hold one installation: a project's, a repository's private ones, or the user's own."""

import os

from context_mcp.base.clients import CLIENTS, InstallTarget
from context_mcp.base.errors import RefusedError
from context_mcp.base.jsonc import Path
from context_mcp.base.locations import Locations, checkout_of
from context_mcp.features.install import entries
from context_mcp.features.install.plugin import PluginFile, script_text
from context_mcp.features.install.settings import EditedFile, Settings

TARGETS = {name: client.install for name, client in CLIENTS.items()}


class ClientSettings:
    """A client's settings: `server` and `hooks`, which may be the same file, any `plugin`, and `all` without repeats.

    They are the project's, unless other files are named. Those are from `root`, or absolute for the user's own.
    `within` leads to the part of the server's file that holds its table of servers.
    """

    def __init__(
        self, root: str, target: InstallTarget, server_file: str = "", hooks_file: str = "", within: Path = ()
    ) -> None:
        self.root = root
        self.target = target
        server_file = server_file or target.server_file
        hooks_file = hooks_file or target.hooks_file
        self.server = self.hooks = Settings(root, server_file, within)
        self.plugin = PluginFile(root, hooks_file) if target.plugin else None
        if not self.plugin and hooks_file != server_file:
            self.hooks = Settings(root, hooks_file)
        self.all: list[EditedFile] = list(dict.fromkeys((self.server, self.plugin or self.hooks)))

    @property
    def server_entry(self) -> entries.Entry:
        """Our server's entry, which is empty if there is none."""
        return entries.server_entry(self.server, self.target)

    @property
    def launcher(self) -> list[str]:
        """The words by which the installed server's entry starts context-mcp."""
        return entries.server_launcher(self.server_entry)

    @property
    def our_hooks(self) -> list[entries.Hook]:
        """Our hooks. A plugin counts as one for each event."""
        if self.plugin is None:
            return entries.our_hooks(self.hooks, self.target, entries.hook_mark(self.server_entry))
        words = self.plugin.command
        hooked = self.target.events or ["plugin"]
        return [entries.Hook(("hooks", event), {}, "", words) for event in hooked] if words else []

    @property
    def scope(self) -> str:
        """The scope that the installed commands name. It is empty if nothing is installed."""
        if not (self.our_hooks or self.server_entry):
            return ""
        return next(iter(self._option("--scope")), "project")

    @property
    def repositories(self) -> list[str]:
        """The repositories that `--local` has attached through these settings, which are then the user's."""
        return list(dict.fromkeys(self._option("--repository")))

    @property
    def is_outdated(self) -> bool:
        """Whether the entries lack a key, a hook or an approval that `install` now writes, or the plugin is old."""
        target = self.target
        entry = self.server_entry
        hooks = self.our_hooks
        rules = entries.permission_rules(target, entries.server_name(self.server, target))
        return bool(
            not entry
            or (not entries.server_url(entry) and entries.lacking(entry, target.server_keys))
            or entries.lacking(self.server.get((), dict), target.server_file_keys)
            or set(target.events) - {hook.event for hook in hooks}
            or any(rule not in self.hooks.get(target.allow_path, list) for rule in rules)
            or (self.plugin and self.plugin.text != script_text(target.plugin, self.plugin.command))
        )

    def _option(self, name: str) -> list[str]:
        """Return the values that the installed commands give to an option."""
        commands = [*(hook.words for hook in self.our_hooks), entries.server_command(self.server_entry)]
        return [value for words in commands for value in entries.option_values(words, name)]

    def add(self, launcher: list[str], server_options: list[str], hook_options: list[str], url: str | None) -> None:
        """Add our entries to the texts, or bring them up to date. With `url`, the server is a team's."""
        present = self.our_hooks
        if url is None:
            entries.add_server(self.server, self.target, launcher, server_options)
        else:
            entries.add_remote_server(self.server, self.target, url)
        entries.add_file_keys(self.server, self.target.server_file_keys)
        words = [*launcher, "hook", *hook_options]
        if self.plugin:
            self.plugin.fill(self.target.plugin, [*words, *(present[0].options if present else [])])
        else:
            entries.add_hooks(self.hooks, self.target, present, words)
        entries.allow_tools(self.hooks, self.target, entries.server_name(self.server, self.target))

    def strip(self) -> None:
        """Remove all our entries from the texts."""
        if self.plugin:
            self.plugin.clear()
        else:
            entries.remove_hooks(self.hooks, self.target, self.our_hooks)
        entries.disallow_tools(self.hooks, self.target, entries.server_name(self.server, self.target))
        entries.remove_server(self.server, self.target)

    def texts_once_stripped(self) -> list[str]:
        """Return what `strip` would leave of each file, without changing any."""
        held = [file.text for file in self.all]
        self.strip()
        stripped = [file.text for file in self.all]
        for file, text in zip(self.all, held, strict=True):
            file.text = text
        return stripped

    @property
    def shared_with_project(self) -> list[EditedFile]:
        """Those of the files that a project's installation uses too, for this client or another."""
        paths = {path for target in TARGETS.values() for path in (target.server_file, target.hooks_file)}
        return [file for file in self.all if file.path in paths]


def user_settings(locations: Locations, target: InstallTarget) -> ClientSettings:
    """Return the settings that apply in every folder. Raises RefusedError if the client has none."""
    if target.user is None:
        raise RefusedError(f"{target.name} has no settings of the user's. Run `context-mcp install {target.name}`.")
    paths = (target.user.path(locations.environ, file) for file in (target.user.server_file, target.user.hooks_file))
    return ClientSettings(locations.root, target, *paths)


def local_settings(locations: Locations, target: InstallTarget) -> ClientSettings:
    """Return the settings that can attach this repository for this user alone. Some may be the project's files."""
    if not (target.user and target.local_servers_key):
        return ClientSettings(locations.root, target, target.local_server_file, target.local_hooks_file)
    # Such a client takes all of a repository's worktrees for one project, and looks in the main one.
    root = main_root(locations)
    project = (checkout_of(root) or root).replace(os.sep, "/")
    server_file = target.user.path(locations.environ, target.user.server_file)
    return ClientSettings(root, target, server_file, target.local_hooks_file, (target.local_servers_key, project))


def main_root(locations: Locations) -> str:
    """Return the root's folder in the main checkout, or the root itself if there is none, as in a bare repository."""
    checkout = checkout_of(locations.main_root)
    own = checkout_of(locations.root)
    if checkout is None or own is None or not os.path.isdir(locations.main_root):
        return locations.root
    is_same_folder = os.path.relpath(locations.main_root, checkout) == os.path.relpath(locations.root, own)
    return locations.main_root if is_same_folder else locations.root
