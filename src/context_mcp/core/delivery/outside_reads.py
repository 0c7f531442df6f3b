"""Record tokens that we did not send as a reply: the tools' schemas, and files that the agent opened itself.

They show in `spend`, and count against no budget.
"""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from context_mcp.base.caller import Caller
from context_mcp.base.errors import StoreError
from context_mcp.base.redaction import redact
from context_mcp.store.ledger import READ, SCHEMAS, Ledger, LedgerRow, new_uid, record
from context_mcp.store.windows import Window

if TYPE_CHECKING:
    from context_mcp.config.tables import Config
    from context_mcp.tokens.counter import TokenCounter

_STORE_WAIT_SECONDS = 0.05


def read_key(path: str) -> str:
    """Return the key under which a window remembers that the agent opened this file itself."""
    return f"read:{path}"


def record_read(
    ledger: Ledger, config: "Config", caller: Caller, path: str, tokens: int, *, private: bool = False
) -> None:
    """Record that the agent opened the document at `path` itself. Its text is not kept.

    `private` is whether it lies in one of the user's own sources.
    """
    arguments = {"path": redact(path)} if config.record_text and not private else None
    _write(ledger, _row(caller, READ, tokens, sections=[path], arguments=arguments), [read_key(path)])


def record_schemas(ledger: Ledger, config: "Config", caller: Caller, text: str, count: "TokenCounter") -> None:
    """Record `text`, the instructions and schemas that the protocol sends at the start."""
    tokens = count(text)
    row = _row(caller, SCHEMAS, tokens, budget=tokens, exact=count.exact)
    if config.record_text:
        row = row._replace(arguments={}, text=redact(text))
    _write(ledger, row)


def _row(caller: Caller, surface: str, tokens: int, **fields: Any) -> LedgerRow:
    who = caller.principal or "", caller.conversation
    row = LedgerRow(new_uid(), time.time(), *who, 0, surface, surface, "", [], tokens, 0, False, 0.0, "ok", None, None)
    return row._replace(client=caller.client[:100], sent={}, **fields)


def _write(ledger: Ledger, row: LedgerRow, keys: Sequence[str] = ()) -> None:
    try:
        with ledger.writing(_STORE_WAIT_SECONDS, row.principal) as connection:
            if row.conversation:
                window = Window(connection, row.principal, row.conversation)
                window.add(0, keys)
                row = row._replace(window=window.number)
            record(connection, row)
    except StoreError:
        ledger.spool(row)
