"""Hand indexing to a process that outlives this one. A hook ends within seconds, and its threads end with it."""

import marshal
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import astuple

from context_mcp.tree.listing import Scope


def index_in_another_process(root: str, scope: Scope, folder: str, wait_seconds: float) -> None:
    """Start bringing the index in `folder` up to date, and wait up to `wait_seconds` for that to end."""
    with suppress(OSError):  # The caller then does what it can by itself.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "context_mcp.tree.indexer"],
            cwd=os.path.dirname(folder),
            stdin=subprocess.PIPE,
            # A client waits until the hook's own output is closed, so the process must not inherit it.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        job = marshal.dumps((root, astuple(scope), folder))
        waiting = threading.Thread(target=process.communicate, args=(job,), daemon=True)
        waiting.start()
        waiting.join(max(wait_seconds, 0.1))
