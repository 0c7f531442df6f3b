"""Word file pointers for the model."""

from collections.abc import Sequence

from context_mcp.base.hidden_characters import one_line
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.core.delivery.outside_reads import read_key
from context_mcp.features.file_pointers.finding import Pointer

MOST_POINTERS = 2
POINTERS_TOKENS = 200  # The budget of one push.


def pointers_reply(pointers: Sequence[Pointer], allowance: Allowance, page_budget: int) -> Draft:
    """Return the text for the first of `pointers` that fit and that the window lacks.

    `page_budget` is the most tokens that one call of `page` sends, which caps the cost shown.
    """
    shown: list[Pointer] = []
    lines = ""
    for pointer in pointers:
        path = pointer.section.path
        keys = (f"pointer:{pointer.id}", sent_key(path, pointer.text), read_key(path))
        if len(shown) == MOST_POINTERS or any(map(allowance.was_sent, keys)):
            continue
        line = _line(pointer, allowance, page_budget)
        if allowance.fits(_header([*shown, pointer]) + lines + line):
            shown.append(pointer)
            lines += line
    if not shown:
        return NOTHING
    sections = [{"id": pointer.id, "path": pointer.section.path} for pointer in shown]
    keys_sent = [f"pointer:{pointer.id}" for pointer in shown]
    return Draft(_header(shown) + lines, {"sections": sections}, keys_sent)


def _header(pointers: Sequence[Pointer]) -> str:
    sources = one_line(" and ".join(dict.fromkeys(pointer.source for pointer in pointers)))
    return f"context-mcp: these sections may describe {sources}. page(section) reads one.\n"


def _line(pointer: Pointer, allowance: Allowance, page_budget: int) -> str:
    """Return a pointer's id, what paging it costs, and its reason. A plus means that there is more than one page."""
    is_plainly_longer = len(pointer.page_text) > 8 * page_budget  # Spares counting it.
    tokens = page_budget + 1 if is_plainly_longer else allowance.count(pointer.page_text)
    cost = allowance.count.show(min(tokens, page_budget)) + ("+" if tokens > page_budget else "")
    return f"- {pointer.id} ({cost}) {one_line(pointer.reason)}\n"
