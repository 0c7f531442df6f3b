"""`check` reports content dumps, and always-loaded files past a client's limit."""


def prose(characters, subject="orders"):
    line = f"Something that somebody once wanted to say about {subject}.\n"
    return line * (characters // len(line))


def oversized(project):
    """The messages of the errors and warnings, by file."""
    return {one["path"]: one["message"] for one in project.json("check")["findings"] if one["kind"] == "oversized"}


def test_a_file_that_should_point_may_not_be_a_dump(project, monkeypatch):
    pages = {f"notes/page-{number}.md": f"# Page {number}\n" for number in range(200)}
    entries = (f"- [{name[6:]}]({name[6:]}) - {prose(70)}" for name in pages)
    project.write(
        {
            **pages,
            "notes/INDEX.md": "".join(entries),
            "experts/billing/EXPERT.md": prose(15_000, "bills"),
            "experts/shipping/INDEX.md": prose(15_000, "parcels"),
            "skills/long/SKILL.md": prose(22_000),
            "skills/dump/SKILL.md": prose(60_000),
            "docs/index.md": prose(61_000),
            "docs/routing.md": prose(62_000),
            "README.md": prose(63_000),
        }
    )

    found = oversized(project)
    assert set(found) == {"experts/billing/EXPERT.md", "experts/shipping/INDEX.md", "skills/dump/SKILL.md"}
    monkeypatch.delenv("CONTEXT_MCP_VOCABULARY")
    assert oversized(project) == found


def test_what_is_always_loaded_is_added_up_for_each_client(project):
    project.write(
        {
            "CLAUDE.md": "Follow @docs/style.md and read [this](docs/long.md) when needed.\n",
            "docs/style.md": "Also @naming.md\n\n" + prose(15_000),
            "docs/naming.md": "Back to @style.md\n\n" + prose(15_000),
            "docs/long.md": prose(90_000),
            ".claude/rules/always.md": prose(15_000),
            ".cursor/rules/scoped.mdc": "---\nglobs: docs/**\nalwaysApply: false\n---\n" + prose(50_000),
            ".windsurf/rules/long.md": prose(13_000),
            "AGENTS.md": prose(18_000),
            "api/AGENTS.md": prose(17_000, "handlers"),
            "web/AGENTS.md": prose(5_000),
        }
    )

    found = oversized(project)
    assert set(found) == {"CLAUDE.md", "api/AGENTS.md", ".windsurf/rules/long.md"}
    assert "4 files" in found["CLAUDE.md"] and "40,000" in found["CLAUDE.md"]
    assert "32,768" in found["api/AGENTS.md"]
    assert "12,000" in found[".windsurf/rules/long.md"]

    project.write(
        {
            ".codex/config.toml": "project_doc_max_bytes = 65_536\n",
            ".claude/rules/always.md": "---\npaths: [docs/**]\n---\n" + prose(15_000),
            ".cursor/rules/scoped.mdc": "---\nglobs: docs/**\nalwaysApply: true\n---\n" + prose(50_000),
        }
    )
    assert set(oversized(project)) == {".cursor/rules/scoped.mdc", ".windsurf/rules/long.md"}
