"""Describe a found section without quoting it. The prompt hook imports this, so it must load quickly."""

from typing import TYPE_CHECKING, Any

from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import SENT_TOKENS, Allowance
from context_mcp.routing.answer import FoundSection

if TYPE_CHECKING:
    from context_mcp.core.delivery.quotations import Quotation


def describe(
    section: FoundSection, allowance: Allowance, explain: bool = False, quotation: "Quotation | None" = None
) -> dict[str, Any]:
    """Return a section's entry in a reply's `meta`."""
    described = {
        "id": section.id,
        **path_keys(section.source, section.entry.path),
        "lines": list(section.lines),
        "tokens": allowance.count(section.text),
        "passages": quotation.lines if quotation else [],
        "whole": bool(quotation and quotation.is_whole),
    }
    if quotation and (quotation.text or quotation.is_whole):
        described[SENT_TOKENS] = quotation.tokens
    if explain:
        described["score"] = round(section.score, 3)
        described["signals"] = signal_shares(section)
    return described


def page_cost(section: FoundSection, allowance: Allowance) -> str:
    """Return what `page` would send for a section's id. A plus means that there is more than one page of it."""
    is_plainly_longer = len(section.page_text) > 8 * section.page_budget  # Spares counting it.
    tokens = 0 if is_plainly_longer else allowance.count(section.page_text)
    if is_plainly_longer or tokens > section.page_budget:
        return f"{allowance.count.show(section.page_budget)}+"
    return allowance.count.show(tokens)


def signal_shares(section: FoundSection) -> dict[str, float]:
    """Return each signal's share of what the section earned. A demotion's is negative."""
    earned = sum(value for value in section.signals.values() if value > 0) or 1.0
    ordered = sorted(section.signals.items(), key=lambda item: -item[1])
    return {name: round(value / earned, 3) for name, value in ordered if abs(value) / earned >= 0.005}
