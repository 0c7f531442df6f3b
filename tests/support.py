"""A real repository in a temporary folder, and the product's front doors to it."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

import psutil
import warm

from context_mcp import Repository

CHECKOUT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "context_mcp"]
HISTORY_BUILDER = "context_mcp.tree.history.building"


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """Text is written as UTF-8, and bytes as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def configure(self, text):
        return self.write({".context-mcp/config.toml": text})

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)
        return done.stdout.decode()

    def commit(self, message="Change"):
        """Commit everything, making this a git repository if it is not one."""
        if not (self.root / ".git").exists():
            self.git("init")
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        return self

    @cached_property
    def api(self):
        """The Python API: the same operations as the tools, without the cost of a process."""
        return Repository(self.root)

    def read_history(self):
        """Wait until git's history has been read up to HEAD, as a client does: by asking `route`."""
        deadline = time.monotonic() + 60
        while self.api.route("anything").meta["history"]:
            assert time.monotonic() < deadline, "The history never reached HEAD."
            time.sleep(0.05)
        return self

    def cli(self, *arguments, **options):
        words = [*map(str, arguments), "--root", str(self.root)]
        if warm.IS_AVAILABLE and options.keys() <= {"input", "env"}:
            return warm.run(words, **options)
        options.setdefault("input", "")
        return subprocess.run([*COMMAND, *words], capture_output=True, encoding="utf-8", timeout=120, **options)

    def json(self, *arguments, **options):
        done = self.cli(*arguments, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def hook(self, event, *options, env=None, **fields):
        """Send one of Claude Code's events, and give the answer with `hookSpecificOutput` unwrapped."""
        payload = {"hook_event_name": event, "session_id": "one", "cwd": str(self.root), **fields}
        done = subprocess.run(
            [*COMMAND, "hook", *options],
            input=json.dumps(payload),
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            env={**os.environ, **(env or {})},
        )
        assert (done.returncode, done.stderr) == (0, "")
        answer = json.loads(done.stdout or "{}")
        return answer.get("hookSpecificOutput", answer)

    @asynccontextmanager
    async def client(self, *, watch=False, remote=False, **options):
        """The SDK's client, connected in memory to the real server."""
        from mcp import Client

        from context_mcp.base.locations import Locations
        from context_mcp.core.workspace import Workspace
        from context_mcp.server.app import create_server

        locations = Locations(self.root)
        principal = None if remote else locations.principal
        server = create_server(Workspace(locations, wait_seconds=20), principal=principal, remote=remote, watch=watch)
        async with Client(server, **options) as client:
            yield client


def history_builders(home, modules=(HISTORY_BUILDER,)):
    """The running processes that read git's history into the cache under `home`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = process.cmdline()
            if set(modules) & set(words) and any(word.startswith(f"{home}/") for word in words):
                found.append(process)
    return found


def wait_for_history_builders(home):
    """A builder outlives the call that starts it, and must not outlive the test."""
    if not os.path.isdir(home / "cache"):
        return
    deadline = time.monotonic() + 60
    modules = HISTORY_BUILDER, "context_mcp.tree.staleness.scanning"
    while history_builders(home, modules) or any(thread.name == "history" for thread in threading.enumerate()):
        assert time.monotonic() < deadline, "A builder of the history is still running."
        time.sleep(0.02)


def ids(reply):
    return [section["id"] for section in reply.meta["sections"]]


def experts(reply):
    return [expert["name"] for expert in reply.meta["experts"]]
