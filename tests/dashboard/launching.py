"""The real command, serving a project on a port of its own choosing."""

import http.client
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from support import COMMAND

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ReadOperations

PAGES = ("", "tree", "misses", "pointers", "try", "drift", "plan", "nudges", "upkeep")


class Dashboard:
    def __init__(self, url):
        self.url, self.port = url, urlsplit(url).port
        self.base, _, self.token = url.partition("?token=")

    def get(self, path, method="GET", **headers):
        headers.setdefault("Cookie", f"context-mcp-{self.port}={self.token}")
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, f"/{path}", headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response


@contextmanager
def launched(project):
    command = [*COMMAND, "dashboard", "--no-open", "--root", str(project.root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Dashboard(process.stdout.readline().strip())
        finally:
            process.terminate()


def agent(project, conversation="one"):
    workspace = Workspace(Locations(project.root))
    return ReadOperations(workspace, workspace.local_caller("tool", conversation))
