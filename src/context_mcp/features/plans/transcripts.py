"""Read a client's transcript for how full its model's context was. Only the end of a long one is read."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

_CHUNK_BYTES = 262_144
_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_SHUFFLE_SECONDS = 600  # Lines are not quite in order of time.


class TranscriptSpan(NamedTuple):
    """The most tokens that a context held during some time, and the kinds of overflow that it had."""

    peak_tokens: int
    overflows: list[str]


def read_span(path: str, since: float, until: float) -> TranscriptSpan:
    """Return what the transcript at `path` shows between two times.

    A line without a time is counted, so that an overflow is never missed for lack of one.
    """
    peak = 0
    overflows = set()
    for entry in _entries_from_end(path):
        at = _time_of(entry)
        if at is not None and at < since - _SHUFFLE_SECONDS:
            break
        if at is None or since - 0.001 <= at <= until:  # Their times are cut to milliseconds.
            peak = max(peak, _tokens_of(entry))
            if entry.get("subtype") == "compact_boundary":
                overflows.add("compaction")
            elif entry.get("isApiErrorMessage") and _says_too_long(entry):
                overflows.add("prompt too long")
    return TranscriptSpan(peak, sorted(overflows))


def current_tokens(path: str) -> int:
    """Return how many tokens the context holds now, or 0 if that is not known."""
    for entry in _entries_from_end(path):
        tokens = _tokens_of(entry)
        if tokens or entry.get("subtype") == "compact_boundary":
            return tokens
    return 0


def _says_too_long(entry: dict[str, Any]) -> bool:
    return entry.get("apiError") == "prompt_too_long" or "too long" in str(entry.get("message")).lower()


def _tokens_of(entry: dict[str, Any]) -> int:
    message = entry.get("message")
    usage = message.get("usage") if isinstance(message, dict) else None
    if not isinstance(usage, dict):
        return 0
    counts = [usage.get(key) for key in _USAGE]
    return sum(count for count in counts if isinstance(count, int) and 0 <= count < 10**12)


def _time_of(entry: dict[str, Any]) -> float | None:
    try:
        return datetime.fromisoformat(entry["timestamp"]).timestamp()
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        return None


def _entries_from_end(path: str) -> Iterator[dict[str, Any]]:
    """Yield the entries that tell of usage, a compaction or an error, newest first."""
    for line in _lines_from_end(path):
        if b'"usage"' in line or b"compact_boundary" in line or b"isApiErrorMessage" in line:
            try:
                entry = json.loads(line.decode("utf-8-sig", "replace"))
            except (ValueError, RecursionError):  # The last line may be half written.
                continue
            if isinstance(entry, dict):
                yield entry


def _lines_from_end(path: str) -> Iterator[bytes]:
    try:
        if not os.path.isfile(path):  # A pipe would never end.
            return
        with open(path, "rb") as file:
            end = file.seek(0, os.SEEK_END)
            rest = b""  # The end of a line that begins in an earlier chunk.
            while end:
                start = file.seek(max(0, end - max(_CHUNK_BYTES, len(rest))))
                rest, *lines = (file.read(end - start) + rest).split(b"\n")
                end = start
                yield from reversed(lines)
            yield rest
    except OSError:
        return
