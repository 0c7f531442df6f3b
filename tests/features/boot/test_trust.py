import ast
import json
import os
import shutil
import subprocess
from contextlib import closing

import pytest
from support import CHECKOUT, COMMAND

from context_mcp.base.locations import Locations
from context_mcp.store.sqlite import SqliteStore
from context_mcp.store.trust import approve

SOURCE = '[[boot.sources]]\nname = "ci"\ncommand = "echo \\"one\\"\\necho \\u001b[2K\\u202etwo"\n'


def with_server(project, token):
    env = {"TOKEN": token, "NODE_OPTIONS": "-r ./a.js"}
    servers = {"db": {"command": "db-server", "args": ["a b"], "env": env}, "unused": {"command": "other-server"}}
    manifest = "---\nrequires: ['mcp:db']\n---\n# Ops\n"
    return project.write({"ops/EXPERT.md": manifest, ".mcp.json": json.dumps({"mcpServers": servers})})


def test_every_command_is_shown_readably_and_nothing_is_approved_unasked(project):
    done = with_server(project, "a-value").configure(SOURCE).cli("trust")
    assert done.returncode == 1
    assert 'boot.sources[1].command = echo "one"\n      | echo <U+001B>[2K<U+202E>two' in done.stdout
    assert "runs: db-server 'a b'\n  sets variables: TOKEN, NODE_OPTIONS=-r ./a.js" in done.stdout
    assert "a-value" not in done.stdout
    assert "other-server" not in done.stdout
    assert project.json("trust")["trusted"] is False


def test_approval_lasts_until_something_changes_or_it_is_withdrawn(project):
    approved = with_server(project, "one").configure(SOURCE).json("trust", "--yes")
    assert (approved["trusted"], approved["servers"][0]["command"]) == (True, "db-server")
    assert project.cli("trust").returncode == 0
    changed = with_server(project, "two").cli("trust")
    assert changed.returncode == 1
    assert "config.toml (approved)" in changed.stdout
    assert "probed (not yet approved)" in changed.stdout
    with_server(project, "one").cli("trust", "--revoke")
    assert project.cli("trust").returncode == 1


# What release e702453 stored when `trust --yes` approved this configuration, and the server of `with_server`.
RELEASED_DIGESTS = ["7137dade19a52565c2303471", "d329ab29ca6bce9653d1ee53"]
RELEASED = """retention_days = 365
[checks]
tests = "true"
[plan]
max_attempts = 5
[upkeep]
event_days = 400
[[boot.sources]]
name = "ci"
command = "echo green"
[[actions]]
on = "start"
text = "Hello"
[[actions]]
on = "start"
command = "echo hello"
"""


def approved_by_the_release(project):
    servers = {"db": {"command": "db-server", "args": ["a b"], "env": {"TOKEN": "one"}}}
    with_server(project, "one").write({".mcp.json": json.dumps({"mcpServers": servers})}).configure(RELEASED)
    with closing(SqliteStore(Locations(project.root).store)) as store:
        approve(store, RELEASED_DIGESTS)
    return project


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("365", "366"),
        ("max_attempts = 5", "max_attempts = 3"),
        ("[plan]", "[plan]\nreview = true"),
        ("[plan]", "[plan]\nrequire_change = true"),
        ('name = "ci"', 'name = "ci"\nprivate = true'),
        ('"echo hello"', '"echo hello"\nrepeat = true'),
    ],
)
def test_an_approval_of_the_release_stands_until_a_setting_changes(project, before, after):
    assert approved_by_the_release(project).json("trust")["trusted"] is True
    assert project.configure(RELEASED.replace(before, after)).json("trust")["trusted"] is False


def test_an_approval_outlasts_a_version_that_adds_keys(project, tmp_path):
    package = shutil.copytree(CHECKOUT / "src/context_mcp", tmp_path / "later/context_mcp")
    path = package / "config/tables.py"
    tables = ast.parse(path.read_text())
    classes = {node.name: node for node in tables.body if isinstance(node, ast.ClassDef)}
    for table in ("Plan", "Action", "BootSource"):
        classes[table].body += ast.parse("added: int = 1").body
    path.write_text(ast.unparse(tables))

    def is_trusted():
        command = [*COMMAND, "trust", "--json", "--root", project.root]
        done = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(package.parent)}, capture_output=True)
        return json.loads(done.stdout)["trusted"]

    approved_by_the_release(project)
    assert is_trusted()
    project.configure(RELEASED + "added = 2\n")
    assert not is_trusted()
