"""The two things that a function which composes a reply deals with: the space that it gets, and its result."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from context_mcp.base.clients import result_size
from context_mcp.base.files import digest
from context_mcp.tokens.counter import TokenCounter

_MOST_CHARACTERS_PER_TOKEN = 40  # Spares counting a text that plainly cannot fit.


class Size(NamedTuple):
    """The largest text that a client passes on to its model."""

    bytes: int
    lines: int


def size_for(client: str) -> Size:
    """Return the largest tool result that the client of this name accepts."""
    return Size(*result_size(client))


def sent_key(path: str, text: str) -> str:
    """Return the key under which a window remembers that it was sent this text of this file."""
    return digest(f"{path}\n{text}")


def is_sent_key(key: str) -> bool:
    """Return whether `key` is one that `sent_key` made. Every other key of a window has a word in it."""
    return set(key) <= set("0123456789abcdef")


# The key, in a section's entry in a draft's `meta`, for the tokens of its text that the reply holds. An entry without
# it was only named. The sender moves it to the ledger.
SENT_TOKENS = "sent_tokens"


class Draft(NamedTuple):
    """A reply before the sender adds its footer and records it."""

    text: str  # Ends with a line break.
    meta: dict[str, Any]
    keys: Sequence[str] = ()  # What the window will remember having been sent. See `sent_key`.
    private: bool = False  # Whether it holds a private file's text, which the ledger must not keep.
    expert: str = ""  # The expert that the ledger counts it towards.
    outcome: str = "ok"
    # Sections whose text it holds although `meta` does not list them, described as those in `meta` are.
    unlisted: Sequence[dict[str, Any]] = ()


NOTHING = Draft("", {})  # A push with nothing new to say.


class Allowance(NamedTuple):
    """The space that some part of a reply may fill: in tokens, and within the client's limits on bytes and lines.

    It is immutable. To give space to several parts, write one and pass `allowance.without(its_text)` to the next.
    """

    tokens: int
    size: Size
    count: TokenCounter
    budget: int  # The whole reply's, of which the footer and other parts may have taken some.
    was_sent: Callable[[str], bool]  # Whether the conversation's window already has the text with this key.
    # Rewords a line of ours that says which call to make next, for a reader who has commands instead of tools.
    hint: Callable[[str], str] = str

    def fits(self, text: str) -> bool:
        """Return whether `text` is within every limit."""
        return (
            len(text) <= self.most_characters
            and len(text.encode("utf-8", "replace")) <= self.size.bytes
            and text.count("\n") < self.size.lines
            and self.count(text) <= self.tokens
        )

    @property
    def most_characters(self) -> int:
        """A length that no text which fits can exceed."""
        return max(0, min(self.size.bytes, self.tokens * _MOST_CHARACTERS_PER_TOKEN))

    def without(self, text: str) -> "Allowance":
        """Return what is left once `text` is written. Its figures are negative if the text does not fit."""
        size = Size(self.size.bytes - len(text.encode("utf-8", "replace")), self.size.lines - text.count("\n"))
        return self._replace(tokens=self.tokens - self.count(text), size=size)

    def share(self, fraction: float) -> "Allowance":
        """Return this fraction of every limit."""
        size = Size(int(self.size.bytes * fraction), int(self.size.lines * fraction))
        return self._replace(tokens=int(self.tokens * fraction), size=size)

    def most(self, limit: int, render: Callable[[int], str]) -> int:
        """Return the largest number up to `limit` for which `render(number)` fits, or 0 if there is none."""
        if self.fits(render(limit)):
            return limit
        return bisect_left(range(1, limit), True, key=lambda number: not self.fits(render(number)))

    def clip(self, text: str) -> str:
        """Return `text` with a line break after it, shortened with an ellipsis if it would not fit."""
        if self.fits(f"{text}\n"):
            return f"{text}\n"
        kept = self.most(min(len(text), self.most_characters), lambda length: f"{text[:length]}…\n")
        return f"{text[:kept]}…\n"
