"""A named part of the bundle, which can shrink to the room that it is given."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from context_mcp.core.delivery.allowance import Allowance, Draft


class Drawn(NamedTuple):
    draft: Draft
    whole: bool


DROPPED = Drawn(Draft("", {}), False)
EMPTY = Drawn(Draft("", {}), True)


class Body(Protocol):
    def draw(self, allowance: Allowance) -> Drawn:
        """As much as fits, for the bundle."""

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        """The part by itself from its `first` item, with the way to any rest."""


class Part(NamedTuple):
    name: str
    body: Body
    share: float = 0.2  # The most of the budget that it takes before later parts have had theirs.
    notice: str = ""  # A line that stands once in the bundle, above the first part that has it.
    address: str = ""  # The argument of `page` that fetches it, where `boot:NAME` would not.


class Line(NamedTuple):
    text: str
    private: bool = False


class Lines(NamedTuple):
    """A heading and some lines, most important first. It shrinks from the end."""

    heading: str
    lines: Sequence[Line]
    most: int = 200  # In the bundle, however much room there is.

    def draw(self, allowance: Allowance) -> Drawn:
        if not self.lines:
            return EMPTY
        lines = self.lines[: self.most]
        count = allowance.most(len(lines), lambda count: self._text(lines[:count], len(self.lines)))
        if not count:
            return DROPPED
        shown = lines[:count]
        draft = Draft(self._text(shown, len(self.lines)), {}, private=any(line.private for line in shown))
        return Drawn(draft, count == len(self.lines))

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        rest = self.lines[first:]
        if not rest:
            return Draft(allowance.clip(f"boot:{name} has nothing{' more' * bool(self.lines)}."), {})

        def following(count: int) -> str | None:
            return f"boot:{name}~{first + count + 1}" if count < len(rest) else None

        def trailer(count: int) -> str:
            return f'Next: page("{following(count)}")\n' if following(count) else ""

        def render(count: int) -> str:
            return self._text(rest[:count], len(self.lines)) + trailer(count)

        count = allowance.most(min(len(rest), allowance.tokens), render)
        text = render(count) if count else allowance.without(trailer(1)).clip(rest[0].text) + trailer(1)
        count = max(count, 1)
        return Draft(text, {"next": following(count)}, private=any(line.private for line in rest[:count]))

    def _text(self, lines: Sequence[Line], total: int) -> str:
        extent = f" ({len(lines):,} of {total:,})" if len(lines) < total else ""
        heading = f"{self.heading}{extent}:\n" if self.heading else ""
        return heading + "".join(f"{line.text}\n" for line in lines)


def bullets(heading: str, texts: Sequence[str]) -> Lines:
    return Lines(heading, [Line(f"- {text}") for text in texts])
