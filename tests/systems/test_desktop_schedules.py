"""The schedules for macOS and Windows."""

import os
import plistlib
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from requirements import require
from support import CHECKOUT, Project


@pytest.fixture
def awkward(tmp_path):
    project = Project(tmp_path / "it's ’%OS%’ --  $HOME & é")
    return project.write({"a.md": "# A\n"}).configure("[upkeep]\nconversations = 0")


def bare_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("CONTEXT_MCP_")}


def test_the_launchd_agent_runs_upkeep_on_the_same_store(awkward):
    text = awkward.cli("upkeep", "--schedule", "launchd").stdout
    agent = plistlib.loads(text.encode())
    assert f"LaunchAgents/{agent['Label']}.plist" in text
    subprocess.run(agent["ProgramArguments"], env=bare_environment() | agent["EnvironmentVariables"], check=True)
    assert awkward.json("upkeep", "show")["summary"]


@pytest.mark.slow
def test_the_windows_task_runs_upkeep_on_the_same_store(awkward):
    found = shutil.which("powershell") or shutil.which("pwsh") or shutil.which(CHECKOUT / ".cache/powershell/bin/pwsh")
    powershell = require(found, "PowerShell")
    text = awkward.cli("upkeep", "--schedule", "schtasks").stdout
    assert text.isascii() and "%" not in text
    arguments = ElementTree.fromstring(text).findtext("{*}Actions/{*}Exec/{*}Arguments")
    script = re.fullmatch(r'[-\w ]+ -Command "([^"]*)"', arguments)[1]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    subprocess.run([powershell, "-NoProfile", "-Command", script], env=bare_environment() | quiet, check=True)
    assert awkward.json("upkeep", "show")["summary"]
