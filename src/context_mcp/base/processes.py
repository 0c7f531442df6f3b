"""Run a trusted command away from the terminal, within a time limit, and with bounded output.

`run_command` is for short commands such as step checks, and `run_long_command` for agents. `start_group` and
`end_group` serve a caller that talks to the process. Each command runs under `watchdog.py`, or in a Windows job.
"""

import errno
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

from context_mcp.base.files import decode

_DRAIN_SECONDS = 1.0  # A process that could not be ended may hold the pipe for ever.
_WATCHDOG = os.path.join(os.path.dirname(__file__), "watchdog.py")
_TICK_SECONDS = 30
_START_SECONDS = 30  # Longer than the watchdog waits for a lock.
_END_SECONDS = 5  # Longer than its grace and its clearing up.
_GRACE_SECONDS = 2  # For an agent to save its state.
_BACKSTOP_SECONDS = 1  # The watchdog enforces a limit this much later, in case this process is suspended.


class CommandResult(NamedTuple):
    """How a command ended, and what it printed."""

    exit_code: int | None  # None if it timed out or could not start.
    output: str
    seconds: float
    problem: str  # Empty on success; otherwise such as "exit 1" or "timed out after 5 s".
    errors: str = ""  # Its stderr, where that is kept apart.


def run_command(
    command: str,
    folder: str,
    timeout_seconds: float,
    *,
    max_bytes: int = 16_000,
    with_stderr: bool = True,
    environ: Mapping[str, str] | None = None,
) -> CommandResult:
    """Run a shell command in `folder`, and return its result. A failure is reported there, never raised.

    Of an output longer than `max_bytes`, the two ends are kept. Nothing that the command starts outlives it, its
    time limit or this process.
    """
    started = time.monotonic()
    errors = subprocess.STDOUT if with_stderr else subprocess.DEVNULL
    try:
        process = start_group(
            command,
            limit_seconds=timeout_seconds,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    except (OSError, ValueError) as error:
        return CommandResult(None, "", 0.0, f"could not start: {error}")
    try:
        output = _BoundedOutput(process.stdout, max_bytes)
        code = process.wait(timeout_seconds)
    except subprocess.TimeoutExpired:
        code = None
    finally:
        end_group(process)
    return _result(code, started, timeout_seconds, output)


def run_long_command(
    command: str | list[str],
    folder: str,
    timeout_seconds: float,
    *,
    stdin: str,
    lock: str,
    environ: Mapping[str, str],
    tick: Callable[[float], None],
    max_bytes: int = 1_000_000,
) -> CommandResult:
    """Run a long command like `run_command`, but give it `stdin` and keep its stderr apart.

    Commands that name the same `lock` file never overlap. `tick` is called about every 30 seconds with the time so
    far.
    """
    started = time.monotonic()
    code = None
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode("utf-8", "replace"))
        given.seek(0)
        try:
            process = start_group(
                command,
                limit_seconds=timeout_seconds,
                grace_seconds=_GRACE_SECONDS,
                lock=lock,
                cwd=folder,
                env=environ,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            return CommandResult(None, "", 0.0, f"could not start: {error}")
    try:
        output = _BoundedOutput(process.stdout, max_bytes)
        errors = _BoundedOutput(process.stderr, 4000)
        while code is None:
            left = started + timeout_seconds - time.monotonic()
            if left <= 0:
                break
            try:
                code = process.wait(min(left, _TICK_SECONDS))
            except subprocess.TimeoutExpired:
                tick(time.monotonic() - started)
    finally:
        end_group(process)
    return _result(code, started, timeout_seconds, output)._replace(errors=errors.text())


def _result(code: int | None, started: float, timeout_seconds: float, output: "_BoundedOutput") -> CommandResult:
    seconds = time.monotonic() - started
    if code and seconds >= timeout_seconds + _BACKSTOP_SECONDS:  # The watchdog ended it while we were suspended.
        code = None
    return CommandResult(code, output.text(), seconds, _problem(code, timeout_seconds))


def _problem(code: int | None, timeout_seconds: float) -> str:
    if code is None:
        return f"timed out after {timeout_seconds:g} s"
    if code < 0:
        return f"ended by signal {-code}"
    return f"exit {code}" if code else ""


class _WatchedProcess(subprocess.Popen[bytes]):
    """A command under `watchdog.py`, which ends all of it once our end of their socket closes."""

    def __init__(self, words: list[str], limit: float, grace: float, lock: str, **options: Any) -> None:
        self._socket, theirs = socket.socketpair()
        self._group = 0
        with theirs:
            watchdog = [sys.executable, "-I", "-S", _WATCHDOG, str(theirs.fileno()), str(limit), str(grace), lock]
            try:
                super().__init__([*watchdog, *words], start_new_session=True, pass_fds=[theirs.fileno()], **options)
            except BaseException:
                self._socket.close()
                raise
        try:
            self._group = self._await_start(words[0], lock)
        except BaseException:
            self.end_all()
            for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
                stream.close()
            raise

    def _await_start(self, program: str, lock: str) -> int:
        """Return the command's process group, or raise the OSError that kept it from starting."""
        self._socket.settimeout(_START_SECONDS)
        with self._socket.makefile("rb", buffering=0) as lines:
            word, _, number = lines.readline().partition(b" ")
        if word == b"started":
            return int(number)
        code = int(number) if word == b"failed" else errno.ECHILD
        if code == errno.EBUSY:
            raise OSError(code, "An earlier command still holds the lock", lock)
        raise OSError(code, os.strerror(code), program)

    def end_all(self) -> None:
        """End the command and all that it started, and wait until they have gone."""
        said = b""
        with self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
            with suppress(OSError):
                self._socket.settimeout(_END_SECONDS)
                while chunk := self._socket.recv(64):  # Until the watchdog exits.
                    said += chunk
        if b"ended" not in said:  # The watchdog itself was killed, or is stopped.
            self.kill()
            if self._group and sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(self._group, signal.SIGKILL)
        self.wait()


def start_group(
    command: str | list[str],
    *,
    limit_seconds: float = float("inf"),
    grace_seconds: float = 0,
    lock: str = "",
    **options: Any,
) -> "subprocess.Popen[bytes]":
    """Start a shell command or a program, which `end_group` ends with all that it started.

    It also ends when this process dies. `lock` names a file that it holds. `options` are those of `Popen`. Except on
    Windows, it ends by itself soon after `limit_seconds`, and with `grace_seconds` it first gets SIGTERM and that long
    to exit.
    """
    if sys.platform == "win32":
        from context_mcp.base.windows_jobs import JobProcess

        return JobProcess(command, lock, **options)
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    return _WatchedProcess(words, limit_seconds + _BACKSTOP_SECONDS, grace_seconds, lock, **options)


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """End a process that `start_group` gave, with all that it started."""
    cast(_WatchedProcess, process).end_all()  # A `JobProcess` has the same method.


class _BoundedOutput:
    """Read a pipe in the background, and keep at most `max_bytes` of it.

    A quarter of that comes from the start and the rest from the end, where a failure is usually explained.
    """

    def __init__(self, pipe: IO[bytes] | None, max_bytes: int) -> None:
        self._head_bytes, self._max_bytes = max_bytes // 4, max_bytes
        self._kept = bytearray()
        self._left_out = 0
        self._reading = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reading.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65_536):
                self._kept += chunk
                excess = len(self._kept) - self._max_bytes
                if excess > 0:
                    del self._kept[self._head_bytes : self._head_bytes + excess]
                    self._left_out += excess

    def text(self) -> str:
        """Return what was kept, with a note where bytes were left out."""
        self._reading.join(_DRAIN_SECONDS)
        kept = bytes(self._kept)
        if self._left_out:
            gap = f"\n[{self._left_out:,} bytes left out]\n".encode()
            kept = kept[: self._head_bytes] + gap + kept[self._head_bytes :]
        return decode(kept).replace("\0", "")
