"""The one way out: every reply is given its budget, composed, counted and recorded here, in one transaction."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeGuard

from context_mcp.base.caller import Caller, Cancellation
from context_mcp.base.errors import ContextError, RefusedError, StoreError, UsageError, logger
from context_mcp.base.files import encodable
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.hints import as_commands
from context_mcp.base.redaction import redact
from context_mcp.base.source_ids import qualified
from context_mcp.core.delivery import budgets
from context_mcp.core.delivery.allowance import NOTHING, SENT_TOKENS, Allowance, Draft, Size, size_for
from context_mcp.core.delivery.arguments import over_limit
from context_mcp.core.delivery.budgets import ReplyLimits, limits_for
from context_mcp.core.delivery.reply import Reply
from context_mcp.store import ledger
from context_mcp.store.database import Connection, Store
from context_mcp.store.windows import Window
from context_mcp.tokens.counter import MINIMUM_TOKENS, TokenCounter

if TYPE_CHECKING:
    from context_mcp.config.tables import Config

_STORE_WAIT_SECONDS = 1.0  # Long enough for a queue of writers, and short enough not to hold up a read.
_OUTAGE_WAIT_SECONDS = 0.05
_LONGEST_ARGUMENT = 4000
_LONGEST_CLIENT = 100
_MOST_ARGUMENTS = 20
_OVERSIZE = "[over the limit]"
_ID_ARGUMENTS = ("section", "more")
# These give documents exactly as written, so their own lines are built from titles and names that are already clean.
_VERBATIM_TOOLS = ("route", "open_manifest", "page")

# Writes a reply within an allowance. It runs inside the store's transaction, so it must be quick, and it may be
# called more than once. A ContextError that it raises becomes the reply.
Compose = Callable[[Allowance], Draft]


class Call(NamedTuple):
    """A request for one reply: who asked for what, and how it is to be sent."""

    tool: str  # Its name in the ledger.
    arguments: Mapping[str, Any]
    caller: Caller
    budget: int
    started: float  # By `time.perf_counter`.
    size: Size | None = None  # In place of the client's limit for a tool's result.
    footer: bool = True
    # A push was not asked for, so it may come to nothing. A binding one is sent whatever the window has used.
    push: Literal["", "optional", "binding"] = ""
    refusal: str = ""  # Sent in place of the reply, and not charged to the daily budget.


class _Prepared(NamedTuple):
    """A finished reply, and what is to be recorded for it."""

    reply: Reply
    row: ledger.LedgerRow | None  # None for a push that came to nothing.
    keys: Sequence[str]  # What the window has been sent with it.
    account: str  # Whose daily budget pays for it, if any.

    @property
    def tokens(self) -> int:
        return int(self.reply.meta["tokens"])

    @property
    def daily_charge(self) -> int:
        return self.tokens if self.account else 0


class _NotRecordedError(Exception):
    """The store failed. `prepared` is the reply, if it had been composed by then."""

    def __init__(self, error: StoreError, prepared: _Prepared | None, used_today: int) -> None:
        self.error = error
        self.prepared = prepared
        self.used_today = used_today


class ReplySender:
    """Sends every reply of one workspace, from any tool, resource, prompt, hook or command.

    Operations and features stand above it, and hand it a `Call` and a `Compose` function. It uses the store below it
    for the ledger, and for what each window and each account has used. Several threads may use it at once.

    Args:
        store: Where replies are recorded.
        config: The configuration in force. `configure` replaces it.
        counter: Returns the best token counter that is available at the moment.
    """

    def __init__(self, store: Store, config: "Config", counter: Callable[[], TokenCounter]) -> None:
        self.config = config
        self.counter = counter
        self.ledger = ledger.Ledger(store, config.retention_days)
        self._store = store
        self._served_tokens: dict[str, int] = {}  # By account, so that nobody sees another's.
        self._last_known = budgets.LastKnownUsage()
        self._store_is_down = False

    def configure(self, config: "Config") -> None:
        """Put a changed configuration in force."""
        self.config = config
        self.ledger.retention_days = config.retention_days

    def check_budget(self, asked: object) -> None:
        """Raise a UsageError unless `asked` is None or a budget that a caller may ask for."""
        if asked is not None and not _is_budget(asked):
            raise UsageError(f"budget must be a whole number of tokens; the minimum is {MINIMUM_TOKENS}.")

    def budget_or_default(self, asked: object, default: int) -> int:
        """Return `asked` if it is a valid budget, else `default`; in either case at most `budget.call_max`."""
        return min(asked if _is_budget(asked) else default, self.config.budget.call_max)

    def budget(self, asked: object, default: int) -> int:
        """Return the budget of a call that asked for `asked`, which may be None. Raises if that is invalid."""
        self.check_budget(asked)
        return self.budget_or_default(asked, default)

    def check_daily(self, caller: Caller) -> None:
        """Raise a RefusedError if the caller's daily budget is spent. Call it before changing anything for them."""
        if not caller.daily_tokens:
            return
        with self._store.transaction(wait_seconds=_STORE_WAIT_SECONDS) as connection:
            refusal = budgets.daily_refusal(caller, budgets.used_today(connection, caller))
        if refusal:
            raise RefusedError(refusal)

    def deliver(self, call: Call, compose: Compose) -> Reply:
        """Compose a reply within its budget, record it, and return it.

        The store's trouble never stops a reply: it is sent all the same, and says so. If the caller cancels the call,
        before or after this returns, the reply does not count as sent.
        """
        call, compose = self._with_usable_conversation(call, compose)
        count = self.counter()
        caller, cancellation = call.caller, call.caller.cancellation
        with cancellation.lock if cancellation else nullcontext():
            try:
                prepared = self._send_and_record(call, compose, count)
            except _NotRecordedError as failure:
                prepared = self._send_without_store(call, compose, count, failure)
            self._served_tokens[caller.account] = self._served_tokens.get(caller.account, 0) + prepared.tokens
            if cancellation:
                self._allow_withdrawal(call, prepared, cancellation)
        return prepared.reply

    def preview(self, call: Call, compose: Compose) -> Reply:
        """Return the reply that a call outside any conversation would get, and record nothing."""
        reply, _ = self._render(call, compose, self.counter(), None, "")
        return reply

    def _with_usable_conversation(self, call: Call, compose: Compose) -> tuple[Call, Compose]:
        """Make the conversation's id fit for the store. One that is too long turns the reply into an error."""
        conversation = call.caller.conversation
        problem = over_limit(self.config, "conversation", conversation)
        if problem:
            conversation = ""
            compose = failing(UsageError(problem))
        # A command line can carry bytes that the store cannot.
        return call._replace(caller=call.caller._replace(conversation=encodable(conversation))), compose

    def _send_and_record(self, call: Call, compose: Compose, count: TokenCounter) -> _Prepared:
        """The usual path: read the totals, compose the reply and record it, all in one transaction."""
        caller = call.caller
        prepared = None
        used_today = 0
        try:
            with self.ledger.writing(self._wait_seconds, caller.principal or "") as connection:
                window = _window_of(connection, caller)
                used_today = budgets.used_today(connection, caller)
                store_note = "; the ledger was corrupt, and was set aside" if self._store.set_aside else ""
                prepared = self._prepare(call, compose, count, window, used_today, store_note)
                _record(connection, window, call, prepared)
        except StoreError as error:
            raise _NotRecordedError(error, prepared, used_today) from error
        self._store_is_down = False
        self._store.set_aside = ""
        self._last_known.note(caller, used_today + prepared.daily_charge)
        return prepared

    def _send_without_store(
        self, call: Call, compose: Compose, count: TokenCounter, failure: _NotRecordedError
    ) -> _Prepared:
        """The path during an outage: go by the last known totals, and leave the ledger's row in the spool."""
        if not self._store_is_down:
            logger(__name__).warning("%s Replies are served, and recorded later if possible.", failure.error)
        self._store_is_down = True
        caller, prepared, used_today = call.caller, failure.prepared, failure.used_today
        with self._last_known.lock if caller.daily_tokens else nullcontext():
            # If the commit may have taken effect, the reply and its row must stay as they were.
            if prepared is None or prepared.row is None or not self._may_have_committed(failure.error):
                used_today = self._last_known.used(caller)
                prepared = self._prepare(call, compose, count, None, used_today, "; ledger store unavailable")
            self._last_known.note(caller, used_today + prepared.daily_charge)
        prepared.reply.meta["store_error"] = "The store is unavailable." if caller.remote else str(failure.error)
        if prepared.row:
            self.ledger.spool(prepared.row, prepared.account)
        return prepared

    @property
    def _wait_seconds(self) -> float:
        return _OUTAGE_WAIT_SECONDS if self._store_is_down else _STORE_WAIT_SECONDS

    def _may_have_committed(self, error: StoreError) -> bool:
        """Only a database server leaves that unknown, by going away (SQLSTATE 08 or 57) or not answering."""
        if self._store.engine == "sqlite":
            return False
        state = getattr(error.__cause__, "sqlstate", None)
        return state is None or state.startswith(("08", "57"))

    def _prepare(
        self, call: Call, compose: Compose, count: TokenCounter, window: Window | None, used_today: int, store_note: str
    ) -> _Prepared:
        """Apply the daily budget, and return the reply with what to record for it. Nothing is written."""
        caller, cancellation = call.caller, call.caller.cancellation
        call = call._replace(refusal=budgets.daily_refusal(caller, used_today))
        is_charged = bool(caller.daily_tokens) and not call.refusal
        if is_charged:
            call = call._replace(budget=min(call.budget, caller.daily_tokens - used_today))
        if cancellation and cancellation.is_refunded:
            reply = Reply("", _meta(0, call.budget, count))
            return _Prepared(reply, self._row(call, reply, Draft("", {}, outcome=ledger.CANCELLED), window), (), "")
        reply, draft = self._render(call, compose, count, window, store_note)
        row = self._row(call, reply, draft, window) if reply.text else None
        keys = () if cancellation and cancellation.is_cancelled else draft.keys
        return _Prepared(reply, row, keys, caller.account if is_charged else "")

    def _render(
        self, call: Call, compose: Compose, count: TokenCounter, window: Window | None, store_note: str
    ) -> tuple[Reply, Draft]:
        """Compose the text, add its footer, and count it."""
        limits = self._limits(call, window)
        size = call.size or size_for(call.caller.client)
        was_sent = window.has_as_of_now() if window else _never
        allowance = Allowance(limits.budget, size, count, limits.budget, was_sent)
        if call.caller.uses_commands:
            allowance = allowance._replace(hint=as_commands)
        if call.footer:
            allowance = allowance.without(limits.widest_footer(count, store_note))
        error: ContextError | None = RefusedError(limits.refusal) if limits.refusal else None
        while True:
            draft, error = _draft(call, compose, allowance, error)
            text = draft.text
            if error or call.tool not in _VERBATIM_TOOLS:
                text = without_hidden(text)
            text, tokens = limits.with_footer(text, count, store_note) if call.footer else (text, count(text))
            excess = tokens - limits.budget
            if excess <= 0 or allowance.tokens <= 0:
                return Reply(text, {**_meta(tokens, limits.budget, count), **_public(draft.meta)}, error), draft
            # Texts that fit one by one can count higher once they are joined.
            allowance = allowance._replace(tokens=allowance.tokens - excess)

    def _limits(self, call: Call, window: Window | None) -> ReplyLimits:
        if window is not None and not call.refusal:
            return limits_for(self.config.budget, window, call.budget, call.push)
        return ReplyLimits(
            call.budget,
            self.config.budget.conversation,
            window.used if window else None,
            refusal=call.refusal,
            served=self._served_tokens.get(call.caller.account, 0),
        )

    def _row(self, call: Call, reply: Reply, draft: Draft, window: Window | None) -> ledger.LedgerRow:
        """Return the ledger's row for a reply."""
        caller, meta = call.caller, reply.meta
        sections = [_kept_id(section, draft) for section in meta["sections"]]
        sent: dict[str, int] = {}
        for section in (*draft.meta.get("sections", ()), *draft.unlisted):
            if SENT_TOKENS in section:
                name = _kept_id(section, draft)
                sent[name] = sent.get(name, 0) + max(1, section[SENT_TOKENS])
        arguments = text = None
        if self.config.record_text:
            is_unchecked = reply.error is not None or draft.outcome == ledger.CANCELLED
            arguments = self._kept_arguments(call, is_unchecked)
            if draft.private:
                arguments |= {name: _without_anchors(arguments[name]) for name in _ID_ARGUMENTS if name in arguments}
            if reply.text and not draft.private:
                text = redact(reply.text)
        return ledger.LedgerRow(
            ledger.new_uid(),
            time.time(),
            caller.principal or "",
            caller.conversation,
            window.number if window else 0,
            caller.surface,
            call.tool,
            draft.expert,
            sections,
            meta["tokens"],
            meta["budget"],
            meta["exact"],
            round((time.perf_counter() - call.started) * 1000, 2),
            draft.outcome,
            arguments,
            text,
            encodable(caller.client)[:_LONGEST_CLIENT],
            sent,
        )

    def _kept_arguments(self, call: Call, is_unchecked: bool) -> dict[str, object]:
        """Return the arguments that were given, as the ledger keeps them. Unchecked ones may be over their limits."""
        kept: dict[str, object] = {}
        for name, value in call.arguments.items():
            if len(kept) == _MOST_ARGUMENTS:
                break
            if value is False or value in (None, "", [], ()):
                continue
            is_oversize = is_unchecked and over_limit(self.config, name, value)
            kept[name[:100]] = _OVERSIZE if is_oversize else _kept_value(value)
        return kept

    def _allow_withdrawal(self, call: Call, prepared: _Prepared, cancellation: Cancellation) -> None:
        """Leave with the server the means to take this reply back, should its call be cancelled."""
        if prepared.row is None:
            return
        # Without the reply's text, since a server holds on to this for a while.
        is_pushed = call.push == "optional"
        withdrawal = ledger.Withdrawal(prepared.row.uid, list(prepared.keys), False, prepared.account, is_pushed)
        cancellation.undo.append(partial(self._withdraw, call.caller, withdrawal, prepared.tokens, cancellation))

    def _withdraw(self, caller: Caller, withdrawal: ledger.Withdrawal, tokens: int, cancellation: Cancellation) -> None:
        refund = cancellation.is_refunded
        if refund:
            self._served_tokens[caller.account] -= tokens
            self._last_known.refund(caller, tokens if withdrawal.account else 0)
        self.ledger.withdraw(withdrawal._replace(refund=refund), self._wait_seconds, caller.principal or "")


def failing(error: ContextError) -> Compose:
    """Return a `Compose` function whose reply is this error."""

    def compose(_allowance: Allowance) -> Draft:
        raise error

    return compose


def error_for(caller: Caller, error: ContextError) -> ContextError:
    """Return an error as `caller` may see it. The store's errors name its database, which a remote caller may not."""
    if caller.remote and isinstance(error, StoreError):
        return StoreError("The store is unavailable. Try again shortly.")
    return error


def _is_budget(asked: object) -> TypeGuard[int]:
    return isinstance(asked, int) and not isinstance(asked, bool) and asked >= MINIMUM_TOKENS


def _draft(
    call: Call, compose: Compose, allowance: Allowance, error: ContextError | None
) -> tuple[Draft, ContextError | None]:
    """Return the composed draft and None; or the draft that words an error, given or raised, and that error."""
    if error is None:
        if call.push and allowance.tokens <= 0:
            return NOTHING, None
        try:
            return compose(allowance), None
        except ContextError as failure:
            error = error_for(call.caller, failure)
    if call.push:  # The agent did not ask, so it is not told of the failure.
        return NOTHING, error
    outcome = "refused" if isinstance(error, RefusedError) else "error"
    text = allowance.clip(allowance.hint(encodable(str(error))))
    return Draft(text, {}, private=error.is_private, outcome=outcome), error


def _record(connection: Connection, window: Window | None, call: Call, prepared: _Prepared) -> None:
    """Write a reply to the account's daily total, the ledger and the window."""
    budgets.charge_daily(connection, call.caller, prepared.daily_charge)
    if prepared.row:
        ledger.record(connection, prepared.row)
    if window is not None and (prepared.tokens or prepared.keys):
        window.add(prepared.tokens, prepared.keys, pushed=prepared.tokens if call.push == "optional" else 0)


def _meta(tokens: int, budget: int, count: TokenCounter) -> dict[str, Any]:
    """Return what every reply tells programs, before its draft adds to it."""
    return {
        "tokens": tokens,
        "budget": budget,
        "exact": count.exact,
        "indexing": False,
        "next": None,
        "experts": [],
        "sections": [],
    }


def _public(meta: dict[str, Any]) -> dict[str, Any]:
    """Return a draft's `meta` without what is only for the ledger."""
    if "sections" not in meta:
        return meta
    sections = [{key: value for key, value in section.items() if key != SENT_TOKENS} for section in meta["sections"]]
    return meta | {"sections": sections}


def _kept_id(section: Mapping[str, Any], draft: Draft) -> str:
    """Return the name under which the ledger keeps a section. A private file's headings are its text."""
    return qualified(section.get("source", ""), section["path"]) if draft.private else str(section["id"])


def _window_of(connection: Connection, caller: Caller) -> Window | None:
    """Return the caller's current window, or None if its conversation is unknown."""
    if not caller.conversation:
        return None
    window = Window(connection, caller.principal or "", caller.conversation)
    if caller.compactions is not None:
        window.catch_up(caller.compactions)
    return window


def _kept_value(value: object) -> object:
    """Return an argument's value as the ledger keeps it: redacted, and of bounded size."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_kept_value(str(item)[:500]) for item in value[:100]]
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    # More is redacted than is kept, so that a secret which straddles the cut is still recognised.
    return redact(text[: _LONGEST_ARGUMENT + 500])[:_LONGEST_ARGUMENT]


def _without_anchors(value: object) -> object:
    """Return an id of a source, or a list of them, with no anchor. Anything else is returned as it is."""
    if isinstance(value, list):
        return list(map(_without_anchors, value))
    path = str(value).partition("#")[0]
    return path if ":" in path else value


def _never(_key: str) -> bool:
    return False
