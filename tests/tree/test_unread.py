"""`status` names what a person may expect to be served, and nothing edits a format that is only read."""

import json

import pytest


def test_status_counts_documentation_that_was_not_read(project):
    project.write({f"manuals/{n}.pdf": b"%PDF\0\0\0" for n in range(5)} | {"Plan.DOCX": b"PK", "todo.txt": "Paint.\n"})
    unread = {found["kind"]: found["count"] for found in project.json("status")["unread"]}
    assert unread == {"PDF": 5, "Word": 1, "plain text": 1}
    shown = project.cli("status").stdout
    assert "PDF, 5 files: manuals/0.pdf, manuals/1.pdf, manuals/2.pdf and 2 more\n" in shown
    assert "pdftotext" in shown


def test_the_glob_that_status_offers_serves_the_files(project):
    (unread,) = project.write({"todo.txt": "Paint.\n"}).json("status")["unread"]
    project.configure(f"""include = ["{unread["remedy"].split('"')[1]}"]""")
    status = project.json("status")
    assert (status["documents"], status["unread"]) == (1, [])


def test_converted_files_pictures_and_parts_of_programs_are_not_counted(project):
    names = "a.pdf a.md img/logo.pdf tests/in.docx app/index.html docs/_layouts/page.html requirements.txt LICENSE.txt"
    project.write(dict.fromkeys(names.split(), "x\n") | {"app/banners/1.txt": "x\n"})
    assert "Not read" not in project.cli("status").stdout


@pytest.mark.parametrize("glob", ["../handbook/**/*.md", "docs/../../x/*.md", "~/notes/*.md", "..\\x\\*.md", "out/*"])
def test_status_warns_of_a_glob_that_leaves_the_root(project, tmp_path, glob):
    (project.root / "out").symlink_to(tmp_path)
    (notice,) = project.configure(f"include = ['{glob}']").json("status")["notices"]
    assert glob in notice
    assert "context-mcp source add" in notice


def test_status_says_how_to_write_an_absolute_glob_from_the_root(project):
    (notice,) = project.configure(f"include = ['{project.root}/a/*.log']").json("status")["notices"]
    assert 'Write "a/*.log"' in notice


def test_globs_within_the_root_get_no_warning(project):
    project.write({"etc/a.log": "x\n"}).configure("include = ['/etc/*.log', '..hidden/*', '**/*.log', './later/*']")
    assert project.json("status")["notices"] == []


def test_fix_changes_no_format_that_is_only_read(project):
    files = {
        "docs/INDEX.adoc": "= Index\n\n* xref:quay.md[Quay]\n* xref:b.org[B]\n* xref:c.ipynb[C]\n* link:d.txt[D]\n",
        "docs/b.org": "* B\n[[file:quay.md][Quay]]\n",
        "docs/c.ipynb": json.dumps({"cells": [{"cell_type": "markdown", "source": "Read [Quay](quay.md)"}]}, indent=1),
        "docs/d.txt": "See [Quay](quay.md).\n",
        "docs/e.yaml": "openapi: 3.0.0\ninfo:\n  description: See docs/quay.md first.\n",
    }
    project.write({**files, "docs/f.md": "[Quay](quay.md)\n", "docs/quay.md": "# Quay\n"}).commit()
    project.git("mv", "docs/quay.md", "docs/wharf.md")
    done = project.commit().cli("check", "--fix")
    assert {path: project.read(path) for path in files} == files
    assert project.read("docs/f.md") == "[Quay](wharf.md)\n"
    assert "docs/c.ipynb:1" in done.stdout


def test_init_writes_no_markdown_into_another_format(project):
    project.write({"README.org": "* Boats\n"})
    (project.root / "AGENTS.md").symlink_to("README.org")
    assert "not Markdown" in project.cli("init").stderr
    assert project.read("README.org") == "* Boats\n"
