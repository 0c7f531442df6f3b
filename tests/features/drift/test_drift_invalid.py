"""`check` reports front matter that does not parse, and globs that match nothing."""


def matter(*lines):
    return "---\n" + "\n".join(lines) + "\n---\n# Title\n"


def invalid(project):
    findings = project.json("check", "--notes")["findings"]
    return {(one["path"], one["line"], one["severity"]) for one in findings if one["kind"] == "invalid"}


def test_broken_front_matter_is_as_severe_as_its_readers_are_strict(project):
    project.write(
        {
            "skills/open/SKILL.md": matter("name: open", "triggers: [one, two"),
            "skills/colon/SKILL.md": matter("name: colon", "description: Use when: asked"),
            "skills/endless/SKILL.md": "---\nname: endless\n\n# Endless\n",
            "docs/page.md": matter('title: "Unclosed'),
            ".cursor/rules/usual.mdc": matter("description: Style", "globs: **/*", "alwaysApply: false"),
            ".cursor/rules/broken.mdc": matter("globs: **/*", 'description: "Unclosed'),
            ".claude/commands/fix.md": matter("argument-hint: [number] [priority]"),
            "templates/SKILL.md": matter("name: [unfinished"),
        }
    )

    assert invalid(project) == {
        ("skills/open/SKILL.md", 3, "error"),
        ("skills/colon/SKILL.md", 3, "warning"),
        ("skills/endless/SKILL.md", 1, "warning"),
        ("docs/page.md", 2, "warning"),
        (".cursor/rules/broken.mdc", 3, "warning"),
        (".claude/commands/fix.md", 2, "note"),
    }


def test_a_glob_that_matches_nothing_is_reported_in_every_dialect(project):
    project.write(
        {
            "backend/api/server.py": "",
            ".claude/rules/a.md": matter("paths:", '  - "api/**/*.py"'),
            ".cursor/rules/b.mdc": matter("description: Rust", "globs: **/*.rs"),
            ".github/instructions/c.instructions.md": matter("applyTo: 'web/**'"),
            ".kiro/steering/d.md": matter("inclusion: fileMatch", "fileMatchPattern: 'web/*.ts'"),
            ".windsurf/rules/e.md": matter("trigger: glob", "globs: *.PY"),
            ".cursor/rules/partly.mdc": matter("globs: backend/**/*.py, cli/*.py"),
            "catalogue/go.instructions.md": matter("applyTo: '**/*.go'"),
        }
    )

    assert invalid(project) == {
        (".claude/rules/a.md", 3, "warning"),
        (".cursor/rules/b.mdc", 3, "warning"),
        (".github/instructions/c.instructions.md", 2, "warning"),
        (".kiro/steering/d.md", 3, "warning"),
        (".windsurf/rules/e.md", 3, "warning"),
        (".cursor/rules/partly.mdc", 2, "note"),
        ("catalogue/go.instructions.md", 2, "note"),
    }


def test_globs_are_understood_as_people_spell_them(project):
    spellings = (
        "api/**/*.py, cli/*.py",
        '"**/*.spec.js,e2e/**/*"',
        "'**/*.{ts,tsx}, **/app.json'",
        "['*']",
        "[**/*.py, **/*.rb]",
        "'**.rb, Gemfile'",
        "'**/{*auth*,login.json}'",
        '"**/${input:target}"',
        "**/*.py # the server",
        ".config/**",
        "dist/**/*.js",
        "generated/**",
        "null",
        "",
    )
    files = "api/a/b.py cli/c.py x.spec.js e2e/run.sh ui/v.tsx ui/app.json lib/m.rb Gemfile oauth.c .config/x web/src/i"
    project.write(dict.fromkeys(files.split(), ""))
    project.write({f".cursor/rules/r{at}.mdc": matter(f"globs: {one}") for at, one in enumerate(spellings)})
    project.write({".gitignore": "generated/\n", "web/.cursor/rules/near.mdc": matter("globs: src/**")})

    assert invalid(project) == set()


def test_rules_collected_for_other_repositories_are_only_noted(project):
    kinds = "go", "rs", "java", "swift", "kt"
    project.write({f".cursor/rules/{kind}.mdc": matter(f"globs: **/*.{kind}") for kind in kinds})

    assert invalid(project) == {(f".cursor/rules/{kind}.mdc", 2, "note") for kind in kinds}
