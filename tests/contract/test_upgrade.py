"""A store, a trusted configuration and client settings that a release wrote all work today, unchanged.

`installations/` holds what each release really wrote. `record_installation.py` adds one.
"""

import os
import shutil
import sqlite3
import sysconfig
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import pytest
from contract.record_installation import CLIENTS, FACT, SECTION
from support import Project

INSTALLATIONS = sorted(Path(__file__).parent.glob("installations/*"))

pytestmark = pytest.mark.embedded


@pytest.fixture(params=INSTALLATIONS, ids=lambda folder: folder.name)
def upgraded(request, tmp_path, home, monkeypatch):
    """The recorded repository, with its store where the release kept it. No test may change one of its files."""
    monkeypatch.setenv("LOGNAME", "owner")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    project = Project(shutil.copytree(request.param / "shop", tmp_path.resolve() / "shop")).commit()
    # Spelt out, so that this fails if today's code looks somewhere else.
    digest = blake2b(ascii(os.path.normcase(project.root)).encode(), digest_size=12).hexdigest()
    folder = home / "state" / f"shop-{digest[:16]}"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "store.sqlite3")) as store:
        store.executescript((request.param / "store.sql").read_text(encoding="utf-8"))
    yield project
    assert project.git("status", "--porcelain") == ""


def test_the_store_keeps_its_memories_plan_and_ledger(upgraded):
    assert FACT in upgraded.cli("memory", "list").stdout
    assert [step["title"] for step in upgraded.json("plan", "show")["steps"]] == ["Count the saddles"]
    shown = upgraded.cli("spend", "show", "1").stdout
    assert SECTION in shown and "A partial refund keeps the card fee." in shown


def test_the_configuration_applies_and_is_still_trusted(upgraded):
    assert "The build is green" in upgraded.hook("SessionStart", source="startup")["additionalContext"]
    answer = upgraded.hook("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"})
    assert answer["permissionDecision"] == "deny"
    assert upgraded.json("plan", "claim", "1", "--summary", "Counted")["status"] == "done"


def test_without_the_stored_approval_no_command_runs(upgraded):
    assert upgraded.cli("trust", "--revoke").returncode == 0
    assert "The build is green" not in upgraded.hook("SessionStart", source="startup")["additionalContext"]


@pytest.mark.slow
def test_each_clients_settings_start_the_server_and_the_hooks(upgraded):
    clients = upgraded.json("status", "--probe")["clients"]
    states = {
        client["client"]: [(each["server"]["state"], each["hooks"]["state"]) for each in client["installations"]]
        for client in clients
    }
    assert states == {name: [("works", "works")] for name in CLIENTS}
    outdated = {
        client["client"]
        for client in clients
        for holder in (client, *client["installations"])
        if any(finding["code"] == "outdated" for finding in holder["findings"])
    }
    assert outdated == {"codex", "gemini"}  # The changelog asks their users to install again.
