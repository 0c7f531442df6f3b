"""An ignored file is not served, whatever ignores it and whatever state git is in."""

import os
import shutil
from pathlib import Path

import pytest
from support import Project, ids

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace

NOTE = "# Heron\n\nThe heron stands in the reeds.\n"


def served(project, *paths):
    return [path for path in paths if project.api.page(path).error is None]


def notices(project):
    return " ".join(Workspace(Locations(project.root)).live().refresh().listing.notices)


@pytest.fixture
def user():
    """The home folder."""
    return Project(os.environ["HOME"])


@pytest.fixture(params=["absent", "refusing"])
def break_git(request, monkeypatch, tmp_path):
    def apply():
        if request.param == "absent":
            monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
        else:
            monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")

    return apply


async def test_every_ignore_source_holds_without_git_over_http_too(project, user, break_git):
    project.git("init")
    project.git("config", "core.excludesFile", "~/my ignores")
    user.write({"my ignores": "[broken\n/app/named.md\n", ".config/git/ignore": "global.md\n"})
    project.write({".gitignore": "app/above.md\n", ".git/info/exclude": "/app/deep/\n{open,x}.md\n"})
    paths = ["above.md", "deep/a.md", "global.md", "named.md", "open.md", "sub/named.md"]
    app = Project(project.root / "app").write({path: NOTE + path for path in paths})
    break_git()
    assert served(app, *paths) == ["open.md", "sub/named.md"]
    assert "Git cannot say what is ignored" in notices(app)
    async with app.client(remote=True) as client:
        refused = [(await client.call_tool("page", {"section": path})).is_error for path in paths]
    assert refused == [True, True, True, True, False, False]


def test_a_worktree_and_a_nested_checkout_keep_their_exclude_files_without_git(project, tmp_path, break_git):
    project.write({"open.md": NOTE}).commit().git("worktree", "add", str(tmp_path / "side"))
    project.write({".git/info/exclude": "mine.md\n"})
    side = Project(tmp_path / "side").write({"mine.md": NOTE})
    inner = Project(side.root / "inner")
    inner.git("init")
    inner.git("config", "core.ignoreCase", "true")
    inner.write({".git/info/exclude": "theirs.md\n", "Theirs.md": NOTE, "a.md": NOTE})
    break_git()
    assert served(side, "open.md", "mine.md", "inner/Theirs.md", "inner/a.md") == ["open.md", "inner/a.md"]


@pytest.mark.slow
def test_a_git_that_hangs_is_given_up_on(project, tmp_path, monkeypatch):
    project.git("init")
    project.write({".git/info/exclude": "mine.md\n", "mine.md": NOTE, "open.md": NOTE})
    tools = Project(tmp_path / "bin").write({"git": f"#!/bin/sh\nexec {shutil.which('sleep')} 60\n"})
    (tools.root / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools.root))
    tree = Workspace(Locations(project.root)).live().refresh()
    assert list(tree.files) == ["open.md"]
    assert "took over 10 s" in tree.listing.notices[0]


def test_an_ignore_file_that_cannot_be_read_hides_what_it_governs(project):
    project.write({"open.md": NOTE, "docs/a.md": NOTE})
    (project.root / "docs/.gitignore").symlink_to(".gitignore")
    assert served(project, "open.md", "docs/a.md") == ["open.md"]
    assert "docs/.gitignore cannot be read" in notices(project)


@pytest.mark.parametrize(
    "change",
    [
        {".config/git/ignore": "notes.md\n"},
        {".gitconfig": '[core]\n\texcludesFile = "~/list" # mine\n'},
        {"included": "[core] excludesfile = ~/list\n"},
        {"dotfiles/ignore": "notes.md\n"},
    ],
)
def test_a_change_to_the_global_ignores_reaches_calls_and_hooks(project, user, change):
    user.write({".gitconfig": "[include]\npath = included\n", "list": "notes.md\n", ".config/git/config": ""})
    if "dotfiles/ignore" in change:
        user.write({"dotfiles/ignore": ""})
        (user.root / ".config/git/ignore").symlink_to(user.root / "dotfiles/ignore")
    project.write({"other.md": "# Other\n"}).commit().write({"notes.md": NOTE})

    def pointers(session):
        return str(project.hook("UserPromptSubmit", prompt="heron in the reeds", session_id=session))

    assert "notes.md" in pointers("before")
    assert served(project, "notes.md") == ["notes.md"]
    user.write(change)
    assert "notes.md" not in pointers("after")
    assert served(project, "notes.md") == []


def test_a_working_git_gives_no_notice(project):
    assert notices(project.write({"a.md": NOTE}).commit()) == ""


@pytest.mark.parametrize("is_own", [True, False])
def test_a_home_folder_is_warned_of_and_its_personal_places_are_left_out(project, monkeypatch, is_own):
    personal = [
        ".local/share/Trash/files/a.md",
        ".ssh/README.md",
        ".claude/projects/x/memory/a.md",
        ".cargo/registry/src/x/README.md",
        "go/pkg/mod/x/README.md",
        ".npm/_npx/x/README.md",
        "miniconda3/pkgs/x/README.md",
    ]
    project.write({path: NOTE + path for path in [*personal, "work/a.md"]})
    Path(project.root, "miniconda3/conda-meta").mkdir()
    if is_own:
        monkeypatch.setenv("HOME", str(project.root))
    assert ids(project.api.route("heron reeds")) == ["work/a.md#heron"]
    assert served(project, *personal) == []
    assert "looks like a home folder" in notices(project)


def test_a_project_may_use_the_names_that_are_personal_in_a_home(project):
    paths = [".claude/projects/a.md", "Library/a.md", "go/pkg/a.md"]
    assert served(project.write(dict.fromkeys(paths, NOTE)), *paths) == paths
