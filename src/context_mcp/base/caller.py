"""Who is making a call, and whether they are still waiting for its reply."""

from collections.abc import Callable
from threading import RLock
from typing import NamedTuple


class Cancellation:
    """The state that a server shares with the thread that answers a call, in case the client cancels it.

    The sender adds to `undo` as it records replies. On a cancellation the server calls `cancel`, and then
    `take_back`.
    """

    def __init__(self) -> None:
        self.is_cancelled = False  # The reply may go unread, so the conversation must not be taken to have it.
        self.is_refunded = False  # It does not reach the model at all, so it costs nothing.
        self.lock = RLock()  # Held while a reply is recorded.
        self.undo: list[Callable[[], None]] = []  # For each recorded reply, what takes it back.

    def cancel(self, *, refund: bool) -> None:
        """Mark the call as cancelled, without waiting. With `refund`, its reply is not charged for either.

        This affects only what is recorded from now on.
        """
        self.is_refunded |= refund
        self.is_cancelled = True

    def take_back(self) -> None:
        """Undo what was recorded before the call was cancelled."""
        with self.lock:
            while self.undo:
                self.undo.pop()()


class Caller(NamedTuple):
    """Who is making a call, and by what way. An adapter builds one, and passes it down with the call."""

    surface: str = "api"  # api, cli, tool, resource, prompt or hook
    principal: str | None = None  # None for a scheduled run, and over HTTP without authentication.
    conversation: str = ""
    workdir: str = ""
    client: str = ""  # The name that the client gave, which decides its size limits.
    remote: bool = False
    agent: str = ""  # Selects boot entries and memories.
    account: str = ""  # Whose limits apply, where a token says: the principal, or one scheduled role.
    daily_tokens: int = 0  # The most that the account may be served in a day. Zero for any.
    cancellation: Cancellation | None = None  # Only a server's calls can be cancelled.
    unasked: bool = False  # The reply is pushed: the agent did not ask for it, so it holds nothing private.
    hurried: bool = (
        False  # A client is blocked until the reply: skip embeddings, and accept a recent list of the rules.
    )
    uses_commands: bool = False  # The reader is at a shell, so hints name commands instead of tools.
    compactions: int | None = None  # How often the conversation has been compacted, where its client says.

    @property
    def sees_private_files(self) -> bool:
        """Whether private files may be served, which is only to a person on this machine."""
        return self.principal is not None and not self.remote
