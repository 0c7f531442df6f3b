"""Stop waiting for work that a reply can do without."""

import threading
from collections.abc import Callable
from typing import TypeVar

from context_mcp.base.errors import ContextError

T = TypeVar("T")


class OutOfTimeError(ContextError):
    """The work took longer than it was allowed."""


def finish_within(seconds: float, work: Callable[[], T]) -> T:
    """Return what `work` returns, or raise what it raises. After `seconds`, raise OutOfTimeError instead.

    The work is left to end by itself, in a thread that does not keep the process alive.
    """
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=run, name="deadline", daemon=True)
    thread.start()
    thread.join(seconds)
    if failures:
        raise failures[0]
    if not results:
        raise OutOfTimeError(f"It took over {seconds:g} s.")
    return results[0]
