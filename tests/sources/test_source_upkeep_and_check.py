"""`check`, `upkeep` and `eval` in a repository that has sources."""

import json
import os

import pytest
from support import Project

from context_mcp import Repository

LINKS = """# Away

[good](handbook:people/leave.md#parental-leave), [folder](handbook:people/), [all](handbook:), [mail](mailto:a@b.c)
[moved](handbook:leave.md)
[anchor](handbook:people/leave.md#sabbatical)
[beside](../../handbook/people/leave.md#sabbaticals) and [elsewhere](../../other/gone.md)
[gone](../../handbook/people/pay.md)
[out](handbook:../other/gone.md)
[mine](me:gone.md)
"""
SOURCE = '[sources.handbook]\npath = "../handbook"\n'


@pytest.fixture
def linked(project, handbook):
    project.write({"README.md": "# Shop\n\n[Away](docs/away.md)\n", "docs/away.md": LINKS}).configure(SOURCE)
    project.cli("trust", "--yes")
    return project


def missing(project):
    found = project.json("check", "--notes")["findings"]
    return [(one["line"], one["severity"], one["message"], one["fix"]) for one in found if one["kind"] == "missing"]


def test_links_are_followed_into_a_source_which_is_itself_left_alone(linked, handbook):
    broken = "# Handbook\n\n[Leave](leave.md)\n"
    handbook.write({"README.md": broken})
    browse = "`context-mcp manifest handbook:` lists what the source has."

    assert missing(linked) == [
        (4, "error", "handbook:leave.md is not there.", "Did you mean handbook:people/leave.md?"),
        (5, "error", "handbook:people/leave.md has no anchor #sabbatical.", "Did you mean #sabbaticals?"),
        (7, "error", "../../handbook/people/pay.md is not there.", browse),
        (8, "error", "handbook:../other/gone.md is not there.", browse),
    ]
    linked.cli("check", "--fix")
    assert (handbook.read("README.md"), linked.read("docs/away.md")) == (broken, LINKS)


def test_needs_and_boot_entries_are_followed(linked):
    needs = "handbook:security", "handbook:people/leave.md#sabbaticals", "handbook:people/pay.md"
    linked.write({"docs/away.md": "---\nneeds:\n" + "".join(f"  - {need}\n" for need in needs) + "---\n# Away\n"})
    entries = "handbook:people/leave.md", "handbook:people/leave.md#sabbatical", "handbok:README.md", "me:profile.md"
    linked.configure(SOURCE + "".join(f'[[boot.entries]]\nsection = "{entry}"\n' for entry in entries))

    found = missing(linked)

    assert [one[:2] for one in found] == [(6, "error"), (8, "error"), (10, "note"), (5, "error")]
    assert [one[3] for one in found[:2]] == [
        "Did you mean handbook:people/leave.md#sabbaticals?",
        "Did you mean handbook?",
    ]


def test_a_source_that_cannot_be_read_is_named_once_and_fails_nothing(linked, handbook):
    handbook.root.rename(handbook.root.with_name("moved"))
    message = "The source handbook is missing, so references into it are not checked."
    assert [one[:3] for one in missing(linked)] == [(1, "warning", message)]
    assert linked.cli("check").returncode == 0

    linked.cli("trust", "--revoke")
    ((_, _, message, _),) = missing(linked)
    assert "awaits `context-mcp trust`" in message


def test_findings_are_the_same_whatever_personal_sources_there_are(linked, notes, home):
    linked.configure(SOURCE + '[[boot.entries]]\nsection = "me:profile.md#keybord"\n').cli("trust", "--yes")
    shadow = f'[sources.handbook]\npath = "{notes.root.as_posix()}"\n'
    Project(home).write({"config.toml": Project(home).read("config.toml") + shadow})
    with_personal = linked.json("check", "--notes")
    (home / "config.toml").unlink()
    assert linked.json("check", "--notes") == with_personal


def test_a_source_inside_the_root_is_neither_reported_on_nor_patched(project):
    files = {"README.md": "# Shop\n", "partner/README.md": "# Theirs\n\n- [Pay](pay.md)\n", "partner/pay.md": "# Pay\n"}
    project.write(files).commit()
    project.git("mv", "partner/pay.md", "partner/wages.md")
    project.commit()
    assert "partner/README.md" in project.cli("upkeep", "--force", "--json").stdout

    project.configure('[sources.theirs]\npath = "partner"\n').cli("trust", "--yes")

    assert project.json("check", "--notes")["findings"] == []
    assert "partner/" not in project.cli("upkeep", "--force", "--json").stdout


@pytest.mark.parametrize("scheduled", ["", "1"])
def test_upkeep_says_nothing_of_a_personal_source(shop, notes, scheduled):
    notes.write({"health.md": "# Health\n\nMy lumbago is bad.\n"})
    tasks = "which keyboard layout dvorak", "lumbago quokka wombat numbat", "zeppelin mooring mast"
    for conversation in "abc":
        with Repository(shop.root, conversation=conversation) as api:
            api.route("colemak switch plans", within="me:")
            for task in tasks:
                api.route(task), api.page("me:profile.md"), api.page("handbook:people/leave.md")

    done = shop.cli("upkeep", "--force", "--json", env={**os.environ, "CONTEXT_MCP_SCHEDULED": scheduled})

    assert "zeppelin" in done.stdout
    assert not [word for word in ("dvorak", "lumbago", "colemak", "profile.md", "leave.md") if word in done.stdout]


def test_routing_tests_name_sections_and_experts_of_a_source(shop):
    tests = [
        {"task": "weeks of parental leave", "section": "handbook:people/leave.md#parental-leave"},
        {"task": "my laptop was stolen", "expert": "handbook:security", "section": "handbook:security/laptops.md"},
        {"task": "weeks of parental leave", "section": "handbook:people/pay.md"},
    ]
    shop.write({".context-mcp/routes.jsonl": "\n".join(map(json.dumps, tests))})

    results = shop.json("eval")["tests"]

    assert [(one["hit"], len(one["warnings"])) for one in results] == [(True, 0), (True, 0), (False, 1)]
    report = shop.cli("upkeep", "--force").stdout
    assert "3 routing tests of sources" in report and "Failing" not in report
