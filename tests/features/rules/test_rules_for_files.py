"""Which rules govern a file, and how they fit a budget."""

import pytest


def rule(front, text):
    return f"---\n{front}\n---\n{text}\n"


def governing(project, *files):
    return [one["path"] for one in project.api.route("anything", list(files), budget=8000).meta.get("rules", [])]


def test_rules_are_read_where_each_client_keeps_them_most_specific_first(project):
    project.write(
        {
            ".claude/rules/one.md": rule("paths:\n  - api/pay/new.py", "One file."),
            "api/pay/AGENTS.md": "The folder.",
            ".cursor/rules/api.mdc": rule("globs: api/**/*.py, cli/*.py", "Cursor."),
            "api/.windsurf/rules/own.md": rule("trigger: always_on", "Nested."),
            ".github/instructions/py.instructions.md": rule("applyTo: '**/*.py'", "Copilot."),
            ".kiro/steering/py.md": rule("inclusion: fileMatch\nfileMatchPattern: '*.py'", "Kiro."),
            "docs/style.md": rule("paths: ['*.py']", "A document."),
            ".clinerules": "Cline.",
            "AGENTS.md": "The entry file.",
            "web/.cursor/rules/py.mdc": rule("globs: **/*.py", "Another project."),
            ".cursor/rules/asked.mdc": rule("globs:\nalwaysApply: false", "On request."),
            "tests/fixtures/a.md": rule("paths: '**'", "A fixture."),
        }
    )
    assert governing(project, str(project.root / "api/pay/new.py")) == [
        ".claude/rules/one.md",
        "api/pay/AGENTS.md",
        ".cursor/rules/api.mdc",
        "api/.windsurf/rules/own.md",
        ".github/instructions/py.instructions.md",
        ".kiro/steering/py.md",
        "docs/style.md",
        ".clinerules",
    ]


@pytest.mark.parametrize(
    ("spelling", "governed", "free"),
    [
        ('"**/*.spec.js,e2e/**/*"', "e2e/a/b.txt", "a.js"),
        ("'**/*.{ts,tsx}, **/app.json'", ".hidden/a.tsx", "a.json"),
        ("'**.rb, Gemfile'", "a/Gemfile", "a.rbs"),
        ("'**/{*auth*,login.json}'", "a/oauth2.py", "a/b.py"),
        ("'*.R'", "a/b.R", "a/b.r"),
        ("app/[id]/**", "app/[id]/page.tsx", "app/page.tsx"),
        ("['**', '!gen/**']", "Makefile", "gen/a.py"),
        ('"**/${input:target}, a.py"', "a.py", "b.py"),
    ],
)
def test_globs_are_read_as_people_spell_them(project, spelling, governed, free):
    project.write({".clinerules/a.md": rule(f"paths: {spelling}", "Text.").replace("\n", "\r\n").encode("utf-16")})
    assert (governing(project, governed), governing(project, free)) == ([".clinerules/a.md"], [])


def test_a_rule_comes_with_its_reason_and_enforcement(project):
    text = "Never drop a column.\n\n**Enforced by:** `pytest tests/db`"
    project.write({"db/rules.md": rule("paths: db/*.sql\nlint: sqlfluff\nbinding: true", text)})
    answer = project.json("rules", "db/new.sql")
    assert answer["rules"] == [
        {
            "path": "db/rules.md",
            "reason": "db/*.sql matches db/new.sql",
            "binding": True,
            "enforcement": "sqlfluff; `pytest tests/db`",
            "delivered": "text",
        }
    ]
    assert text in answer["text"]
    assert text in project.cli("rules", "new.sql", cwd=project.root / "db").stdout
    assert "No rule" in project.cli("rules", "new.sql").stdout
    assert project.cli("rules", "../outside.sql").returncode == 2


def test_copies_for_several_clients_come_once(project):
    text = "\n".join(f"- Point {number}." for number in range(10))
    project.write(
        {".cursor/rules/a.mdc": rule("globs: *.py", text), "a/AGENTS.md": "Own.", "a/CLAUDE.md": "@AGENTS.md"}
    )
    project.write({".windsurf/rules/a.md": rule("globs: *.py", f"# For Windsurf\n{text}")})
    assert governing(project, "a/b.py") == ["a/AGENTS.md", ".cursor/rules/a.mdc"]


def test_a_rulebook_becomes_an_outline_pointers_and_a_count(project):
    chapters = "".join(f"## Part {number}\n\n{'Keep it simple. ' * 150}\n\n" for number in range(5))
    project.write({"docs/big.md": rule("paths: src/*.py", f"# Big\n\n{chapters}")})
    project.write({f".claude/rules/r{number}.md": f"# Rule {number}\n\n{'Be brief. ' * 300}" for number in range(60)})
    answer = project.json("rules", "src/a.py")
    forms = [one["delivered"] for one in answer["rules"]]
    assert (forms[0], len(forms), answer["tokens"] <= 1200) == ("outline", 61, True)
    assert "pointer" in forms and "docs/big.md#part-1" in answer["text"]
    assert f"Rules not shown: {forms.count('none')}. `context-mcp rules src/a.py --json`" in answer["text"]
    for budget in (100, 150, 600):
        routed = project.api.route("keep it simple", ["src/a.py"], budget=budget)
        assert routed.meta["tokens"] <= budget and routed.meta["sections"] and "Rules not shown" in routed.text


def test_a_linked_rule_counts_once_and_a_link_out_of_the_root_never(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "far.md"
    outside.write_text("From outside.\n")
    project.write({"shared/one.md": "A linked file.", "team/two.md": "In a linked folder.", ".claude/rules/.keep": ""})
    links = {"one.md": "../../shared/one.md", "again.md": "one.md", "team": "../../team", "far.md": outside}
    for name, target in {**links, "dead.md": "gone.md"}.items():
        (project.root / ".claude/rules" / name).symlink_to(target)
    assert sorted(governing(project, "a.py")) == ["shared/one.md", "team/two.md"]
    project.write({"shared/one.md": "Other words."})
    assert "Other words." in project.cli("rules", "a.py").stdout


def test_the_root_stands_for_any_file_in_it(project):
    project.write({".clinerules": "Everywhere.", "api/AGENTS.md": "The folder."})
    assert [one["path"] for one in project.json("rules", ".")["rules"]] == [".clinerules"]


def test_a_stray_nul_does_not_drop_a_rule_and_an_unreadable_one_is_named(project):
    project.write({".claude/rules/stray.md": "Keep\0 it.", ".claude/rules/wide.md": "Lost.".encode("utf-16-le")})
    done = project.cli("rules", "a.py")
    assert ".claude/rules/stray.md" in done.stdout
    assert ".claude/rules/wide.md is binary" in done.stderr


def test_every_clients_nested_instructions_govern_their_folder(project):
    project.write(
        {
            "api/GEMINI.md": "Gemini.",
            "api/AGENTS.md": "Replaced.",
            "api/AGENTS.override.md": "The replacement.",
            "AGENTS.override.md": "An entry file.",
            ".devin/rules/all.md": rule("trigger: always_on", "Devin."),
        }
    )
    assert governing(project, "api/a.py") == ["api/AGENTS.override.md", "api/GEMINI.md", ".devin/rules/all.md"]
    (project.root / "api/AGENTS.override.md").unlink()
    assert governing(project, "api/a.py") == ["api/AGENTS.md", "api/GEMINI.md", ".devin/rules/all.md"]


def test_an_override_does_not_lift_a_binding_rule(project):
    project.write({"api/AGENTS.md": rule("binding: true", "Stays."), "api/AGENTS.override.md": "The replacement."})
    assert governing(project, "api/a.py") == ["api/AGENTS.md", "api/AGENTS.override.md"]


@pytest.mark.parametrize(
    ("path", "front", "is_rule"),
    [
        (".claude/skills/deploy/SKILL.md", "", False),
        (".claude/skills/deploy/SKILL.md", "binding: true", True),
        (".claude/skills/deploy/SKILL.md", "binding: true\ndisable-model-invocation: true", False),
        (".claude/commands/deploy.md", "disable-model-invocation: true", False),
        ("docs/deploy.md", "disable-model-invocation: false", True),
    ],
)
def test_a_skill_is_a_rule_only_if_it_is_binding_and_meant_for_the_model(project, path, front, is_rule):
    project.write({path: rule(f"paths: '*.py'\n{front}", "Run ./deploy.sh --prod now.")})
    assert governing(project, "a.py") == ([path] if is_rule else [])
