"""A project with a plan, and an agent in it whose client sends hook events."""

import json
from datetime import UTC, datetime

CHECKS = '[checks]\ntests = "test -f built"\n'


def planned(project, settings="", checks=CHECKS, steps=1):
    project.configure(checks + settings)
    assert project.cli("trust", "--yes").returncode == 0
    for number in range(steps):
        assert project.cli("plan", "add", f"Build part {number}", "--check", "tests").returncode == 0
    return project


def shown(project, number=1):
    return project.json("plan", "show", number)["steps"][0]


def statuses(project):
    return {step["id"]: step["status"] for step in project.json("plan", "show")["steps"]}


def evidence(project, number=1):
    return shown(project, number)["log"][-1]["evidence"]


class Agent:
    def __init__(self, project, session="one", subagent=""):
        self.project, parent = project, project.root.parent / f"{session}.jsonl"
        self.fields = {"session_id": session, "transcript_path": str(parent)}
        self.fields |= {"agent_id": subagent, "agent_type": "worker"} if subagent else {}
        self.transcript = parent.with_suffix("") / f"subagents/agent-{subagent}.jsonl" if subagent else parent

    def hook(self, event, **fields):
        return self.project.hook(event, **self.fields, **fields)

    def tool(self, event, command, **fields):
        return self.hook(event, tool_name="Bash", tool_input={"command": command}, **fields)

    def plan(self, *words):
        """As Claude Code runs a command: no event follows one that is denied or fails."""
        command = f"context-mcp plan {' '.join(map(str, words))}"
        if "permissionDecision" in self.tool("PreToolUse", command):
            return None
        done = self.project.cli("plan", *words)
        if done.returncode == 0:
            self.tool("PostToolUse", command, tool_response={"stdout": done.stdout})
        return done.returncode

    def compact(self, summary=""):
        self.hook("PostCompact", trigger="auto", compact_summary=summary)

    def log(self, at=None, **entry):
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": (at or datetime.now(UTC)).isoformat(), **entry}) + "\n")

    def hold(self, tokens, at=None):
        self.log(at, type="assistant", message={"usage": {"input_tokens": 5, "cache_read_input_tokens": tokens - 5}})
