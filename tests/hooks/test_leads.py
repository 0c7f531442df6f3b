"""What a prompt is answered with, and above all when it is not, by hook JSON on stdin."""

import re

import pytest

from context_mcp import Repository

REFUND = "does a partial refund return the card fee"
SECTION = "experts/billing/refunds.md#partial-refunds"
KILN = "# Kiln firing\n\nFire the kiln to cone six, and let the glaze cool overnight before the kiln is opened.\n"
KILN_PROMPT = "which cone do we fire the kiln to for the glaze"


def prompt(project, text, **fields):
    return project.hook("UserPromptSubmit", prompt=text, **fields).get("additionalContext", "")


def pointed(text):
    return re.findall(r"^- (\S+) \(", text, re.M)


def test_a_lead_quotes_the_passage_that_answers(harbour):
    text = prompt(harbour, REFUND)
    assert pointed(text)[0] == SECTION
    assert len(pointed(text)) <= 2
    assert "may bear on" in text
    assert "A partial refund keeps the original card fee." in text


@pytest.mark.parametrize(
    "text", ["use the second option", "commit and push", "yes, go ahead with that plan", "이거 어떻게 생각해?"]
)
def test_talk_to_the_agent_gets_nothing_although_its_words_are_in_a_heading(harbour, text):
    harbour.write(
        {
            "docs/choice.md": "# Couriers\n\n## Option 1\n\nA van.\n\n## Option 2\n\nUse the second option.\n",
            "docs/bot.md": "# Release robot\n\nIt will commit as itself, and then push the plan.\n",
            "docs/ko.md": "# 배송\n\n## 어떻게 보내나요\n\n택배로 보냅니다.\n",
        }
    )
    assert prompt(harbour, text) == ""


def test_a_chore_gets_the_section_that_is_about_it(harbour):
    harbour.write({"docs/git.md": "# Git\n\n## Squash merge\n\nWe squash merge each branch, under its ticket.\n"})
    harbour.write({"AGENTS.md": harbour.read("AGENTS.md") + '\n- "squash merge" → [docs/git.md](docs/git.md)\n'})
    assert pointed(prompt(harbour, "squash merge this branch")) == ["docs/git.md#squash-merge"]


def test_pasted_output_counts_only_where_a_document_holds_it(harbour):
    harbour.write({"docs/kiln.md": "# Kiln faults\n\n`thermocouple drift exceeds tolerance` means a worn probe.\n"})
    assert prompt(harbour, "fix this\n```\nERROR card worker: fee queue for partial jobs lost a refund\n```") == ""
    text = prompt(harbour, "fix this\n```\nERROR thermocouple drift exceeds tolerance\n```")
    assert pointed(text) == ["docs/kiln.md#kiln-faults"]


@pytest.mark.parametrize(
    ("path", "is_pushed"),
    [
        ("docs/kiln.md", True),
        ("skills/kiln/SKILL.md", True),
        ("CLAUDE.md", False),
        ("GEMINI.md", False),
        ("src/assistant/prompts/kiln.md", False),
        ("apps/potter/skills/kiln/SKILL.md", False),
        (".github/agents/kiln.md", False),
        ("CHANGELOG.md", False),
        ("CODE_OF_CONDUCT.md", False),
        ("tests/fixtures/kiln.md", False),
    ],
)
def test_only_a_document_that_is_meant_for_the_agent_and_new_to_it_is_pushed(harbour, path, is_pushed):
    text = prompt(harbour.write({path: KILN}), KILN_PROMPT)
    assert pointed(text) == ([f"{path}#kiln-firing"] if is_pushed else [])


def test_a_copy_of_what_the_client_has_loaded_is_not_pushed(harbour):
    harbour.write({"CLAUDE.md": f"# Notes\n\nBe brief.\n\n{KILN}", "docs/kiln.md": KILN})
    assert prompt(harbour, KILN_PROMPT) == ""


def test_a_memory_is_recalled_once_a_window(harbour):
    assert harbour.cli("memory", "add", "fact", "The kiln must be fired to cone six for this glaze").returncode == 0
    assert "fired to cone six" in prompt(harbour, KILN_PROMPT)
    assert prompt(harbour, KILN_PROMPT) == ""
    assert "fired to cone six" in prompt(harbour, KILN_PROMPT, session_id="two")


def test_eager_pushes_three_whenever_route_is_confident(harbour):
    assert len(pointed(prompt(harbour.configure('[hooks]\npointers = "eager"'), REFUND))) == 3


def test_spend_counts_the_pointers_that_were_then_opened(harbour):
    pushed = len(pointed(prompt(harbour, REFUND)))
    with Repository(harbour.root, conversation="another") as repository:
        repository.page(SECTION)
    assert harbour.json("spend")["pointers"]["pointers"] == {"pushed": pushed, "opened": 0}
    with Repository(harbour.root, conversation="one") as repository:
        repository.page(SECTION)
    assert harbour.json("spend")["pointers"]["pointers"] == {"pushed": pushed, "opened": 1}
    assert f"Pointers pushed for prompts: {pushed}, of which opened: 1." in harbour.cli("spend").stdout


def test_of_two_equal_sections_the_one_that_describes_a_touched_file_comes_first(harbour):
    rooms = ("east", "west")
    harbour.write({f"docs/{room}.md": f"{KILN}\nSee `src/{room}.py`.\n" for room in rooms})
    harbour.write({f"src/{room}.py": "cone = 6\n" for room in rooms}).configure("[hooks]\nfile_pointers = false")
    for room in rooms:
        edit = {"file_path": str(harbour.root / f"src/{room}.py")}
        harbour.hook("PostToolUse", tool_name="Edit", tool_input=edit, session_id=room)
        assert pointed(prompt(harbour, KILN_PROMPT, session_id=room))[0] == f"docs/{room}.md#kiln-firing"


def test_the_folders_of_a_source_path_are_no_subject_but_a_documented_path_is(harbour):
    harbour.write({"docs/kiln.md": f"{KILN}\n`src/pots/timer.py` counts the hours.\n"})
    harbour.write({"src/pots/timer.py": "hours = 9\n", "src/kiln/firing/glaze.py": "cone = 6\n"})
    assert prompt(harbour, "tidy the imports in src/kiln/firing/glaze.py") == ""
    assert pointed(prompt(harbour, "tidy the imports in src/pots/timer.py")) == ["docs/kiln.md#kiln-firing"]


def test_a_word_for_a_kind_of_file_does_not_name_a_section(harbour):
    harbour.write({"skills/kiln/SKILL.md": KILN})
    assert prompt(harbour, "is there a skill for that?") == ""


def test_only_the_current_version_of_a_page_is_pushed(harbour):
    harbour.write({"docs/kiln.md": f"{KILN}\nWear gloves.\n", "website/versioned_docs/version-1.0/kiln.md": KILN})
    assert pointed(prompt(harbour, KILN_PROMPT)) == ["docs/kiln.md#kiln-firing"]


def test_a_lead_names_its_headings_instead_of_quoting_a_diagram(harbour):
    edges = 'A["fire the kiln"] --> B{"which glaze?"}\nB -->|clear| C["cone six"]\nB -->|red| D["cone four"]\n'
    harbour.write({"docs/kiln.md": f"# Kiln firing\n\n```mermaid\nflowchart TD\n{edges}```\n"})
    assert re.search(r"^- docs/kiln.md#kiln-firing \(\S+\) Kiln firing$", prompt(harbour, KILN_PROMPT), re.M)
