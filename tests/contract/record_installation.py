"""Record what a release leaves on a user's machine, for `test_upgrade.py`.

    python tests/contract/record_installation.py PROGRAM tests/contract/installations/NAME

PROGRAM is that release's `context-mcp`. It writes the store and the clients' settings; nothing here imports ours.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

CLIENTS = ("claude", "codex", "cursor", "gemini", "vscode")
FACT = "The warehouse closes at five."
SECTION = "docs/refunds.md#card-fees"
_FILES = {
    "docs/refunds.md": "# Refunds\n\nMoney goes back.\n\n## Card fees\n\nA partial refund keeps the card fee.\n",
    ".context-mcp/config.toml": """\
tools = ["memory", "plan"]
retention_days = 36500

[budget]
route = 450

[checks]
tests = "echo passed"

[plan]
max_attempts = 5

[[boot.sources]]
name = "ci"
command = "echo The build is green"

[[actions]]
on = "before_tool"
pattern = "git push.*--force"
block = true
reason = "History is shared."
""",
}


def record(program, target):
    """Set up a small repository with `program`, and copy it and its store, as SQL text, into `target`."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        root = home / "shop"
        environ = os.environ | {"HOME": str(home), "CONTEXT_MCP_HOME": str(home), "LOGNAME": "owner"}

        def run(*words):
            subprocess.run(words, cwd=root, env=environ | {"CONTEXT_MCP_OFFLINE": "1"}, check=True)

        for name, text in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
        run("git", "init", "--quiet")
        run(program, "trust", "--yes")
        for client in CLIENTS:
            run(program, "install", client, "--command", "context-mcp")
        run(program, "page", SECTION, "--conversation", "before")
        run(program, "memory", "add", "fact", FACT)
        run(program, "plan", "add", "Count the saddles", "--check", "tests")

        shutil.copytree(root, target / "shop", ignore=shutil.ignore_patterns(".git"))
        [path] = home.glob("state/*/store.sqlite3")
        with closing(sqlite3.connect(path)) as store:
            [(version,)] = store.execute("PRAGMA user_version")
            text = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};", ""])
        (target / "store.sql").write_text(text.replace(str(home), "/example"), encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
