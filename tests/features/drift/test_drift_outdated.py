"""`check` reports an index line once the file that it describes has become another."""

import textwrap

from support import Project

REFUNDS = (
    "# Refunds\n\nA refund goes back to the card that paid for the order. A partial refund keeps the original fee. "
    "Support may approve up to two hundred euros, and anything above that needs a manager. "
    "The money arrives within five working days, and the customer is told by email.\n"
)
VOUCHERS = (
    "# Vouchers\n\nWe no longer send money back. Every return earns store credit, which lasts one year and cannot "
    "move between accounts. Finance reviews unused balances each quarter, then writes off whatever has expired.\n"
)


def index(*names):
    return "# Index\n\n" + "".join(f"- [{name}.md]({name}.md) - How a refund is paid\n" for name in names)


def outdated(project):
    findings = project.json("check", "--notes")["findings"]
    return {(one["path"], one["line"], one["target"], one["severity"]) for one in findings if one["kind"] == "outdated"}


def test_a_rewrite_is_reported_and_lesser_changes_are_not(project):
    names = "rewritten", "reflowed", "extended", "described", "unsaved", "both", "progress"
    project.write({"docs/INDEX.md": index(*names), **{f"docs/{name}.md": REFUNDS for name in names}}).commit()
    project.write(
        {
            "docs/rewritten.md": VOUCHERS,
            "docs/reflowed.md": "\r\n".join(textwrap.wrap(REFUNDS, 30)),
            "docs/extended.md": REFUNDS + "\nAsk finance when a refund fails twice in a row for the same order.\n",
            "docs/described.md": VOUCHERS,
            "docs/progress.md": VOUCHERS,
        }
    ).commit()
    text = index(*names).replace("(described.md) - How a refund is paid", "(described.md) - Store credit")
    project.write({"docs/INDEX.md": text}).commit()
    text = text.replace("(both.md) - How a refund is paid", "(both.md) - Store credit")
    project.write({"docs/INDEX.md": text, "docs/unsaved.md": VOUCHERS, "docs/both.md": VOUCHERS})

    assert outdated(project) == {
        ("docs/INDEX.md", 3, "docs/rewritten.md", "warning"),
        ("docs/INDEX.md", 7, "docs/unsaved.md", "warning"),
        ("docs/INDEX.md", 9, "docs/progress.md", "note"),
    }


def test_realigning_a_table_or_moving_its_folder_does_not_make_a_row_current(project):
    table = "| Topic | File |\n|-|-|\n| Refund fees | `pay.md` |\n"
    project.write({"old-name/INDEX.md": table, "old-name/pay.md": REFUNDS}).commit()
    project.write({"old-name/pay.md": VOUCHERS}).commit()
    project.write({"old-name/INDEX.md": table.replace(" |", "     |")}).commit()
    project.git("mv", "old-name", "billing")
    project.commit()

    assert outdated(project) == {("billing/INDEX.md", 3, "billing/pay.md", "warning")}


def test_an_entry_for_a_section_follows_that_section_and_a_passing_mention_follows_nothing(project):
    entries = (
        "- [Refunds](pay.md#refunds) - How a refund is paid\n"
        "- [Credit](pay.md#credit) - How a refund is paid\n"
        "- Be polite, and read [the guide](pay.md) before you answer anybody\n"
    )
    project.write({"AGENTS.md": entries, "pay.md": REFUNDS + REFUNDS.replace("# Refunds", "# Credit")}).commit()
    project.write({"pay.md": REFUNDS + VOUCHERS.replace("# Vouchers", "# Credit")}).commit()

    assert outdated(project) == {("AGENTS.md", 2, "pay.md", "warning")}


def test_history_is_read_below_the_top_and_never_guessed_where_it_is_absent(project, tmp_path):
    inner = Project(project.root / "service").write({"INDEX.md": index("pay"), "pay.md": REFUNDS})
    assert outdated(inner) == set()

    project.commit()
    inner.write({"pay.md": VOUCHERS})
    project.commit()
    assert outdated(inner) == {("INDEX.md", 3, "pay.md", "warning")}

    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    assert outdated(Project(tmp_path / "shallow")) == set()


def test_no_program_that_the_repository_configures_is_run(project, tmp_path):
    project.write({"INDEX.md": index("pay"), "pay.md": REFUNDS, ".gitattributes": "*.md diff=own filter=own\n"})
    project.commit().write({"pay.md": REFUNDS + "More.\n"}).commit().write({"pay.md": VOUCHERS})
    marker = tmp_path / "ran"
    for key in ("diff.own.textconv", "diff.own.command", "diff.external", "filter.own.clean", "filter.own.smudge"):
        project.git("config", key, f"touch '{marker.as_posix()}'; cat")

    assert outdated(project) == {("INDEX.md", 3, "pay.md", "warning")}
    assert not marker.exists()


def test_a_rewritten_entry_file_or_readme_keeps_its_role(project):
    project.write({"INDEX.md": index("AGENTS", "README"), "AGENTS.md": REFUNDS, "README.md": f"{REFUNDS}\n"}).commit()
    project.write({"AGENTS.md": VOUCHERS, "README.md": f"{VOUCHERS}\n"}).commit()

    assert outdated(project) == {("INDEX.md", 3, "AGENTS.md", "note"), ("INDEX.md", 4, "README.md", "note")}
