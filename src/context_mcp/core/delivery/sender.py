"""Deliver a reply: settle its budget, compose it, count it, and record it, in one transaction."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, RefusedError, StoreError, UsageError, logger
from context_mcp.base.files import encodable
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.redaction import redact
from context_mcp.core.delivery import budgets
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, Size, size_for
from context_mcp.core.delivery.arguments import over_limit
from context_mcp.core.delivery.budgets import ReplyLimits, limits_for
from context_mcp.core.delivery.reply import Reply
from context_mcp.store import ledger
from context_mcp.store.database import Connection, Store
from context_mcp.store.windows import Window
from context_mcp.tokens.counter import MINIMUM_TOKENS, TokenCounter

if TYPE_CHECKING:
    from context_mcp.config.schema import Config

_STORE_WAIT_SECONDS = 1.0  # Long enough for a queue of writers, and short enough not to hold up a read.
_TROUBLED_WAIT_SECONDS = 0.05
_LONGEST_ARGUMENT = 4000
_MOST_ARGUMENTS = 20
_OVERSIZE = "[over the limit]"
# These give documents exactly as written, so their own lines are built from titles and names that are already clean.
_VERBATIM_TOOLS = ("route", "open_manifest", "page")

Compose = Callable[[Allowance], Draft]


class Call(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    caller: Caller
    budget: int
    started: float  # By the performance counter.
    size: Size | None = None  # In place of the client's limit for a tool's result.
    footer: bool = True
    # Unasked for, so it may come to nothing. A binding one is sent whatever the window has used.
    push: Literal["", "optional", "binding"] = ""
    refusal: str = ""  # Sent in place of the reply, and not charged to the daily budget.


class _Sent(NamedTuple):
    reply: Reply
    row: ledger.LedgerRow | None  # None for a push that came to nothing.
    keys: Sequence[str]  # What the window has been sent with it.
    account: str  # Whose daily budget pays for it, if any.

    @property
    def charge(self) -> int:
        return self.reply.meta["tokens"] if self.account else 0


class ReplySender:
    def __init__(self, store: Store, config: "Config", counter: Callable[[], TokenCounter]) -> None:
        self.config = config
        self.counter = counter
        self.ledger = ledger.Ledger(store, config.retention_days)
        self._store = store
        self._served_tokens: dict[str, int] = {}  # By account, so that nobody sees another's.
        self._last_known = budgets.LastKnown()
        self._troubled = False

    def configure(self, config: "Config") -> None:
        self.config, self.ledger.retention_days = config, config.retention_days

    def budget(self, asked: object, default: int) -> int:
        if asked is None:
            return min(default, self.config.budget.call_max)
        if not isinstance(asked, int) or isinstance(asked, bool) or asked < MINIMUM_TOKENS:
            raise UsageError(f"budget must be a whole number of tokens; the minimum is {MINIMUM_TOKENS}.")
        return min(asked, self.config.budget.call_max)

    def deliver(self, call: Call, compose: Compose) -> Reply:
        """Compose a reply within its budget, and record it.

        The store's trouble never stops a reply: it is sent all the same, and says so. If the caller cancels the call,
        before or after this returns, the reply does not count as sent.
        """
        count, caller = self.counter(), call.caller
        if problem := over_limit(self.config, "conversation", caller.conversation):
            caller, compose = caller._replace(conversation=""), failing(UsageError(problem))
        elif not caller.conversation.isascii():  # A command line can carry bytes that the store cannot.
            caller = caller._replace(conversation=encodable(caller.conversation))
        call, cancellation = call._replace(caller=caller), caller.cancellation
        with cancellation.lock if cancellation else nullcontext():
            sent = self._send(call, compose, count)
            tokens = sent.reply.meta["tokens"]
            self._served_tokens[caller.account] = self._served_tokens.get(caller.account, 0) + tokens
            if cancellation and sent.row:
                # Without the reply's text, since a server holds on to this for a while.
                undo = ledger.Withdrawal(sent.row.uid, list(sent.keys), False, sent.account, call.push == "optional")
                cancellation.undo.append(lambda: self._withdraw(caller, undo, tokens, cancellation.is_refunded))
        return sent.reply

    def _send(self, call: Call, compose: Compose, count: TokenCounter) -> _Sent:
        caller, sent, used = call.caller, None, 0
        wait_seconds = _TROUBLED_WAIT_SECONDS if self._troubled else _STORE_WAIT_SECONDS
        try:
            with self.ledger.writing(wait_seconds, caller.principal or "") as connection:
                window, used = _window_of(connection, caller), budgets.used(connection, caller)
                note = "; the ledger was corrupt, and was set aside" if self._store.set_aside else ""
                sent = self._prepare(call, compose, count, window, used, note)
                tokens = sent.reply.meta["tokens"]
                budgets.charge(connection, caller, sent.charge)
                if sent.row:
                    ledger.record(connection, sent.row)
                if window is not None and (tokens or sent.keys):
                    window.add(tokens, sent.keys, pushed=tokens if call.push == "optional" else 0)
        except StoreError as error:
            if not self._troubled:
                logger(__name__).warning("%s Replies are served, and recorded later if possible.", error)
            self._troubled = True
            with self._last_known.lock if caller.daily_tokens else nullcontext():
                # If the commit may have taken, the reply and its row must stay as they were.
                if sent is None or sent.row is None or not self._may_have_committed(error):
                    used = self._last_known.used(caller)
                    sent = self._prepare(call, compose, count, None, used, "; ledger store unavailable")
                self._last_known.note(caller, used + sent.charge)
            sent.reply.meta["store_error"] = "The store is unavailable." if caller.remote else str(error)
            if sent.row:
                self.ledger.spool(sent.row, sent.account)
            return sent
        self._troubled, self._store.set_aside = False, ""
        self._last_known.note(caller, used + sent.charge)
        return sent

    def _prepare(
        self, call: Call, compose: Compose, count: TokenCounter, window: Window | None, used_today: int, trouble: str
    ) -> _Sent:
        """The reply, and what to record for it. Nothing is written."""
        caller, cancellation = call.caller, call.caller.cancellation
        budget, refusal = budgets.terms(caller, used_today, call.budget)
        call = call._replace(budget=budget, refusal=refusal)
        if cancellation and cancellation.is_refunded:
            reply, draft = Reply("", _meta(0, budget, count)), Draft("", {}, outcome=ledger.CANCELLED)
            return _Sent(reply, self._row(call, reply, draft, window), (), "")
        reply, draft = self._render(call, compose, count, window, trouble)
        row = self._row(call, reply, draft, window) if reply.text else None
        keys = () if cancellation and cancellation.is_cancelled else draft.keys
        return _Sent(reply, row, keys, caller.account if caller.daily_tokens and not refusal else "")

    def _may_have_committed(self, error: StoreError) -> bool:
        """Only a database server leaves that in doubt, by going away (SQLSTATE 08 or 57) or not answering."""
        if self._store.engine == "sqlite":
            return False
        state = getattr(error.__cause__, "sqlstate", None)
        return state is None or state.startswith(("08", "57"))

    def _withdraw(self, caller: Caller, withdrawal: ledger.Withdrawal, tokens: int, refund: bool) -> None:
        if refund:
            self._served_tokens[caller.account] -= tokens
            self._last_known.refund(caller, tokens if withdrawal.account else 0)
        wait_seconds = _TROUBLED_WAIT_SECONDS if self._troubled else _STORE_WAIT_SECONDS
        self.ledger.withdraw(withdrawal._replace(refund=refund), wait_seconds, caller.principal or "")

    def check_daily(self, caller: Caller) -> None:
        """For a call that changes something, and so must be refused before it does."""
        if caller.daily_tokens:
            with self._store.transaction(wait_seconds=_STORE_WAIT_SECONDS) as connection:
                if refusal := budgets.terms(caller, budgets.used(connection, caller), 0)[1]:
                    raise RefusedError(refusal)

    def _terms(self, call: Call, window: Window | None) -> ReplyLimits:
        if window is not None and not call.refusal:
            return limits_for(self.config.budget, window, call.budget, call.push)
        limit, served = self.config.budget.conversation, self._served_tokens.get(call.caller.account, 0)
        return ReplyLimits(call.budget, limit, window.used if window else None, refusal=call.refusal, served=served)

    def _render(
        self, call: Call, compose: Compose, count: TokenCounter, window: Window | None, trouble: str
    ) -> tuple[Reply, Draft]:
        terms, size = self._terms(call, window), call.size or size_for(call.caller.client)
        allowance = Allowance(terms.budget, size, count, terms.budget, window.has if window else _never)
        if call.footer:
            allowance = allowance.without(terms.widest_footer(count, trouble))
        error: ContextError | None = RefusedError(terms.refusal) if terms.refusal else None
        while True:
            try:
                if call.push and (error or allowance.tokens <= 0):
                    draft = NOTHING
                else:
                    draft = compose(allowance) if error is None else _failure(error, allowance)
            except ContextError as failure:
                is_withheld = call.caller.remote and isinstance(failure, StoreError)  # It names the database.
                error = StoreError("The store is unavailable. Try again shortly.") if is_withheld else failure
                continue
            text = draft.text if call.tool in _VERBATIM_TOOLS and error is None else without_hidden(draft.text)
            text, tokens = terms.with_footer(text, count, trouble) if call.footer else (text, count(text))
            if tokens <= terms.budget or allowance.tokens <= 0:
                break
            allowance = allowance._replace(
                tokens=allowance.tokens - (tokens - terms.budget)
            )  # Joined texts can count higher.
        return Reply(text, {**_meta(tokens, terms.budget, count), **draft.meta}, error), draft

    def _row(self, call: Call, reply: Reply, draft: Draft, window: Window | None) -> ledger.LedgerRow:
        caller, meta, keeps_text = call.caller, reply.meta, self.config.record_text
        given = [pair for pair in call.arguments.items() if pair[1] is not False and pair[1] not in (None, "", [], ())]
        given = given[:_MOST_ARGUMENTS]
        if reply.error is not None or draft.outcome == ledger.CANCELLED:
            given = [(name, _OVERSIZE if over_limit(self.config, name, value) else value) for name, value in given]
        return ledger.LedgerRow(
            ledger.new_uid(),
            time.time(),
            caller.principal or "",
            caller.conversation,
            window.number if window else 0,
            caller.surface,
            call.tool,
            draft.expert,
            # A private file's headings are its text.
            [section["path" if draft.private else "id"] for section in meta["sections"]],
            meta["tokens"],
            meta["budget"],
            meta["exact"],
            round((time.perf_counter() - call.started) * 1000, 2),
            draft.outcome,
            {name[:100]: _kept(value) for name, value in given} if keeps_text else None,
            redact(reply.text) if keeps_text and reply.text and not draft.private else None,
        )


def failing(error: ContextError) -> Compose:
    def compose(_allowance: Allowance) -> Draft:
        raise error

    return compose


def _meta(tokens: int, budget: int, count: TokenCounter) -> dict[str, Any]:
    """What every reply tells programs, before its draft adds to it."""
    meta = {"tokens": tokens, "budget": budget, "exact": count.exact, "indexing": False, "next": None}
    return {**meta, "experts": [], "sections": []}


def _window_of(connection: Connection, caller: Caller) -> Window | None:
    return Window(connection, caller.principal or "", caller.conversation) if caller.conversation else None


def _failure(error: ContextError, allowance: Allowance) -> Draft:
    message = encodable(str(error))
    outcome = "refused" if isinstance(error, RefusedError) else "error"
    return Draft(allowance.clip(message), {}, outcome=outcome)


def _kept(value: object) -> object:
    """An argument as the ledger keeps it: redacted, and bounded."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_kept(str(item)[:500]) for item in value[:100]]
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return redact(text[: _LONGEST_ARGUMENT + 500])[:_LONGEST_ARGUMENT]


def _never(_key: str) -> bool:
    return False
