"""A private entry reaches its own person, and nobody else."""

import pytest

from context_mcp import Repository

PROFILE = "# Profile\n\nThe owner collects marmalade.\n"
PRIVATE = '[[boot.entries]]\nsection = "notes/profile.md#profile"\nprivate = true\n'


@pytest.fixture(autouse=True)
def owner(monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")


def everything_from(api):
    pages = ["boot:", "boot:notes/profile.md#profile", "notes/profile.md", "profile.md", "Profile", "map:"]
    replies = [*map(api.page, pages), api.route("owner collects", budget=3000)]
    return "".join(reply.text for reply in (*replies, api.open_manifest("notes"), api.open_manifest()))


@pytest.mark.parametrize("ignored", ["", "notes/\n"])
def test_a_private_entry_is_the_local_users_alone(project, monkeypatch, ignored):
    project.write({"notes/profile.md": PROFILE, ".gitignore": ignored, "README.md": "# Shop\n"}).commit()
    project.api.route("marmalade")  # Indexed before it was private.
    project.configure(PRIVATE)
    assert "marmalade" in project.api.page("boot:").text
    assert "marmalade" not in project.json("boot", "--principal", "other")["text"]
    assert "marmalade" not in project.json("boot", "--scheduled")["text"]
    monkeypatch.setenv("CONTEXT_MCP_SCHEDULED", "1")
    with Repository(project.root) as scheduled:
        assert "marmalade" not in everything_from(scheduled)


def test_another_persons_entry_is_kept_from_the_local_user(project):
    project.write({"notes/profile.md": PROFILE}).configure(PRIVATE + 'principal = "other"\n')
    assert "marmalade" not in everything_from(project.api)
    assert "marmalade" in project.json("boot", "--principal", "other")["text"]


def test_an_ignored_file_is_private_without_being_marked(project):
    project.write({"me.md": PROFILE, ".gitignore": "me.md\n"}).configure('[[boot.entries]]\nsection = "me.md"\n')
    assert "marmalade" in project.api.page("boot:").text
    assert "marmalade" not in project.json("boot", "--principal", "other")["text"]


@pytest.mark.parametrize("heading", ["#profile", "Profile"])
def test_a_private_entry_given_by_a_heading_is_a_configuration_error(project, heading):
    project.write({"notes/profile.md": PROFILE}).configure(PRIVATE.replace("notes/profile.md#profile", heading))
    assert "must start with its file's path" in project.api.page("notes/profile.md").text
    assert "marmalade" not in everything_from(project.api)


def test_a_private_entry_that_hides_nothing_is_reported(project):
    project.write({"notes/profile.md": "# Node.js\n"}).configure(PRIVATE.replace("notes/profile.md#profile", "Node.js"))
    assert "notes/profile.md is not private until" in project.api.page("boot:").text


async def test_a_remote_caller_gets_nothing_private(project):
    project.write({"notes/profile.md": PROFILE}).configure(PRIVATE)
    async with project.client(remote=True) as client:
        for section in ("boot:", "boot:notes/profile.md#profile", "notes/profile.md"):
            assert "marmalade" not in (await client.call_tool("page", {"section": section})).content[0].text
        assert "profile" not in str((await client.list_resources()).resources)


@pytest.mark.embedded
def test_the_ledger_keeps_no_private_text(project, home):
    project.write({"notes/profile.md": PROFILE}).configure(PRIVATE)
    assert "marmalade" in project.api.page("boot:").text
    stored = b"".join(path.read_bytes() for path in (home / "state").rglob("store.*"))
    assert b"notes/profile.md" in stored
    assert b"marmalade" not in stored


@pytest.mark.parametrize("principal", ["owner", "other"])
def test_the_map_does_not_quote_a_private_entry(project, principal):
    assert "marmalade" in project.write({"README.md": PROFILE}).api.page("map:").text
    project.configure(f'[[boot.entries]]\nsection = "README.md"\nprivate = true\nprincipal = "{principal}"\n')
    assert "marmalade" not in project.api.page("map:").text


@pytest.mark.parametrize("name", ["profile.md#profile", "profile.md"])
def test_a_private_entry_given_by_a_short_name_is_private(project, monkeypatch, name):
    project.write({"notes/profile.md": PROFILE}).configure(PRIVATE.replace("notes/profile.md#profile", name))
    assert "marmalade" in project.api.page("boot:").text
    monkeypatch.setenv("CONTEXT_MCP_SCHEDULED", "1")
    with Repository(project.root) as scheduled:
        assert "marmalade" not in everything_from(scheduled)


def test_a_short_name_does_not_reach_another_persons_file(project):
    project.write({"notes/profile.md": PROFILE}).configure(
        PRIVATE + PRIVATE.replace("notes/", "") + 'principal = "other"\n'
    )
    assert "marmalade" in project.api.page("boot:").text
    assert "marmalade" not in project.json("boot", "--principal", "other")["text"]
