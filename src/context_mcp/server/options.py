"""How to serve over HTTP. It comes from flags and the environment, since a repository may not decide it."""

from collections.abc import Sequence
from typing import NamedTuple


class HttpOptions(NamedTuple):
    """The options of `serve --http`. They stand apart so that `--help` need not import the server's libraries."""

    host: str = "127.0.0.1"
    port: int = 8765
    auth: bool = False
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    request_bytes: int = 1_048_576
    calls_per_minute: int = 60_000  # Zero for no limit.
    daily_tokens: int = 0  # Zero for no limit.
    drain_seconds: float = 0.0
    dashboard: bool = False
    log_format: str = "json"
