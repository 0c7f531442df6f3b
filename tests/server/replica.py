"""A true `serve --http` process on loopback, and requests to it."""

import http.client
import json
import os
import re
import subprocess
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

from support import COMMAND

HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class Answer(NamedTuple):
    status: int
    headers: object
    text: str


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def token_for(project, *options):
    return project.json("token", "create", *options)["token"]


class Replica:
    def __init__(self, process):
        self.process = process
        line = process.stderr.readline()
        self.port = int(re.search(r":(\d+)/mcp", line)[1])
        self.url = f"http://127.0.0.1:{self.port}/mcp"

    def request(self, path, token=None, body=None, **headers):
        headers = {**HEADERS, **({"Authorization": f"Bearer {token}"} if token else {}), **headers}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def send(self, token, method="ping", **params):
        return self.request("/mcp", token, json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))

    def call(self, token, tool, **arguments):
        """The reply's text, and what it says to programs."""
        result = json.loads(self.send(token, "tools/call", name=tool, arguments=arguments).text)["result"]
        return result["content"][0]["text"], {**result["_meta"]["context-mcp"], "failed": result.get("isError")}


@contextmanager
def replica(project, *options, env=None, ready=True):
    words = [*COMMAND, "serve", "--http", "--port", "0", "--root", str(project.root), *options]
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    env = {"CONTEXT_MCP_LOG": "warning", **(env or {})}  # A line for each call would fill the unread pipe.
    with subprocess.Popen(words, encoding="utf-8", env={**os.environ, **env}, **streams) as process:
        try:
            started = Replica(process)
            until(lambda: not ready or started.request("/readyz").status == 200)
            yield started
        finally:
            process.kill()
