"""Run the command line in a fork of a process that has done its imports, which are most of a short command's time.

It is the real entry point, in a process of its own, with its own environment and streams.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_TIMEOUT_SECONDS = 120
IS_AVAILABLE = "forkserver" in multiprocessing.get_all_start_methods()

# A shell starts a background job with SIGINT ignored, and every process that a test starts would inherit that.
# A handler is not inherited, so with this one the suite still ignores Ctrl-C and its commands do not.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda _number, _frame: None)


def run(arguments, input="", env=None):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm_up"])
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input, encoding="utf-8")
        process = context.Process(target=_main, args=(arguments, dict(env or os.environ), os.getcwd(), streams))
        _start(process)
        process.join(_TIMEOUT_SECONDS)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, _TIMEOUT_SECONDS)
        output = (path.read_text(encoding="utf-8") for path in streams[1:])
        return subprocess.CompletedProcess(arguments, process.exitcode, *output)


def _start(process):
    """The fork server finds what it preloads only by its environment."""
    before = dict(os.environ)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(Path(__file__).parent), before.get("PYTHONPATH"))))
    try:
        process.start()
    finally:
        os.environ.clear()
        os.environ.update(before)


def _main(arguments, environ, folder, streams):
    from context_mcp.__main__ import main

    os.environ.clear()
    os.environ.update(environ)
    os.chdir(folder)
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
        setattr(sys, name, os.fdopen(number, "w" if number else "r", encoding="utf-8", closefd=False))
    sys.argv = ["context-mcp", *arguments]
    main()
