"""A connection that gives up on a database that has frozen. Its machine still answers, so TCP notices nothing."""

import time
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen

from context_mcp.store.postgres.sql import Row

T = TypeVar("T")

_SILENT_SECONDS = 2


class WatchedConnection(psycopg.Connection[Row]):
    """A query may take any time, for as long as the database still greets a new connection."""

    _parameters: dict[str, Any]

    @classmethod
    def to(cls, parameters: dict[str, Any]) -> Self:
        link = cls.connect(autocommit=True, prepare_threshold=None, **parameters)
        link._parameters = parameters
        return link

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        try:
            return super().wait(self._watched(gen), *args, **options)
        except psycopg.errors.ConnectionTimeout:
            self.close()
            raise

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        heard_at = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SILENT_SECONDS:
                    self._greet()
                    heard_at = time.monotonic()
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _greet(self) -> None:
        try:
            psycopg.connect(**self._parameters).close()
        except psycopg.errors.ConnectionTimeout:
            raise
        except psycopg.OperationalError:
            pass  # A refusal is an answer too.
