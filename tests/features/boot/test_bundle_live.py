"""The bundle's memories and boot commands."""

import json
import re
import sys

import pytest
from stored import query


@pytest.fixture(autouse=True)
def owner(monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")


def remember(project, kind, text, *options):
    done = project.cli("memory", "add", kind, text, *options)
    assert done.returncode == 0, done.stderr


def source(name, code, more=""):
    command = json.dumps(f'"{sys.executable}" -c "{code}"')
    return f'[[boot.sources]]\nname = "{name}"\ncommand = {command}\n{more}\n'


def test_each_principal_gets_their_own_memory_and_what_is_shared(project, home):
    remember(project, "task", "Repaint the jetty")
    remember(project, "fact", "Prefers marmalade")
    remember(project, "feedback", "Shorter answers", "--principal", "other")
    own, other = project.api.page("boot:").text, project.json("boot", "--principal", "other")["text"]
    scheduled = project.json("boot", "--scheduled")["text"]
    found = [[word for word in ("jetty", "marmalade", "Shorter") if word in text] for text in (own, other, scheduled)]
    assert found == [["jetty", "marmalade"], ["jetty", "Shorter"], ["jetty"]]
    ledger = str(query(project, "SELECT text FROM payloads"))
    assert "jetty" in ledger
    assert "marmalade" not in ledger


def test_memories_are_ranked_shortened_and_cleared_of_noise(project):
    project.configure('[boot]\nnoise = ["Nightly export"]\n')
    remember(project, "decision", "Ship on Tuesdays", "--importance", "5")
    remember(project, "fact", "The quay is long. " * 60, "--importance", "1")
    for text in ("Heartbeat ok", "nightly export ran", "Heartbeat failed", *(f"Deployed build {n}" for n in "123")):
        remember(project, "event", text)
    remember(project, "failure", "Old backup broke")
    remember(project, "failure", "New backup broke")
    query(project, "UPDATE memories SET updated_at = updated_at - 49 * 3600 WHERE text LIKE 'Old%'")
    text = project.api.page("boot:").text
    assert text.index("Tuesdays") < text.index("quay")
    assert text.count("quay") < 20
    assert [word for word in ("Heartbeat ok", "export", "Old backup", "build 1") if word in text] == []
    assert all(word in text for word in ("Heartbeat failed", "New backup", "build 3", "latest of 3", "memory:"))


@pytest.mark.embedded
def test_a_broken_store_is_one_line(project, home):
    home.mkdir()
    (home / "state").write_text("Not a folder.")
    reply = project.write({"docs/pay.md": "# Pay\n"}).api.page("boot:")
    assert "Memory is unavailable" in reply.text
    assert "- docs" in reply.text


async def test_sources_run_once_trusted_and_never_for_a_remote_caller(project):
    project.configure(
        source("tide", "open('ran', 'w'); print('High water')")
        + source("slow", "import time; time.sleep(60)", "timeout_seconds = 0.2")
        + source("broken", "exit(3)")
        + source("mine", "print('Marmalade')", "private = true")
    )
    assert "context-mcp trust" in project.api.page("boot:").text
    project.cli("trust", "--yes")
    async with project.client(remote=True) as client:
        assert "self-test" in (await client.call_tool("page", {"section": "boot:"})).content[0].text
    assert not (project.root / "ran").exists()
    text = project.api.page("boot:").text
    assert all(line in text for line in ("High water", "slow failed: timed out", "broken failed: exit 3", "Marmalade"))
    assert "Marmalade" not in project.json("boot", "--scheduled")["text"]


def test_a_long_part_is_paged_to_its_end(project):
    project.configure(source("rows", "for n in range(400): print('row', n)")).cli("trust", "--yes")
    assert "Shortened: boot:rows" in project.api.page("boot:").text
    rows, section = [], "boot:rows"
    while section:
        reply = project.api.page(section, 800)
        rows += [line for line in reply.text.splitlines() if line.startswith(">")]
        section = reply.meta["next"]
    assert rows == [f"> row {n}" for n in range(400)]


def test_a_source_cannot_take_another_parts_name(project):
    reply = project.configure(source("tasks", "pass")).api.page("boot:")
    assert "another part of the bundle is named 'tasks'" in str(reply.error)


def test_device_lines_and_the_latest_summary_are_in_the_bundle(project):
    project.write({"ops/EXPERT.md": "---\nrequires:\n  commands: [no-such-tool]\n  env: [NO_SUCH_VALUE]\n---\n# Ops\n"})
    remember(project, "summary", "Dredged the channel")
    remember(project, "summary", "Mended the crane")
    text = project.api.page("boot:").text
    missing = [line for line in text.splitlines() if "Missing" in line and "ops" in line]
    assert all(name in str(missing) for name in ("no-such-tool", "NO_SUCH_VALUE"))
    assert "Mended the crane" in text.partition("The last stretch of work")[2]
    assert "Dredged" not in text


def test_recency_and_use_outweigh_one_step_of_importance(project):
    def order():
        return re.findall("Alder|Birch|Cedar", project.api.page("boot:facts").text)

    for name, importance in (("Alder", 3), ("Birch", 4), ("Cedar", 3)):
        remember(project, "fact", f"{name} is a berth", "--importance", importance)
    assert order() == ["Birch", "Cedar", "Alder"]
    query(project, "UPDATE memories SET updated_at = updated_at - 365 * 86400 WHERE text LIKE 'Birch%'")
    assert order() == ["Cedar", "Alder", "Birch"]
    alder = re.search(r'(memory:\w+) "Alder', project.api.page("boot:").text)[1]
    project.api.page(alder)
    remember(project, "fact", "Dogwood is a berth")
    text = project.api.page("boot:facts").text
    assert text.index("Alder") < text.index("Dogwood")
