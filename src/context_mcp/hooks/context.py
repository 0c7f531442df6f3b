"""One event being answered: what its handlers share, and their way to the exit."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from context_mcp.base.caller import Caller
from context_mcp.base.clients import Client
from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import inside
from context_mcp.base.locations import FOLLOWING, Locations, root_for
from context_mcp.hooks.event import Event, HookResponse

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.core.delivery.sender import Compose
    from context_mcp.core.workspace import Workspace
    from context_mcp.store.database import Store
    from context_mcp.store.ledger import Ledger
    from context_mcp.store.windows import Window

_INDEX_WAIT_SECONDS = 3.0
_STORE_WAIT_SECONDS = 2.0


class HookContext:
    def __init__(self, event: Event, client: Client, locations: Locations, *, agent: str = "") -> None:
        self.event, self.client, self.locations = event, client, locations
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
        self.outcome = HookResponse()
        self._started = time.perf_counter()
        self._bytes_left, self._tokens_left = client.hook_bytes, client.hook_tokens

    @cached_property
    def workspace(self) -> "Workspace":
        """Raises while the configuration is invalid, so that hooks then do nothing."""
        from context_mcp.core.workspace import Workspace

        workspace = Workspace(self.locations, _INDEX_WAIT_SECONDS, exact_counts=False, short_lived=True)
        workspace.reload_config()
        return workspace

    @cached_property
    def config(self) -> "Config":
        """Without the workspace's imports, since most events call for nothing. Raises while it is invalid."""
        from context_mcp.config.loading import load

        return self.workspace.config if "workspace" in vars(self) else load(self.locations).config

    @cached_property
    def root(self) -> str:
        """The worktree that the agent is in."""
        return root_for(self.locations.root, self.event.cwd)

    @cached_property
    def store(self) -> "Store":
        """Whatever state the configuration is in: breaking it must not hide a compaction."""
        from context_mcp.store.database import open_store

        if self.locations.database_url:  # The workspace has a pool.
            with suppress(ConfigError):
                return self.workspace.store
        return open_store(self.locations)

    @cached_property
    def ledger(self) -> "Ledger":
        """Without the workspace's imports, where the store is this machine's alone."""
        from context_mcp.store.ledger import Ledger

        if self.locations.database_url:
            return self.workspace.sender.ledger
        return Ledger(self.store, self.config.retention_days)

    @cached_property
    def follows_steps(self) -> bool:
        if self.locations.database_url:  # The step may have started on another machine.
            from context_mcp.store.contexts import needs_following

            with suppress(StoreError), self.store.transaction(write=False) as connection:
                return needs_following(connection)
        return os.path.exists(os.path.join(self.locations.state_dir, FOLLOWING))

    @property
    def carries_context(self) -> bool:
        """Whether text added to this event would reach the model."""
        return self.event.kind in self.client.context_events

    def path_of(self, file: str) -> str | None:
        """A file as the client spelt it, from the worktree's root; None if it is outside."""
        return inside(self.root, os.path.join(self.event.cwd, file))

    @contextmanager
    def window(self, *, write: bool = True) -> Iterator["Window"]:
        """The conversation's window, within one transaction. Do not push from inside it."""
        from context_mcp.store.windows import Window

        with self.workspace.store.transaction(write=write, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            yield Window(connection, self.caller.principal or "", self.caller.conversation)

    def push(
        self, tool: str, arguments: Mapping[str, Any], budget: int, compose: "Compose", *, binding: bool = False
    ) -> bool:
        """Add text for the model, if there is any and room for it. `tool` names it in the ledger."""
        text = self.deliver(tool, arguments, budget, compose, binding=binding) if self.carries_context else ""
        self.outcome.context += [text] if text else []
        return bool(text)

    def refuse(self, tool: str, arguments: Mapping[str, Any], budget: int, compose: "Compose") -> bool:
        """Keep the tool from running, or the turn from ending, if `compose` gives a reason."""
        text = self.deliver(tool, arguments, budget, compose, binding=True)
        self.outcome.refusals += [text] if text else []
        return bool(text)

    def deliver(
        self, tool: str, arguments: Mapping[str, Any], budget: int, compose: "Compose", *, binding: bool
    ) -> str:
        """Fit, count and record a text, within what the client still takes from this event."""
        from context_mcp.core.delivery.allowance import Size
        from context_mcp.core.delivery.sender import Call

        size, budget = Size(self._bytes_left, self._bytes_left), min(budget, self._tokens_left)
        call = Call(
            tool, arguments, self.caller, budget, self._started, size, False, "binding" if binding else "optional"
        )
        reply = self.workspace.sender.deliver(call, compose)
        if reply.error is not None and reply.text:
            raise reply.error
        self._bytes_left -= len(reply.text.encode("utf-8", "replace")) + bool(reply.text)
        self._tokens_left -= reply.meta["tokens"]
        return reply.text
