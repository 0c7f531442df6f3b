"""The keys of front matter that move a page to another address. The index keeps them among a document's labels."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from context_mcp.tree.parsing.document import Document

PREFIX = "\taddress "  # No label that an author writes starts with a tab.
_KEYS = ("id", "slug", "url", "path", "permalink", "aliases", "redirect_from")
PAGE_ALIASES = "page-aliases"  # Antora reads it from an attribute in the page's header.
_ATTRIBUTE = re.compile(rf"^:{PAGE_ALIASES}:(.*)", re.M)
_HEADER_CHARACTERS = 4000


def declared_addresses(document: "Document") -> dict[str, str]:
    """Return a label, which has no anchor, for each value that a document gives one of these keys."""
    front = document.front
    pairs = [(key, value) for key in _KEYS if key in front.values for value in front.items(key)]
    if document.path.endswith(".adoc") and (header := _ATTRIBUTE.search(document.text, 0, _HEADER_CHARACTERS)):
        pairs += ((PAGE_ALIASES, alias.strip()) for alias in header[1].split(","))
    return {f"{PREFIX}{key} {value[:500]}": "" for key, value in pairs}


def by_key(labels: Iterable[str]) -> dict[str, list[str]]:
    """Return the keys and values that `declared_addresses` made these labels from."""
    values = defaultdict(list)
    for label in labels:
        key, _, value = label.removeprefix(PREFIX).partition(" ")
        values[key].append(value)
    return dict(values)
