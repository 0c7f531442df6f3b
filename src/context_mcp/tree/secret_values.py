"""Hide what looks like a secret in a data file, specification, notebook or text file, before it is indexed or quoted.

This is stricter than the ledger's redaction, because a settings file says in its keys which values are secret.
`mask_secrets` keeps every offset and line number, so that a part of its result can be taken as from the file itself.
`show_masks` then words the masks in that part for a reader.
"""

import re
from functools import lru_cache

from context_mcp.tree import conventions
from context_mcp.tree.formats import NOTEBOOK, ORG, PLAIN_TEXT, format_of
from context_mcp.tree.sniffing import may_be_org
from context_mcp.tree.specifications import is_specification

_STEP_CHARACTERS = 50_000
_MARGIN_CHARACTERS = 15_000
_STRING_LITERAL = r"""(?:\b\w{1,60}["']?[ \t]?[:=][ \t]?)?(["'])[^"'\n]{6,4000}\1|(?m:^[%!].*)"""  # Or a shell's line.


def mask_secrets(path: str, text: str) -> str:
    """Return a file's text with each character of a secret value masked. Marked-up prose is returned as it is."""
    if _is_prose(path, text):
        return text
    # Imported late, since their patterns are slow to compile, and most answers hold documents alone.
    from context_mcp.base.redaction import redact
    from context_mcp.tree import secret_rules, specification_secrets

    if format_of(path) is NOTEBOOK:  # In code, `token = next(tokens)` is no secret, so only literal text counts.
        return re.sub(_STRING_LITERAL, lambda literal: redact(literal[0], secret_rules.masked), text)
    if is_specification(path, text):
        return specification_secrets.mask(text)
    return secret_rules.mask(path, text)


def mask_secrets_before(path: str, text: str, end: int, start: int = 0) -> str:
    """Return a file's text up to the offset `end` at least, masked from `start` to there. Quote nothing after `end`.

    It spares masking all of a large file. Only in a specification, whose passages are framed by nothing outside their
    own section, is the text before `start` left as it is.
    """
    if _is_prose(path, text):
        return text
    if not is_specification(path, text):
        return _masked_opening(path, text[: (end // _STEP_CHARACTERS + 2) * _STEP_CHARACTERS])
    # The keys around a value say whether it is secret, so there is a margin on both sides.
    first = text.rfind("\n", 0, max(0, start // _MARGIN_CHARACTERS - 1) * _MARGIN_CHARACTERS) + 1
    last = (end // _MARGIN_CHARACTERS + 2) * _MARGIN_CHARACTERS
    return text[:first] + _masked_specification(text[first:last]) + text[last:]


_masked_opening = lru_cache(maxsize=16)(mask_secrets)  # Keyed by the text itself, so that it cannot be stale.


@lru_cache(maxsize=64)
def _masked_specification(piece: str) -> str:
    from context_mcp.tree.specification_secrets import mask

    return mask(piece)


def _is_prose(path: str, text: str) -> bool:
    """Return whether a file is written to be read. Keys are often left in a notebook or a text file."""
    known = format_of(path)
    if known is ORG:  # A host's settings are served if a manifest lists them.
        return may_be_org(text)
    return conventions.is_document(path) and known is not NOTEBOOK and known is not PLAIN_TEXT


def show_masks(text: str) -> str:
    """Return masked text with `[redacted]` for each value that was masked."""
    from context_mcp.base.redaction import REDACTED
    from context_mcp.tree.secret_rules import MASK

    return re.sub(f"{MASK}+", REDACTED, text)
