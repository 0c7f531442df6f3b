"""Tokens and their cost, as reports show them."""

from typing import Any


def with_cost(figures: dict[str, Any], price: float | None) -> dict[str, Any]:
    """Return `figures` with the `cost` of its `tokens` added, or unchanged if there is no price."""
    if price is None:
        return figures
    return {**figures, "cost": cost_of(figures["tokens"], price)}


def price_in_force(given: float | None, configured: float) -> float | None:
    """Return the price from the command line, or else the configuration's, where 0 means that there is none."""
    if given is not None:
        return given
    return configured or None


def cost_of(tokens: int, price: float) -> float:
    """Return what `tokens` cost at `price` for a million."""
    return round(tokens * price / 1_000_000, 12)


def format_tokens(tokens: int, exact: bool) -> str:
    """Format a count of tokens, with `~` before an estimate."""
    return f"{tokens:,}" if exact else f"~{tokens:,}"


def format_cost(cost: float) -> str:
    """Format a cost with four decimals, or six if it is tiny."""
    return f"{cost:,.6f}" if 0 < cost < 0.001 else f"{cost:,.4f}"
