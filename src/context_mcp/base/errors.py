"""The error family. Each message names the input, the problem and the remedy; adapters translate them once."""

TYPE_CHECKING = False  # Spares the entry point the import of `typing`.
if TYPE_CHECKING:
    from logging import Logger


def logger(name: str) -> "Logger":
    """For modules on a hook's path, which import `logging` only once they have something to say."""
    import logging

    return logging.getLogger(name)


class ContextError(Exception):
    """Base of every failure that a user or an agent can act on."""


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


class StoreError(ContextError):
    """The store is locked, full, read-only or from a newer version."""
