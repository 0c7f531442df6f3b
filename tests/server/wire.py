"""A server process spoken to in raw JSON-RPC, and ways to wait for what it does."""

import json
import queue
import subprocess
import threading
import time
from contextlib import contextmanager

from support import COMMAND

DEADLINE_SECONDS = 60


def eventually(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return outcome


def text_of(result):
    return result.content[0].text


def meta_of(result):
    return result.meta["context-mcp"]


class Wire:
    def __init__(self, process):
        self.process = process
        self.lines = []
        self._unread = queue.Queue()
        self._last_id = 0
        self._reading = threading.Thread(target=self._read, daemon=True)
        self._reading.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)
            self._unread.put(line)

    def write(self, data):
        self.process.stdin.write(data + b"\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self._last_id += 1
        self.write(json.dumps({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}).encode())

    def ask(self, method, **params):
        self.send(method, **params)
        return self.reply_to(self._last_id)["result"]

    def reply_to(self, request_id):
        while (message := json.loads(self._unread.get(timeout=DEADLINE_SECONDS))).get("id") != request_id:
            pass
        return message

    def greet(self, revision="2025-06-18", name="test"):
        client = {"name": name, "version": "1"}
        greeting = self.ask("initialize", protocolVersion=revision, capabilities={}, clientInfo=client)
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')
        return greeting

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"]

    def hang_up(self):
        self.process.stdin.close()
        code = self.process.wait(DEADLINE_SECONDS)
        self._reading.join(DEADLINE_SECONDS)
        return code


@contextmanager
def serving(project, *arguments, **options):
    command = [*COMMAND, "serve", "--root", str(project.root), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        try:
            yield Wire(process)
        finally:
            process.kill()
