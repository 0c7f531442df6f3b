"""`install`, `uninstall` and `init` change a file's text, and nothing else about it."""

import os
import resource
import stat

import pytest

SETTINGS = '{"mcpServers": {"other": {"command": "other"}}}\n'
EDITS = pytest.mark.parametrize(
    ("name", "text", "commands"),
    [
        (".mcp.json", SETTINGS, [("install", "claude"), ("uninstall", "claude")]),
        ("AGENTS.md", "# Agents\n", [("init",)]),
    ],
    ids=["install", "init"],
)


@EDITS
def test_hard_links_stay_linked(project, tmp_path, name, text, commands):
    path = project.write({name: text}).root / name
    os.link(path, tmp_path / "twin")
    for command in commands:
        before = path.read_bytes()
        assert project.cli(*command).returncode == 0
        assert path.read_bytes() != before
        assert path.samefile(tmp_path / "twin")


@EDITS
def test_the_owner_and_mode_stay(project, name, text, commands):
    if os.geteuid() != 0:
        pytest.skip("Only root can give a file away.")
    path = project.write({name: text}).root / name
    os.chown(path, 4321, 8765)
    path.chmod(0o660)
    for command in commands:
        before = path.read_bytes()
        assert project.cli(*command).returncode == 0
        assert path.read_bytes() != before
        status = path.stat()
        assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (4321, 8765, 0o660)


def test_uninstall_empties_a_linked_file_instead_of_removing_it(project, tmp_path):
    project.cli("install", "claude")
    os.link(project.root / ".mcp.json", tmp_path / "twin")
    assert project.cli("uninstall", "claude").returncode == 0
    assert (project.root / ".mcp.json").samefile(tmp_path / "twin")
    assert "context-mcp" not in project.read(".mcp.json")


def test_a_linked_file_that_cannot_grow_is_left_whole(project, tmp_path):
    path = project.write({".mcp.json": SETTINGS}).root / ".mcp.json"
    os.link(path, tmp_path / "twin")
    limit = len(SETTINGS) + 10
    done = project.cli(
        "install",
        "claude",
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert ".mcp.json cannot be written" in done.stderr
    assert project.read(".mcp.json") == SETTINGS
