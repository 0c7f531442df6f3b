"""Every command that a page shows is run as it is written, in the state that the page showed."""

import html
import re
import shlex
import shutil
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from dashboard.launching import agent, launched
from dashboard.test_dashboard_health import DRIFTING

import context_mcp.dashboard

pytestmark = [pytest.mark.slow, pytest.mark.embedded]

TEMPLATES = Path(context_mcp.dashboard.__file__).with_name("templates")
MOST_OF_ONE_SHAPE = 4
COMMAND_IN_A_PAGE = re.compile(r"<(code|pre)>(context-mcp .*?)</\1>", re.S)


def crawl(project):
    """Yield the HTML of the pages that links lead to: a few for each path and set of parameters."""
    with launched(project) as site:
        pending, seen, shapes = ["/", "/try?task=zebra+marmalade", "/nowhere"], set(), Counter()
        while pending:
            address = pending.pop(0)
            parts = urlsplit(address)
            shape = parts.path, frozenset(dict(parse_qsl(parts.query)))
            if address in seen or shapes[shape] >= (MOST_OF_ONE_SHAPE if len(shape[1]) < 3 else 0):
                continue
            seen.add(address)
            shapes[shape] += 1
            page = site.get(address[1:])
            assert page.status == (404 if address == "/nowhere" else 200), address
            pending += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', page.text))
            yield page.text


def commands_shown(project):
    found = set()
    for page in crawl(project):
        for _, text in COMMAND_IN_A_PAGE.findall(page):
            found.update(html.unescape(re.sub(r"<[^>]+>", "", text)).splitlines())
    return found - {"context-mcp dashboard"}  # The crawl has just run it.


def run_each(project, home, commands):
    """Run each command on the files and the store as they are now, and put both back afterwards."""
    folders = {folder: project.root.with_name(f"saved-{at}") for at, folder in enumerate((project.root, home))}
    for folder, saved in folders.items():
        shutil.copytree(folder, saved)
    for command in sorted(commands):
        arguments = shlex.split(command, comments=True)[1:]
        done = project.cli(*arguments)
        found_drift = arguments[0] == "check" and done.returncode == 1 and re.search(r"\d errors?\b", done.stdout)
        assert done.returncode == 0 or found_drift or ("--diff" in arguments and "+++" in done.stdout), (command, done)
        for folder, saved in folders.items():
            shutil.rmtree(folder)
            shutil.copytree(saved, folder)


def empty(project):
    return {"context-mcp init", "context-mcp upkeep --force", "context-mcp upkeep --schedule cron"}


def beyond_fixing(project):
    project.write({"AGENTS.md": "# Guide\n\nSee [this](nowhere.md).\n"}).configure("record_text = false\n")
    agent(project).route("zebra marmalade")
    return {"context-mcp check --write-baseline"}


def in_use(project):
    project.write(DRIFTING).commit()
    reader = agent(project)
    reader.route('it\'s a "zebra" $HOME')
    reader.page("docs/alpha.md")
    reader.route("text on beta")
    assert project.cli("upkeep", "--force").returncode == 0
    return {"context-mcp check --fix --prune", "context-mcp upkeep apply 1", "context-mcp upkeep dismiss 2"}


@pytest.mark.parametrize("prepare", [empty, beyond_fixing, in_use])
def test_every_command_that_a_page_shows_works(project, home, prepare):
    expected = prepare(project)
    commands = commands_shown(project)
    assert expected <= commands
    run_each(project, home, commands)


def test_no_template_names_a_command_that_the_crawl_would_miss_and_that_does_not_exist(project):
    written = "\n".join(path.read_text("utf-8") for path in TEMPLATES.glob("*.html"))
    names = set(re.findall(r"""[>"']context-mcp((?: (?:--)?[a-z][a-z-]*)+)(?=[<"']| \{\{)""", written))
    assert " check --notes" in names
    for name in names:
        assert project.cli(*name.split(), "--help").returncode == 0, name


def test_the_nudge_that_the_empty_page_suggests_can_be_pasted(project):
    project.write({"AGENTS.md": "# Guide\n\n## Testing\n\nRun the tests.\n"})
    with launched(project) as site:
        example = html.unescape(re.search(r"<pre>(.*?)</pre>", site.get("nudges").text, re.S)[1])
        project.configure(example)
        assert tomllib.loads(example) and "Has not fired yet" in site.get("nudges").text
    assert project.cli("check").returncode == 0
