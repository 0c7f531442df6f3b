"""A scratch repository with a home of its own, and the product's front doors to it."""

import json
import os
import select
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, run

COMMAND = [sys.executable, "-m", "context_mcp"]
LONGEST_SECONDS = 120


@contextmanager
def sandbox(files):
    """Yield a Sandbox that holds `files`, a mapping from path to text, and remove it afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder).resolve())
        box.write(files)
        yield box


class Sandbox:
    def __init__(self, folder):
        self.folder, self.root, self.home = folder, folder / "repository", folder / "home"
        self.root.mkdir()
        self.home.mkdir()
        ours = ("CLAUDE_", "GIT_", "XDG_", "CONTEXT_MCP_DATABASE_URL")
        self.environ = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environ.update(HOME=str(self.home), CONTEXT_MCP_HOME=str(self.home), CONTEXT_MCP_OFFLINE="1")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")

    def git(self, *words):
        identity = ["-c", "user.name=stress", "-c", "user.email=stress@example.invalid"]
        run(["git", *identity, *words], check=True, cwd=self.root, env=self.environ, capture_output=True)

    def commit(self):
        self.git("init")
        self.git("add", "-A")
        self.git("commit", "-m", "Add the files")

    def run(self, *words, given="", seconds=LONGEST_SECONDS):
        """Run a command to its end. Raises TimeoutExpired after `seconds`."""
        options = {"cwd": self.root, "env": self.environ, "capture_output": True, "encoding": "utf-8"}
        return run([*COMMAND, *words], input=given, timeout=seconds, **options)

    def start(self, *words, **options):
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "encoding": "utf-8"}
        return Popen([*COMMAND, *words], cwd=self.root, env=self.environ, **pipes, **options)

    def hook(self, event, session="one", **fields):
        """Send one of Claude Code's events, and return what the hook prints."""
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.root), **fields}
        return self.run("hook", given=json.dumps(payload)).stdout

    @contextmanager
    def server(self):
        """Yield a client of a server on standard input and output."""
        with self.start("serve") as process:
            try:
                yield Client(process)
            finally:
                process.kill()


class Client:
    """Speaks the protocol directly, so that a case decides exactly what is sent and when."""

    def __init__(self, process):
        self.process = process
        self.replies = {}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "stress", "version": "1"}}
        self.send("initialize", hello, id=0)
        self.wait_for(0)
        self.send("notifications/initialized", {})

    def send(self, method, params, **fields):
        print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}), file=self.process.stdin)
        self.process.stdin.flush()

    def wait_for(self, number):
        while number not in self.replies:
            message = json.loads(self.process.stdout.readline())
            self.replies[message.get("id")] = message
        return self.replies[number]

    def has_output_within(self, seconds):
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def call(self, number, tool, **arguments):
        """Call a tool under this request number, and return its whole reply as text."""
        self.send("tools/call", {"name": tool, "arguments": arguments}, id=number)
        return json.dumps(self.wait_for(number))

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
