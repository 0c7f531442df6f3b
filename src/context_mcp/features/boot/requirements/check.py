"""Find which of the commands, variables and MCP servers that manifests require are missing."""

import os
from collections import defaultdict
from collections.abc import Iterable
from shutil import which

from context_mcp.base.caller import Caller
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.requirements.probes import ProbeResult, probe
from context_mcp.features.boot.requirements.servers import Declared, Server, declared_servers
from context_mcp.tree import conventions
from context_mcp.tree.requirements import Requirement, unpack
from context_mcp.tree.snapshot import Tree

_ROOT = "the root"
_MOST_NAMED = 3
_MOST_UNCHECKED = 6
_SHELL_WORDS = ("source", "cd", "export", "shell", "none", "null", "nothing", "network", "internet")

Wanted = dict[Requirement, list[str]]  # Each requirement, and who requires it.


def missing_requirements(workspace: Workspace, caller: Caller, tree: Tree) -> list[str]:
    """Return lines for the boot bundle: what is missing, the most widely needed first, then what was not checked."""
    return _check(workspace, caller, tree, _wanted(tree, _manifests(tree)))


def missing_for(workspace: Workspace, caller: Caller, tree: Tree, manifest: str) -> list[str]:
    """Return such lines for the one manifest at the path `manifest`."""
    return _check(workspace, caller, tree, {requirement: [] for requirement in _wanted(tree, {manifest: ""})})


def servers_to_probe(tree: Tree) -> list[Server]:
    """Return the servers that a probe may start, for `trust` to approve.

    They are those that any document requires, since `open_manifest` can be given any document.
    """
    wanted = _wanted(tree, {path: "" for path, entry in tree.files.items() if entry.requires and not entry.private})
    servers = _servers(wanted, _declared(tree, wanted)).values()
    return [server for server in servers if not server.is_ours and not server.unchecked]


def _manifests(tree: Tree) -> dict[str, str]:
    """Return the path of each manifest that requires anything, with the name to report it by."""
    named = {}
    for path in sorted(path for path, entry in tree.files.items() if entry.requires and not entry.private):
        owner = tree.experts.owner(path)
        if owner and owner.manifest == path:
            named[path] = owner.name
        elif path.lower() in conventions.ENTRY_FILES:
            named[path] = _ROOT
    return named


def _wanted(tree: Tree, manifests: dict[str, str]) -> Wanted:
    """Return what these manifests require from outside the tree, and the names of those that require each thing."""
    wanted: Wanted = defaultdict(list)
    for path, name in manifests.items():
        for requirement in unpack(tree.files[path].requires if path in tree.files else ""):
            if not _is_in_tree(tree, conventions.folder_of(path), requirement) and name not in wanted[requirement]:
                wanted[requirement].append(name)
    return wanted


def _is_in_tree(tree: Tree, folder: str, requirement: Requirement) -> bool:
    """Whether the tree meets a requirement itself, with another skill, a document or a script."""
    kind, name = requirement
    if kind == "word" and (name in _SHELL_WORDS or tree.experts.named(name) or conventions.is_document(name)):
        return True
    if kind == "word" or (kind == "command" and "/" in name):
        bases = (folder, conventions.folder_of(folder), "")
        paths = [os.path.normpath(os.path.join(base, name)).replace(os.sep, "/") for base in bases]
        return any(path in tree.listing.files or f"{path}.md" in tree.files for path in paths)
    return False


def _declared(tree: Tree, wanted: Wanted) -> Declared | None:
    """Read the project's declared servers, unless no requirement could be a server."""
    if not any(requirement.kind in ("server", "word") for requirement in wanted):
        return None
    return declared_servers(tree.root)


def _servers(wanted: Wanted, declared: Declared | None) -> dict[str, Server]:
    """Return the declared servers that are required, by name."""
    names = (requirement.name for requirement in wanted if requirement.kind in ("server", "word"))
    return {name: declared.servers[name] for name in names if name in declared.servers} if declared else {}


def _check(workspace: Workspace, caller: Caller, tree: Tree, wanted: Wanted) -> list[str]:
    """Return a line for each missing requirement, and one for each reason why some were not checked."""
    if not wanted:
        return []
    if caller.remote:  # It works on another machine, and must learn nothing about this one.
        names = [requirement.name for requirement in wanted]
        return [f"Not checked for a remote caller: {_first_few(names, _MOST_UNCHECKED)}."]
    declared = _declared(tree, wanted)
    results: dict[str, ProbeResult] = {}
    if servers := _servers(wanted, declared):
        results = probe(workspace, tree.root, servers.values())
    lines = []
    unchecked: dict[str, list[str]] = defaultdict(list)
    for requirement in _by_importance(wanted):
        kind, name = requirement
        problem = ""
        if kind in ("server", "word") and name in results:
            result = results[name]
            if not result.checked:
                unchecked[result.problem].append(name)
            elif result.problem:
                problem = f"MCP server {name} {result.problem}"
        elif kind == "server":
            reason = "not declared in this project"
            if declared and declared.unreadable:
                reason = f"{declared.unreadable[0]} cannot be read"
            unchecked[reason].append(name)
        else:
            problem = _absence(kind, name, tree.root, workspace.locations.environ)
        if problem:
            users = wanted[requirement]
            whose = f" (for {_first_few(users, _MOST_NAMED)})" if users else ""
            lines.append(f"Missing: {problem}{whose}.")
    for reason, names in unchecked.items():
        noun = "MCP servers" if len(names) > 1 else "MCP server"
        lines.append(f"Not checked: {noun} {_first_few(names, _MOST_UNCHECKED)} ({reason}).")
    return lines


def _by_importance(wanted: Wanted) -> list[Requirement]:
    """Return the root's requirements first, and otherwise those that the most manifests share."""
    return sorted(wanted, key=lambda item: (_ROOT not in wanted[item], -len(wanted[item]), item))


def _absence(kind: str, name: str, root: str, environ: dict[str, str]) -> str:
    """Return the words for a missing variable or command, or an empty string if it is present."""
    if kind == "variable":
        key = name.upper() if os.name == "nt" else name
        return "" if environ.get(key) else f"variable {name}"
    options = (os.path.join(root, option) if "/" in option else option for option in name.split(" or "))
    if any(which(option, path=environ.get("PATH")) for option in options):
        return ""
    return f"command {name}" if kind == "command" else f"command or skill {name}"


def _first_few(names: Iterable[str], most: int) -> str:
    """Join the first `most` names, and count the rest."""
    listed = list(names)
    text = ", ".join(listed[:most])
    if len(listed) > most:
        text += f" and {len(listed) - most} more"
    return text
