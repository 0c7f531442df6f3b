"""The two ways in which the index itself can fail."""

import sqlite3
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from context_mcp.base.errors import ContextError

P = ParamSpec("P")
T = TypeVar("T")


class IndexCorruptError(Exception):
    """The index's files are missing, damaged, of another version or unwritable. Rebuilding may help."""


class IndexBusyError(ContextError):
    """Another process has held the index's lock for longer than the caller can wait."""


def reports_damage(function: Callable[P, T]) -> Callable[P, T]:
    """Turn the failures of SQLite, tantivy and the disk into IndexCorruptError.

    Only for functions that do nothing but use the index's files. Around other code it would disguise bugs.
    """

    @wraps(function)
    def translated(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except BaseException as error:
            # tantivy raises ValueError, or panics with a class that cannot be imported.
            name = type(error).__name__
            if isinstance(error, sqlite3.DatabaseError | OSError | ValueError) or name == "PanicException":
                raise IndexCorruptError(f"{name}: {error}") from error
            raise

    return translated
