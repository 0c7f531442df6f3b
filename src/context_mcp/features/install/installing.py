"""Install and uninstall. The changes to every file are worked out before the first is written.

Removing our entries cannot tell which empty containers and which spacing were there before them. So the first install
keeps a receipt for each file: the lines in which the original differs from what uninstalling would leave. Receipts are
private to the user, outside the repository.
"""

import difflib
import json
import os
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.clients import CLIENTS, InstallTarget
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations, find_root, upward
from context_mcp.base.urls import TOKEN_VARIABLE, server_url
from context_mcp.features.install import entries
from context_mcp.features.install.launcher import choose_launcher
from context_mcp.features.install.settings import Settings

TARGETS = {name: client.install for name, client in CLIENTS.items()}


class SettingsChange(NamedTuple):
    """What happens to one settings file."""

    path: str
    action: str  # create, update, remove or keep
    diff: str


class InstallResult(NamedTuple):
    """The change to each file, the command that starts context-mcp, and any notes for the user."""

    changes: list[SettingsChange]
    command: list[str]
    notes: list[str]


class ClientSettings:
    """A client's settings: `server` and `hooks`, which may be the same file, and `all` without repeats."""

    def __init__(self, root: str, target: InstallTarget) -> None:
        self.target = target
        self.all = [Settings(root, path) for path in dict.fromkeys((target.server_file, target.hooks_file))]
        self.server = self.all[0]
        self.hooks = self.all[-1]

    @property
    def launcher(self) -> list[str]:
        """The words by which the installed server's entry starts context-mcp."""
        return entries.server_launcher(entries.server_entry(self.server, self.target))

    @property
    def hook_mark(self) -> list[str]:
        """The words by which the installed hooks are recognised. See `entries.hook_mark`."""
        return entries.hook_mark(entries.server_entry(self.server, self.target))

    def strip(self) -> None:
        """Remove all our entries from the texts."""
        entries.remove_hooks(self.hooks, self.target, self.hook_mark)
        entries.disallow_tools(self.hooks, self.target, entries.server_name(self.server, self.target))
        entries.remove_server(self.server, self.target)

    def texts_once_stripped(self) -> list[str]:
        """Return what `strip` would leave of each file, without changing any."""
        held = [settings.text for settings in self.all]
        self.strip()
        stripped = [settings.text for settings in self.all]
        for settings, text in zip(self.all, held, strict=True):
            settings.text = text
        return stripped


def target_named(name: str) -> InstallTarget:
    """Return the install target of the client called `name`. Raises UsageError if there is no such client."""
    if name.lower() not in TARGETS:
        raise UsageError(f"There is no client {name!r}. The clients are {', '.join(TARGETS)}.")
    return TARGETS[name.lower()]


def install(
    locations: Locations,
    target: InstallTarget,
    *,
    command: str | None = None,
    url: str | None = None,
    dry_run: bool = False,
) -> InstallResult:
    """Add our server and hooks to a client's settings, or bring them up to date, and return what changed.

    `command` replaces the words that start context-mcp. `url` names a team's server to use in place of a local one.
    With `dry_run`, nothing is written. Raises RefusedError if a file cannot be parsed or written.
    """
    files = ClientSettings(locations.root, target)
    launcher, notes = choose_launcher(locations, command)
    first_installs = [
        settings.text == text for settings, text in zip(files.all, files.texts_once_stripped(), strict=True)
    ]
    # A folder inside a larger repository would be taken for that repository.
    root = [] if find_root(locations.root) == locations.root else ["--root", locations.root]
    server_root = ["--root", target.root_variable] if target.root_variable else root
    client = [] if target.name == "claude" else ["--client", target.name]
    known = files.hook_mark
    remote = []
    if url is None:
        entries.add_server(files.server, target, launcher, server_root)
    else:
        address = server_url(url, locations.environ).geturl()
        remote = ["--url", address]
        entries.add_remote_server(files.server, target, address)
        notes.append(f"Start the client with your token in {TOKEN_VARIABLE}. It is written to no file.")
    entries.add_hooks(files.hooks, target, known, launcher, [*remote, *client, *root])
    entries.allow_tools(files.hooks, target, entries.server_name(files.server, target))
    if local := [word for word in (launcher[0], *root) if os.path.isabs(word)]:
        advice = "from a root with .git or .context-mcp" if root else "such as context-mcp"
        notes.append(
            f"{' and '.join(local)} may exist only on this machine. Before you commit "
            f"{' and '.join(settings.path for settings in files.all)}, install again with a --command that everyone has"
            f", {advice}."
        )
    changes = _apply(locations.root, files.all, removed=[], dry_run=dry_run)
    for settings, is_first, stripped in zip(files.all, first_installs, files.texts_once_stripped(), strict=True):
        if is_first and not dry_run:
            _drop_receipt(locations, settings.path)
            if settings.file.exists:
                _keep_receipt(locations, settings.path, settings.opened, stripped)
    return InstallResult(changes, launcher, notes)


def uninstall(locations: Locations, target: InstallTarget, *, dry_run: bool = False) -> InstallResult:
    """Remove our entries, and any file that then holds nothing, and return what changed."""
    files = ClientSettings(locations.root, target)
    held = [settings.text for settings in files.all]
    launcher = files.launcher
    files.strip()
    removed = []
    for settings, text in zip(files.all, held, strict=True):
        if settings.text == text:
            settings.text = settings.opened
        elif (original := _text_from_receipt(locations, settings.path, settings.text)) is not None:
            settings.text = original
        elif settings.holds_nothing and not settings.is_linked:  # Removing it would cut the link.
            settings.text = ""
            removed.append(settings)
    changes = _apply(locations.root, files.all, removed, dry_run=dry_run)
    if not dry_run:
        for settings in files.all:
            _drop_receipt(locations, settings.path)
    return InstallResult(changes, launcher, [])


def _apply(root: str, files: list[Settings], removed: list[Settings], *, dry_run: bool) -> list[SettingsChange]:
    """Check that every changed file can be written, then save or remove each. Returns the changes."""
    changes = []
    for settings in files:
        file = settings.edited_file()
        if settings in removed:
            action = "remove"
        elif not file.changed:
            action = "keep"
        else:
            action = "update" if file.exists else "create"
        changes.append(SettingsChange(settings.path, action, file.diff()))
        if action != "keep":
            _require_writable(root, file.path)
    if dry_run:
        return changes
    for settings in files:
        if settings in removed:
            _remove(root, settings.path)
        else:
            settings.file.save()
    return changes


def _require_writable(root: str, path: str) -> None:
    absolute = os.path.join(root, path)
    folder = next(folder for folder in upward(os.path.dirname(absolute)) if os.path.exists(folder))
    if not os.access(folder, os.W_OK) or (os.path.exists(absolute) and not os.access(absolute, os.W_OK)):
        raise RefusedError(f"{path} cannot be written. No file was changed. Check its permissions and its folder's.")


def _remove(root: str, path: str) -> None:
    """Delete a file, and the folders above it that are left empty."""
    try:
        os.unlink(os.path.join(root, path))
    except OSError as error:
        raise RefusedError(f"{path} cannot be removed: {error.strerror}.") from None
    with suppress(OSError):  # A folder that holds anything else stays.
        while path := os.path.dirname(path):
            os.rmdir(os.path.join(root, path))


def _keep_receipt(locations: Locations, path: str, original: str, stripped: str) -> None:
    """Record how to get the `original` text back from `stripped`, which is what uninstalling would leave."""
    before = original.splitlines(keepends=True)
    after = stripped.splitlines(keepends=True)
    differences = difflib.SequenceMatcher(None, after, before).get_opcodes()
    edits = [(start, end, before[first:last]) for action, start, end, first, last in differences if action != "equal"]
    with suppress(OSError):  # Uninstalling is correct without one.
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)  # The store will be kept here too.
        write_atomically(_receipt_path(locations, path), json.dumps({"of": digest(stripped), "edits": edits}).encode())


def _text_from_receipt(locations: Locations, path: str, stripped: str) -> str | None:
    """Return the text from before installing, or None if there is no receipt or the user has since edited it."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(_receipt_path(locations, path), "rb") as file:
        receipt = json.load(file)
        lines = stripped.splitlines(keepends=True)
        if receipt["of"] == digest(stripped):
            for start, end, original in reversed(receipt["edits"]):
                lines[start:end] = original
            return "".join(lines)
    return None


def _drop_receipt(locations: Locations, path: str) -> None:
    with suppress(OSError):
        os.unlink(_receipt_path(locations, path))


def _receipt_path(locations: Locations, path: str) -> str:
    return os.path.join(locations.state_dir, "receipts", digest(os.path.join(locations.root, path)))
