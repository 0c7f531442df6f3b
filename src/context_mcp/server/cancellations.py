"""Notice the calls that a client gives up on, and undo what the ledger recorded for their replies.

A call runs in a thread, which cannot be stopped and may already have recorded its reply. A client gives up in one of
three ways: it sends `notifications/cancelled`, closes stdin, or closes the HTTP connection.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import anyio.to_thread
from starlette.requests import Request

from context_mcp.base.caller import Cancellation

T = TypeVar("T")

# A notice and a reply can cross, and the client then drops the reply. Much later, it is about a reply that was read.
_CROSSING_SECONDS = 5.0
_MOST_FINISHED = 1000


class CallId(NamedTuple):
    """Identifies a request, so that a notice of cancellation can find it."""

    account: str  # Empty over stdio, and without authentication.
    request: str

    @classmethod
    def of(cls, account: str, request_id: object) -> "CallId":
        """Build an id from a request's. It is text, as some clients quote numbers, and is cut short for keeping."""
        return cls(account, str(request_id)[:200])


class Cancellations:
    """Tracks a server's running and recent calls. Only `take_back_cancelled` may be used outside the event loop."""

    def __init__(self) -> None:
        self._running: dict[Cancellation, CallId | None] = {}
        self._finished: deque[tuple[float, CallId, Cancellation]] = deque(maxlen=_MOST_FINISHED)
        self._to_take_back: deque[Cancellation] = deque()
        self._take_back_lock = threading.Lock()

    async def run(
        self,
        work: Callable[[], T],
        cancellation: Cancellation,
        request: Request | None,
        call_id: CallId | None = None,
        limiter: anyio.CapacityLimiter | None = None,
    ) -> T:
        """Run `work` in a thread, and set `cancellation` if the client gives up. `request` is None over stdio."""

        def take_back_then_work() -> T:
            # This may be the retry of a cancelled call, which must not find its text "already sent".
            self.take_back_cancelled()
            return work()

        self._running[cancellation] = call_id
        watching = None
        if request is not None:
            watching = asyncio.create_task(self._cancel_on_disconnect(request, cancellation))
        try:
            # Abandoned, so that a call waiting for the index does not keep the process after stdin closes.
            return await anyio.to_thread.run_sync(take_back_then_work, abandon_on_cancel=True, limiter=limiter)
        except asyncio.CancelledError:
            self._cancel(cancellation, refund=True)
            raise
        finally:
            if watching is not None:
                watching.cancel()
            del self._running[cancellation]
            if call_id is not None:
                self._finished.append((time.monotonic(), call_id, cancellation))

    def notice(self, call_id: CallId, *, refund: bool) -> None:
        """Act on `notifications/cancelled`. Without `refund` the reply is sent and charged, but not remembered."""
        since = time.monotonic() - _CROSSING_SECONDS
        running = [cancellation for cancellation, known in self._running.items() if known == call_id]
        finished = [cancellation for at, known, cancellation in self._finished if known == call_id and at > since]
        for cancellation in running or finished[-1:]:
            self._cancel(cancellation, refund=refund)

    def take_back_cancelled(self) -> None:
        """Take back what cancelled calls have recorded. It waits for the store, so it belongs in a thread."""
        with self._take_back_lock:
            while self._to_take_back:
                self._to_take_back.popleft().take_back()

    def _cancel(self, cancellation: Cancellation, *, refund: bool) -> None:
        cancellation.cancel(refund=refund)
        self._to_take_back.append(cancellation)
        asyncio.get_running_loop().run_in_executor(None, self.take_back_cancelled)

    async def _cancel_on_disconnect(self, request: Request, cancellation: Cancellation) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._cancel(cancellation, refund=True)
