"""The index neither stalls a caller, nor hides a bug, nor kills the process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from server.wire import eventually
from support import COMMAND, ids

from context_mcp.base.caller import Caller
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ReadOperations

NOTE = "# Heron\n\nThe heron stands in the reeds.\n"


def test_a_call_answers_from_the_index_as_it_is_while_another_process_holds_the_lock(project):
    project.write({"a.md": NOTE, "kit/EXPERT.md": "# Kit\n", "kit/fees.yaml": "heron: 1\n"})
    workspace = Workspace(Locations(project.root), wait_seconds=0.2)
    assert "kit/fees.yaml" in ids(project.api.route("heron"))
    project.write({"b.md": "# Other\n", ".gitignore": "fees.yaml\n"})
    with FileLock(f"{workspace.locations.index}.lock"):
        reply = ReadOperations(workspace, Caller()).route("heron")
    assert reply.meta["indexing"]
    assert ids(reply) == ["a.md#heron"]  # Not the file that has been ignored since.
    eventually(lambda: ids(ReadOperations(workspace, Caller()).route("other")) == ["b.md#other"])


@pytest.mark.slow
def test_a_command_gives_up_on_a_lock_whose_holder_does_nothing(project):
    assert ids(project.write({"a.md": NOTE}).api.route("heron"))
    project.write({"b.md": "# Other\n"})
    with FileLock(f"{Locations(project.root).index}.lock"):
        command = [*COMMAND, "route", "heron", "--json", "--root", project.root]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as route:
            check = project.cli("check")
            assert json.loads(route.communicate(timeout=60)[0])["indexing"]
    assert "holds the index's lock" in check.stderr


@pytest.mark.parametrize("bug", [KeyError, ValueError, OSError])
def test_a_bug_in_a_reader_is_raised_as_it_is_and_rebuilds_nothing(project, bug):
    live = Workspace(Locations(project.write({"a.md": NOTE}).root)).live()
    live.refresh()
    witness = Path(live.index.folder, "witness")
    witness.touch()

    def reader(_tree):
        raise bug("oops")

    with pytest.raises(bug, match="oops"):
        live.read(reader)
    assert witness.exists()


@pytest.mark.parametrize("size", ["many files", "one huge file"])
def test_indexing_goes_on_after_the_hook_that_began_it_has_gone(project, size):
    if size == "many files":
        project.write({f"bulk/{n}.md": f"# Item {n}\n" for n in range(320)})
    else:
        project.write({"huge.md": f"# Picture\n\n![](data:image/png;base64,{'iVBORw0K' * 300_000})\n"})
    index = Locations(project.write({"a.md": NOTE}).root).index
    Workspace(Locations(project.root)).live().index.view()
    with FileLock(f"{index}.lock"):  # So that the work cannot be done in the hook's time, however fast the machine.
        assert project.hook("UserPromptSubmit", prompt="heron in the reeds") == {}
    eventually(Path(index, "walk.bin").exists)
    assert "a.md#heron" in project.hook("UserPromptSubmit", prompt="heron in the reeds")["additionalContext"]


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be truncated there")
def test_truncating_the_index_between_calls_does_not_kill_the_process(project):
    script = """
import os, pathlib, sys
from context_mcp import Repository
repository = Repository(sys.argv[1])
for _ in range(2):
    print(repository.route("heron").meta["sections"][0]["id"])
    for path in pathlib.Path(sys.argv[2]).rglob("*"):
        if path.is_file():
            os.truncate(path, 0)
print(repository.route("heron").meta["sections"][0]["id"])
"""
    project.write({"a.md": NOTE})
    command = [sys.executable, "-c", script, project.root, Locations(project.root).index]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.split()) == (0, ["a.md#heron"] * 3), done.stderr
