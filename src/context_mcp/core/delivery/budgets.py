"""How much one reply may cost, given the day's budget and the window's, and the footer that reports it.

A daily budget belongs to the account of a bearer token, so only calls to a team's server have one. A window's budget
applies to any call that names its conversation.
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
    from context_mcp.config.tables import Budget

_TOKENS_ONCE_SPENT = 600  # What a reply shrinks to when the window's budget is spent.
_WARNING_SHARE = 0.8
_WIDEST_TOTAL = 999_999


class LastKnownUsage:
    """What each account has used today, as far as this process knows. It stands in while the store is down."""

    def __init__(self) -> None:
        self.lock = RLock()  # Held from `used` to `note`, or calls side by side would each spend what is left.
        self._day_and_tokens: dict[str, tuple[int, int]] = {}

    def used(self, caller: Caller) -> int:
        """Return the tokens that the caller's account is known to have used today."""
        day, tokens = self._day_and_tokens.get(caller.account, (0, 0))
        return tokens if day == _today() else 0

    def note(self, caller: Caller, used: int) -> None:
        """Record the account's total for today. It never falls, since the store's lags while a spool is written."""
        if caller.daily_tokens:
            with self.lock:
                self._day_and_tokens[caller.account] = _today(), max(used, self.used(caller))

    def refund(self, caller: Caller, tokens: int) -> None:
        """Give back the tokens of a cancelled call."""
        if caller.daily_tokens:
            with self.lock:
                self._day_and_tokens[caller.account] = _today(), max(0, self.used(caller) - tokens)


def _today() -> int:
    return daily_usage.day_of(time.time())


def used_today(connection: Connection, caller: Caller) -> int:
    """Return the tokens that the caller's account has used today; 0 if it has no daily budget."""
    return daily_usage.used_today(connection, caller.account) if caller.daily_tokens else 0


def daily_refusal(caller: Caller, used: int) -> str:
    """Return the message that refuses a caller whose daily budget is spent; empty for any other."""
    if caller.daily_tokens and caller.daily_tokens - used < MINIMUM_TOKENS:
        return f"Refused: your daily budget of {caller.daily_tokens:,} tokens is spent. It renews at 00:00 UTC."
    return ""


def charge_daily(connection: Connection, caller: Caller, tokens: int) -> None:
    """Add to what the caller's account has used today, if it has a daily budget."""
    if caller.daily_tokens and tokens:
        daily_usage.charge(connection, caller.account, tokens)


class ReplyLimits(NamedTuple):
    """The budget of one reply, and the running totals that its footer reports."""

    budget: int
    window_budget: int
    window_used: int | None  # None where the conversation is unknown.
    note: str = ""  # For the footer.
    refusal: str = ""  # If set, it is sent in place of the reply.
    served: int = 0  # To this account by this process. The footer gives it where the conversation is unknown.

    def widest_footer(self, count: TokenCounter, store_note: str) -> str:
        """Return a text as costly as any footer of this reply.

        It does not depend on the running total, so that a repeated call has the same space and covers the same text.
        """
        if self.window_used is None:
            return f"{self._footer(self.budget, count, store_note)} {_WIDEST_TOTAL:,}"
        widest = self._replace(window_used=max(self.window_used, _WIDEST_TOTAL))
        return widest._footer(self.budget, count, store_note)

    def with_footer(self, body: str, count: TokenCounter, store_note: str) -> tuple[str, int]:
        """Return `body` with its footer, and the cost of both."""
        tokens = count(body)
        for _ in range(4):  # The footer states a count that it is itself part of, so repeat until that is stable.
            footer = self._footer(tokens, count, store_note)
            stated = tokens
            tokens = count.together(body, footer)
            if stated == tokens:
                break
        return body + footer, tokens

    def _footer(self, tokens: int, count: TokenCounter, store_note: str) -> str:
        if self.window_used is None:
            return f"[{count.show(tokens)} tokens; {count.show(self.served + tokens)} in all{store_note}]"
        used = self.window_used + tokens
        note = self.note
        if not note and used >= _WARNING_SHARE * self.window_budget:
            note = "; warning: budget nearly spent"
        return f"[{count.show(tokens)} tokens; {count.show(used)} of {self.window_budget:,} used{note}{store_note}]"


def limits_for(settings: "Budget", window: Window, budget: int, push: str) -> ReplyLimits:
    """Return the limits of a reply to `window` that would otherwise have `budget`. `push` is as in `Call`."""
    limit, used = settings.conversation, window.used
    if push == "binding":
        return ReplyLimits(budget, limit, used)
    if push:
        budget = min(budget, settings.pushed - window.pushed)
    if settings.on_exhausted == "refuse":
        if limit - used < MINIMUM_TOKENS:
            refusal = f"Refused: this conversation's budget of {limit:,} tokens is spent."
            return ReplyLimits(budget, limit, used, refusal=refusal)
        return ReplyLimits(min(budget, limit - used), limit, used)
    if used >= limit:
        note = f"; budget spent, so replies shrink to {_TOKENS_ONCE_SPENT}"
        return ReplyLimits(min(budget, _TOKENS_ONCE_SPENT), limit, used, note)
    return ReplyLimits(budget, limit, used)
