"""The HTTP server's log, which holds nothing that a caller sent or was sent.

No pattern can recognise a task or a document, so text is left out by where it comes from: the message of an
exception, and whatever a library puts into a message of its own.
"""

import json
import logging
import sys
import threading
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.base.redaction import redact

log = logging.getLogger(__name__)

_WITHHELD = "..."


def configure(log_format: str, environ: Mapping[str, str]) -> None:
    """Send all logging, warnings and uncaught exceptions to stderr, as "json" or "text", without callers' text."""
    level = logging.getLevelNamesMapping().get(environ.get("CONTEXT_MCP_LOG", "").upper()) or logging.INFO
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    library_level = level if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    for name in ("context_mcp", "uvicorn"):
        logging.getLogger(name).setLevel(level)
    logging.captureWarnings(True)
    # Python's own handlers would print the exception's message, over many lines.
    sys.excepthook = lambda _kind, error, _trace: log.critical("The server failed", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("A finaliser failed", exc_info=failure.exc_value)


def announce(message: str) -> None:
    """Log a message whatever the level is. With `--port 0`, nothing else tells the server's address."""
    log.handle(log.makeRecord(log.name, logging.INFO, __file__, 0, message, (), None))


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level = record.levelname.lower()
        fields: dict[str, Any] = {}
        if not record.name.startswith("context_mcp."):
            message = _library_message(record)
            fields["source"] = f"{record.filename}:{record.lineno}"
        elif hasattr(record, "fields"):
            message = record.msg
            fields.update(record.fields)
        else:
            message = redact(_filled(str(record.msg), [_loggable(value) for value in record.args or ()]))
        if record.exc_info and record.exc_info[1]:
            fields["exceptions"] = _exceptions(record.exc_info[1], set())
        if self._as_json:
            return json.dumps({"time": time, "level": level, "logger": record.name, "message": message, **fields})
        pairs = [f"{name}={json.dumps(value)}" for name, value in fields.items()]
        return " ".join([time, level, json.dumps(message)[1:-1], *pairs])


def _loggable(value: object) -> object:
    """Return an argument of one of our own log calls, or only its type if it is an exception that may quote input."""
    is_foreign = isinstance(value, BaseException) and not isinstance(value, ContextError | OSError)
    return type(value).__name__ if is_foreign else value


def _library_message(record: logging.LogRecord) -> str:
    """Return a library's message with only its numbers and the words that are written in its source.

    The message is compared with the string constants of the function that logged it. So an f-string keeps only the text
    before its first field.
    """
    message = record.msg if isinstance(record.msg, str) else ""
    constants = [
        constant
        for frame, _line in traceback.walk_stack(sys._getframe())
        if frame.f_code.co_filename == record.pathname
        for constant in frame.f_code.co_consts
        if isinstance(constant, str) and message.startswith(constant)
    ]
    opening = max(constants, key=len, default="")
    if not message or opening != message:
        return opening + _WITHHELD
    values = [value if isinstance(value, int | float) else _WITHHELD for value in record.args or ()]
    return _filled(message, values).strip()


def _filled(template: str, values: list[Any]) -> str:
    try:
        return template % tuple(values) if values else template
    except (TypeError, ValueError):
        return template


def _exceptions(error: BaseException | None, seen: set[int]) -> list[dict[str, Any]]:
    """List the type and frames, but not the message, of `error` and of each exception that led to it."""
    if error is None or id(error) in seen:
        return []
    seen.add(id(error))
    frames = [
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    described: list[dict[str, Any]] = [{"type": type(error).__name__, "frames": frames}]
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (*members, error.__cause__, error.__context__):
        described += _exceptions(earlier, seen)
    return described
