"""The manual fails when it is wrong."""

import re
import runpy
import shlex
import subprocess

from support import CHECKOUT, COMMAND


def read(path):
    return (CHECKOUT / path).read_text(encoding="utf-8")


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(CHECKOUT / "scripts/generate_reference.py"))["pages"]().items():
        assert read(f"docs/{name}") == text, "Run scripts/generate_reference.py."


def test_the_reference_names_exactly_our_environment_variables():
    source = "\n".join(map(read, (CHECKOUT / "src").rglob("*.py")))
    variable = re.compile(r"CONTEXT_MCP_[A-Z_]+")
    used = set(variable.findall(source + read("docs/commands.md")))  # Those of `serve` are made from its options.
    in_workflow = {"CONTEXT_MCP_SOURCE"}
    assert set(variable.findall(read("docs/configuration.md"))) == used - in_workflow


def test_the_readme_transcript_is_what_the_command_prints():
    [(arguments, shown)] = re.findall(r"```console\n\$ context-mcp (.*?)\n(.*?)```", read("README.md"), re.S)
    command = [*COMMAND, *shlex.split(arguments)]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, encoding="utf-8", timeout=120)
    assert (done.returncode, done.stdout) == (0, shown), done.stderr


def test_the_python_example_runs(monkeypatch, capsys):
    [example] = re.findall(r"```python\n(.*?)```", read("docs/tools.md"), re.S)
    monkeypatch.chdir(CHECKOUT)
    exec(example, {})
    assert "A partial refund keeps the original card fee." in capsys.readouterr().out


def test_every_relative_link_resolves():
    broken = []
    for page in (*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\(([^():#]*)(?:#([^()]*))?\)", re.sub(r"(?s)```.*?```", "", read(page))):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_policy_walk_through_runs(configured_harbour):
    pages = [read(f"docs/{name}.md") for name in ("rules", "briefs", "actions", "nudges")]
    openings = "".join(page.partition("\n## ")[0] for page in pages)
    commands = re.findall(r"^context-mcp (.*)$", openings, re.M)
    shown = ("reversing entry", "0007-ledger.md", "whole number of euro cents", "History is shared", "releases")
    for command, expected in zip(commands, shown, strict=True):
        done = configured_harbour.cli(*shlex.split(command))
        assert expected in done.stdout, done
    assert configured_harbour.json("check") == {"findings": []}
