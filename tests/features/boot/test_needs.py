import pytest
from support import ids

from context_mcp import Repository


def skill(needs, body="Do the work."):
    return f"---\nneeds: {needs}\n---\n# Skill\n\n{body}\n"


@pytest.fixture
def shop(project):
    return project.write(
        {
            "skills/ship/SKILL.md": skill("[steps.md, docs/style.md#tone, pack]"),
            "skills/ship/steps.md": "# Steps\n\nIn order.\n\nTag the release.\n",
            "skills/pack/SKILL.md": skill("[ship, /docs/boxes.md]", "Wrap it twice."),
            "docs/style.md": "# Style\n\n## Tone\n\nBe brief.\n\n## Colour\n\nUse teal.\n",
            "docs/boxes.md": "# Boxes\n\nUse cardboard.\n",
        }
    )


def test_files_sections_and_skills_come_with_the_manifest_once_despite_a_cycle(shop):
    reply = shop.api.open_manifest("ship")
    for text in ("Do the work.", "Tag the release.", "Be brief.", "Wrap it twice.", "Use cardboard."):
        assert reply.text.count(text) == 1
    assert "Use teal." not in reply.text
    assert {"docs/style.md#tone", "docs/boxes.md#boxes"} <= set(ids(reply))


def test_a_window_gets_a_need_once_whether_paged_or_inherited(shop):
    with Repository(shop.root, conversation="one") as api:
        api.page("docs/boxes.md")
        first = api.open_manifest("ship").text
        assert "Needs docs/boxes.md: already sent." in first
        assert "Be brief." in first
        assert "Be brief." not in api.open_manifest("pack").text
        assert "already sent" in api.page("docs/style.md#tone").text


@pytest.mark.parametrize("budget", [100, 160, 300, 900])
def test_what_does_not_fit_is_named_and_the_budget_holds(shop, budget):
    shop.write({"skills/ship/steps.md": "# Steps\n\n" + "Tag the release.\n" * 900})
    reply = shop.api.open_manifest("ship", budget)
    assert reply.meta["tokens"] <= budget
    assert "skills/ship/steps.md#steps" not in ids(reply)
    assert 'page("skills/ship/steps.md") (' in reply.text or (budget == 100 and "more needs" in reply.text)
    assert budget < 900 or "Be brief." in reply.text


def test_needs_that_cannot_be_met_are_named_and_nothing_comes_from_outside(shop):
    (shop.root.parent / "outside.md").write_text("Not ours.")
    (shop.root / "link.md").symlink_to(shop.root.parent / "outside.md")
    shop.write({"skills/ship/SKILL.md": skill("[gone.md, docs/style.md#tones, ../../../outside.md, link.md]")})
    text = shop.api.open_manifest("ship").text
    assert text.count("Unmet need") == 4
    assert "Nearest: docs/style.md#tone" in text
    assert "outside the root" in text
    assert "Not ours." not in text


def test_a_private_need_reaches_neither_a_scheduled_run_nor_the_ledger(project, home, monkeypatch):
    manifest = skill("[mine.md]", "- [Mine](mine.md)")
    project.write({".gitignore": "mine.md\n", "me/EXPERT.md": manifest, "me/mine.md": "# Mine\n\nHi.\n\nZanzibar.\n"})
    assert "Zanzibar" in project.commit().api.open_manifest("me").text
    assert not any(b"Zanzibar" in path.read_bytes() for path in home.rglob("store.sqlite3*"))
    monkeypatch.setenv("CONTEXT_MCP_SCHEDULED", "1")
    with Repository(project.root) as api:
        text = api.open_manifest("me").text
    assert "it is private" in text
    assert "Zanzibar" not in text
