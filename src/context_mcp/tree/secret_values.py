"""Hide the values of a data file that look like secrets, before any of it is indexed or quoted.

This is stricter than the ledger's redaction, because a settings file says in its keys which values are secret.
`mask_secrets` keeps every offset and line number, so that a part of its result can be taken as from the file itself.
`show_masks` then words the masks in that part for a reader.
"""

import re
from functools import lru_cache

from context_mcp.tree import conventions

_STEP_CHARACTERS = 50_000


def mask_secrets(path: str, text: str) -> str:
    """Return a file's text with each character of a secret value masked. A document is returned as it is."""
    if conventions.is_document(path):
        return text
    # Imported late, since its patterns are slow to compile, and most answers hold documents alone.
    from context_mcp.tree.secret_rules import mask

    return mask(path, text)


def mask_secrets_before(path: str, text: str, end: int) -> str:
    """Return a file's text up to the offset `end` at least, masked. It spares masking all of a large data file."""
    if conventions.is_document(path):
        return text
    return _masked_opening(path, text[: (end // _STEP_CHARACTERS + 2) * _STEP_CHARACTERS])


_masked_opening = lru_cache(maxsize=16)(mask_secrets)  # Keyed by the text itself, so that it cannot be stale.


def show_masks(text: str) -> str:
    """Return masked text with `[redacted]` for each value that was masked."""
    from context_mcp.base.redaction import REDACTED
    from context_mcp.tree.secret_rules import MASK

    return re.sub(f"{MASK}+", REDACTED, text)
