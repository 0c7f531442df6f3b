"""Run a command in a Windows job, so that nothing it starts outlives it or this process.

This does there what `watchdog.py` does elsewhere. The system ends a job's processes when its last handle closes, and
so however this process dies.
"""

import ctypes
import errno
import subprocess
import sys
from contextlib import ExitStack
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_LOCK_SECONDS = 10
_CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMIT_INFORMATION = 9
_RIGHTS = 0x0001 | 0x0100 | 0x0800  # To terminate a process, set its quota, and resume it.

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_system = ctypes.WinDLL("ntdll")


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priorities", wintypes.DWORD * 2),
    )


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (("basic", _BasicLimits), ("counters", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


class JobProcess(subprocess.Popen[bytes]):
    """A shell command or a program in a job of its own. Raises OSError if it cannot be started.

    `lock`, unless it is empty, names a file that is held until `end_all`. `options` are those of `Popen`.
    """

    def __init__(self, command: str | list[str], lock: str, **options: Any) -> None:
        with ExitStack() as held:
            if lock:
                _take_lock(lock, held)
            job = _owned(_kernel.CreateJobObjectW(None, None), held)
            limits = _Limits(basic=_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
            size = ctypes.sizeof(limits)
            _checked(_kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size))
            # It starts suspended, or it could have a child before it is in the job.
            flags = _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
            super().__init__(command, shell=isinstance(command, str), creationflags=flags, **options)
            held.callback(self.kill)
            process = _owned(_kernel.OpenProcess(_RIGHTS, False, self.pid), held)
            _checked(_kernel.AssignProcessToJobObject(job, process))
            held.callback(_kernel.TerminateJobObject, job, 1)
            if status := _system.NtResumeProcess(process):
                raise ctypes.WinError(_system.RtlNtStatusToDosError(status))
            self._held = held.pop_all()

    def end_all(self) -> None:
        """End the command and all that it started, and release its lock."""
        self._held.close()
        self.wait()


def _take_lock(path: str, held: ExitStack) -> None:
    from filelock import FileLock, Timeout  # Slow to import, and only an agent's command has a lock.

    try:
        held.enter_context(FileLock(path, timeout=_LOCK_SECONDS, thread_local=False))
    except Timeout:
        raise OSError(errno.EBUSY, "An earlier command still holds the lock", path) from None


def _owned(result: int | None, held: ExitStack) -> wintypes.HANDLE:
    """Return the handle that a call gave, to be closed with `held`."""
    handle = wintypes.HANDLE(_checked(result))
    held.callback(_kernel.CloseHandle, handle)
    return handle


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
