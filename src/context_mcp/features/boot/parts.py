"""A named part of the bundle, which can shrink to the room that it is given."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from context_mcp.core.delivery.allowance import Allowance, Draft

INDEX = "parts"  # The page that lists them.
_ACCOUNT_SHARE = 0.4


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


def fit(parts: Sequence[Part], allowance: Allowance) -> Draft:
    """The account of what was left out depends on what fits beside it, so its room grows until it is enough."""
    reserved = ""
    while True:
        drawn = _draw_all(parts, allowance.without(reserved))
        account = _account(parts, drawn, allowance.share(_ACCOUNT_SHARE))
        text = _joined(parts, drawn) + account
        if allowance.fits(text) or not any(one.draft.text for one in drawn):
            break
        reserved = account if len(account) > len(reserved) else f"{reserved} and more"
    drafts = [one.draft for one in drawn]
    meta = {
        "sections": [section for draft in drafts for section in draft.meta.get("sections", ())],
        "dropped": [part.name for part, one in zip(parts, drawn, strict=True) if one == DROPPED],
        "shortened": [part.name for part, one in zip(parts, drawn, strict=True) if one.draft.text and not one.whole],
    }
    keys = [key for draft in drafts for key in draft.keys]
    return Draft(text if allowance.fits(text) else "", meta, keys, any(draft.private for draft in drafts))


def _draw_all(parts: Sequence[Part], allowance: Allowance) -> list[Drawn]:
    """Each takes up to its share, so that a long part cannot crowd out the rest. Then each takes what is left."""
    drawn = [DROPPED] * len(parts)
    for is_capped in (True, False):
        for at, part in enumerate(parts):
            if drawn[at].whole:
                continue
            others = _joined(parts, [*drawn[:at], DROPPED, *drawn[at + 1 :]])
            left = allowance.without(others + ("" if part.notice in others else f"{part.notice}\n"))
            found = part.body.draw(_least(left, allowance.share(part.share)) if is_capped else left)
            if found == DROPPED and is_capped:  # Its smallest form is over its share, yet it keeps its rank.
                found = _smallest(part, left, allowance.share(part.share).tokens)
            if found.whole or len(found.draft.text) > len(drawn[at].draft.text):
                drawn[at] = found
    return drawn


def _smallest(part: Part, allowance: Allowance, tokens: int) -> Drawn:
    found = DROPPED
    while found == DROPPED and tokens < allowance.tokens:
        tokens = min(tokens * 3 // 2 + 10, allowance.tokens)
        found = part.body.draw(allowance._replace(tokens=tokens))
    return found


def _least(one: Allowance, other: Allowance) -> Allowance:
    size = one.size._replace(bytes=min(one.size.bytes, other.size.bytes))
    return one._replace(tokens=min(one.tokens, other.tokens), size=size)


def _joined(parts: Sequence[Part], drawn: Sequence[Drawn]) -> str:
    texts, noticed = [], {""}
    for part, one in zip(parts, drawn, strict=True):
        if one.draft.text:
            texts += [one.draft.text] if part.notice in noticed else [f"{part.notice}\n", one.draft.text]
            noticed.add(part.notice)
    return "".join(texts)


def _account(parts: Sequence[Part], drawn: Sequence[Drawn], allowance: Allowance) -> str:
    short = [(part, bool(one.draft.text)) for part, one in zip(parts, drawn, strict=True) if not one.whole]

    def render(count: int) -> str:
        text = ""
        for label, is_shown in (("Shortened", True), ("Dropped", False)):
            names = [part.address or f"boot:{part.name}" for part, shown in short[:count] if shown == is_shown]
            text += f"{label}: {', '.join(names)}. " if names else ""
        if count < len(short):
            return f'{text}{len(short) - count} more dropped or shortened: page("boot:{INDEX}").\n'
        return f"{text}Get any with page.\n"

    return render(allowance.most(len(short), render)) if short else ""
