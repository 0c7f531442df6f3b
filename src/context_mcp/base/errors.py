"""The exceptions that a user or an agent can act on.

Each message names the input, the problem and the remedy. The lower layers raise them, and each adapter translates
them once: into a tool error, an exit code or a hook's response.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


def logger(name: str) -> "Logger":
    """Return a logger, for a module that hooks import. They seldom log, and `logging` is slow to import."""
    import logging

    return logging.getLogger(name)


class ContextError(Exception):
    """Base of every failure that a user or an agent can act on."""

    is_private = False  # Whether its message tells of the user's own sources, which the ledger must not keep.


class UsageError(ContextError):
    """An argument is malformed or past a limit."""


class ConfigError(UsageError):
    """The configuration cannot be used as written."""


class NotFoundError(ContextError):
    """A name matches nothing, or more than one thing."""


class RefusedError(ContextError):
    """The request is understood, and not allowed."""


class UnreadableError(ContextError):
    """A file is there, and cannot be served as text."""


NOT_INSTALLED = "is not installed"  # The `brief` of a package source that the project lacks.


class SourceError(ContextError):
    """A source cannot be served. `brief` follows its name in a reply, and so names no path and no address."""

    def __init__(self, brief: str, message: str) -> None:
        super().__init__(message)
        self.brief = brief


class StoreError(ContextError):
    """The store is locked, full, read-only or from a newer version."""
