"""Drive the real Claude Code with a scripted model, cut off from the network and from the user's own set-up.

    run = claude.ask(harbour, "Fix the refund", call("Read", file_path=path), say("Fixed."))
    opening, after_read = run.main.requests
    assert "a rule" in after_read.new

The model answers a conversation's request N with step N, so what step N caused is in request N + 1. Past the last
step it says "Done.". `claude.run` takes any command, such as one that starts several `claude -p`.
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

from requirements import require
from support import CHECKOUT

ISOLATED = Path(__file__).with_name("isolated.py")
_PACKAGES = CHECKOUT / ".cache/claude-code/node_modules/@anthropic-ai"
_PASSED_ON = ("CONTEXT_MCP_HOME", "CONTEXT_MCP_OFFLINE", "CONTEXT_MCP_VOCABULARY", "ORT_DISABLE_TELEMETRY")
_TIMEOUT_SECONDS = 150


def say(text):
    """End the turn."""
    return {"text": text}


def call(tool, /, **arguments):
    return {"tool": tool, "arguments": arguments}


def ours(tool, /, **arguments):
    return call(f"mcp__context-mcp__{tool}", **arguments)


def delegate(brief, **arguments):
    """Start a subagent and wait for it. It needs a script of its own, with a cue from the brief."""
    defaults = {"description": "Delegated work", "subagent_type": "general-purpose", "run_in_background": False}
    return call("Agent", prompt=brief, **defaults | arguments)


def compact():
    """Refuse the request as too long. The client summarises all but the last step and its result, and asks again."""
    return {"compact": True}


def holding(tokens, step):
    """The step, from a model that reports this many tokens in its context. At 990,000 the client compacts."""
    return {**step, "context_tokens": tokens}


def script(cue, *steps):
    """For a conversation with `cue` in its first request. Several that match are taken in turn; the last repeats."""
    return {"cue": cue, "steps": steps}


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


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    conversations: list[Conversation] = field(repr=False)  # In the order in which they began.

    @property
    def main(self):
        (only,) = (one for one in self.conversations if not one.agent)
        return only

    @property
    def subagents(self):
        return [one for one in self.conversations if one.agent]


class ClaudeCode:
    """One user's client. Its settings and transcripts last from run to run, so a conversation can be resumed."""

    def __init__(self, folder):
        remedy = "It takes Linux, `unshare`, and either root or unprivileged user namespaces."
        self._unshare = require(_unshare(), "A network namespace", remedy)
        program = require(next(_PACKAGES.glob("claude-code-linux-*/claude"), None), "The tests' copy of Claude Code")
        self.folder = folder
        for name in ("bin", "config", "home", "tmp"):
            (folder / name).mkdir()
        (folder / "bin/claude").symlink_to(program)

    def ask(self, project, prompt, *steps, subagents=(), allow=(), options=(), env=None):
        """One `claude -p` that must succeed. `allow` names the tools for which the user would be asked."""
        command = ["claude", "-p", prompt, "--output-format", "json", "--permission-mode", "default", *options]
        command += ["--allowedTools", ",".join(allow)] if allow else []
        run = self.run(project, command, script(prompt, *steps), *subagents, env=env)
        assert run.returncode == 0, run
        return run

    def run(self, project, command, *scripts, env=None):
        """Any command, in the project's root, with `claude` and `context-mcp` on its PATH."""
        self._trust(project)
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        given, record, stdout, stderr = (folder / name for name in ("scripts.json", "record.json", "stdout", "stderr"))
        given.write_text(json.dumps(scripts), encoding="utf-8")
        variables = [f"{name}={value}" for name, value in {**(env or {}), **self._environment()}.items()]
        line = [*self._unshare, "env", "-i", *variables, sys.executable, ISOLATED, given, record, *map(str, command)]
        with stdout.open("wb") as out, stderr.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            process = subprocess.Popen(line, cwd=project.root, start_new_session=True, **streams)
        try:
            process.wait(_TIMEOUT_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output = [path.read_text(encoding="utf-8", errors="replace") for path in (stdout, stderr)]
        assert record.exists(), output
        seen = json.loads(record.read_bytes())
        assert not seen["faults"], seen["faults"]
        conversations = [
            Conversation(one["session"], one["agent"], one["cue"], [Request(**request) for request in one["requests"]])
            for one in seen["conversations"]
        ]
        return Run(process.returncode, *output, conversations)

    def _trust(self, project):
        """As the user does in the client's first dialog. Until then it ignores what the project allows."""
        path = self.folder / "config/.claude.json"
        state = json.loads(path.read_bytes()) if path.exists() else {}
        state.setdefault("projects", {}).setdefault(str(project.root.resolve()), {})["hasTrustDialogAccepted"] = True
        path.write_text(json.dumps(state), encoding="utf-8")

    def _environment(self):
        return {
            **{name: os.environ[name] for name in _PASSED_ON},
            "PATH": f"{self.folder / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": self.folder / "home",
            "TMPDIR": self.folder / "tmp",
            "LOGNAME": getpass.getuser(),
            "CLAUDE_CONFIG_DIR": self.folder / "config",
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # On a busy machine the server would otherwise miss the first request.
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
            "MCP_TIMEOUT": "60000",
        }


@cache
def _unshare():
    """The command that makes a network namespace for this user, if there is one."""
    for options in (["--net"], ["--net", "--map-root-user"]) if shutil.which("unshare") else ():
        if subprocess.run(["unshare", *options, "true"], capture_output=True, check=False).returncode == 0:
            return ["unshare", *options]
    return None
