"""Run a command so that nothing it starts outlives it, its time limit or its starter.

Usage: `watchdog.py SOCKET LIMIT_SECONDS GRACE_SECONDS LOCK COMMAND...`, with an empty LOCK for none.

The starter is the process that runs this script, through `processes.py`. It holds the socket's other end, which closes
however it dies. This script writes `started PID` or `failed ERRNO` there, and `ended` once it has cleared up. It exits
as the command did. It runs before every command, so it imports little, and from the standard library alone.
"""

import errno
import fcntl
import os
import resource
import select
import signal
import sys
import time

assert sys.platform != "win32"  # See `windows_jobs.py`.

_LOCK_SECONDS = 10  # An earlier holder needs only its grace and its clearing up.
_CLEARING_SECONDS = 2  # A process of another user, or one that is stuck in the kernel, cannot be ended.
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def main(starter: int, limit_seconds: float, grace_seconds: float, lock: str, command: list[str]) -> int:
    """Run the command, then kill all that it started. Return its exit code, negative if a signal ended it."""
    deadline = time.monotonic() + limit_seconds
    os.set_inheritable(starter, False)
    _adopt_orphans()
    signals = _pipe_of_signals()
    try:
        if lock:
            _take_lock(lock, starter, min(deadline, time.monotonic() + _LOCK_SECONDS))
        # Python ignores these two signals, and a command would inherit that.
        pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        _tell(starter, f"failed {error.errno}")
        return 127
    _tell(starter, f"started {pid}")
    for stream in (0, 1):  # So that the starter notices when the command closes them.
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    code = _wait(pid, [signals, starter], deadline)
    known: list[int] = []
    if code is None and sys.platform != "linux":  # Only Linux hands us orphans, so list them while they have parents.
        known = _descendants()
    if code is None and grace_seconds:
        _kill(-pid, signal.SIGTERM)
        code = _wait(pid, [signals], time.monotonic() + grace_seconds)
    _clear_up([-pid, *known])
    _tell(starter, "ended")
    return -signal.SIGKILL if code is None else code


def _adopt_orphans() -> None:
    """On Linux, become the parent of each descendant whose own parent dies. Then none can slip away."""
    if sys.platform == "linux":
        try:
            import ctypes
        except ImportError:  # Some builds of Python lack it.
            return
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _pipe_of_signals() -> int:
    """Return a pipe that receives the number of each signal that concerns us."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *_STOP_SIGNALS):
        signal.signal(number, lambda _number, _frame: None)
    return reader


def _take_lock(path: str, starter: int, deadline: float) -> None:
    """Lock the file until this process exits. Raise EBUSY at the deadline, or if the starter goes."""
    file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            has_starter_gone = select.select([starter], [], [], 0.05)[0]
            if has_starter_gone or time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "locked") from None


def _wait(pid: int, watched: list[int], deadline: float) -> int | None:
    """Return the exit code of `pid`, or None at the deadline, on a stop signal, or when the starter goes.

    `watched` has the pipe of signals, and then perhaps the starter's socket.
    """
    signals = watched[0]
    while (left := deadline - time.monotonic()) > 0:
        ready = select.select(watched, [], [], min(left, 3600))[0]
        received = os.read(signals, 4096) if signals in ready else b""
        codes, _ = _reap()
        if pid in codes:
            return codes[pid]
        has_starter_gone = any(source != signals for source in ready)
        if has_starter_gone or any(number in _STOP_SIGNALS for number in received):
            break
    return None


def _reap() -> tuple[dict[int, int], bool]:
    """Return the exit code of each child that has ended, and whether any child is left."""
    codes: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return codes, False
        if not pid:
            return codes, True
        codes[pid] = os.waitstatus_to_exitcode(status)


def _clear_up(targets: list[int]) -> None:
    """Kill `targets`, and then every descendant, until no child is left."""
    deadline = time.monotonic() + _CLEARING_SECONDS
    while True:
        for target in targets:
            _kill(target, signal.SIGKILL)
        _, has_children = _reap()
        if not has_children or time.monotonic() > deadline:
            return
        time.sleep(0.005)
        targets = _descendants()


def _descendants() -> list[int]:
    """Return the ids of this process's children, their children, and so on."""
    children: dict[int, list[int]] = {}
    for pid, parent in _parents().items():
        children.setdefault(parent, []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found[1:]


def _parents() -> dict[int, int]:
    """Return the parent of every process on the machine."""
    parents: dict[int, int] = {}
    try:
        if sys.platform != "linux":
            with os.popen("/bin/ps -A -o pid= -o ppid=") as listing:
                return {int(pid): int(parent) for pid, parent in map(str.split, listing)}
        names = os.listdir("/proc")
    except OSError:
        return {}
    for name in filter(str.isdecimal, names):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parents[int(name)] = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):  # It has just ended.
            continue
    return parents


def _kill(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except OSError:  # It has ended, or is another user's.
        return


def _tell(starter: int, line: str) -> None:
    try:
        os.write(starter, f"{line}\n".encode())
    except OSError:  # The starter has gone.
        return


def _exit_as(code: int) -> None:
    """Exit with `code`, or die by the same signal as the command if it is negative."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    _exit_as(main(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]), sys.argv[4], sys.argv[5:]))
