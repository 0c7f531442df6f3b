"""The state that the handlers of one hook event share."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from context_mcp.base.caller import Caller
from context_mcp.base.clients import Client
from context_mcp.base.clients.events import Event, HookResponse
from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import inside
from context_mcp.base.locations import FOLLOWING, Locations, root_for
from context_mcp.core.delivery.allowance import Allowance, Draft, Size, is_sent_key
from context_mcp.core.delivery.sender import Call, Compose
from context_mcp.core.workspace import Workspace
from context_mcp.store.contexts import needs_following
from context_mcp.store.database import Store
from context_mcp.store.ledger import Ledger
from context_mcp.store.turns import Turn
from context_mcp.store.windows import Window

if TYPE_CHECKING:  # The schema needs pydantic.
    from context_mcp.config.tables import Config

_INDEX_WAIT_SECONDS = 3.0
_STORE_WAIT_SECONDS = 2.0
_BRACKETS_NOTE = "(Above, &lt; and &gt; stand for angle brackets, which this client escapes.)\n"


class HookContext:
    """One event being answered.

    `hooks.main` makes it, `hooks.dispatch` hands it to each handler, and the client's dialect then prints `outcome`.
    Handlers add text with `push` and block a tool with `refuse`. Both go through the workspace's sender, so the text is
    fitted, counted and recorded like any other reply. The workspace is opened on first use.
    """

    def __init__(self, event: Event, client: Client, locations: Locations, *, agent: str = "") -> None:
        self.event = event
        self.client = client
        self.locations = locations
        self.caller = Caller(
            "hook",
            locations.principal,
            event.conversation,
            event.cwd,
            client.name,
            agent=agent,
            unasked=True,
            hurried=True,
        )
        self.response = HookResponse()
        self.is_window_uncertain = False  # Whether the event may be another agent's than the window's.
        self.dispatched = ""  # The id that we gave to the subagent that this event starts, if the client gives none.
        self._started = time.perf_counter()
        self._bytes_left = client.hook_bytes
        self._tokens_left = client.hook_tokens

    @cached_property
    def _unchecked_workspace(self) -> Workspace:
        return Workspace(self.locations, _INDEX_WAIT_SECONDS, exact_counts=False, short_lived=True)

    @cached_property
    def workspace(self) -> Workspace:
        """The root's workspace. Raises ConfigError while the configuration is invalid, which stops the handlers."""
        self._unchecked_workspace.reload_config()
        return self._unchecked_workspace

    @property
    def config(self) -> "Config":
        """The configuration. Raises ConfigError while it is invalid."""
        return self.workspace.config

    @cached_property
    def root(self) -> str:
        """The worktree that the agent is in."""
        return root_for(self.locations.root, self.event.cwd)

    @property
    def store(self) -> Store:
        """The workspace's store, even while the configuration is invalid: breaking that must not hide a compaction."""
        try:
            return self.workspace.store
        except ConfigError:
            return self._unchecked_workspace.store

    @property
    def ledger(self) -> Ledger:
        """The workspace's ledger."""
        return self.workspace.sender.ledger

    @cached_property
    def follows_steps(self) -> bool:
        """Whether a step of the plan is under way, so that events must be attributed to it."""
        if self.locations.database_url:  # The step may have started on another machine.
            with suppress(StoreError), self.store.transaction(write=False) as connection:
                return needs_following(connection)
        return os.path.exists(os.path.join(self.locations.state_dir, FOLLOWING))

    @property
    def carries_context(self) -> bool:
        """Whether text added to this event would reach the model."""
        return self.event.kind in self.client.context_events

    @property
    def is_awaited(self) -> bool:
        """Whether the client waits for the answer to this event before it goes on."""
        return self.event.kind not in self.client.unawaited_events

    def reassign(self, subagent: str, agent_type: str) -> None:
        """Take the event for this subagent's from now on; or for the main agent's, if `subagent` is empty."""
        self.event = self.event._replace(subagent=subagent, agent_type=agent_type)
        self.caller = self.caller._replace(conversation=self.event.conversation)

    def path_of(self, file: str) -> str | None:
        """Return the path of `file`, as the client spelt it, from the worktree's root; or None if it is outside."""
        return inside(self.root, os.path.join(self.event.cwd, file))

    @contextmanager
    def window(self, *, write: bool = True) -> Iterator[Window]:
        """Open the conversation's window in one transaction. Do not push text while it is open."""
        with self.workspace.store.transaction(write=write, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            yield Window(connection, self.caller.principal or "", self.caller.conversation)

    @contextmanager
    def turn(self, *, write: bool = True) -> Iterator[Turn]:
        """Open the main agent's turn in one transaction, even at a subagent's event."""
        with self.store.transaction(write=write, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            yield Turn(connection, self.caller.principal or "", self.event.session)

    def push(
        self, tool: str, arguments: Mapping[str, Any], budget: int, compose: Compose, *, binding: bool = False
    ) -> bool:
        """Add text for the model, and return whether any was added.

        `tool` and `arguments` name the push in the ledger. `compose` writes the text within `budget` tokens. A
        `binding` text is sent even when the window's budget is used up.
        """
        if not self.carries_context:
            return False
        if self.client.escapes_brackets:
            compose = _explaining_brackets(compose)
        text = self.deliver(tool, arguments, budget, compose, binding=binding)
        if text:
            self.response.context.append(text)
        return bool(text)

    def refuse(self, tool: str, arguments: Mapping[str, Any], budget: int, compose: Compose) -> bool:
        """Block the tool, or the end of the turn, if `compose` writes a reason. Returns whether it did."""
        text = self.deliver(tool, arguments, budget, compose, binding=True)
        if text:
            self.response.refusals.append(text)
        return bool(text)

    def deliver(self, tool: str, arguments: Mapping[str, Any], budget: int, compose: Compose, *, binding: bool) -> str:
        """Fit, count, record and return a text, within what the client still takes from this event."""
        call = Call(
            tool,
            arguments,
            self.caller,
            min(budget, self._tokens_left),
            self._started,
            size=Size(self._bytes_left, self._bytes_left),
            footer=False,
            push="binding" if binding else "optional",
        )
        reply = self.workspace.sender.deliver(call, compose)
        if reply.error is not None and reply.text:
            raise reply.error
        if reply.text:
            self._bytes_left -= len(reply.text.encode("utf-8", "replace")) + 1  # A newline joins it to the next.
        self._tokens_left -= reply.meta["tokens"]
        return reply.text


def unconfirmed(compose: Compose) -> Compose:
    """Return `compose` changed so that its text does not count as sent, for one that may not arrive in time."""
    return lambda allowance: compose(allowance)._replace(keys=())


def _explaining_brackets(compose: Compose) -> Compose:
    """Return `compose` changed so that a text with angle brackets says what became of them, and can still be paged."""

    def has_brackets(draft: Draft) -> bool:
        return "<" in draft.text or ">" in draft.text

    def explained(allowance: Allowance) -> Draft:
        draft = compose(allowance)
        if has_brackets(draft):
            draft = compose(allowance.without(_BRACKETS_NOTE))
        if not has_brackets(draft):
            return draft
        keys = [key for key in draft.keys if not is_sent_key(key)]
        return draft._replace(text=draft.text + _BRACKETS_NOTE, keys=keys)

    return explained
