"""Load a tiktoken vocabulary from a file or the cache, or download it in the background so that no reply waits.

tiktoken is imported only when a vocabulary is loaded or downloaded, since hooks must not pay for it.
"""

import binascii
import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

from context_mcp.base.errors import ConfigError
from context_mcp.base.files import write_atomically

log = logging.getLogger(__name__)

_PIECE_CHARACTERS = 65_536  # tiktoken panics on a megabyte of spaces.
_LARGEST_BYTES = 16_000_000
_REMEMBERED_TEXTS = 50_000
_RETRY_SECONDS = 900  # A server outlives a spell without network.
_SILENCE_SECONDS = 30


class Vocabulary:
    """One encoding's vocabulary, which may not be on this machine yet.

    Args:
        encoding: tiktoken's name for it, such as `o200k_base`.
        cache: The folder under which a download is kept.
        file: A file to read instead. Nothing is downloaded then.
        offline: Whether downloads are forbidden.
        url: A mirror to use in place of tiktoken's own address.
        quick_start: Whether to load sooner and count more slowly, for a process that sends one reply.
        silence_seconds: How long a download may receive nothing before it is given up.
        retry_seconds: How long after one download began another may begin.
    """

    def __init__(
        self,
        encoding: str,
        cache: str,
        *,
        file: str = "",
        offline: bool = False,
        url: str = "",
        quick_start: bool = False,
        silence_seconds: float = _SILENCE_SECONDS,
        retry_seconds: float = _RETRY_SECONDS,
    ) -> None:
        self.encoding = encoding
        self.path = file or os.path.join(cache, "vocabulary", f"{encoding}.tiktoken")
        self.problem = ""  # Why counts are estimates, for `status`.
        self._may_fetch = not file and not offline
        self._has_given_file = bool(file)
        self._url = url
        self._table_file = os.path.join(cache, "vocabulary", f"{encoding}.table") if quick_start else ""
        self._silence_seconds = silence_seconds
        self._retry_seconds = retry_seconds
        self._lock = threading.Lock()
        self._count: Callable[[str], int] | None = None
        self._rejected = False
        self._fetching: threading.Thread | None = None
        self._next_fetch = 0.0

    def exact_count(self) -> Callable[[str], int] | None:
        """Return a function that counts tokens exactly. Without the vocabulary, start its download and return None."""
        with self._lock:
            if self._count is None and not self._rejected and (self._has_given_file or os.path.exists(self.path)):
                self._load()
            # An earlier download that still trickles is not waited for.
            if self._count is None and self._may_fetch and time.time() >= self._next_fetch:
                self._next_fetch = time.time() + self._retry_seconds
                self._fetching = threading.Thread(target=self._fetch, name="vocabulary", daemon=True)
                self._fetching.start()
            return self._count

    @property
    def is_downloading(self) -> bool:
        """Whether a download is in progress."""
        return self._fetching is not None and self._fetching.is_alive()

    def wait(self, timeout_seconds: float) -> None:
        """Wait up to `timeout_seconds` for a download in progress to end."""
        if self._fetching is not None:
            self._fetching.join(timeout_seconds)

    def _load(self) -> None:
        try:
            self._count = _counting(self.encoding, self.path, self._table_file)
            self.problem = ""
        except (OSError, ConfigError) as error:
            self._rejected = True
            reason = error.strerror if isinstance(error, OSError) else error
            self.problem = f"{self.path}: {reason}"
            log.warning("Token counts are estimates. %s", self.problem)

    def _fetch(self) -> None:
        import requests
        from tiktoken.load import check_hash

        def download(url: str, expected_hash: str) -> dict[bytes, int]:
            response = requests.get(self._url or url, timeout=self._silence_seconds)  # tiktoken's own has no limit.
            response.raise_for_status()
            data = response.content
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
    """Return tiktoken's own definition of an encoding, with its ranks read by `load(url, expected_hash)`.

    tiktoken offers no way to name a file, so this runs a copy of its defining function with the loader replaced.
    """
    from tiktoken_ext import openai_public

    define = getattr(openai_public, encoding)
    return dict(FunctionType(define.__code__, {**define.__globals__, "load_tiktoken_bpe": load})())


@lru_cache(maxsize=4)
def _counting(encoding: str, path: str, table_file: str) -> Callable[[str], int]:
    """Load the vocabulary at `path`, and return a function that counts tokens and remembers its answers.

    With a `table_file`, in which to cache the ranks, it is the quick-starting kind.
    """
    from tiktoken.load import check_hash

    with open(path, "rb") as file:
        data = file.read(_LARGEST_BYTES)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")

    def check(_url: str, expected_hash: str) -> dict[bytes, int]:
        if not check_hash(data, expected_hash):
            raise ConfigError(f"not the {encoding} vocabulary: it does not match tiktoken's pinned hash")
        return {}

    definition = _definition(encoding, check)
    if not table_file:
        return _remembering(_encoder_count(definition, data))
    from context_mcp.tokens.quick_start import QuickStartCounter, RankTable

    encoder_count = cache(lambda: _encoder_count(definition, data))
    table = RankTable(data, table_file)
    return _remembering(QuickStartCounter(table, definition["pat_str"], lambda text: encoder_count()(text)))


def _encoder_count(definition: dict[str, Any], vocabulary: bytes) -> Callable[[str], int]:
    """Build tiktoken's encoder from the content of a vocabulary's file, and return a function that counts with it."""
    from tiktoken import Encoding

    ranks = {binascii.a2b_base64(line.partition(b" ")[0]): rank for rank, line in enumerate(vocabulary.splitlines())}
    complete: dict[str, Any] = {**definition, "mergeable_ranks": ranks}
    encode = Encoding(**complete).encode_ordinary
    ranks.clear()  # The encoder has its own copy, and we never decode.
    return lambda text: len(encode(text))


def _remembering(count_piece: Callable[[str], int]) -> Callable[[str], int]:
    """Return a function that counts a text of any length with `count_piece`, and remembers its answers."""
    counted: dict[int, int] = {}

    def count(text: str) -> int:
        if (known := counted.get(hash(text))) is not None:
            return known
        if len(counted) >= _REMEMBERED_TEXTS:
            counted.clear()
        starts = range(0, len(text), _PIECE_CHARACTERS)
        total = sum(count_piece(text[start : start + _PIECE_CHARACTERS]) for start in starts)
        counted[hash(text)] = total
        return total

    return count
