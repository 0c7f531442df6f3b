"""The device check: which of the commands, variables and servers that manifests require are not there."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.core.workspace import Workspace
from context_mcp.tree import conventions
from context_mcp.tree.requirements import Requirement, unpack
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.features.boot.requirements.servers import Declared, Server

_ROOT = "the root"
_MOST_NAMED = 3
_MOST_UNCHECKED = 6
_SHELL_WORDS = ("source", "cd", "export", "shell", "none", "null", "nothing", "network", "internet")

Wanted = dict[Requirement, list[str]]  # Each device, and who requires it.


def missing_devices(workspace: Workspace, caller: Caller, tree: Tree) -> list[str]:
    """Short lines for the boot bundle: what is missing, the most widely needed first, then what was not checked."""
    return _check(workspace, caller, tree, _wanted(tree, _manifests(tree)))


def missing_for(workspace: Workspace, caller: Caller, tree: Tree, manifest: str) -> list[str]:
    return _check(workspace, caller, tree, {device: [] for device in _wanted(tree, {manifest: ""})})


def servers_to_probe(tree: Tree) -> "list[Server]":
    """Those that some document requires: `open_manifest` can be given any of them."""
    wanted = _wanted(tree, {path: "" for path, entry in tree.files.items() if entry.requires and not entry.private})
    servers = _servers(wanted, _declared(tree, wanted)).values()
    return [server for server in servers if not server.is_ours and not server.unchecked]


def _manifests(tree: Tree) -> dict[str, str]:
    """The manifests that require anything, each with the name to report it by."""
    named = {}
    for path in sorted(path for path, entry in tree.files.items() if entry.requires and not entry.private):
        owner = tree.experts.owner(path)
        if owner and owner.manifest == path:
            named[path] = owner.name
        elif path.lower() in conventions.ENTRY_FILES:
            named[path] = _ROOT
    return named


def _wanted(tree: Tree, manifests: dict[str, str]) -> Wanted:
    wanted: Wanted = defaultdict(list)
    for path, name in manifests.items():
        for device in unpack(tree.files[path].requires if path in tree.files else ""):
            if not _is_in_tree(tree, conventions.folder_of(path), device) and name not in wanted[device]:
                wanted[device].append(name)
    return wanted


def _is_in_tree(tree: Tree, folder: str, device: Requirement) -> bool:
    """A bare word may name another skill or a document, and a command may be one of the repository's scripts."""
    kind, name = device
    if kind == "word" and (name in _SHELL_WORDS or tree.experts.named(name) or conventions.is_document(name)):
        return True
    if kind == "word" or (kind == "command" and "/" in name):
        bases = (folder, conventions.folder_of(folder), "")
        paths = [os.path.normpath(os.path.join(base, name)).replace(os.sep, "/") for base in bases]
        return any(path in tree.listing.files or f"{path}.md" in tree.files for path in paths)
    return False


def _declared(tree: Tree, wanted: Wanted) -> "Declared | None":
    if not any(device.kind in ("server", "word") for device in wanted):
        return None
    from context_mcp.features.boot.requirements.servers import declared_servers

    return declared_servers(tree.root)


def _servers(wanted: Wanted, declared: "Declared | None") -> "dict[str, Server]":
    names = (device.name for device in wanted if device.kind in ("server", "word"))
    return {name: declared.servers[name] for name in names if name in declared.servers} if declared else {}


def _check(workspace: Workspace, caller: Caller, tree: Tree, wanted: Wanted) -> list[str]:
    if not wanted:
        return []
    if caller.remote:  # This machine is not the one that it works on, and is none of its business.
        return [f"Not checked for a remote caller: {_some((one.name for one in wanted), _MOST_UNCHECKED)}."]
    declared, outcomes = _declared(tree, wanted), {}
    if servers := _servers(wanted, declared):
        from context_mcp.features.boot.requirements.probes import probe

        outcomes = probe(workspace, tree.root, servers.values())
    lines = []
    unchecked: dict[str, list[str]] = defaultdict(list)
    for (kind, name), users in sorted(wanted.items(), key=lambda pair: (_ROOT not in pair[1], -len(pair[1]), pair[0])):
        problem = ""
        if kind in ("server", "word") and (outcome := outcomes.get(name)):
            if not outcome.checked:
                unchecked[outcome.problem].append(name)
            elif outcome.problem:
                problem = f"MCP server {name} {outcome.problem}"
        elif kind == "server":
            unread = declared.unreadable if declared else []
            unchecked[f"{unread[0]} cannot be read" if unread else "not declared in this project"].append(name)
        else:
            problem = _absence(kind, name, tree.root, workspace.locations.environ)
        if problem:
            lines.append(f"Missing: {problem}{f' (for {_some(users, _MOST_NAMED)})' * bool(users)}.")
    return lines + [
        f"Not checked: MCP server{'s' * (len(names) > 1)} {_some(names, _MOST_UNCHECKED)} ({reason})."
        for reason, names in unchecked.items()
    ]


def _absence(kind: str, name: str, root: str, environ: dict[str, str]) -> str:
    if kind == "variable":
        return "" if environ.get(name.upper() if os.name == "nt" else name) else f"variable {name}"
    from shutil import which

    options = (os.path.join(root, one) if "/" in one else one for one in name.split(" or "))
    if any(which(option, path=environ.get("PATH")) for option in options):
        return ""
    return f"command {name}" if kind == "command" else f"command or skill {name}"


def _some(names: Iterable[str], most: int) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + f" and {len(listed) - most} more" * (len(listed) > most)
