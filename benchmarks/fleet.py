"""Fifty clients on two replicas, while PostgreSQL crashes and one replica is killed; then the same on bare servers."""

import asyncio
import json
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.client import environment
from benchmarks.fleet_checks import LEDGER, MISCHARGED, Audit, Faults, mark_in
from benchmarks.fleet_load import CLIENTS, PRINCIPALS, Exchange, Load, asks_of, write_documents
from tests.postgres_server import PostgresServer

TARGET = 0.2
_PRODUCT = [sys.executable, "-m", "context_mcp"]
_BARE = [sys.executable, str(Path(__file__).with_name("bare_server.py")), "--http"]
_DOWN, _KILL, _UP = 0.45, 0.5, 0.55  # Shares of the run.
_VICTIM = 1
_WARM_UP_SECONDS = 2
_NOTICE_SECONDS = 2
_PATIENCE_SECONDS = 60


class Pace(NamedTuple):
    calls_per_second: float
    median_ms: float
    p99_ms: float


class Run(NamedTuple):
    before_faults: Pace
    whole: Pace
    cpu_ms_per_call: dict[str, float]  # Before the faults.


class Fleet(NamedTuple):
    seconds: float
    ours: Run
    bare: Run
    counts: dict[str, int]
    violations: dict[str, int]
    examples: dict[str, str]


class _Server(NamedTuple):
    process: subprocess.Popen[bytes]
    port: int


def fleet(seconds: float, scratch: Path, *, pages_only: bool) -> Fleet:
    folders = [scratch / f"replica{number}" for number in range(2)]
    sections, _ = (write_documents(folder / "checkout") for folder in folders)
    with PostgresServer(fsync=True) as postgres, ExitStack() as stack:

        def replica(folder: Path) -> _Server:
            command = [*_PRODUCT, "serve", "--http", "--auth", "--port", "0", "--root", str(folder / "checkout")]
            return stack.enter_context(_serving(command, folder, postgres.url, "/readyz"))

        def run(*words: str) -> dict[str, str]:
            command = [*_PRODUCT, *words, "--json", "--root", str(folders[0] / "checkout")]
            return dict(json.loads(subprocess.check_output(command, env=_environment(folders[0], postgres.url))))

        def load(servers: Sequence[_Server], *, bare: bool) -> Load:
            asks = [asks_of(client, sections, memories, pages_only=pages_only) for client in range(CLIENTS)]
            return Load([server.port for server in servers], tokens, asks, bare=bare)

        hidden = {name: secrets.token_hex(6) for name in PRINCIPALS}
        tokens = {name: run("token", "create", "--principal", name)["token"] for name in PRINCIPALS}
        memories = {
            name: run("memory", "add", "fact", f"Locker {secret} holds my spare badge", "--principal", name)["id"]
            for name, secret in hidden.items()
        }
        replicas = [replica(folder) for folder in folders]
        ours, faults = asyncio.run(_drive(traffic := load(replicas, bare=False), replicas, postgres, seconds))
        audit = Audit(folders[0] / "checkout", hidden, traffic.exchanges, faults)
        _until(lambda: not _spool(folders[1 - _VICTIM]))
        spooled = {mark_in(json.loads(path.read_bytes())["arguments"]) for path in _spool(folders[_VICTIM])}
        audit.check_ledger(postgres.query(LEDGER), postgres.query(MISCHARGED)[0][0], spooled, pages_only=pages_only)
        replica(folders[_VICTIM])
        _until(lambda: not _spool(folders[_VICTIM]))
        audit.check_recovered(postgres.query(LEDGER), postgres.query(MISCHARGED)[0][0])
    with ExitStack() as stack:
        servers = [stack.enter_context(_serving(_BARE, folder, "", "/")) for folder in folders]
        bare, _ = asyncio.run(_drive(traffic := load(servers, bare=True), servers, None, seconds))
    if failed := [one for one in traffic.exchanges if one.status and b'"isError":false' not in one.body]:
        raise RuntimeError(f"The bare server failed a call: {failed[0]}")
    return Fleet(seconds, ours, bare, dict(sorted(audit.counts.items())), audit.violations, audit.examples)


async def _drive(
    load: Load, servers: Sequence[_Server], postgres: PostgresServer | None, seconds: float
) -> tuple[Run, Faults]:
    async def reach(share: float) -> float:
        await asyncio.sleep(start + share * seconds - time.perf_counter())
        return time.perf_counter()

    running = asyncio.create_task(load.run())
    await asyncio.sleep(_WARM_UP_SECONDS)
    cpu_before, start = _cpu_seconds(servers), time.perf_counter()
    down, cpu = await reach(_DOWN), _cpu_seconds(servers)
    if postgres:
        await asyncio.to_thread(postgres.stop, crash=True)
    killed = await reach(_KILL)
    servers[_VICTIM].process.kill()
    await reach(_UP)
    if postgres:
        await asyncio.to_thread(postgres.start)
    faults = Faults(down, killed, time.perf_counter() + _NOTICE_SECONDS, _VICTIM)
    end, load.is_over = await reach(1), True
    await running
    steady = _pace(load.exchanges, start, down)
    calls = steady.calls_per_second * (down - start)
    costs = {name: 1000 * (cpu[name] - cpu_before[name]) / calls for name in cpu}
    return Run(steady, _pace(load.exchanges, start, end), costs), faults


def _pace(exchanges: Sequence[Exchange], start: float, end: float) -> Pace:
    waits = sorted(1000 * (one.ended - one.sent) for one in exchanges if one.status == 200 and start <= one.ended < end)
    if not waits:
        raise RuntimeError(f"No call was answered. The last was {exchanges[-1:]}.")
    return Pace(len(waits) / (end - start), waits[len(waits) // 2], waits[len(waits) * 99 // 100])


def _cpu_seconds(servers: Sequence[_Server]) -> dict[str, float]:
    """Whatever else this process has started is the database."""
    used = {"servers": 0.0, "database": 0.0, "clients": time.process_time()}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            is_server = any(process.pid == server.process.pid for server in servers)
            used["servers" if is_server else "database"] += sum(process.cpu_times()[:4])
    return used


@contextmanager
def _serving(command: list[str], folder: Path, url: str, ready_path: str) -> Iterator[_Server]:
    """It logs as it does by default, to a file."""

    def port() -> int:
        found = re.search(r":(\d+)/mcp", log.read_text(encoding="utf-8"))
        return int(found[1]) if found else 0

    def is_ready() -> bool:
        with closing(HTTPConnection("127.0.0.1", port(), timeout=_PATIENCE_SECONDS)) as connection:
            connection.request("GET", ready_path)
            return connection.getresponse().status != 503

    log = folder / "log"
    with log.open("wb") as file, subprocess.Popen(command, stderr=file, env=_environment(folder, url)) as process:
        try:
            if not (_until(lambda: port() or process.poll() is not None) and port() and _until(is_ready)):
                raise RuntimeError(f"{command} did not start: {log.read_text(encoding='utf-8')}")
            yield _Server(process, port())
        finally:
            process.kill()


def _environment(folder: Path, url: str) -> dict[str, str]:
    return {**environment(folder / "home"), "CONTEXT_MCP_DATABASE_URL": url}


def _spool(folder: Path) -> list[Path]:
    return list(folder.glob("home/state/**/spool/*.json"))


def _until(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (is_met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_met
