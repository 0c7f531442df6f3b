"""Errors in the policy, from `check`, `status` and the self-test."""

import json

import pytest

CONFIG = ".context-mcp/config.toml"
INDEXED = '[rule_index]\nsection = "RULES.md"\n'


@pytest.fixture
def ruled(project):
    files = {
        "README.md": "[Rules](RULES.md), [book](book.md)\n",
        "book.md": "# Book\n\n## Money\n\nCents.\n\n## Bare\n",
    }
    return project.write({**files, "RULES.md": "1. Cents ([why](book.md#money))\n"}).configure(INDEXED)


def errors(project):
    found = project.json("check")["findings"]
    return [(one["kind"], one["path"], one["line"]) for one in found if one["severity"] == "error"]


def test_each_fault_of_the_index_is_one_error(ruled):
    assert errors(ruled) == []
    rules = ["1. A book.md#money", "1. B book.md#money", "2. C", "3. D [x](book.md#gone)", "4. E `book.md#lost`"]
    ruled.write({"RULES.md": "\n".join([*rules, "5. F [x](gone.md)", "6. G lost/gone.md#x"])})
    ruled.configure(INDEXED + "max_tokens = 20")
    kinds = ["oversized", "conflict", "invalid", "missing", "missing", "missing", "missing"]
    expected = [(kind, "RULES.md", line) for line, kind in enumerate(kinds, 1)]
    assert errors(ruled) == expected
    assert len(ruled.json("check", "--notes")["findings"]) == len(ruled.json("status")["policy"]) == len(expected)


def test_a_section_that_the_configuration_names_must_resolve(ruled):
    ruled.configure(
        '[[snippets]]\nname = "a"\ntext = """\n[[snippets]]\nsection = 1\n"""\n'
        '[[snippets]]\nname = "b"\nsection = "book.md#mony"\n'
        '[[snippets]]\nname = "c"\nsection = "book.md#bare"\n'
        '[boot]\nentries = [\n{section = "book.md"},\n{section = "old.md#money"},\n'
        '{section = "mine.md", private = true},\n{section = "theirs.md", principal = "other"}]\n'
        '[checks]\nsection = "true"\n'
    )
    assert errors(ruled) == [("missing", CONFIG, 9), ("invalid", CONFIG, 12), ("missing", CONFIG, 16)]
    shown = ruled.cli("status").stdout
    assert f"{CONFIG}:9: snippets.1.section" in shown and shown.count("Did you mean book.md#money?") == 2


def test_the_self_test_follows_the_configuration_and_agrees_with_check(ruled):
    assert errors(ruled) == [] and "no drift" in ruled.cli("boot").stdout
    ruled.configure(INDEXED + "max_tokens = 2")
    assert "drift: 1 error " in ruled.cli("boot").stdout and len(errors(ruled)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n[[snippets]]\nname = "a"', ":2: snippets.0: give either text or section"),
        ('[[snippets]]\nname = "a"\ntext = "x"\n' * 2, ":1: snippets: two snippets are named 'a'"),
        ('[snippets]\nname = "a"', ":1: snippets: should be a list of tables"),
        ('[briefs]\non_missing = "warn"', ":2: briefs.on_missing: should be 'refuse' or 'append'"),
    ],
)
def test_bad_configuration_is_named_by_key_and_line(ruled, text, message):
    for command in ("check", "status"):
        done = ruled.configure(text).cli(command)
        assert done.returncode == 2 and CONFIG + message in done.stderr


def test_status_lists_the_servers_that_wait_for_trust(project):
    servers = json.dumps({"mcpServers": {"tickets": {"command": "true"}}})
    project.write({".mcp.json": servers, "AGENTS.md": "---\nrequires:\n  mcp: [tickets]\n---\n# Root\n"})
    assert "not probed until `context-mcp trust`: tickets" in project.cli("status").stdout
    project.cli("trust", "--yes")
    assert project.json("status")["untrusted_servers"] == []
