"""Actions and nudges whose section is in a source, and checkpoints that name one."""

import pytest
from server.replica import replica, token_for

from context_mcp.base.locations import Locations

SECTION = "handbook:security/laptops.md#a-stolen-laptop"
SOURCE = '[sources.handbook]\npath = "../handbook"\n'
ACTION = '[[actions]]\non = "before_tool"\nfiles = ["devices/**"]\nsection = "{}"\n'
NUDGE = (
    "[nudges]\nevery_calls = 1\nevery_minutes = 0\n"
    '[[nudges.facets]]\nname = "laptops"\nsection = "{}"\ntext = "Lost devices are reported."\n'
)
EDIT = {"tool_name": "Edit", "tool_input": {"file_path": "devices/list.txt"}}


def added(project, event, **fields):
    return project.hook(event, **EDIT, **fields).get("additionalContext", "")


def test_an_action_adds_a_sources_section_once_and_again_when_it_changes(shop, handbook):
    shop.configure(SOURCE + ACTION.format(SECTION))
    assert "Report a stolen laptop within one hour." in added(shop, "PreToolUse")
    assert added(shop, "PreToolUse") == ""
    handbook.write({"security/laptops.md": handbook.read("security/laptops.md").replace("one hour", "a day")})
    assert "within a day" in added(shop, "PreToolUse")


def test_a_nudge_points_at_a_sources_section_unless_the_window_has_it(shop):
    shop.configure(SOURCE + NUDGE.format(SECTION))
    text = added(shop, "PostToolUse")
    assert "Lost devices are reported." in text and SECTION in text and "within one hour" not in text

    assert "within one hour" in shop.cli("page", SECTION, "--conversation", "two").stdout
    assert "Lost devices" not in added(shop, "PostToolUse", session_id="two")


@pytest.mark.parametrize("section", [SECTION, "me:profile.md#keyboard"])
def test_neither_reaches_an_untrusted_or_a_personal_source(harbour, handbook, notes, section):
    harbour.configure(SOURCE + ACTION.format(section) + NUDGE.format(section))
    shown = harbour.cli("actions", "before_tool", "--files", "devices/list.txt")
    nudged = harbour.cli("nudge", "--conversation", "one")
    assert nudged.returncode == 0 and nudged.stdout == ""
    assert "within one hour" not in shown.stdout and "Dvorak" not in shown.stdout
    assert section.partition(":")[0] in shown.stdout + shown.stderr


@pytest.mark.slow
def test_a_remote_checkpoint_holds_no_personal_id_though_the_token_has_the_users_name(shop, notes):
    for section in "me:profile.md", SECTION:
        assert shop.cli("page", section, "--conversation", "one").returncode == 0
    token = token_for(shop, "--principal", Locations(shop.root).user)
    with replica(shop, "--auth") as server:
        answer = shop.hook("SessionStart", "--url", server.url, env={"CONTEXT_MCP_TOKEN": token}, source="compact")
    assert f"Read or pointed to, for page: {SECTION}" in answer["additionalContext"]
    assert "me:" not in answer["additionalContext"]
