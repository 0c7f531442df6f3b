"""What a caller gets."""

from typing import Any, NamedTuple


class Reply(NamedTuple):
    """`text` is what a model reads, and `meta` describes it for programs. A failure is a reply with an `error`."""

    text: str
    meta: dict[str, Any]
    error: Exception | None = None
