"""The map of where knowledge lives, in the block that `init` writes and in the bundle."""

import pytest

SKILL = "---\nname: {0}\ndescription: Download the artifacts of a {0} run.\n---\n# Skill\n"
LONG = "This directory contains JSON files for every one of the semantic conventions that the embedded tools look up."


@pytest.fixture
def workshop(project):
    files = {
        "README.md": "# Workshop\n",
        ".codex/skills/artifacts/SKILL.md": SKILL.format("artifacts"),
        "apps/bot/skills/chat/SKILL.md": SKILL.format("chat"),
        "src/tools/data/CLAUDE.md": f"# Data\n\n{LONG}\n",
        "experts/tax/EXPERT.md": f"---\nname: tax\ndescription: Rates of tax, {LONG.lower()}\n---\n# Tax\n",
        "knowledge/01-house-rules.md": "# House rules\n\nSweep up.\n",
        "knowledge/suppliers.md": "# Suppliers\n\nClay.\n",
    }
    for folder in ("guides", "concepts"):
        files |= {f"docs/{folder}/{folder}-{number}.md": f"# {folder} {number}\n\nText.\n" for number in range(9)}
    return project.write(files).commit()


@pytest.mark.parametrize("command", ["init", "boot"])
def test_the_map_names_the_folders_of_documents_and_nothing_that_the_client_lists(workshop, command):
    printed = workshop.cli(command).stdout
    text = workshop.read("AGENTS.md") if command == "init" else printed
    for wanted in ("docs/guides/", "docs/concepts/", "knowledge/", "house rules", "suppliers", "Rates of tax"):
        assert wanted in text
    for unwanted in ("artifacts", "chat", "JSON", "json", "…"):
        assert unwanted not in text


def test_the_bundle_does_not_repeat_the_block(workshop):
    workshop.cli("init")
    workshop.write({"CLAUDE.md": "@AGENTS.md\n"})
    bundle = workshop.hook("SessionStart", source="startup")["additionalContext"]
    assert "route(task)" in bundle
    assert "suppliers" not in bundle


def test_each_expert_that_is_asked_for_is_made(project):
    assert project.cli("init", "--expert", "tax", "--expert", "legal", "--expert", "tax").returncode == 0
    for name in ("tax", "legal"):
        assert f"name: {name}" in project.read(f"experts/{name}/EXPERT.md")
        assert f"experts/{name}/EXPERT.md" in project.read("AGENTS.md")
