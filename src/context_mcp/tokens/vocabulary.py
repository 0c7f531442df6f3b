"""Get a tiktoken vocabulary from a file, the lasting cache or the network, without making a reply wait for the last."""

import binascii
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import FunctionType
from typing import Any

from context_mcp.base.errors import ConfigError
from context_mcp.base.files import write_atomically

log = logging.getLogger(__name__)

_PIECE_CHARACTERS = 65_536  # tiktoken panics on a megabyte of spaces.
_LARGEST_BYTES = 16_000_000
_REMEMBERED_TEXTS = 50_000
_RETRY_SECONDS = 900  # A server outlives a spell without network.


class Vocabulary:
    """One encoding's vocabulary. `url` replaces tiktoken's own address, for a mirror."""

    def __init__(self, encoding: str, cache: str, *, file: str = "", offline: bool = False, url: str = "") -> None:
        self.encoding = encoding
        self.path = file or os.path.join(cache, "vocabulary", f"{encoding}.tiktoken")
        self.problem = ""
        self._may_fetch = not file and not offline
        self._named = bool(file)
        self._url = url
        self._lock = threading.Lock()
        self._count: Callable[[str], int] | None = None
        self._rejected = False
        self._fetching: threading.Thread | None = None
        self._next_fetch = 0.0

    def exact_count(self) -> Callable[[str], int] | None:
        """The exact count, if the vocabulary is on disk; otherwise None, and a download starts where it may."""
        with self._lock:
            if self._count is None and not self._rejected and (self._named or os.path.exists(self.path)):
                self._load()
            if self._count is None and self._may_fetch and not self.is_downloading and time.time() >= self._next_fetch:
                self._next_fetch = time.time() + _RETRY_SECONDS
                self._fetching = threading.Thread(target=self._fetch, name="vocabulary", daemon=True)
                self._fetching.start()
            return self._count

    @property
    def is_downloading(self) -> bool:
        return self._fetching is not None and self._fetching.is_alive()

    def wait(self, timeout_seconds: float) -> None:
        """Give a download in progress some time to end."""
        if self._fetching is not None:
            self._fetching.join(timeout_seconds)

    def _load(self) -> None:
        try:
            self._count, self.problem = _counting(self.encoding, self.path), ""
        except (OSError, ConfigError) as error:
            self._rejected = True
            self.problem = f"{self.path}: {error.strerror if isinstance(error, OSError) else error}"
            log.warning("Token counts are estimates. %s", self.problem)

    def _fetch(self) -> None:
        from tiktoken.load import check_hash, read_file

        def download(url: str, expected_hash: str) -> dict[bytes, int]:
            data = read_file(self._url or url)
            if not check_hash(data, expected_hash):
                raise ValueError("it does not match tiktoken's pinned hash")
            write_atomically(self.path, data)
            return {}

        try:
            _definition(self.encoding, download)
            self._rejected = False
        except (OSError, ValueError) as error:
            self.problem = f"the download failed: {error}"
            log.info("Token counts are estimates: %s", self.problem)


def _definition(encoding: str, load: Callable[[str, str], dict[bytes, int]]) -> dict[str, Any]:
    """tiktoken's own definition of an encoding (address, pinned hash, pattern), with its ranks read by `load`.

    The definition offers no way to name a file, so a copy of it is run with that one name rebound.
    """
    from tiktoken_ext import openai_public

    define = getattr(openai_public, encoding)
    return dict(FunctionType(define.__code__, {**define.__globals__, "load_tiktoken_bpe": load})())


@lru_cache(maxsize=2)
def _counting(encoding: str, path: str) -> Callable[[str], int]:
    from tiktoken import Encoding
    from tiktoken.load import check_hash

    def read(_url: str, expected_hash: str) -> dict[bytes, int]:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_BYTES).replace(b"\r\n", b"\n")
        if not check_hash(data, expected_hash):
            raise ConfigError(f"not the {encoding} vocabulary: it does not match tiktoken's pinned hash")
        return {binascii.a2b_base64(line.partition(b" ")[0]): rank for rank, line in enumerate(data.splitlines())}

    definition = _definition(encoding, read)
    encode = Encoding(**definition).encode_ordinary
    definition["mergeable_ranks"].clear()  # The encoder has its own copy, and we never decode.
    counted: dict[int, int] = {}

    def count(text: str) -> int:
        with suppress(KeyError):
            return counted[hash(text)]
        if len(counted) >= _REMEMBERED_TEXTS:
            counted.clear()
        starts = range(0, len(text), _PIECE_CHARACTERS)
        total = counted[hash(text)] = sum(len(encode(text[at : at + _PIECE_CHARACTERS])) for at in starts)
        return total

    return count
