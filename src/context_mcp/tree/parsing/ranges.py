"""A stretch of a file's text."""

from typing import NamedTuple


class Range(NamedTuple):
    """Some characters of a file's text, by their offsets."""

    start: int
    end: int
