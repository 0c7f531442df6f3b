"""Some types of subagent get no entry files from their client, and one gets none of our tools."""

import pytest
from real_clients.drivers import claude, copilot
from real_clients.scenarios import FILES, PROMPT
from real_clients.steps import script

from context_mcp.base.clients import CLIENTS

HOUSE_RULE = "never a float"  # In AGENTS.md, and in no route.
ROUTE = "experts/shipping/EXPERT.md"
DELEGATE = {"claude": lambda brief, kind: claude.delegate(brief, subagent_type=kind), "copilot": copilot.delegate}


@pytest.mark.parametrize("name", DELEGATE)
def test_each_type_gets_the_routes_once_and_is_told_of_tools_only_if_it_has_them(real_client, harbour, name):
    assert harbour.write(FILES | {"CLAUDE.md": "@AGENTS.md\n"}).commit().cli("install", name).returncode == 0
    client = real_client(name)
    briefs = {kind: f"Work as {kind}." for kind in ("general-purpose", *CLIENTS[name].agents_without_entry_files)}
    steps = [DELEGATE[name](brief, kind) for kind, brief in briefs.items()]

    run = client.ask(harbour, PROMPT, *steps, subagents=map(script, briefs.values()))

    for kind, subagent in zip(briefs, run.subagents, strict=True):
        opening = subagent.requests[0]
        assert (HOUSE_RULE in opening.whole) == (kind == "general-purpose"), kind
        assert ROUTE in opening.whole and (f"→ {ROUTE}" in opening.whole) == (kind != "general-purpose"), kind
        has_tools = client.driver.tool_name("route") in opening.tools
        assert ("call route(task)" in opening.whole, "You lack route" in opening.whole) == (has_tools, not has_tools)
