"""The parts that a bundle is made of, and how they are fitted to a budget in their order of priority."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from context_mcp.core.delivery.allowance import Allowance, Draft

INDEX = "parts"  # The name of the page that lists the parts.
_OMISSIONS_SHARE = 0.4


class Rendered(NamedTuple):
    """A part's text as it will be sent, and whether that is the whole of the part."""

    draft: Draft
    whole: bool


DROPPED = Rendered(Draft("", {}), False)
EMPTY = Rendered(Draft("", {}), True)


class Body(Protocol):
    """The content of a part, which can shrink to fit an allowance."""

    def render(self, allowance: Allowance) -> Rendered:
        """Return as much as fits in `allowance`, for the bundle."""

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        """Return the part by itself for `page`, from its item numbered `first`, saying how to get any rest."""


class Part(NamedTuple):
    """A named piece of the bundle. `page("boot:NAME")` serves it by itself."""

    name: str
    body: Body
    share: float = 0.2  # The most of the budget that it takes before later parts have had theirs.
    notice: str = ""  # A line that stands once in the bundle, above the first part that has it.
    address: str = ""  # The argument of `page` that fetches it, where `boot:NAME` would not.
    is_personal: bool = False  # Whether its name tells of the user's own sources, even when it is dropped.


class Line(NamedTuple):
    """One line of a part. The ledger keeps no text of a reply that holds a private line."""

    text: str
    private: bool = False


class Lines(NamedTuple):
    """A body made of a heading and some lines, most important first. It shrinks by dropping lines from the end."""

    heading: str
    lines: Sequence[Line]
    most: int = 200  # In the bundle, however large the budget is.

    def render(self, allowance: Allowance) -> Rendered:
        """Return the heading and as many lines as fit."""
        if not self.lines:
            return EMPTY
        lines = self.lines[: self.most]
        count = allowance.most(len(lines), lambda count: self._text(lines[:count], len(self.lines)))
        if not count:
            return DROPPED
        shown = lines[:count]
        draft = Draft(self._text(shown, len(self.lines)), {}, private=any(line.private for line in shown))
        return Rendered(draft, count == len(self.lines))

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        """Return as many lines as fit from the one numbered `first`, with a `Next` call if there are more."""
        rest = self.lines[first:]
        if not rest:
            nothing = "nothing more" if self.lines else "nothing"
            return Draft(allowance.clip(f"boot:{name} has {nothing}."), {})

        def following(count: int) -> str | None:
            return f"boot:{name}~{first + count + 1}" if count < len(rest) else None

        def trailer(count: int) -> str:
            return f'Next: page("{following(count)}")\n' if following(count) else ""

        def text_of(count: int) -> str:
            return self._text(rest[:count], len(self.lines)) + trailer(count)

        count = allowance.most(min(len(rest), allowance.tokens), text_of)
        if count:
            text = text_of(count)
        else:  # Not even one line fits, so its start is shown and paging can go on.
            count = 1
            text = allowance.without(trailer(1)).clip(rest[0].text) + trailer(1)
        return Draft(text, {"next": following(count)}, private=any(line.private for line in rest[:count]))

    def _text(self, lines: Sequence[Line], total: int) -> str:
        extent = f" ({len(lines):,} of {total:,})" if len(lines) < total else ""
        heading = f"{self.heading}{extent}:\n" if self.heading else ""
        return heading + "".join(f"{line.text}\n" for line in lines)


def bullets(heading: str, texts: Sequence[str]) -> Lines:
    """Return a body that lists `texts` under `heading`."""
    return Lines(heading, [Line(f"- {text}") for text in texts])


def fit(parts: Sequence[Part], allowance: Allowance) -> Draft:
    """Return the bundle's text within `allowance`, ending with a line that names the parts that did not fit whole.

    That line's length depends on what fits beside it, so the space reserved for it grows until it is enough.
    """
    reserved = ""
    while True:
        rendered = _render_all(parts, allowance.without(reserved))
        omissions = _omissions_line(parts, rendered, allowance.share(_OMISSIONS_SHARE))
        text = _joined(parts, rendered) + omissions
        if allowance.fits(text) or not any(result.draft.text for result in rendered):
            break
        reserved = omissions if len(omissions) > len(reserved) else f"{reserved} and more"
    drafts = [result.draft for result in rendered]
    meta = {
        "sections": [section for draft in drafts for section in draft.meta.get("sections", ())],
        "dropped": [part.name for part, result in zip(parts, rendered, strict=True) if result == DROPPED],
        "shortened": [
            part.name for part, result in zip(parts, rendered, strict=True) if result.draft.text and not result.whole
        ],
    }
    keys = [key for draft in drafts for key in draft.keys]
    is_private = any(draft.private for draft in drafts) or any(part.is_personal for part in parts)
    return Draft(text if allowance.fits(text) else "", meta, keys, is_private)


def _render_all(parts: Sequence[Part], allowance: Allowance) -> list[Rendered]:
    """Render the parts in two rounds: each up to its share, so that none crowds out the rest, then in what is left."""
    rendered = [DROPPED] * len(parts)
    for is_capped in (True, False):
        for index, part in enumerate(parts):
            if rendered[index].whole:
                continue
            others = _joined(parts, [*rendered[:index], DROPPED, *rendered[index + 1 :]])
            if part.notice not in others:
                others += f"{part.notice}\n"
            left = allowance.without(others)
            share = allowance.share(part.share)
            found = part.body.render(_smaller(left, share) if is_capped else left)
            if found == DROPPED and is_capped:  # Its smallest form is over its share, yet it keeps its rank.
                found = _smallest(part, left, share.tokens)
            if found.whole or len(found.draft.text) > len(rendered[index].draft.text):
                rendered[index] = found
    return rendered


def _smallest(part: Part, allowance: Allowance, tokens: int) -> Rendered:
    """Return about the shortest form of `part`, trying ever larger sizes from `tokens` up to the allowance."""
    found = DROPPED
    while found == DROPPED and tokens < allowance.tokens:
        tokens = min(tokens * 3 // 2 + 10, allowance.tokens)
        found = part.body.render(allowance._replace(tokens=tokens))
    return found


def _smaller(first: Allowance, other: Allowance) -> Allowance:
    """Return `first`, limited to the tokens and bytes of `other`."""
    size = first.size._replace(bytes=min(first.size.bytes, other.size.bytes))
    return first._replace(tokens=min(first.tokens, other.tokens), size=size)


def _joined(parts: Sequence[Part], rendered: Sequence[Rendered]) -> str:
    """Join the parts' texts, with each notice above the first part that has it."""
    texts = []
    noticed = {""}
    for part, result in zip(parts, rendered, strict=True):
        if result.draft.text:
            if part.notice not in noticed:
                texts.append(f"{part.notice}\n")
                noticed.add(part.notice)
            texts.append(result.draft.text)
    return "".join(texts)


def _omissions_line(parts: Sequence[Part], rendered: Sequence[Rendered], allowance: Allowance) -> str:
    """Return the line that names the shortened and dropped parts, or nothing if all are whole."""
    short = [(part, bool(result.draft.text)) for part, result in zip(parts, rendered, strict=True) if not result.whole]
    if not short:
        return ""

    def render(count: int) -> str:
        text = ""
        for label, is_shown in (("Shortened", True), ("Dropped", False)):
            names = [part.address or f"boot:{part.name}" for part, shown in short[:count] if shown == is_shown]
            if names:
                text += f"{label}: {', '.join(names)}. "
        if count < len(short):
            return f'{text}{len(short) - count} more dropped or shortened: page("boot:{INDEX}").\n'
        return f"{text}Get any with page.\n"

    return render(allowance.most(len(short), render))
