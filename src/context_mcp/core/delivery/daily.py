"""The daily budget of a token's account. It is settled in the transaction that records a reply."""

import time
from _thread import RLock

from context_mcp.base.caller import Caller
from context_mcp.store import daily_usage
from context_mcp.store.database import Connection
from context_mcp.tokens.counter import MINIMUM_TOKENS


class LastKnown:
    """What each account has used today, as far as this process knows. It stands in while the store is down."""

    def __init__(self) -> None:
        self.lock = RLock()  # Held from `used` to `note`, or calls side by side would each spend what is left.
        self._used: dict[str, tuple[int, int]] = {}

    def used(self, caller: Caller) -> int:
        day, tokens = self._used.get(caller.account, (0, 0))
        return tokens if day == daily_usage.day_of(time.time()) else 0

    def note(self, caller: Caller, used: int) -> None:
        if caller.daily_tokens:
            with self.lock:  # The store's figure lags while a long spool is being written.
                self._used[caller.account] = daily_usage.day_of(time.time()), max(used, self.used(caller))

    def refund(self, caller: Caller, tokens: int) -> None:
        if caller.daily_tokens:
            with self.lock:
                self._used[caller.account] = daily_usage.day_of(time.time()), max(0, self.used(caller) - tokens)


def used(connection: Connection, caller: Caller) -> int:
    return daily_usage.used_today(connection, caller.account) if caller.daily_tokens else 0


def terms(caller: Caller, used: int, budget: int) -> tuple[int, str]:
    """The most that a reply may cost, and why it is refused, if it is."""
    if not caller.daily_tokens:
        return budget, ""
    left = caller.daily_tokens - used
    if left < MINIMUM_TOKENS:
        return budget, f"Refused: your daily budget of {caller.daily_tokens:,} tokens is spent. It renews at 00:00 UTC."
    return min(budget, left), ""


def charge(connection: Connection, caller: Caller, tokens: int) -> None:
    if caller.daily_tokens and tokens:
        daily_usage.charge(connection, caller.account, tokens)
