"""On the command line, our own lines name commands that can be pasted into a shell."""

import os
import re
import shlex
import subprocess

import pytest
from support import COMMAND

TOOL_WORDS = re.compile(r"page\(|route\(|open_manifest|again=|budget=|within=")
LONG = "# Rope\n\n" + "".join(f"Coil number {n} of the rope.\n" for n in range(60))


def pasted(project, command):
    """Run a printed command in a real shell, and return its output."""
    line = shlex.join(COMMAND) + command.removeprefix("context-mcp")
    done = subprocess.run(["sh", "-c", line], cwd=project.root, capture_output=True, encoding="utf-8", timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize("name", ["docs/a.md", """it's "$HOME" (1) `x`.md""", "-a.md"])
def test_next_can_be_pasted(project, name):
    project.write({name: LONG}).commit()
    first = project.json("page", f"./{name}", "--budget", 200)
    [command] = re.findall(r"^Next: (context-mcp page .*)$", first["text"], re.M)
    rest = LONG.removeprefix(first["text"][slice(*first["source"])])
    assert f"\n{rest}" in pasted(project, command)


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_the_remedy_of_an_error_can_be_pasted(project):
    project.write({"my docs/a.md": LONG}).commit()
    [command] = re.findall(r"`(.*)`", project.cli("page", "my docs/").stderr)
    assert command == "context-mcp manifest 'my docs'"
    assert "my docs/a.md" in pasted(project, command)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["route", "coil rope"], "`context-mcp page SECTION`"),
        (["route", "zebra"], "`context-mcp manifest`"),
        (["page", "Nonsense"], "`context-mcp route TASK`"),
        (["page", "docs/0.md@1-2.0000"], "`context-mcp page 'docs/0.md'`"),
        (["page", "docs/0.md", "docs/1.md", "docs/2.md", "--budget", 200], "Left out: context-mcp page 'docs/2.md'\n"),
        (["page", "docs/0.md", "docs/"], "`context-mcp manifest 'docs'`"),
        (["manifest", "nowhere"], "`context-mcp manifest` lists"),
        (["manifest", "docs", "--budget", 150], "raise --budget, or use context-mcp route TASK --within 'docs'\n"),
    ],
)
def test_hints_name_commands(project, arguments, hint):
    project.write({f"docs/{n}.md": f"{LONG}Number {n}.\n" for n in range(40)})
    done = project.cli(*arguments)
    assert hint in done.stdout + done.stderr
    assert not TOOL_WORDS.search(done.stdout + done.stderr + project.json(*arguments)["text"])


def test_a_reminder_names_the_option(project):
    project.write({"a.md": f"# Top\n\nNew.\n\n#{LONG}"})
    project.cli("page", "a.md#rope", "--conversation", "one")
    assert "--again resends it." in project.cli("page", "a.md#rope", "--conversation", "one").stdout
    assert "`context-mcp page 'a.md:5-66' --again`" in project.cli("page", "a.md", "--conversation", "one").stdout


def test_a_documents_text_and_the_callers_own_words_are_not_reworded(project):
    text = 'Next: page("a.md")\nCall route(task) with budget=900.\n'
    project.write({"AGENTS.md": text})
    assert text in project.cli("page", "AGENTS.md").stdout
    assert text in project.cli("manifest").stdout
    assert "Call route(task) with budget=900." in project.cli("route", "call route task budget").stdout
    assert "'use page(section) now'" in project.cli("page", "use page(section) now").stderr


def test_what_is_meant_for_a_model_keeps_the_tools_names(project):
    project.write({"a.md": LONG * 20}).configure('[[boot.entries]]\nsection = "a.md"\n')
    for arguments in (["boot"], ["page", "boot:"]):
        output = project.cli(*arguments).stdout
        assert 'Next: page("a.md@' in output
        assert "context-mcp page" not in output
