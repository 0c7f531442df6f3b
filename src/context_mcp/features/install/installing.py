"""Install and uninstall. Every file is worked out before the first is written."""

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
    path: str
    action: str  # create, update, remove or keep
    diff: str


class InstallResult(NamedTuple):
    changes: list[SettingsChange]
    command: list[str]
    notes: list[str]


class Files:
    """A client's two files, which may be one."""

    def __init__(self, root: str, target: InstallTarget) -> None:
        self.target = target
        self.all = [Settings(root, path) for path in dict.fromkeys((target.server_file, target.hooks_file))]
        self.server, self.hooks = self.all[0], self.all[-1]

    @property
    def launcher(self) -> list[str]:
        return entries.server_launcher(entries.server_entry(self.server, self.target))

    @property
    def hook_mark(self) -> list[str]:
        return entries.hook_mark(entries.server_entry(self.server, self.target))

    def strip(self) -> None:
        entries.remove_hooks(self.hooks, self.target, self.hook_mark)
        entries.disallow_tools(self.hooks, self.target, entries.server_name(self.server, self.target))
        entries.remove_server(self.server, self.target)

    def texts_once_stripped(self) -> list[str]:
        held = [one.text for one in self.all]
        self.strip()
        stripped = [one.text for one in self.all]
        for one, text in zip(self.all, held, strict=True):
            one.text = text
        return stripped


def target_named(name: str) -> InstallTarget:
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
    files, (launcher, notes) = Files(locations.root, target), choose_launcher(locations, command)
    was_foreign = [one.text == text for one, text in zip(files.all, files.texts_once_stripped(), strict=True)]
    # A folder inside a larger repository would be taken for that repository.
    root = [] if find_root(locations.root) == locations.root else ["--root", locations.root]
    server_root = ["--root", target.root_variable] if target.root_variable else root
    client = [] if target.name == "claude" else ["--client", target.name]
    known, remote = files.hook_mark, []
    if url is None:
        entries.add_server(files.server, target, launcher, server_root)
    else:
        remote = ["--url", server_url(url, locations.environ).geturl()]
        entries.add_remote_server(files.server, target, remote[1])
        notes.append(f"Start the client with your token in {TOKEN_VARIABLE}. It is written to no file.")
    entries.add_hooks(files.hooks, target, known, launcher, [*remote, *client, *root])
    entries.allow_tools(files.hooks, target, entries.server_name(files.server, target))
    if local := [word for word in (launcher[0], *root) if os.path.isabs(word)]:
        notes.append(
            f"{' and '.join(local)} may exist only on this machine. Before you commit "
            f"{' and '.join(one.path for one in files.all)}, install again with a --command that everyone has"
            f"{', from a root with .git or .context-mcp' if root else ', such as context-mcp'}."
        )
    changes = _apply(locations.root, files.all, removed=[], dry_run=dry_run)
    for one, is_first, stripped in zip(files.all, was_foreign, files.texts_once_stripped(), strict=True):
        if is_first and not dry_run:
            drop_receipt(locations, one.path)
            if one.file.exists:
                keep_receipt(locations, one.path, one.opened, stripped)
    return InstallResult(changes, launcher, notes)


def uninstall(locations: Locations, target: InstallTarget, *, dry_run: bool = False) -> InstallResult:
    files = Files(locations.root, target)
    held, launcher = [one.text for one in files.all], files.launcher
    files.strip()
    removed = []
    for one, text in zip(files.all, held, strict=True):
        if one.text == text:
            one.text = one.opened
        elif (original := restored(locations, one.path, one.text)) is not None:
            one.text = original
        elif one.holds_nothing and not one.is_linked:  # Removing it would cut the link.
            one.text = ""
            removed.append(one)
    changes = _apply(locations.root, files.all, removed, dry_run=dry_run)
    for one in () if dry_run else files.all:
        drop_receipt(locations, one.path)
    return InstallResult(changes, launcher, [])


def _apply(root: str, files: list[Settings], removed: list[Settings], *, dry_run: bool) -> list[SettingsChange]:
    changes = []
    for one in files:
        file = one.edited_file()
        action = "remove" if one in removed else "keep" if not file.changed else "update" if file.exists else "create"
        changes.append(SettingsChange(one.path, action, file.diff()))
        if action != "keep":
            _require_writable(root, file.path)
    for one in () if dry_run else files:
        if one in removed:
            _remove(root, one.path)
        else:
            one.file.save()
    return changes


def _require_writable(root: str, path: str) -> None:
    absolute = os.path.join(root, path)
    folder = next(folder for folder in upward(os.path.dirname(absolute)) if os.path.exists(folder))
    if not os.access(folder, os.W_OK) or (os.path.exists(absolute) and not os.access(absolute, os.W_OK)):
        raise RefusedError(f"{path} cannot be written. No file was changed. Check its permissions and its folder's.")


def _remove(root: str, path: str) -> None:
    try:
        os.unlink(os.path.join(root, path))
    except OSError as error:
        raise RefusedError(f"{path} cannot be removed: {error.strerror}.") from None
    with suppress(OSError):  # A folder that holds anything else stays.
        while path := os.path.dirname(path):
            os.rmdir(os.path.join(root, path))


def keep_receipt(locations: Locations, path: str, original: str, stripped: str) -> None:
    """`stripped` is what uninstalling would leave of the file."""
    before, after = original.splitlines(keepends=True), stripped.splitlines(keepends=True)
    differences = difflib.SequenceMatcher(None, after, before).get_opcodes()
    edits = [(start, end, before[at:to]) for action, start, end, at, to in differences if action != "equal"]
    with suppress(OSError):  # Uninstalling is correct without one.
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)  # The store will be kept here too.
        write_atomically(_place(locations, path), json.dumps({"of": digest(stripped), "edits": edits}).encode())


def restored(locations: Locations, path: str, stripped: str) -> str | None:
    """The text before installing, if the file was there then and nothing else has changed since."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(_place(locations, path), "rb") as file:
        receipt, lines = json.load(file), stripped.splitlines(keepends=True)
        if receipt["of"] == digest(stripped):
            for start, end, original in reversed(receipt["edits"]):
                lines[start:end] = original
            return "".join(lines)
    return None


def drop_receipt(locations: Locations, path: str) -> None:
    with suppress(OSError):
        os.unlink(_place(locations, path))


def _place(locations: Locations, path: str) -> str:
    return os.path.join(locations.state_dir, "receipts", digest(os.path.join(locations.root, path)))
