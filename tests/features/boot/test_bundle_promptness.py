"""The bundle arrives whatever the tree holds, and says what a person has to deal with."""

import os
import shutil
from pathlib import Path

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.entries import ignored_boot_entries


def start(project, session="one"):
    """The hook helper also asserts that the hook did not reach its time limit."""
    return project.hook("SessionStart", source="startup", session_id=session)["additionalContext"]


def test_it_arrives_when_a_file_has_thousands_of_broken_anchors(project):
    contents = "".join(f"- [get{n}](#Client.getBucket{n})\n" for n in range(1500))
    project.write({"api.md": contents + "".join(f"\n## getBucket{n}(name)\n\nGets it.\n" for n in range(1500))})
    # The check ends in time. So many links that fail in one way are one note, which is no drift.
    assert "no drift" in start(project)
    assert "1,500" in project.cli("check", "--notes").stdout


def test_a_check_that_runs_out_of_time_is_not_tried_again_until_the_tree_changes(project, tmp_path, monkeypatch):
    # A git whose history takes longer to read than any conversation can wait.
    calls, slow_git = tmp_path / "calls", tmp_path / "bin/git"
    slow_git.parent.mkdir()
    slow_git.write_text(
        f'#!/bin/sh\ncase "$*" in *" log "*) echo log >> "{calls}"; exec sleep 30;; esac\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    slow_git.chmod(0o755)
    project.write({"README.md": "[Gone](gone.md)\n"}).commit()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{slow_git.parent}{os.pathsep}{os.environ['PATH']}")
        assert "drift unchecked" in start(project, "one")
        assert "drift unchecked" in start(project, "two")
    assert calls.read_text() == "log\n"
    assert "no drift" in start(project.write({"gone.md": "# Back\n"}), "three")


def test_a_few_very_large_files_are_left_to_the_check_command(project):
    project.write({f"log{n}.md": f"# Log {n}\n\n" + "." * 1_100_000 + "\n" for n in range(3)})
    assert "drift unchecked" in project.api.page("boot:").text
    project.cli("check")
    assert "no drift" in project.api.page("boot:").text


async def test_a_store_that_was_set_aside_is_named_until_it_is_removed(project):
    assert "corrupt" not in start(project.write({"README.md": "# Shop\n"}))
    kept = Path(f"{Locations(project.root).store}.corrupt-20260101")
    kept.write_bytes(b"damaged")
    assert str(kept) in start(project, "two")
    async with project.client(remote=True) as client:
        text = (await client.call_tool("page", {"section": "boot:"})).content[0].text
    assert "corrupt store was set aside" in text
    assert kept.name not in text
    kept.unlink()
    assert "corrupt" not in start(project, "three")


def test_an_entry_that_names_an_ignored_file_is_sent_and_listed(project):
    project.write({".gitignore": "local/\n", "local/db.yaml": "host: quay\n", "rules.md": "# Rules\n"}).commit()
    project.configure('[[boot.entries]]\nsection = "local/db.yaml"\n[[boot.entries]]\nsection = "rules.md"\n')
    assert "host: quay" in start(project)
    workspace = Workspace(Locations(project.root))
    assert ignored_boot_entries(workspace, workspace.live().refresh()) == ["local/db.yaml"]
