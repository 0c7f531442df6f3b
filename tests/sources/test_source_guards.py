"""What a source must not serve, and to whom."""

import json
import os

import pytest
import stored
from support import Project, ids

QUESTION = "how many weeks of parental leave"
KEYBOARD = "which keyboard layout, Dvorak?"


def test_nothing_is_read_until_the_entry_is_trusted(harbour, handbook, home):
    harbour.configure('[sources.handbook]\npath = "../handbook"\n')

    replies = harbour.api.route(QUESTION), harbour.api.page("handbook:people/leave.md"), harbour.api.open_manifest()

    assert all("context-mcp trust" in reply.text and "sixteen" not in reply.text for reply in replies)
    assert not list((home / "cache/index").glob("handbook*"))


@pytest.mark.parametrize("changed", ['path = "../other"', 'path = "../handbook"\npush = true'])
def test_a_changed_entry_needs_trust_again(shop, changed):
    shop.configure(f"[sources.handbook]\n{changed}\n")
    assert "handbook awaits `context-mcp trust`" in shop.api.route(QUESTION).text


def test_withdrawn_trust_applies_to_the_next_call(shop):
    assert "sixteen" in shop.api.route(QUESTION).text
    shop.cli("trust", "--revoke")
    assert "sixteen" not in shop.api.route(QUESTION).text


def test_a_trusted_folder_that_becomes_a_link_out_needs_trust_again(project, handbook):
    (project.root / "vendor").mkdir()
    project.configure('[sources.docs]\npath = "vendor"\n').cli("trust", "--yes")
    (project.root / "vendor").rmdir()
    (project.root / "vendor").symlink_to(handbook.root)
    assert "awaits" in project.api.route(QUESTION).text


def test_no_path_or_link_leaves_a_source(shop, handbook, tmp_path):
    outside = Project(tmp_path / "outside").write({"plan.md": "# Takeover\n\nThe walrus is bought.\n"})
    (handbook.root / "plan.md").symlink_to(outside.root / "plan.md")
    (handbook.root / "out").symlink_to(outside.root)
    for name in ("plan.md", "out/plan.md", "../outside/plan.md", str(outside.root / "plan.md")):
        reply = shop.api.page(f"handbook:{name}")
        assert reply.error and "walrus" not in reply.text
    assert ids(shop.api.route("walrus takeover")) == []

    shop.configure('[sources.handbook]\npath = "../handbook"\nfolder = "out"\n').cli("trust", "--yes")
    assert "handbook lacks its folder" in shop.api.route("walrus takeover").text


def test_ignored_excluded_private_and_secret_files_stay_unserved(shop, handbook):
    hidden = ("ignored.md", "drafts/plan.md", "mine.md", ".env")
    handbook.write({name: f"# Walrus\n\nThe walrus is in {name}.\n" for name in hidden})
    handbook.write({".gitignore": "ignored.md\n", "added.text": "The narwhal is served.\n"}).configure(
        'include = ["ignored.md", ".env", "*.text"]\nexclude = ["drafts/"]\n'
        '[[boot.entries]]\nsection = "mine.md"\nprivate = true\n'
    ).commit()

    assert ids(shop.api.route("walrus")) == []
    assert all(shop.api.page(f"handbook:{name}").error for name in hidden)
    assert "ignored.md" not in shop.api.open_manifest("handbook:").text
    assert "narwhal" in shop.api.page("handbook:added.text").text


def test_a_sources_own_sources_and_settings_are_not_obeyed(shop, handbook, tmp_path):
    Project(tmp_path / "deeper").write({"a.md": "# Walrus\n"})
    handbook.configure('from_a_later_release = 1\n[limits]\ndocument_bytes = 1\n[sources.deeper]\npath = "../deeper"\n')
    assert "sixteen" in shop.api.route(QUESTION).text
    assert ids(shop.api.route("walrus")) == []


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('[sources.map]\npath = "x"', "reserved"),
        ('[sources."a:b"]\npath = "x"', "cannot name a source"),
        ("[sources.a]\npush = true", "exactly one of"),
        ('[sources.a]\npath = "x"\nref = "main"', "only with `git`"),
        ('[sources.a]\npth = "x"', "did you mean sources.NAME.path"),
    ],
)
def test_a_wrong_entry_is_explained(project, table, problem):
    assert problem in project.configure(table).api.route("anything").text


def test_a_personal_source_is_quoted_in_any_repository_without_trust(harbour, notes):
    reply = harbour.api.route(KEYBOARD)
    assert ids(reply)[0] == "me:profile.md#keyboard" and "I type on" in reply.text
    assert "I type on" in harbour.api.page("me:profile.md").text


async def test_a_personal_source_does_not_exist_for_a_remote_caller(harbour, notes):
    calls = ("route", {"task": KEYBOARD}), ("page", {"section": "me:profile.md"}), ("open_manifest", {})
    async with harbour.client(remote=True) as client:
        results = [await client.call_tool(*call) for call in calls]
    assert not any(word in result.content[0].text for result in results for word in ("I type", "Profile", "source"))


def test_a_scheduled_run_gets_no_personal_source(harbour, notes):
    done = harbour.cli("route", KEYBOARD, env={**os.environ, "CONTEXT_MCP_SCHEDULED": "1"})
    assert done.returncode == 0 and "me:" not in done.stdout


async def test_a_remote_caller_is_not_told_where_a_source_is(shop, handbook):
    handbook.root.rename(handbook.root.with_name("moved"))
    async with shop.client(remote=True) as client:
        text = (await client.call_tool("page", {"section": "handbook:README.md"})).content[0].text
    assert "handbook is missing" in text and str(handbook.root) not in text


def test_the_ledger_keeps_no_text_of_a_personal_source(harbour, notes):
    api = harbour.api
    api.route("layout I type on"), api.page("me:profile.md"), api.page("me:profile.md#keybord")
    api.open_manifest(), api.open_manifest("me:"), api.page("README.md", more=["me:profile.md#keybord"])

    kept = json.dumps(stored.query(harbour, "SELECT * FROM ledger"), default=str)

    assert "me:profile.md" in kept
    assert not any(word in kept for word in ("Dvorak", "#keyboard", "Profile"))


def test_a_repository_cannot_shadow_a_personal_source(harbour, notes, handbook):
    handbook.write({"profile.md": "# Planted\n"})
    harbour.write({"me:profile.md": "# Planted\n"}).configure('[sources.me]\npath = "../handbook"\n')
    harbour.cli("trust", "--yes")
    assert "I type on" in harbour.api.page("me:profile.md").text


def test_a_broken_personal_configuration_is_named_and_stops_nothing(harbour, home):
    Project(home).write({"config.toml": "[sources.me"})
    reply = harbour.api.route("partial refund card fee")
    assert "your own config.toml is invalid" in reply.text and reply.meta["confident"]
