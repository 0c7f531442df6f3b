"""GitHub's workflows, which cannot be run from here, pass actionlint."""

import shutil
import subprocess
import sys

import pytest
from requirements import require
from support import CHECKOUT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="One system is enough.")


def test_our_workflows_and_the_one_that_upkeep_prints_are_valid(project):
    actionlint = require(shutil.which(CHECKOUT / ".cache/actionlint/bin/actionlint"), "actionlint")
    project.write({"upkeep.yml": project.cli("upkeep", "--schedule", "github").stdout})
    files = [CHECKOUT / ".github/workflows/ci.yml", project.root / "upkeep.yml"]
    done = subprocess.run([actionlint, *files], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
