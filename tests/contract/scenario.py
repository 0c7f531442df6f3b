"""One short life of a repository, through every command that reports in JSON or stores something.

Run as a script, it writes the store that results, as SQL text, for later versions to open.
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

SECTION = "experts/billing/refunds.md#partial-refunds"
TASK = "does a partial refund return the card fee"
FACT = "The warehouse closes at five."
_CHECKS = '\n[checks]\npass = "true"\nfail = "false"\n'
_AGENT = '\n[plan]\nagent = "true"\nrun_attempts = 1\n'


def live(project):
    """Each command's JSON, by the command's name."""
    reports = {}

    def run(name, *arguments):
        reports[name] = project.json(*name.split(), *arguments)
        return reports[name]

    project.configure(project.read(".context-mcp/config.toml") + _CHECKS + _AGENT)
    project.write({"experts/billing/tips.md": "# Tips\n\nCouriers take none.\n"}).commit()
    run("trust", "--yes")
    run("install", "claude")
    run("route", TASK, "--conversation", "one")
    run("manifest", "billing")
    run("page", SECTION, "--again", "--conversation", "one")
    run("rules", "src/billing/ledger.sql")
    run("brief", TASK, "--files", "src/billing/ledger.sql")
    run("actions", "before_tool", "--command", "git push --force")
    for _ in range(5):
        run("nudge", "--conversation", "one")
    run("memory add", "fact", FACT)
    run("memory done", project.json("memory", "add", "task", "Count the saddles")["id"])
    run("memory forget", project.json("memory", "add", "event", "Rain")["id"])
    run("memory list")
    for title, check in (("Passes", "pass"), ("Fails", "fail"), ("Is split", "pass")):
        run("plan add", title, "--check", check)
    run("plan next")
    run("plan start", "1")
    project.hook("PostToolUse", tool_name="Read", tool_input={"file_path": "README.md"})
    run("plan claim", "1", "--summary", "Finished")
    project.cli("plan", "claim", "2")
    run("plan split", "3", "First half", "Second half")
    run("plan accept", "4", "--reason", "Seen")
    run("plan run", "--max-steps", "1")
    run("plan show")
    run("plan export")
    token = run("token create", "--principal", "other")
    run("token list")
    run("token revoke", token["id"])
    run("upkeep", "--force")
    run("upkeep dismiss", "1")
    run("spend show", "1")
    for name in ("boot", "tree", "status", "check", "eval", "map", "init", "spend", "spend --nudges", "store status"):
        run(name)
    project.write({"src/billing/ledger.sql": "-- A partial refund keeps the card fee.\n"})
    run("impact")
    run("uninstall", "claude")
    return reports


def _write_store(file):
    from support import CHECKOUT, Project

    from context_mcp.base.locations import Locations

    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, CONTEXT_MCP_HOME=folder, CONTEXT_MCP_OFFLINE="1", LOGNAME="owner")
        project = Project(shutil.copytree(CHECKOUT / "fixtures/harbour", Path(folder, "harbour")))
        live(project)
        with closing(sqlite3.connect(Locations(project.root).store)) as store:
            [(version,)] = store.execute("PRAGMA user_version")
            text = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};", ""])
        Path(file).write_text(text.replace(os.path.realpath(folder), "/example"), encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))
    _write_store(sys.argv[1])
