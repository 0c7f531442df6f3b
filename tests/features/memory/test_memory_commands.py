"""Writing and managing memories on the command line."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

SECRET = "ghp_" + "a1B2" * 9


def add(project, *arguments, **options):
    return project.json("memory", "add", *arguments, **options)


def listed(project, *arguments):
    return project.json("memory", "list", *arguments)["memories"]


def load(project, records, *arguments):
    return project.cli("memory", "import", *arguments, input="".join(json.dumps(one) + "\n" for one in records))


def test_a_private_memory_is_beyond_anyone_else(project):
    private = add(project, "fact", "The pilot prefers mornings", "--principal", "owner")["id"]
    shared = add(project, "task", "Paint the buoy", "--principal", "owner")["id"]
    assert [one["id"] for one in listed(project, "--principal", "other")] == [shared]
    assert "mornings" not in project.cli("memory", "export", "--principal", "other").stdout
    unknown = project.cli("memory", "done", "00000000")
    for command in (["done", private], ["forget", private], ["add", "fact", "Evenings", "--supersedes", private]):
        refused = project.cli("memory", *command, "--principal", "other")
        assert (refused.returncode, refused.stderr) == (1, unknown.stderr)
    hiding = project.cli("memory", "add", "fact", "Painted", "--supersedes", shared, "--principal", "other")
    assert hiding.returncode == 1 and "Make the new one shared" in hiding.stderr
    assert project.json("memory", "done", shared, "--principal", "other") == {"done": [shared]}
    assert [one["id"] for one in listed(project, "--principal", "owner")] == [private]


def test_parallel_duplicates_merge_but_not_across_owners_visibility_or_agents(project):
    spellings = ["Tides turn at six", "tides  turn at SIX.", " Tides turn\nat six!"]
    calls = [[text] for text in spellings]
    calls += [[spellings[0], *more] for more in (["--shared"], ["--agent", "night"], ["--principal", "other"])]
    with ThreadPoolExecutor(6) as pool:
        ids = [one["id"] for one in pool.map(lambda call: add(project, "fact", *call), calls)]
    assert len(set(ids[:3])) == 1 and len(set(ids)) == 4
    assert sorted(one["mentions"] for one in listed(project)) == [1, 1, 3]


def test_a_scheduled_run_writes_only_shared_memories(project):
    scheduled = {"env": {**os.environ, "CONTEXT_MCP_SCHEDULED": "1", "CONTEXT_MCP_AGENT": "night"}}
    event = add(project, "event", "Sync ran", **scheduled)
    assert (event["shared"], event["principal"], event["agent"]) == (True, "", "night")
    for more, code in ((["--private"], 1), (["--principal", "owner"], 2)):
        refused = project.cli("memory", "add", "event", "Sync ran", *more, **scheduled)
        assert refused.returncode == code and "has no principal" in refused.stderr


@pytest.mark.embedded
def test_an_export_round_trips_once_however_it_was_saved(project, harbour, tmp_path):
    old = add(project, "decision", 'Use "tonnes"\n\u2028港', "--importance", "5", "--agent", "night")["id"]
    add(project, "decision", "Use kilograms", "--supersedes", old)
    exported = project.cli("memory", "export").stdout
    assert [json.loads(line)["status"] for line in exported.splitlines()] == ["superseded", "open"]
    file = tmp_path / "saved.jsonl"
    file.write_bytes(exported.rstrip().replace("\n", "\r\n").encode("utf-16"))
    assert harbour.json("memory", "import", file) == {"imported": 2, "already_here": 0}
    assert harbour.json("memory", "import", file) == {"imported": 0, "already_here": 2}
    assert harbour.cli("memory", "export").stdout == exported


def test_one_bad_line_stops_the_whole_import(project):
    for bad, cause in (
        ({"text": f"Use {SECRET}"}, "secret"),
        ({"importance": "high"}, "whole number"),
        ({"principal": "other"}, "private to 'other'"),
    ):
        refused = load(project, [{"kind": "fact", "text": "Fine"}, {"kind": "fact", "text": "Bad", **bad}])
        assert refused.returncode == 1 and "line 2" in refused.stderr and cause in refused.stderr
        assert SECRET not in refused.stderr
    assert listed(project) == []


def test_an_import_cannot_overwrite_by_id_and_leaves_one_summary(project):
    theirs = add(project, "fact", "Theirs", "--principal", "other")
    summaries = [{"kind": "summary", "text": f"Day {day}", "updated_at": day} for day in (2, 1)]
    assert load(project, [{"kind": "fact", "text": "Mine", "id": theirs["id"]}, *summaries]).returncode == 0
    assert [one["text"] for one in listed(project, "--principal", "other")] == ["Theirs"]
    assert [one["text"] for one in listed(project)] == ["Mine", "Day 2"]
