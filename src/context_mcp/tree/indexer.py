"""The process that a hook leaves behind to index a tree. It reads its job from stdin, and ends when that is done."""

import marshal
import os
import sys
import threading
from contextlib import suppress

from filelock import FileLock, Timeout

from context_mcp.tree.listing import Scope
from context_mcp.tree.live import LiveTree

_LONGEST_SECONDS = 900  # What was committed by then is kept, and the next hook goes on from there.


def main() -> None:
    """Index the tree that `LiveTree` describes on stdin, unless another such process is already at work."""
    root, scope, folder = marshal.loads(sys.stdin.buffer.read())
    limit = threading.Timer(_LONGEST_SECONDS, os._exit, [1])
    limit.daemon = True
    limit.start()
    with suppress(Timeout), FileLock(f"{folder}.indexer.lock", timeout=0):  # One is enough, however many hooks ask.
        LiveTree(root, Scope(*scope), folder, None, lambda _done, _total: None).refresh()


if __name__ == "__main__":
    main()
