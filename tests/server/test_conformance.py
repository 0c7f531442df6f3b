"""The official MCP conformance suite, against a true server.

Its other scenarios need its own sample tools or a session, or pass whatever the server does.
"""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from requirements import require
from server.replica import replica
from support import CHECKOUT

pytestmark = pytest.mark.slow

SUITE = CHECKOUT / ".cache/conformance/node_modules/.bin/conformance"
PASSING_CHECKS = {
    "server-stateless": 26,
    "server-initialize": 2,
    "ping": 2,
    "tools-list": 3,
    "resources-list": 2,
    "prompts-list": 2,
    "completion-complete": 2,
    "dns-rebinding-protection": 2,
    "caching": 8,
    "http-header-validation": 14,
    "sep-2164-resource-not-found": 4,
}
# These call tools that only the suite's sample server has: one that needs sampling, and two that change its lists.
NEEDING_SAMPLE_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
}


def test_the_server_passes_the_generic_scenarios(harbour, tmp_path):
    require(SUITE.exists(), "The conformance suite")
    node = require(shutil.which(CHECKOUT / ".cache/node/bin/node") or shutil.which("node"), "Node.js")

    def run(scenario):
        words = [node, SUITE, "server", "--url", server.url, "--scenario", scenario, "-o", tmp_path / scenario]
        done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120)
        reports = list((tmp_path / scenario).glob("*/checks.json"))
        assert reports, done.stdout + done.stderr
        return json.loads(reports[0].read_text(encoding="utf-8"))

    with replica(harbour) as server, ThreadPoolExecutor(3) as pool:
        checks = dict(zip(PASSING_CHECKS, pool.map(run, PASSING_CHECKS), strict=True))
    faults = {
        check["id"]: check.get("errorMessage")
        for found in checks.values()
        for check in found
        if check["status"] in ("FAILURE", "WARNING")
    }
    assert faults.keys() == NEEDING_SAMPLE_TOOLS, faults
    passed = {scenario: [check["status"] for check in found].count("SUCCESS") for scenario, found in checks.items()}
    assert passed == PASSING_CHECKS
