"""Decide whether a command from the repository's settings runs nothing but the user's own context-mcp.

Anyone who can commit can write those settings, and a program's name proves nothing.
"""

import os
import sys
import sysconfig

from context_mcp.base.files import inside
from context_mcp.base.locations import Locations, checkout_of
from context_mcp.base.programs import find_program
from context_mcp.features.probe.commands import Command

_NAME = "context-mcp"
# None of these opens a port or contacts a host.
_PLAIN_OPTIONS = {"--root", "--client", "--scope", "--repository", "--agent", "--tools", "--watch", "--no-watch"}


def is_in_repository(path: str, here: Locations) -> bool:
    """Whether a file may have come with the repository. A relative `path` starts from the root."""
    path = os.path.abspath(os.path.join(here.root, os.path.expanduser(path)))
    tops = {checkout_of(root) or root for root in (here.root, here.main_root)}
    return any(path.startswith(os.path.join(top, "")) or inside(top, path) is not None for top in tops)


def why_not_ours(command: Command, program: str, here: Locations) -> str:
    """Return what the command does beyond starting our program, or "". `program` is the file that it runs."""
    if not _is_our_launcher(program, command.launcher[1:], here):
        return "is not the context-mcp that you are running, nor the one on your PATH"
    if not command.arguments:
        return "neither serves nor answers a hook"
    for word in command.split_arguments():
        if word.startswith("-") and word not in _PLAIN_OPTIONS:
            return f"has the option {word}"
    for name in command.assigned:
        if not name.startswith("CONTEXT_MCP_"):  # Such as PYTHONPATH, by which our program would run the repository's.
            return f"sets {name}"
    return ""


def _is_our_launcher(program: str, further: list[str], here: Locations) -> bool:
    if further:
        # Without -P, Python imports from the repository. A link to Python is no proof: its folder chooses the packages.
        return further == ["-P", "-m", "context_mcp"] and program == os.path.abspath(sys.executable)
    ours = [find_program(_NAME, path=sysconfig.get_path("scripts"))]
    on_path = find_program(_NAME, path=here.environ.get("PATH", ""))
    if on_path and not is_in_repository(os.path.abspath(on_path), here):
        ours.append(on_path)
    return os.path.realpath(program) in map(os.path.realpath, filter(None, ours))
