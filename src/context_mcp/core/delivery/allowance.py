"""The space that a reply may fill, and a reply before its footer."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from context_mcp.base.clients import result_size
from context_mcp.base.files import digest
from context_mcp.tokens.counter import TokenCounter

_MOST_CHARACTERS_PER_TOKEN = 40  # Spares counting a text that plainly cannot fit.


class Size(NamedTuple):
    bytes: int
    lines: int


def size_for(client: str) -> Size:
    return Size(*result_size(client))


def sent_key(path: str, text: str) -> str:
    """Names some text of a file, so that a window can remember having been sent it."""
    return digest(f"{path}\n{text}")


class Draft(NamedTuple):
    text: str  # Ends with a line break.
    meta: dict[str, Any]
    keys: Sequence[str] = ()  # What the window has been sent, once this is delivered.
    private: bool = False  # Whether it holds a private file's text, which the ledger must not keep.
    expert: str = ""
    outcome: str = "ok"


NOTHING = Draft("", {})  # A push with nothing new to say.


class Allowance(NamedTuple):
    tokens: int
    size: Size
    count: TokenCounter
    budget: int  # The whole reply's, of which the footer has taken some.
    was_sent: Callable[[str], bool]

    def fits(self, text: str) -> bool:
        return (
            len(text) <= self.most_characters
            and len(text.encode("utf-8", "replace")) <= self.size.bytes
            and text.count("\n") < self.size.lines
            and self.count(text) <= self.tokens
        )

    @property
    def most_characters(self) -> int:
        return max(0, min(self.size.bytes, self.tokens * _MOST_CHARACTERS_PER_TOKEN))

    def without(self, text: str) -> "Allowance":
        size = Size(self.size.bytes - len(text.encode("utf-8", "replace")), self.size.lines - text.count("\n"))
        return self._replace(tokens=self.tokens - self.count(text), size=size)

    def share(self, fraction: float) -> "Allowance":
        size = Size(int(self.size.bytes * fraction), int(self.size.lines * fraction))
        return self._replace(tokens=int(self.tokens * fraction), size=size)

    def most(self, limit: int, render: Callable[[int], str]) -> int:
        """The largest number up to `limit` whose rendering fits; 0 if none does."""
        if self.fits(render(limit)):
            return limit
        return bisect_left(range(1, limit), True, key=lambda number: not self.fits(render(number)))

    def clip(self, text: str) -> str:
        """One line, shortened to fit."""
        if self.fits(f"{text}\n"):
            return f"{text}\n"
        return text[: self.most(min(len(text), self.most_characters), lambda at: f"{text[:at]}…\n")] + "…\n"
