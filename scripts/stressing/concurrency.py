"""Run eight servers and a stream of hooks and commands on one repository, with edits, branch switches and SIGKILL.

It is a violation if a reply is stale or wrong, or an acknowledged write is lost.
"""

import json
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen, run
from uuid import uuid4

SERVERS = 8
FILLERS = 100  # All differ between the branches, so that a switch takes a while to index.
TASK = "mooring winch greasing schedule"
GAVE_UP = "so it was answered in part"  # What a hook says at its time limit, which a loaded machine can reach.
COMMAND = [sys.executable, "-m", "context_mcp"]


class KilledError(Exception):
    pass


class Stress:
    def __init__(self, folder):
        self.root = folder / "repository"
        self.options = {"cwd": self.root, "text": True, "env": {**os.environ, "CONTEXT_MCP_HOME": str(folder / "home")}}
        self.options["env"].pop("CLAUDE_PROJECT_DIR", None)
        self.editions = []  # What the tree said after each change, with None for a change under way.
        self.numbers, self.running, self.is_over = count(1), set(), False
        self.acknowledged = {"ledger": [], "memories": [], "steps": []}
        self.tally, self.violations = Counter(), []
        (self.root / ".cursor/rules").mkdir(parents=True)
        self.git("init", "-q")
        for branch in ("one", "two"):
            self.git("switch", "-qc", branch)
            for number in range(FILLERS):
                sections = (f"## Part {part}\nCargo note {uuid4().hex} for berth {branch}.\n" for part in range(8))
                (self.root / f"note{number}.md").write_text(f"# Note {number}\n{''.join(sections)}")
            self.edit()
            self.commit()

    def git(self, *words):
        run(["git", "-c", "user.name=stress", "-c", "user.email=stress@example.com", *words], check=True, cwd=self.root)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Edit", "--allow-empty")

    def edit(self):
        edition = f"edition{next(self.numbers):04}"  # Of one length, so that a file's size gives nothing away.
        (self.root / "winch.md").write_text(f"# Mooring winch greasing schedule {edition}\nGrease the winch weekly.\n")
        (self.root / ".cursor/rules/code.mdc").write_text(f"---\nglobs: '*.py'\n---\nFollow {edition}.\n")

    def change(self):
        self.editions.append(None)
        is_switch = len(self.editions) > 1 and random.random() < 0.4
        if is_switch:
            self.commit()
            self.git("switch", "-q", "-")
        else:
            self.edit()
        self.editions[-1] = re.search(r"edition\d+", (self.root / "winch.md").read_text())[0]
        self.tally["switches" if is_switch else "edits"] += 1

    def disturb(self, seconds):
        """After each change, kill whoever holds the index's lock, or else anyone."""
        deadline = time.monotonic() + 120
        while self.tally["servers started"] < SERVERS and time.monotonic() < deadline:
            time.sleep(0.1)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.change()
            pause, indexing = time.monotonic() + random.uniform(1, 4), []
            while time.monotonic() < pause and not indexing:
                time.sleep(0.03)
                holders = re.findall(r"^\d+: FLOCK +\w+ +WRITE (\d+)", Path("/proc/locks").read_text(), re.MULTILINE)
                indexing = [process for process in list(self.running) if str(process.pid) in holders]
            if self.running and random.random() < 0.7:
                random.choice(indexing or list(self.running)).kill()
                self.tally["kills while indexing" if indexing else "other kills"] += 1
            time.sleep(max(pause - time.monotonic(), 0) + 0.5)

    def check(self, kind, ask):
        """A reply must show the latest change that had returned. One that overlaps a change may show that, or none."""
        first, conversation = len(self.editions) - 1, uuid4().hex
        was_settled = self.editions[first] is not None
        text = ask(conversation)
        is_quiet = was_settled and len(self.editions) == first + 1
        while self.editions[-1] is None:
            time.sleep(0.01)
        shown, allowed = set(re.findall(r"edition\d+", text)), set(self.editions[first - (not was_settled) :])
        if shown - allowed or (is_quiet and not shown and GAVE_UP not in text):
            self.violations.append(f"{kind} should show one of {allowed}, but said {text!r}")
        self.tally[f"{kind} replies" if shown else "replies empty during a change, or given up"] += 1
        if shown:
            self.acknowledged["ledger"].append(conversation)

    def start(self, *words, stderr=None):
        self.running.add(process := Popen([*COMMAND, *words], stdin=PIPE, stdout=PIPE, stderr=stderr, **self.options))
        return process

    def finish(self, process, given=""):
        output = process.communicate(given)[0]
        self.running.discard(process)
        if process.returncode == -signal.SIGKILL:
            raise KilledError
        if process.returncode:
            self.violations.append(f"{process.args[3:]} exited {process.returncode}")
        return output

    def serve(self):
        server = self.start("serve")

        def send(method, **message):
            with suppress(BrokenPipeError):
                os.write(
                    server.stdin.fileno(), f"{json.dumps({'jsonrpc': '2.0', 'method': method, **message})}\n".encode()
                )

        def ask(method, **params):
            send(method, id=1, params=params)
            while (line := server.stdout.readline()).endswith("\n"):
                if "id" in (message := json.loads(line)):
                    return message["result"]
            self.finish(server)
            raise RuntimeError("A server ended by itself.")

        def call(tool, **given):
            self.check(tool, lambda id: str(ask("tools/call", name=tool, arguments={**given, "conversation": id})))

        ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "stress", "version": "1"})
        send("notifications/initialized")
        self.tally["servers started"] += 1
        while not self.is_over:
            call("route", task=TASK)
            call("page", section="winch.md")
            time.sleep(0.3)
        self.finish(server)

    def hook(self, kind, **event):
        self.check(
            kind, lambda id: self.finish(self.start("hook", stderr=STDOUT), json.dumps({"session_id": id, **event}))
        )

    def point(self):
        self.hook("pointer", hook_event_name="UserPromptSubmit", prompt=TASK)

    def push_rule(self):
        touched = {"file_path": str(self.root / "main.py")}
        self.hook("rule", hook_event_name="PostToolUse", tool_name="Edit", tool_input=touched, cwd=str(self.root))

    def write(self):
        for table, words in (("memories", ("memory", "add", "fact")), ("steps", ("plan", "add"))):
            self.finish(self.start(*words, text := f"Item {next(self.numbers)}"))
            self.acknowledged[table].append(text)

    def repeat(self, work):
        while not self.is_over:
            with suppress(KilledError):
                work()
            time.sleep(0.1)

    def audit(self):
        self.finish(self.start("route", TASK))  # Takes in the rows that were spooled.
        kept, column = Counter(), {"ledger": "conversation", "memories": "text", "steps": "title"}
        for line in map(json.loads, self.finish(self.start("store", "export", "-")).splitlines()):
            if isinstance(line, dict):
                table, columns = line.get("table"), line.get("columns")
            elif table in column:
                kept[table, line[columns.index(column[table])]] += 1
        for table, keys in self.acknowledged.items():
            self.tally[f"acknowledged in {table}"] = len(keys)
            self.violations += [f"{table} has {key} {kept[table, key]} times" for key in keys if kept[table, key] != 1]
        needed = [f"{kind} replies" for kind in ("route", "page", "pointer", "rule")] + ["acknowledged in steps"]
        self.violations += [f"No {name}, so the run shows nothing" for name in needed if not self.tally[name]]


def run_for(seconds):
    """Print what was done, and return the violations."""
    with tempfile.TemporaryDirectory() as folder:
        stress = Stress(Path(folder))
        stress.change()
        works = [stress.serve] * SERVERS + [stress.point, stress.push_rule, stress.write]
        with ThreadPoolExecutor(len(works)) as pool:
            workers = [pool.submit(stress.repeat, work) for work in works]
            try:
                stress.disturb(seconds)
            finally:
                stress.is_over = True
        stress.violations += [repr(worker.exception()) for worker in workers if worker.exception()]
        stress.audit()
    print(*(f"{number:6} {name}" for name, number in sorted(stress.tally.items())), sep="\n")
    return stress.violations
