"""Count the tokens of a few texts exactly, without building tiktoken's encoder.

Building it takes far longer than a command spends on its one reply. This does what the encoder does, in Python: it
starts at once, and counts more slowly. So it hands over to the encoder if there is much to count.
"""

import marshal
import math
import unicodedata
from binascii import b2a_base64
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from zlib import crc32

import regex

from context_mcp.base.files import read_cache, write_cache

_MOST_CHARACTERS = 500_000  # In all. By then the encoder would have paid for itself.
_LONGEST_PIECE = 500  # Characters. The time to merge a piece grows with the square of its length.
_BUCKETS = 8192


class RankTable:
    """The rank of each token, in a form that loads in a moment, which a dictionary of so many entries does not.

    The vocabulary's lines are dealt into buckets by a checksum of the token, and a look-up searches one bucket.

    Args:
        vocabulary: The content of a tiktoken file. Each line has a token in base64, a space and its rank.
        cache_file: Where the buckets are kept for the next process. Its name must stand for this vocabulary alone.
    """

    def __init__(self, vocabulary: bytes, cache_file: str) -> None:
        self._buckets: list[bytes]
        if cached := read_cache(cache_file):
            self._buckets = marshal.loads(cached)
            return
        dealt: list[list[bytes]] = [[] for _ in range(_BUCKETS)]
        for line in vocabulary.splitlines():
            dealt[crc32(line.partition(b" ")[0]) % _BUCKETS].append(line)
        self._buckets = [b"\n" + b"\n".join(lines) for lines in dealt]
        write_cache(cache_file, marshal.dumps(self._buckets))

    def rank(self, token: bytes) -> float:
        """Return the rank of `token`, or infinity if these bytes are not a token."""
        encoded = b2a_base64(token, newline=False)
        _, found, rest = self._buckets[crc32(encoded) % len(self._buckets)].partition(b"\n%b " % encoded)
        return int(rest.partition(b"\n")[0]) if found else math.inf


class QuickStartCounter:
    """Call it with a text, to get the number of its tokens.

    Args:
        table: The encoding's tokens.
        pattern: The encoding's regular expression, which cuts a text into pieces that no token spans.
        encoder_count: Counts with tiktoken's encoder. It is called only for what this class leaves to it.
    """

    def __init__(self, table: RankTable, pattern: str, encoder_count: Callable[[str], int]) -> None:
        self._rank = cache(table.rank)
        self._pattern = regex.compile(pattern)
        self._encoder_count = encoder_count
        self._characters = 0
        self._tokens_in = cache(self._merge)

    def __call__(self, text: str) -> int:
        self._characters += len(text)
        if self._characters <= _MOST_CHARACTERS and _has_only_known_characters(text):
            pieces = self._pattern.findall(text)
            if max(map(len, pieces), default=0) <= _LONGEST_PIECE:
                return sum(map(self._tokens_in, pieces))
        return self._encoder_count(text)

    def _merge(self, piece: str) -> int:
        """Return the tokens in a piece. Starting from bytes, the neighbours that make the lowest rank are joined."""
        data = piece.encode()
        if self._rank(data) < math.inf:
            return 1
        parts = [data[at : at + 1] for at in range(len(data))]
        ranks = [self._rank(left + right) for left, right in pairwise(parts)]
        while ranks and (lowest := min(ranks)) < math.inf:
            at = ranks.index(lowest)
            parts[at] += parts.pop(at + 1)
            del ranks[at]
            if at > 0:
                ranks[at - 1] = self._rank(parts[at - 1] + parts[at])
            if at < len(ranks):
                ranks[at] = self._rank(parts[at] + parts[at + 1])
        return len(parts)


def _has_only_known_characters(text: str) -> bool:
    """Return whether `regex` and tiktoken must cut `text` alike. They may differ on what is new to Unicode."""
    if text.isascii():
        return True
    return not any(unicodedata.category(character) in ("Cn", "Cs") for character in set(text))
