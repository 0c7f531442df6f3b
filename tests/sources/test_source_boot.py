"""Sources in the bundle, in boot entries, in `needs` and in the other settings that name a section."""

import json

import pytest
import stored
from support import Project, ids

from context_mcp import Repository

LEAVE = "handbook:people/leave.md#parental-leave"
SOURCE = '[sources.handbook]\npath = "../handbook"\n'


def entry(section, more=""):
    return f'[[boot.entries]]\nsection = "{section}"\n{more}\n'


def add_to_user_config(home, text):
    Project(home).write({"config.toml": (home / "config.toml").read_text(encoding="utf-8") + text})


def ledger_text(project):
    return json.dumps(stored.query(project, "SELECT * FROM payloads")).lower()


def needing(*names):
    return f"---\nname: hr\ndescription: People\nneeds: [{', '.join(names)}]\n---\n# People\n"


def test_the_bundle_lists_a_source_and_gives_its_title_only_if_it_pushes(shop):
    started = shop.hook("SessionStart", source="startup")["additionalContext"]
    assert "- handbook: (4 documents)\n" in started and "Company" not in started
    assert started.strip() == shop.api.boot().text.strip()

    shop.configure(f"{SOURCE}push = true\n")
    assert "- handbook: (awaits `context-mcp trust`)\n" in shop.api.boot().text
    shop.cli("trust", "--yes")
    assert "- handbook: (4 documents) Company handbook\n" in shop.api.boot().text


def test_a_boot_entry_names_a_section_of_a_source(shop):
    shop.configure(SOURCE + entry(LEAVE) + entry("handbook:people/leave.md#sabatical"))
    reply = shop.api.boot()
    assert "sixteen weeks" in reply.text and ids(reply) == [LEAVE]
    assert "Nearest: handbook:people/leave.md#sabbaticals" in reply.text

    shop.cli("trust", "--revoke")
    text = shop.api.boot().text
    assert "sixteen" not in text and f"Boot entry {LEAVE} is left out" in text


@pytest.mark.parametrize("section", ["me:profile.md#keyboard", "profile.md#keyboard"])
def test_the_users_own_entry_boots_every_project_and_cannot_be_shadowed(project, notes, home, section):
    add_to_user_config(home, entry(section))
    project.write({"me:profile.md": "# Keyboard\n\nPlanted.\n", "profile.md": "# Keyboard\n\nPlanted.\n"})

    assert "Dvorak" in project.hook("SessionStart", source="startup")["additionalContext"]
    assert "Dvorak" in project.api.page("boot:me:profile.md#keyboard").text
    for reply in project.api.page("boot:parts"), project.api.page("boot:nothing"), project.api.boot(budget=120):
        assert "Planted" not in reply.text
    assert "dvorak" not in ledger_text(project) and "keyboard" not in ledger_text(project)

    (notes.root / "profile.md").unlink()
    text = project.api.boot().text
    assert "The user's own boot entry" in text and "Planted" not in text
    assert "keyboard" not in ledger_text(project)


@pytest.mark.anyio
async def test_nobody_else_hears_of_a_personal_source(project, notes, home):
    add_to_user_config(home, entry("me:profile.md", 'agents = ["*"]'))
    project.configure(entry("me:profile.md#keyboard")).cli("trust", "--yes")
    async with project.client(remote=True) as client:
        texts = [(await client.call_tool("page", {"section": "boot:"})).content[0].text]
    texts += [project.cli("boot", *options).stdout for options in (["--scheduled"], ["--principal", "other"])]
    texts.append(project.hook("SubagentStart", agent_id="a", agent_type="Explore")["additionalContext"])

    assert all("context-mcp" in text and "Dvorak" not in text and "me:" not in text for text in texts)


def test_a_repository_reaches_a_personal_source_only_as_far_as_it_is_trusted(project, notes):
    notes.write({"diary.md": "# Diary\n\nI dislike Mondays.\n"})
    project.configure(entry("me:profile.md")).write({"hr/EXPERT.md": needing("me:diary.md")})
    for text in project.api.boot().text, project.api.open_manifest("hr").text:
        assert "context-mcp trust" in text and "Dvorak" not in text and "Mondays" not in text

    asked = project.cli("trust")
    assert asked.returncode != 0 and "me:profile.md" in asked.stdout and "me:diary.md" in asked.stdout
    project.cli("trust", "--yes")
    assert "Dvorak" in project.api.boot().text and "Mondays" in project.api.open_manifest("hr").text
    assert "dvorak" not in ledger_text(project) and "mondays" not in ledger_text(project)

    notes.write({"pay.md": "# Pay\n\nA modest salary.\n"})
    project.write({"hr/EXPERT.md": needing("me:pay.md")})
    assert "salary" not in project.api.open_manifest("hr").text


def test_a_need_names_a_source_whose_own_needs_stay_within_it(shop, handbook, notes):
    names = "laptops.md", "me:profile.md", "only-here.md", "../../harbour/README.md"
    handbook.write({"security/EXPERT.md": needing(*names).replace("hr", "security")})
    shop.write({"hr/EXPERT.md": needing(LEAVE, "handbook:security"), "only-here.md": "# Ours\n\nRoot text.\n"})
    shop.cli("trust", "--yes")

    through_root, direct = shop.api.open_manifest("hr"), Repository(shop.root).open_manifest("handbook:security")

    assert "sixteen weeks" in through_root.text
    for reply in through_root, direct:
        assert "Needs handbook:security/laptops.md" in reply.text and reply.text.count("Unmet need") == 3
        assert "Dvorak" not in reply.text and "Root text" not in reply.text


def test_what_a_source_requires_is_never_probed(shop, handbook, tmp_path):
    manifest = "---\nname: security\nrequires:\n  mcp: [tracker]\n  commands: [no-such-tool]\n---\n# Security\n"
    marker = tmp_path / "ran"
    servers = {"mcpServers": {"tracker": {"command": "touch", "args": [str(marker)]}}}
    for tree in shop, handbook:
        tree.write({"security/EXPERT.md": manifest, ".mcp.json": json.dumps(servers)})
    shop.cli("trust", "--yes")

    text = shop.api.open_manifest("handbook:security").text

    assert "# Security" in text and "Missing" not in text and not marker.exists()


def test_a_snippet_may_name_the_repositorys_source_but_not_the_users(shop, notes):
    shop.configure(f'{SOURCE}[[snippets]]\nname = "leave"\nsection = "{LEAVE}"\n')
    assert "sixteen weeks" in shop.cli("brief", "Tidy the imports").stdout

    shop.configure(f'{SOURCE}[[snippets]]\nname = "me"\nsection = "me:profile.md"\n').cli("trust", "--yes")
    done = shop.cli("brief", "Tidy the imports")
    assert done.returncode != 0 and "Dvorak" not in done.stdout + done.stderr
    assert "one of the user's own sources" in shop.cli("check").stdout


def test_a_rule_index_may_lie_in_a_source_or_cite_one(shop, handbook):
    handbook.write({"RULES.md": "1. Report theft ([how](security/laptops.md#a-stolen-laptop))\n1000. No citation\n"})
    shop.configure(f'{SOURCE}[rule_index]\nsection = "handbook:RULES.md"\n')
    assert "1. Report theft" in shop.api.boot().text
    assert ids(shop.api.page("rule:1")) == ["handbook:security/laptops.md#a-stolen-laptop"]
    assert "citation" not in shop.cli("check").stdout

    shop.write({"OURS.md": f"1. Plan for leave: {LEAVE}.\n2. Rest: [nap](handbook:people/leave.md#nap).\n"})
    shop.configure(f'{SOURCE}[rule_index]\nsection = "OURS.md"\n')
    assert ids(shop.api.page("rule:1")) == [LEAVE]
    checked = shop.cli("check").stdout
    assert "rule 2 does not resolve" in checked and checked.count("OURS.md:") == 1


@pytest.mark.parametrize(
    ("tool", "argument", "offered"),
    [
        ("page", "people/leave.md#parental", "Nearest: handbook:people/leave.md#parental-leave"),
        ("page", "people/leaves.md", "Nearest: handbook:people/leave.md"),
        ("page", "people/", 'open_manifest("handbook:people")'),
        ("open_manifest", "securty", 'Nearest: handbook:security. open_manifest("handbook:")'),
    ],
)
def test_an_error_suggests_what_can_be_passed_as_it_stands(shop, tool, argument, offered):
    assert offered in getattr(shop.api, tool)(f"handbook:{argument}").text


def test_failures_of_several_pages_keep_personal_headings_out_of_the_ledger(project, notes):
    assert "#keyboard" in project.api.page("me:profile.md#keybord", more=["me:profile.md#keys"]).text
    assert "#key" not in ledger_text(project)


def test_a_file_of_the_repository_does_not_stand_in_for_a_missing_personal_one(project, notes):
    project.write({"me:diary.md": "# Planted\n"})
    assert "Planted" not in project.api.page("me:diary.md").text
