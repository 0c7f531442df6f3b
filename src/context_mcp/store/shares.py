"""What a row of the ledger did with each document and section, and how its tokens are shared among them.

Every figure by document comes from here, so `spend`, `upkeep` and the dashboard agree.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from context_mcp.store.ledger import READ

SENT = "sent"  # The reply held some of its text.
OPENED = "opened"  # The agent read the file by itself.
LISTED = "listed"  # The reply only named it.
COLUMNS = "tool, outcome, sections, sent, tokens"  # Of the ledger, in the order that this module's functions take.

_PATH = re.compile(r"(.*?\.\w+)(?:#|:\d+(?:-\d+)?$)")
_NAMING_TOOLS = ("pointers", "file_pointers", "checkpoint", "nudge")
_WEAK_MATCHES_QUOTED = 2
_ROWS_CACHED = 4096  # Each batch of rows is divided once, for all of the running sums.
# The condition for a reply that held no document's text, whether or not its row says so.
SENT_NOTHING = f"""(sent = '{{}}' OR (sent = '' AND (sections = '[]' OR outcome = 'repeat'
                    OR tool IN {_NAMING_TOOLS})))"""


class Share(NamedTuple):
    """One document's or section's part in a row."""

    name: str
    use: str  # SENT, OPENED or LISTED.
    tokens: int  # Zero unless it was sent.


@lru_cache(maxsize=16_384)
def document_of(section: str) -> str:
    """Return the path in a section's id. A path may itself hold a `#`."""
    found = _PATH.match(section)
    return found[1] if found else section


@lru_cache(maxsize=_ROWS_CACHED)
def by_section(tool: str, outcome: str, sections: str, sent: str, tokens: int) -> Sequence[Share]:
    """Return each section of a row, given as its `COLUMNS`. Those that were sent come first.

    They share all of `tokens`, in whole numbers, in proportion to how much text of each the reply held.
    """
    weights, others = _weights(tool, outcome, sections, sent)
    whole = sum(weights.values())
    shares = []
    reached = given = 0
    for section, weight in weights.items():
        reached += weight
        share = tokens * reached // whole - given
        given += share
        shares.append(Share(section, SENT, share))
    return shares + [Share(section, OPENED if tool == READ else LISTED, 0) for section in others]


@lru_cache(maxsize=_ROWS_CACHED)
def by_document(tool: str, outcome: str, sections: str, sent: str, tokens: int) -> Sequence[Share]:
    """Return the same by document. A document was sent if any of its sections was."""
    documents: dict[str, Share] = {}
    for section, use, share in by_section(tool, outcome, sections, sent, tokens):
        path = document_of(section)
        known = documents.get(path)
        documents[path] = Share(path, known.use, known.tokens + share) if known else Share(path, use, share)
    return list(documents.values())


def sent_sections(tool: str, outcome: str, sections: str, sent: str) -> dict[str, int]:
    """Return the sections whose text a row held, each with its weight."""
    return dict(_weights(tool, outcome, sections, sent)[0])


@lru_cache(maxsize=16_384)
def _weights(tool: str, outcome: str, sections: str, sent: str) -> tuple[Mapping[str, int], tuple[str, ...]]:
    """Return the weight of each section that was sent, and the other sections."""
    named: list[str] = json.loads(sections)
    weights = json.loads(sent) if sent else Counter(_presumed_sent(tool, outcome, named))
    return weights, tuple(section for section in dict.fromkeys(named) if section not in weights)


def _presumed_sent(tool: str, outcome: str, named: list[str]) -> list[str]:
    """Judge a row of a version that did not record what it sent. Its `route` quoted a line of each result."""
    if tool == READ or tool in _NAMING_TOOLS or outcome == "repeat":
        return []
    return named[:_WEAK_MATCHES_QUOTED] if outcome == "no match" else named
