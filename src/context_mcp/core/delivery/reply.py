"""The result of every operation."""

from typing import Any, NamedTuple


class Reply(NamedTuple):
    """What a call returns, whether it succeeded or failed.

    Attributes:
        text: What a model reads. For a failure, it names the cause and the remedy.
        meta: The same reply described for programs: `tokens`, `budget`, `sections` and so on. See docs/tools.md.
        error: None, or the `ContextError` that made the call fail.
    """

    text: str
    meta: dict[str, Any]
    error: Exception | None = None
