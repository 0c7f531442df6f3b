"""The slow loop, from an aged tree to applied proposals."""

import json
import os
import shutil
import subprocess

import pytest
from stored import query
from support import Project, ids

from context_mcp import Repository

LOST, STOCK = "experts/shipping/lost-parcels.md", "experts/inventory/stock-counts.md"
DRIFTED = [
    ("the courier mislaid a shipment again", LOST),
    ("Courier mislaid order 88123 for Zorblat Quux, mail zq@example.com", LOST),
    ("we do the annual stocktake tally soon", STOCK),
    ("who organises the stocktake tally", STOCK),
    ("how do I yank a botched rollout", "docs/ops/deploying.md"),
]


def miss(project, task, path, conversation):
    with Repository(project.root, conversation=conversation) as repository:
        assert not is_routed(repository.route(task), path)
        repository.page(path)


def is_routed(reply, path):
    return reply.meta["confident"] and any(one.startswith(path) for one in ids(reply))


def run(project):
    return project.json("upkeep", "--force")


def proposal(report, kind):
    return next((one for one in report["proposals"] if one["kind"] == kind), None)


def files(project):
    paths = (one for one in project.root.rglob("*") if one.is_file() and ".git" not in one.parts)
    return {one.relative_to(project.root): one.read_bytes() for one in paths}


def test_an_aged_tree_is_clean_and_routes_its_missed_tasks_once_the_proposals_are_applied(harbour):
    harbour.cli("map")
    harbour.commit()
    harbour.git("mv", "experts/shipping/customs.md", "experts/shipping/exports.md")
    harbour.git("rm", "docs/ops/runbooks/payment-webhooks.mdx")
    harbour.write({"experts/shipping/pallets.md": "# Pallets\n\nHow freight is wrapped and booked.\n"}).commit()
    for number, (task, path) in enumerate(DRIFTED):
        with Repository(harbour.root, conversation=f"talk-{number}") as repository:
            assert not is_routed(repository.route(task), path)
        read = {"tool_name": "Read", "tool_input": {"file_path": str(harbour.root / path)}}
        harbour.hook("PostToolUse", session_id=f"talk-{number}", **read)
    assert harbour.cli("check").returncode == 1
    before, failing = files(harbour), harbour.cli("eval").stdout

    report = harbour.json("upkeep")

    assert files(harbour) == before
    assert [one["kind"] for one in report["proposals"]] == ["index", "triggers", "prune", "map"]
    for private in ("88123", "zorblat", "quux", "example.com", *(task.lower() for task, _ in DRIFTED)):
        assert private not in json.dumps(report).lower()
    for one in reversed(report["proposals"]):
        assert harbour.cli("upkeep", "apply", one["rank"]).returncode == 0
    assert harbour.json("check") == {"findings": []}
    assert all(is_routed(harbour.api.route(task), path) for task, path in DRIFTED)
    after = harbour.cli("eval")
    assert after.stdout.count("routes.jsonl:") == failing.count("routes.jsonl:")
    assert "copies a trigger" not in after.stderr
    assert {one["state"] for one in harbour.json("upkeep", "show")["proposals"]} == {"applied"}
    assert proposal(run(harbour), "triggers") is None


def small(project, encode=str.encode):
    """A tree with a renamed, a deleted and an unlisted document, and two missed tasks."""
    entries = "- [Boats](boats.md): hulls\n- [Gone](gone.md): no more\n- [Sails](sails.md): canvas\n"
    project.write(
        {
            "AGENTS.md": "# Yard\n\nSee the [index](docs/INDEX.md).\n",
            "docs/INDEX.md": encode(f"# Índex\n\n{entries}- [Ropes](ropes.md): knots"),
            "docs/boats.md": "# Boats\n\nHulls are painted in spring.\n",
            "docs/sails.md": "# Sails\n\nCanvas is dried before storage.\n",
            "docs/ropes.md": "# Ropes\n\nKnots are checked weekly.\n",
        }
    ).commit()
    project.git("mv", "docs/ropes.md", "docs/rigging.md")
    project.write({"docs/oars.md": "# Oars\n\nBlades are varnished.\n"}).commit()
    miss(project, "is the halyard frayed", "docs/rigging.md", "one")
    miss(project, "the spinnaker ripped today", "docs/sails.md", "two")
    return project


@pytest.mark.parametrize(("order", "encoding"), [((1, 2, 3), "utf-8-sig"), ((3, 2, 1), "utf-16")])
def test_proposals_on_one_file_apply_in_any_order_and_keep_its_encoding(project, order, encoding):
    run(small(project, lambda text: text.replace("\n", "\r\n").encode(encoding)))
    for number in order:
        assert project.cli("upkeep", "apply", number).returncode == 0
    text = (project.root / "docs/INDEX.md").read_bytes().decode(encoding)
    assert text.count("\n") == text.count("\r\n") and not text.endswith("\n")
    assert ": canvas\r\n" in text and "(rigging.md)" in text and "oars.md" in text and "gone" not in text
    assert "triggers: [spinnaker ripped]" in project.read("docs/sails.md")
    assert project.json("check") == {"findings": []}


def test_git_takes_each_patch_with_the_same_result(project, tmp_path):
    small(project, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"))
    original = shutil.copytree(project.root, tmp_path / "original")
    for one in run(project)["proposals"]:
        copy = Project(shutil.copytree(original, tmp_path / f"copy{one['rank']}"))
        subprocess.run(["git", "apply"], input=one["patch"].encode(), cwd=copy.root, check=True, capture_output=True)
        project.cli("upkeep", "apply", one["rank"])
        assert files(copy) == files(project) != files(Project(original))
        project.git("checkout", ".")
        project.git("clean", "-fd")


def test_a_patch_that_no_longer_fits_or_meets_a_link_changes_nothing(project, tmp_path):
    report = run(small(project))
    rank = proposal(report, "triggers")["rank"]
    project.write({"docs/INDEX.md": "# Rewritten\n\nNothing is as it was.\n"})
    before = files(project)
    refused = project.cli("upkeep", "apply", proposal(report, "index")["rank"])
    assert (refused.returncode, files(project)) == (1, before)
    assert "docs/INDEX.md has changed" in refused.stderr
    project.git("checkout", ".")
    (project.root / ".context-mcp").symlink_to(project.root / "docs")
    assert "through a link" in project.cli("upkeep", "apply", rank).stderr
    assert not project.git("diff")
    assert "no proposal 9" in project.cli("upkeep", "apply", 9).stderr


@pytest.mark.both_engines
def test_dismissed_fixes_do_not_return_in_a_later_bundle(project):
    for one in run(small(project))["proposals"]:
        project.cli("upkeep", "dismiss", one["rank"])
    assert "already dismissed" in project.cli("upkeep", "apply", 1).stderr
    project.write({"docs/masts.md": "# Masts\n\nSpars are oiled.\n"})
    miss(project, "my spinnaker ripped badly", "docs/sails.md", "three")
    report = run(project)
    [only] = report["proposals"]
    assert [line for line in only["patch"].split("\n") if line.startswith("+-") and "oars" in line] == []
    assert "masts.md" in only["patch"] and "dismissed earlier" in report["left_out"][-1]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("triggers: [canvas] # kept", "triggers: [canvas, spinnaker ripped] # kept"),
        ("triggers:\n  - 'canvas'", "  - 'canvas'\n  - 'spinnaker ripped'"),
        ('triggers: "canvas, cloth"', 'triggers: "canvas, cloth, spinnaker ripped"'),
        ("| When | Read |\n|-|-|\n| “canvas” | docs/sails.md |", "| “canvas”, “spinnaker ripped” |"),
        ("- Drying canvas → `docs/sails.md`", "- Drying canvas, spinnaker ripped → "),
    ],
)
def test_a_trigger_is_written_in_the_style_that_is_there(project, declared, expected):
    is_front = declared.startswith("triggers")
    sails = f"---\n{declared}\n---\n" * is_front + "# Sails\n\nDry them.\n"
    project.write({"AGENTS.md": "# Yard\n\n" + f"{declared}\n" * (not is_front), "docs/sails.md": sails})
    project.cli("route", "the spinnaker ripped today")  # No conversation: paired by principal and time.
    project.cli("page", "docs/sails.md")
    project.cli("upkeep", "apply", proposal(run(project), "triggers")["rank"])
    assert expected in project.read("docs/sails.md" if is_front else "AGENTS.md")


def test_a_trigger_is_not_glued_onto_a_sentence_that_routes(project):
    row = "- Read this once the canvas has been wet for more than a day. → `docs/sails.md`"
    project.write({"AGENTS.md": f"# Yard\n\n{row}\n", "docs/sails.md": "# Sails\n\nDry them.\n"})
    project.cli("route", "the spinnaker ripped today")
    project.cli("page", "docs/sails.md")
    project.cli("upkeep", "apply", proposal(run(project), "triggers")["rank"])
    assert f"{row}\n" in project.read("AGENTS.md")
    assert "spinnaker ripped" in project.read("docs/sails.md").partition("# Sails")[0]


def test_a_trigger_that_would_break_a_routing_test_is_not_proposed(project):
    project.write({"docs/sails.md": "# Sails\n\nDry them.\n", "docs/oars.md": "# Oars\n\nVarnish them.\n"})
    project.write({".context-mcp/routes.jsonl": '{"task": "spinnaker"}\n'})
    miss(project, "the spinnaker", "docs/sails.md", "one")
    report = run(project)
    assert report["proposals"] == [] and "1 missed task" in report["left_out"][0]
    (project.root / ".context-mcp/routes.jsonl").unlink()
    assert "+triggers: [spinnaker]" in proposal(run(project), "triggers")["patch"]


def test_words_of_private_files_memories_and_names_stay_out(project):
    project.configure('include = ["notes.md"]').write({".gitignore": "notes.md\n", "notes.md": "# Mine\n\nbluefinch\n"})
    project.write({"docs/sails.md": "# Sails\n\nDry them.\n"}).commit()
    assert project.cli("memory", "add", "fact", "the buyer is greywhale").returncode == 0
    miss(project, "greywhale deal: spinnaker ripped for zorblat quux, password is opensesame", "docs/sails.md", "one")
    miss(project, "the bluefinch", "docs/sails.md", "two")
    miss(project, "where are my jottings kept", "notes.md", "three")
    report = run(project)
    assert "spinnaker ripped" in proposal(report, "triggers")["patch"]
    for word in ("bluefinch", "greywhale", "zorblat", "quux", "opensesame", "notes.md"):
        assert word not in json.dumps(report)


def test_a_read_in_another_conversation_is_no_miss(project):
    project.write({"docs/sails.md": "# Sails\n\nDry them.\n"})
    with Repository(project.root, conversation="one") as one, Repository(project.root, conversation="two") as two:
        one.route("the spinnaker ripped today")
        two.page("docs/sails.md")
    report = run(project)
    assert report["proposals"] == [] and any("found nothing: 1 of 1" in line for line in report["summary"])


def test_the_summary_names_heavy_and_unused_documents_and_a_bloated_entry_is_cut(project):
    index = "# Index\n\n- [Big](big.md): all about tides. " + "It goes on and on. " * 30 + "\n- [Idle](idle.md): rest\n"
    project.write({"INDEX.md": index, "big.md": "# Big\n\n" + "tide table " * 600, "idle.md": "# Idle\n\nRest.\n"})
    for _ in range(3):
        project.api.page("big.md")
    summary = "\n".join(run(project)["summary"])
    assert "large: big.md (3 times" in summary
    assert "Never used" not in summary and "Too early to call a document unused" in summary
    query(project, "UPDATE ledger SET at = at - 86400 * 15")
    for _ in range(100):
        project.api.page("INDEX.md")
    assert "Never used: 1 of 3 documents. idle.md" in "\n".join(run(project)["summary"])
    project.cli("upkeep", "apply", 1)
    assert "all about tides.\n- [Idle]" in project.read("INDEX.md")


def test_duplicate_memories_are_merged_by_id_and_never_across_owners(project):
    for text in ("Hulls are painted in spring", "In spring the hulls are painted", "Hulls are not painted in spring"):
        project.cli("memory", "add", "fact", text)
    project.cli("memory", "add", "fact", "In spring, hulls are painted", env={**os.environ, "LOGNAME": "other"})
    report = run(project)
    assert proposal(report, "memories")["title"] == "Merge 1 duplicate memory" and "ulls" not in json.dumps(report)
    project.cli("upkeep", "apply", 1)
    assert project.cli("memory", "list").stdout.count("painted") == 2


@pytest.mark.slow
def test_a_flood_of_drift_stays_within_the_limit_and_says_what_it_left_out(project):
    names = [f"{'long-name-' * 12}{number}.md" for number in range(110)]
    project.write({f"docs/{name}": f"# Page {name}\n\nText {name}.\n" for name in names})
    project.write({"docs/INDEX.md": "# Index\n\n" + "".join(f"- [{name}]({name}): a page\n" for name in names[:60])})
    printed = project.cli("upkeep", "--force").stdout
    assert "+- [" in printed and "too large for the report" in printed
    assert len(printed.encode()) <= 25_000 and len(project.cli("upkeep", "show", "--json").stdout.encode()) <= 25_000
