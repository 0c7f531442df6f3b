"""`files` leads to the sections that name the code, that the code cites, and that a guide declares as reading."""

import re

import pytest
from support import ids

CODE = "app/billing/charge.py"
OTHERS = {
    "docs/birds.md": "# Birds\n\nAll about them.\n\n## Swift\n\nIt sleeps on the wing.\n",
    "docs/testing.md": "# Testing\n\nHow to write a test. Tests live in `tests/`, and each test has a spec.\n",
}


def first_line(reply):
    return next(line for line in reply.text.split("\n") if line.startswith("1. "))


@pytest.mark.parametrize(
    ("mention", "source"),
    [
        (CODE, ""),
        ("app/billing/", ""),
        ("settle_invoice", "def settle_invoice():\n    pass\n"),
        ("--dry-settle", 'parser.add_argument("--dry-settle")\n'),
    ],
)
def test_files_alone_find_the_section_that_names_the_code(project, mention, source):
    design = f"# Design\n\nAn outline.\n\n## Money\n\nAll of it goes through `{mention}`.\n"
    project.write(OTHERS | {CODE: source, "docs/design.md": design})
    line = first_line(project.api.route("", files=[CODE]))
    assert "docs/design.md#money" in line
    assert f"names {mention}".rstrip("/") in line.replace("`", "")


@pytest.mark.parametrize(
    ("comment", "expected"),
    [("See docs/birds.md#swift.", "docs/birds.md#swift"), ("As ADR-7 decided.", "docs/adr/0007-ledger.md")],
)
def test_a_comment_leads_to_the_document_that_it_cites(project, comment, expected):
    decisions = {"docs/adr/0007-ledger.md": "# Ledger\n\nAppend only.\n", "docs/adr/0017-queue.md": "# Queue\n\nOne.\n"}
    project.write(OTHERS | decisions | {CODE: f"# {comment}\n"})
    line = first_line(project.api.route("", files=[CODE]))
    assert expected in line
    assert f"cited in {CODE}" in line


def test_an_ignored_source_file_is_not_read(project):
    project.write(OTHERS | {CODE: "# See docs/birds.md#swift.\n", ".gitignore": "charge.py\n"}).commit()
    assert "cited in" not in project.api.route("swift", files=[CODE]).text


@pytest.mark.parametrize("task", ["", "round the money"])
def test_test_files_in_the_list_do_not_bring_pages_on_testing(project, task):
    tests = ["tests/test_charge.py", "app/billing/charge.spec.ts"]
    project.write(OTHERS | dict.fromkeys([CODE, *tests], "") | {"docs/design.md": f"# Money\n\nIt is in `{CODE}`.\n"})
    assert ids(project.api.route(task, files=[*tests, CODE])) == ["docs/design.md#money"]


def declare(project, lead):
    guide = f"# Agents\n\n{lead}\n\n- docs/manners.md — House style\n\n**Other:**\n- docs/birds.md — Wildlife\n"
    return project.write(OTHERS | {"AGENTS.md": guide, "docs/manners.md": "# Manners\n\nReply briefly.\n"})


@pytest.mark.parametrize(
    "lead",
    [
        "## Read before changing a tool",
        "**Read before tool changes:**",
        "Before you add or modify tools, read these:",
        "### Required reading for tools or prompts\n\nAll of them are short.",
        "When working on a tool, see:",
    ],
)
def test_declared_reading_is_a_route_by_its_heading(project, lead):
    declare(project, lead)
    reply = project.api.route("add a tool that lists releases")
    assert re.search(r'docs/manners.md#manners .* route ".*tool.*" in AGENTS.md', reply.text)
    assert not any(section.startswith("docs/birds.md") for section in ids(reply))
    assert not any("manners" in section for section in ids(project.api.route("change how a swift sleeps")))


@pytest.mark.parametrize(
    "lead", ["## Tools", "```\nRead before changing a tool:\n```", "A tool fails when it is slow."]
)
def test_other_lists_declare_no_reading(project, lead):
    assert not any("manners" in section for section in ids(declare(project, lead).api.route("add a tool")))


@pytest.mark.parametrize("task", ["", "list releases"])
def test_declared_reading_is_found_by_the_folder_of_the_files(project, task):
    declare(project, "**Read before tool changes:**")
    assert ids(project.api.route(task, files=["app/tools/catalog/a.ts"]))[0] == "docs/manners.md#manners"
    assert "docs/manners.md#manners" not in ids(project.api.route(task, files=["app/auth/a.ts", "tests/tools/a.ts"]))
