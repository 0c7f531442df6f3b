"""A plain JSON-RPC client over stdio, so that a client library's own cost is in no figure."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil

_EXIT_SECONDS = 15
_POLL_SECONDS = 0.1


class Called(NamedTuple):
    seconds: float
    meta: dict[str, Any]


class Connection:
    """Starts a server and lists its tools, as a client does."""

    def __init__(self, command: list[str], environment: dict[str, str] | None = None) -> None:
        self._number = 0
        self.started = time.perf_counter()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        try:
            about = {"name": "benchmark", "version": "1"}
            self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about})
            self._write({"method": "notifications/initialized"})
            self._ask("tools/list", {})
        except BaseException:
            self.__exit__()
            raise
        self.start_seconds = time.perf_counter() - self.started

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def call(self, tool: str, **arguments: object) -> Called:
        """A failed call stops the run, since an error is quicker than an answer."""
        started = time.perf_counter()
        result = self._ask("tools/call", {"name": tool, "arguments": arguments})
        seconds = time.perf_counter() - started
        if result.get("isError"):
            raise RuntimeError(f"{tool}({arguments}) failed: {result['content']}")
        return Called(seconds, result.get("_meta", {}).get("context-mcp", {}))

    def resident_megabytes(self) -> float:
        total = 0
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 1e6

    def wait_for_background_work(self) -> float:
        """Wait until the processes that the server has started have ended. Return their peak megabytes."""
        peak = 0.0
        while True:
            resident = 0
            for process in self._family()[1:]:
                with suppress(psutil.NoSuchProcess):
                    resident += process.memory_info().rss  # One that has ended has none.
            if not resident:
                return peak
            peak = max(peak, resident / 1e6)
            time.sleep(_POLL_SECONDS)

    def end_background_work(self) -> None:
        """Kill the processes that the server has started, which would outlive it and slow the next measure."""
        for process in self._family()[1:]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    def _family(self) -> list[psutil.Process]:
        server = psutil.Process(self._process.pid)
        return [server, *server.children(recursive=True)]

    def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        assert self._process.stdout
        self._number += 1
        self._write({"id": self._number, "method": method, "params": params})
        while line := self._process.stdout.readline():
            message = json.loads(line)
            if "method" not in message and message["id"] == self._number:
                if "result" not in message:
                    raise RuntimeError(f"{method} failed: {message['error']}")
                return dict(message["result"])
        raise RuntimeError(f"The server exited before it answered {method}.")

    def _write(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{json.dumps({'jsonrpc': '2.0'} | message)}\n".encode())
        self._process.stdin.flush()


def environment(home: Path) -> dict[str, str]:
    return {**os.environ, "CONTEXT_MCP_HOME": str(home), "CONTEXT_MCP_OFFLINE": "1"}


def product(root: Path, home: Path) -> Connection:
    return Connection([sys.executable, "-m", "context_mcp", "serve", "--root", str(root)], environment(home))


def bare() -> Connection:
    return Connection([sys.executable, str(Path(__file__).with_name("bare_server.py"))])
