"""File-scoped rules in the real Claude Code."""

from real_clients.steps import call

ON_READ, NATIVE, BINDING = "Amounts are whole cents.", "Name things in English.", "Never drop a column."


def test_a_rule_that_the_client_loads_by_itself_still_arrives_once(claude, project):
    project.write(
        {
            ".cursor/rules/money.mdc": f"---\nglobs: src/*.py\n---\n{ON_READ}\n",
            ".claude/rules/names.md": f"---\npaths:\n  - src/*.py\n---\n{NATIVE}\n",
            ".claude/rules/sql.md": f"---\npaths:\n  - db/*.sql\nbinding: true\n---\n{BINDING}\n",
            ".claude/rules/case.md": "---\npaths:\n  - db/*.sql\n---\nKeywords in capitals.\n",
            "db/CLAUDE.md": "One change a file.\n",
            "db/AGENTS.md": "Number the files.\n",
            "src/AGENTS.md": "Keep functions short.\n",
            "src/pay.py": "FEE = 30\n",
        }
    )
    assert project.commit().cli("install", "claude").returncode == 0
    read = call("Read", file_path=str(project.root / "src/pay.py"))
    write = call("Write", file_path=str(project.root / "db/one.sql"), content="SELECT 1;\n")

    run = claude.ask(project, "Carry on.", read, write, write)

    _, after_read, denied, written = run.main.requests
    assert denied.failed and BINDING in denied.result and BINDING not in after_read.whole
    assert not written.failed and project.read("db/one.sql") == "SELECT 1;\n"
    # Each comes once, from us or from the client, which loads its own after a write too.
    once = (
        ON_READ,
        NATIVE,
        "Keywords in capitals.",
        "One change a file.",
        "Number the files.",
        "Keep functions short.",
    )
    assert {text: (after_read.new + denied.new + written.new).count(text) for text in once} == dict.fromkeys(once, 1)
