"""What the daily budget and the window's budget allow one reply, and the footer that says so.

The daily budget of a token's account. It is settled in the transaction that records a reply.
"""

import time
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.store import daily_usage
from context_mcp.store.database import Connection
from context_mcp.store.windows import Window
from context_mcp.tokens.counter import MINIMUM_TOKENS, TokenCounter

if TYPE_CHECKING:
    from context_mcp.config.schema import Budget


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


_SPENT_TOKENS = 600
_WARNING_SHARE = 0.8


class ReplyLimits(NamedTuple):
    budget: int
    limit: int  # The conversation's.
    used: int | None  # None where the conversation is unknown.
    note: str = ""
    refusal: str = ""
    served: int = 0  # To this account, by this process.

    def widest_footer(self, count: TokenCounter, trouble: str) -> str:
        """The same whatever the running total, so that a repeated call has the same room and covers the same text."""
        if self.used is None:
            return self._footer(self.budget, count, trouble) + " 999,999"
        return self._replace(used=max(self.used, 999_999))._footer(self.budget, count, trouble)

    def with_footer(self, body: str, count: TokenCounter, trouble: str) -> tuple[str, int]:
        """The footer states the count that it is part of. No token spans a line break and the bracket after it."""
        tokens = count(body)
        for _ in range(4):
            footer = self._footer(tokens, count, trouble)
            stated, tokens = tokens, count.together(body, footer)
            if stated == tokens:
                break
        return body + footer, tokens

    def _footer(self, tokens: int, count: TokenCounter, trouble: str) -> str:
        if self.used is None:
            return f"[{count.show(tokens)} tokens; {count.show(self.served + tokens)} in all{trouble}]"
        used = self.used + tokens
        note = self.note or ("; warning: budget nearly spent" if used >= _WARNING_SHARE * self.limit else "")
        return f"[{count.show(tokens)} tokens; {count.show(used)} of {self.limit:,} used{note}{trouble}]"


def limits_for(allowed: "Budget", window: Window, budget: int, push: str) -> ReplyLimits:
    limit, used = allowed.conversation, window.used
    if push == "binding":
        return ReplyLimits(budget, limit, used)
    if push:
        budget = min(budget, allowed.pushed - window.pushed)
    if allowed.on_exhausted == "refuse":
        if limit - used < MINIMUM_TOKENS:
            refusal = f"Refused: this conversation's budget of {limit:,} tokens is spent."
            return ReplyLimits(budget, limit, used, refusal=refusal)
        budget = min(budget, limit - used)
    elif used >= limit:
        return ReplyLimits(
            min(budget, _SPENT_TOKENS), limit, used, f"; budget spent, so replies shrink to {_SPENT_TOKENS}"
        )
    return ReplyLimits(budget, limit, used)
