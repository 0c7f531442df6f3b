"""Drive a real client with a scripted model, cut off from the network and from the user's own set-up.

    run = claude.ask(harbour, "Fix the refund", call("Read", file_path=path), say("Fixed."))
    opening, after_read = run.main.requests
    assert "a rule" in after_read.new

The model answers a conversation's request N with step N, so what step N caused is in request N + 1. Past the last
step it says "Done.". `run` takes any command, such as one that starts the client several times.
"""

import getpass
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from real_clients import drivers, isolated
from real_clients.steps import script
from requirements import require
from support import CHECKOUT

ISOLATED = Path(isolated.__file__)
_PASSED_ON = ("CONTEXT_MCP_HOME", "CONTEXT_MCP_OFFLINE", "CONTEXT_MCP_VOCABULARY", "ORT_DISABLE_TELEMETRY")


@dataclass
class Request:
    new: str  # What the model had not been sent before: prompts, tool results and the texts of hooks.
    compacted: bool  # Whether it is the first after a compaction. All of it then counts as new.
    result: str  # The result of the last tool call.
    failed: bool  # Whether that call failed or was denied.
    whole: str = field(repr=False)  # The system prompt and every message.
    tools: list[str] = field(repr=False)
    step: dict  # The model's answer.


@dataclass
class Conversation:
    session: str
    agent: str  # Empty for the main agent.
    cue: str
    requests: list[Request]

    @property
    def id(self):
        """As the ledger spells it."""
        return f"{self.session}/{self.agent}" if self.agent else self.session

    def after(self, label):
        """The request that followed the step with this label."""
        labels = [request.step.get("label") for request in self.requests]
        assert label in labels[:-1], f"The conversation ended before the result of {label!r}: {self.requests[-1]}"
        return self.requests[labels.index(label) + 1]


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    folder: Path  # It holds record.json, and the client's raw requests in posts.json.
    conversations: list[Conversation] = field(repr=False)  # In the order in which they began.

    @property
    def main(self):
        (only,) = (one for one in self.conversations if not one.agent)
        return only

    @property
    def subagents(self):
        return [one for one in self.conversations if one.agent]


class RealClient:
    """One user's client. Its settings and transcripts last from run to run, so a conversation can be resumed."""

    def __init__(self, name, folder):
        remedy = "It takes Linux, `unshare`, and either root or unprivileged user namespaces."
        self._unshare = require(_unshare(), "A network namespace", remedy)
        self.name, self.driver, self.folder, self.home = name, drivers.load(name), folder, folder / "home"
        programs = sorted((CHECKOUT / ".cache").glob(self.driver.PROGRAM))
        require(programs, f"The tests' copy of {self.driver.TITLE}")
        for part in ("bin", "home", "tmp"):
            (folder / part).mkdir()
        (folder / "bin" / name).symlink_to(programs[0])
        if node := shutil.which("node"):
            (folder / "bin/node").symlink_to(node)

    def ask(self, project, prompt, *steps, subagents=(), resume=None, options=(), env=None, cwd="."):
        """One turn that must succeed. `subagents` are scripts, and `options` go at the end of the command line."""
        command = [*self.driver.command(prompt, resume), *options]
        scripts = [script(prompt, *steps), *({**one, "subagent": True} for one in subagents)]
        run = self.run(project, command, *scripts, env=env, cwd=cwd)
        assert run.returncode == 0, run
        return run

    def run(self, project, command, *scripts, env=None, cwd="."):
        """Any command, in the project's folder `cwd`, with the client and `context-mcp` on its PATH."""
        root = project.root.resolve()
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        (folder / "scripts.json").write_text(json.dumps(scripts), encoding="utf-8")
        variables = {**self._environment(), "PWD": root / cwd, **self.driver.prepare(self.home, root), **(env or {})}
        line = [*self._unshare, "env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        line += [sys.executable, ISOLATED, self.name, folder, *map(str, command)]
        record, stdout, stderr = (folder / name for name in ("record.json", "stdout", "stderr"))
        with stdout.open("wb") as out, stderr.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            process = subprocess.Popen(line, cwd=root / cwd, start_new_session=True, **streams)
        try:
            process.wait(isolated.TIMEOUT_SECONDS + 30)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output = [path.read_text(encoding="utf-8", errors="replace") for path in (stdout, stderr)]
        assert record.exists(), output
        seen = json.loads(record.read_bytes())
        assert not seen["faults"], f"In {folder}: {seen['faults'][0]}"
        conversations = [
            Conversation(one["session"], one["agent"], one["cue"], [Request(**request) for request in one["requests"]])
            for one in seen["conversations"]
        ]
        return Run(process.returncode, *output, folder, conversations)

    def _environment(self):
        return {
            **{name: os.environ[name] for name in _PASSED_ON},
            "PATH": f"{self.folder / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": self.home,
            "TMPDIR": self.folder / "tmp",
            "LOGNAME": getpass.getuser(),
        }


@cache
def _unshare():
    """The command that makes a network namespace for this user, if there is one."""
    for options in (["--net"], ["--net", "--map-root-user"]) if shutil.which("unshare") else ():
        if subprocess.run(["unshare", *options, "true"], capture_output=True, check=False).returncode == 0:
            return ["unshare", *options]
    return None
