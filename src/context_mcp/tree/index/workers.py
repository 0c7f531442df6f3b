"""Prepare many files, in other processes when there are enough to pay for starting them.

These are plain subprocesses: `multiprocessing` would either fork a threaded server or import the caller's main module.
"""

import gc
import logging
import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from itertools import cycle
from queue import Queue
from typing import IO, Any

from context_mcp.tree.index.records import FileToIndex, IndexedFile, Record, SectionRecord, prepare
from context_mcp.tree.listing import Scope

log = logging.getLogger(__name__)

Job = tuple[FileToIndex, str]  # A file, and the digest that the index has for it.

_FILES_PER_WORKER = 250
_MOST_WORKERS = 6
_PIPE_BYTES = 1 << 20
_BATCH_BYTES = 1 << 18  # Waking the parent for each record would cost both processes more than sending it.
_MOST_WAITING_BATCHES = 24


def prepare_all(root: str, scope: Scope, jobs: Sequence[Job]) -> Iterator[Record]:
    """Yield a record for each job, in order. Whatever the workers fail to deliver is prepared in this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS, len(jobs) // _FILES_PER_WORKER)
    done = 0
    if workers > 1:
        try:
            for record in _from_workers(root, scope, jobs, workers):
                done += 1
                yield record
        except (OSError, EOFError, ValueError) as error:
            log.info("Indexing in one process after: %r", error)
    for wanted, known_digest in jobs[done:]:
        yield prepare(root, scope, wanted, known_digest)


def _from_workers(root: str, scope: Scope, jobs: Sequence[Job], workers: int) -> Iterator[Record]:
    """Deal the jobs out to new processes in turn, and yield their records in the same turn."""
    with ExitStack() as stack:
        # -P keeps the working directory, which is the untrusted repository, off the import path.
        command = [sys.executable, "-P", "-m", __name__]
        pipe = subprocess.PIPE
        processes = []
        for _ in range(workers):
            processes.append(
                stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, pipesize=_PIPE_BYTES))
            )
            stack.callback(processes[-1].kill)
        outputs = []
        for number, process in enumerate(processes):
            assert process.stdin and process.stdout
            share = [(tuple(wanted), known) for wanted, known in jobs[number::workers]]
            process.stdin.write(_framed((root, astuple(scope), share)))
            process.stdin.flush()
            outputs.append(process.stdout)
        for _, output in zip(jobs, cycle(outputs)):
            entry, sections, *plain = _receive(output)
            yield Record(IndexedFile._make(entry), list(map(SectionRecord._make, sections)), *plain)


def _framed(value: Any) -> bytes:
    """Return a value as `_receive` reads it."""
    data = marshal.dumps(value)
    return len(data).to_bytes(8) + data


def _receive(stream: IO[bytes]) -> Any:
    return marshal.loads(stream.read(int.from_bytes(stream.read(8))))


def _work() -> None:
    """Be a worker: read the jobs from stdin, and write their records to stdout."""
    gc.set_threshold(100_000)  # Parsing makes many objects and few cycles.
    root, limits, jobs = _receive(sys.stdin.buffer)
    scope = Scope(*limits)
    # A thread does the writing, so that parsing goes on while the parent commits and reads nothing.
    batches: Queue[bytearray] = Queue(_MOST_WAITING_BATCHES)
    threading.Thread(target=_write_batches, args=(batches,), daemon=True).start()
    batch = bytearray()
    for wanted, known_digest in jobs:
        entry, sections, *plain = prepare(root, scope, FileToIndex(*wanted), known_digest)
        batch += _framed((tuple(entry), list(map(tuple, sections)), *plain))
        if len(batch) > _BATCH_BYTES:
            batches.put(batch)
            batch = bytearray()
    batches.put(batch)
    batches.join()


def _write_batches(batches: Queue[bytearray]) -> None:
    """Write each batch to stdout, and end the process if the parent has gone."""
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            while True:
                output.write(batches.get())
                output.flush()
                batches.task_done()
    except OSError:
        os._exit(1)


if __name__ == "__main__":
    try:
        _work()
    except (EOFError, KeyboardInterrupt):  # The parent has gone.
        os._exit(1)
