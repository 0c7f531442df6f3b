"""Fit parts to a budget in their order of priority, and name those that did not fit."""

from collections.abc import Sequence

from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.features.boot.parts import DROPPED, Drawn, Part

INDEX = "parts"  # The page that lists them.
_ACCOUNT_SHARE = 0.4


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
