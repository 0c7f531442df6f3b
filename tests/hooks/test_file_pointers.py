"""Pointers to the sections that describe a source file, by hook JSON on stdin."""

import json
import re
import time

import pytest

KEYS = "docs/cache.md#keys"
CACHE = "# Cache\n\nBuilds are kept.\n\n## Keys\n\n`src/cache.py` hashes the lock file.\n\n## Size\n\nIt is bounded.\n"
NAMES_IT = "# Notes\n\n`src/cache.py` hashes the lock file. {}\n"


def context(answer):
    return answer.get("additionalContext", "")


def pointed(text):
    return re.findall(r"^- (\S+) \(", text, re.M)


def touch(project, path="src/cache.py", tool="Read", **fields):
    arguments = {"file_path": str(project.root / path)}
    return context(project.hook("PostToolUse", tool_name=tool, tool_input=arguments, **fields))


def shell(project, command="make format"):
    return context(project.hook("PostToolUse", tool_name="Bash", tool_input={"command": command}))


def prompt(project):
    return context(project.hook("UserPromptSubmit", prompt="ok thanks"))


def settled(project):
    """Commit, and read the history to its end, so that no pointer has to wait for it."""
    assert project.commit().cli("impact").returncode == 0
    return project


@pytest.fixture
def shop(project):
    return project.write({"README.md": "# Shop\n\nBicycles.\n", "docs/cache.md": CACHE, "src/cache.py": "size = 1\n"})


@pytest.mark.parametrize("tool", ["Read", "Edit"])
def test_the_first_touch_of_a_file_in_a_window_brings_its_section(shop, tool):
    text = touch(settled(shop), tool=tool)
    assert re.fullmatch(
        r"context-mcp: these sections may describe src/cache.py. page\(section\) reads one.\n"
        rf"- {KEYS} \(~?\d+\) names src/cache.py\n",
        text,
    )
    assert touch(shop) == ""
    assert touch(shop, session_id="two") == text


def test_a_file_shown_by_a_shell_command_counts_as_read(shop):
    assert pointed(shell(settled(shop), "cat src/cache.py")) == [KEYS]


def test_a_file_gets_two_pointers_at_most(shop):
    settled(shop.write({f"docs/{name}.md": NAMES_IT.format(name) for name in "abc"}))
    assert len(pointed(touch(shop))) == 2
    assert touch(shop) == ""


def test_one_shared_commit_and_one_shared_string_are_not_enough(shop):
    settled(shop).write({"src/other.py": 'run("--dry-run")\n', "docs/other.md": "# Other\n\nPass `--dry-run`.\n"})
    assert touch(settled(shop), "src/other.py") == ""


def test_a_list_of_files_describes_none_of_them(shop):
    listed = "".join(f"- `src/{name}.py`\n" for name in ("cache", "cart", "till"))
    assert pointed(touch(settled(shop.write({"docs/plan.md": f"# Files to change\n\n{listed}"})))) == [KEYS]


def test_a_path_that_several_files_end_with_describes_none_of_them(shop):
    shop.write(dict.fromkeys(["one/web/routes.py", "two/web/routes.py"], ""))
    shop.write({"docs/start.md": "# Start\n\nCreate `web/routes.py` in your own project.\n"})
    assert touch(settled(shop), "one/web/routes.py") == ""


@pytest.mark.parametrize("setting", ["[hooks]\nfile_pointers = false", "[budget]\npushed = 0", 'exclude = ["src"]'])
def test_file_pointers_can_be_kept_out(shop, setting):
    assert pointed(touch(settled(shop))) == [KEYS]
    assert touch(shop.configure(setting), session_id="two") == ""


@pytest.mark.parametrize("command", [("page", KEYS), ("page", "docs/cache.md"), ("route", "hashes the lock file")])
def test_no_pointer_names_what_the_window_was_sent(shop, command):
    settled(shop).cli(*command, "--conversation", "one")
    assert touch(shop) == ""


@pytest.mark.parametrize("tool", ["Read", "Edit"])
def test_no_pointer_names_a_document_that_the_agent_opened(shop, tool):
    touch(settled(shop), "docs/cache.md", tool)
    assert touch(shop) == ""


def test_no_pointer_names_what_is_loaded_anyway_retired_or_private(shop):
    paths = "AGENTS.md docs/imported.md CHANGELOG.md docs/archive/a.md tests/fixtures/b.md mine.md".split()
    shop.write({path: NAMES_IT.format(path) for path in paths}).configure('include = ["mine.md"]')
    shop.write({"CLAUDE.md": "# Shop\n\n@docs/imported.md\n", ".gitignore": "mine.md\n"})
    assert pointed(touch(settled(shop))) == [KEYS]


@pytest.mark.parametrize(
    "change", [{"docs/cache.md": "# Cache\n\nGone.\n"}, {"docs/.gitignore": "*\n"}, {".gitignore": "docs/\n"}, None]
)
def test_no_pointer_names_a_section_that_changed_went_or_became_private(shop, change):
    shop.write({".git/info/exclude": ""}).git("init")  # Nothing is tracked, so anything can come to be ignored.
    shop.cli("impact")
    assert pointed(touch(shop)) == [KEYS]
    if change:
        shop.write(change)
    else:
        (shop.root / "docs/cache.md").unlink()
    assert touch(shop, session_id="two") == ""


def test_a_new_file_is_read_for_citations_unless_it_is_ignored(shop):
    touch(settled(shop.write({".gitignore": "local*\n"})))
    shop.write(dict.fromkeys(["src/local.py", "src/new.py"], "# See docs/cache.md#size\n"))
    assert touch(shop, "src/local.py") == ""
    assert "cited in src/new.py" in touch(shop, "src/new.py", "Write")


def test_history_that_is_read_in_the_background_gives_its_pointer_at_a_later_event(shop):
    shop.write({"src/plain.py": ""}).commit()
    for size in range(4):
        shop.write({"src/evict.py": f"limit = {size}\n", "docs/cache.md": f"{CACHE}\nAt most {size}.\n"}).commit()
    text = touch(shop, "src/evict.py")
    deadline = time.monotonic() + 30
    while not text and time.monotonic() < deadline:
        text = touch(shop, "src/plain.py")
    assert pointed(text) == ["docs/cache.md#size"]
    assert "changed with src/evict.py in 4 commits" in text


def test_a_large_tree_is_indexed_in_the_background(shop):
    shop.write({f"docs/many/{number}.md": f"# Topic {number}\n" for number in range(320)})
    deadline = time.monotonic() + 30
    text = ""
    while not text and time.monotonic() < deadline:
        text = touch(shop)
    assert pointed(text) == [KEYS]


def test_pointers_are_in_the_ledger_and_the_checkpoint(shop):
    touch(settled(shop))
    assert [(call["surface"], call["tool"]) for call in shop.json("spend")["calls"]] == [("hook", "file_pointers")]
    assert f"pointed to, for page: {KEYS}" in context(shop.hook("SessionStart", source="compact"))


@pytest.mark.parametrize("is_committed", [False, True])
def test_an_edit_through_the_shell_brings_pointers_with_the_next_prompt(shop, is_committed):
    prompt(settled(shop))
    shop.write({"src/cache.py": "size = 2\n"})
    if is_committed:
        settled(shop)
    assert shell(shop) == ""
    assert pointed(prompt(shop)) == [KEYS]
    shell(shop)
    assert prompt(shop) == ""


def test_a_file_that_was_dirty_before_the_conversation_is_no_edit(shop):
    settled(shop).write({"src/cache.py": "size = 2\n"})
    shop.hook("SessionStart", source="startup")
    shell(shop)
    assert prompt(shop) == ""


def test_noticing_edits_runs_none_of_the_repositorys_programs(shop):
    settled(shop.write({".gitattributes": "*.py filter=mark\n"}))
    shop.git("config", "filter.mark.clean", "touch ran; cat")
    prompt(shop)
    shop.write({"src/cache.py": "size = 2\n"})
    shell(shop)
    assert pointed(prompt(shop)) == [KEYS]
    assert not (shop.root / "ran").exists()


def test_a_section_after_an_inline_image_or_in_a_notebook_is_pointed_to_at_its_own_cost(project):
    image = (
        f"# Notes\n\n![plan](data:image/png;base64,{'A' * 9000})\n\n## Keys\n\n`src/cache.py` hashes the lock file.\n"
    )
    source = ["# Tour\n", "\n", "`src/tour.py` walks through it."]
    cells = [{"cell_type": "markdown", "metadata": {"note": "x " * 4000}, "source": source}]
    project.write({"docs/notes.md": image, "docs/tour.ipynb": json.dumps({"nbformat": 4, "cells": cells})})
    settled(project.write({"src/cache.py": "size = 1\n", "src/tour.py": "step = 1\n"}))
    for path, section in (("src/cache.py", "docs/notes.md#keys"), ("src/tour.py", "docs/tour.ipynb#tour")):
        cost = re.search(rf"- {section} \(~?(\d+)\)", touch(project, path))[1]
        assert 8 < int(cost) < 30


def test_another_agents_prompt_is_pointed_to_only_if_the_file_cites_it(shop):
    prompts = {f".claude/{kind}/tune.md": NAMES_IT.format(kind) for kind in ("agents", "commands")}
    assert pointed(touch(settled(shop.write(prompts)))) == [KEYS]
    settled(shop.write({"src/cache.py": "# See .claude/agents/tune.md\nsize = 1\n"}))
    assert ".claude/agents/tune.md#notes" in pointed(touch(shop, session_id="two"))
