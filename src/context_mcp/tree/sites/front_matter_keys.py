"""The keys of front matter that move a page to another address. The index keeps them among a document's labels."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from context_mcp.tree.parsing.front_matter import FrontMatter

PREFIX = "\taddress "  # No label that an author writes starts with a tab.
_KEYS = ("id", "slug", "url", "path", "permalink", "aliases", "redirect_from")


def declared_addresses(front: "FrontMatter") -> dict[str, str]:
    """Return a label for each value of these keys. It has no anchor."""
    return {f"{PREFIX}{key} {value[:500]}": "" for key in _KEYS if key in front.values for value in front.items(key)}


def by_key(labels: Iterable[str]) -> dict[str, list[str]]:
    """Return the keys and values that `declared_addresses` made these labels from."""
    values = defaultdict(list)
    for label in labels:
        key, _, value = label.removeprefix(PREFIX).partition(" ")
        values[key].append(value)
    return dict(values)
