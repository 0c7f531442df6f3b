"""Start one of our own modules as a process that can outlive this one, as work that a hook begins must."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen


def start_module(module: str, *arguments: str, folder: str, with_stdin: bool = False) -> "Popen[bytes]":
    """Start `python -m module` in `folder`, away from the terminal and its Ctrl-C. Raises OSError.

    `with_stdin` gives it a pipe to read from.
    """
    import subprocess  # Most hooks start nothing. See `hooks/__init__.py`.

    flags = 0
    if sys.platform == "win32":  # With no console at all, each git that it ran would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        cwd=folder,
        stdin=subprocess.PIPE if with_stdin else subprocess.DEVNULL,
        # A client waits until the hook's own output is closed, so the process must not inherit it.
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
