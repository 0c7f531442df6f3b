"""What `check` prints, when it fails, and what keeps a finding out of the report."""

import json
import shlex

import pytest
from support import COMMAND, Project

BASELINE = ".context-mcp/baseline.json"
DEAD = "See [the plan](docs/plan.md)."


@pytest.fixture
def drifted(project):
    return project.write({"AGENTS.md": f"# Agents\n\nRead [pay](docs/pay.md).\n\n{DEAD}\n", "docs/pay.md": "# Pay\n"})


def missing(project, *options):
    found = project.json("check", *options)["findings"]
    return [(one["path"], one["target"]) for one in found if one["kind"] == "missing"]


def test_a_clean_tree_passes_and_is_left_untouched(project):
    done = project.write({"AGENTS.md": "# Agents\n"}).cli("check")
    assert (done.returncode, done.stdout) == (0, "No drift found.\n")
    assert [path.name for path in project.root.iterdir()] == ["AGENTS.md"]


def test_an_error_is_printed_with_its_place_and_fix_and_fails_unless_warn_only(drifted):
    done = drifted.cli("check")
    finding, fix, summary = done.stdout.splitlines()
    assert finding.startswith("AGENTS.md:5: error missing: ") and fix.startswith("    fix: ")
    assert (done.returncode, summary) == (1, "1 error.")
    lenient = drifted.cli("check", "--warn-only")
    assert (lenient.returncode, lenient.stdout) == (0, done.stdout)


def test_notes_are_counted_and_shown_only_on_request(drifted):
    drifted.write({"attic-notes/stray.md": "# Stray\n"})
    assert "hidden (--notes)" in drifted.cli("check").stdout
    [error] = drifted.json("check")["findings"]
    assert list(error) == ["kind", "severity", "path", "line", "target", "message", "fix"]
    assert "note" in {one["severity"] for one in drifted.json("check", "--notes")["findings"]}
    assert "::notice " not in drifted.cli("check", "--format", "github").stdout
    assert "::notice " in drifted.cli("check", "--format", "github", "--notes").stdout


def test_sarif_and_annotations_count_paths_from_the_top_of_the_checkout(project):
    inner = Project(project.root / "a, b").write(
        {"INDEX.md": "# Index\n\n- [A](a.md)\n", "a.md": "# A\n", "50%.md": "# Half\n"}
    )
    project.commit()
    log = json.loads(inner.cli("check", "--format", "sarif").stdout)
    [run] = log["runs"]
    [_unreachable, result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (log["version"], result["level"], place["region"]) == ("2.1.0", "error", {"startLine": 3})
    assert place["artifactLocation"]["uri"] == "a%2C%20b/INDEX.md"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "unlisted"
    _unreachable, annotation, _summary = inner.cli("check", "--format", "github").stdout.splitlines()
    assert annotation.startswith("::error file=a%2C b/INDEX.md,line=3,title=context-mcp unlisted::")
    assert "50%25" in annotation and "%0A" in annotation


@pytest.mark.parametrize(
    "options", ["--prune", "--json --format sarif", "--format xml", "--write-baseline --fix", "--staged"]
)
def test_misuse_exits_2_without_a_traceback(drifted, options):
    done = drifted.cli("check", *options.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr and "Traceback" not in done.stderr


def test_comments_silence_only_what_they_cover(project):
    silenced = {
        "same.md": f"{DEAD} <!-- context-mcp: ignore -->",
        "next.md": f"<!-- context-mcp: ignore-next-line missing (built later) -->\n{DEAD}",
        "alone.md": f"<!-- context-mcp: ignore -->\n\n{DEAD}",
        "whole.md": f"{DEAD}\n\n<!-- context-mcp: ignore-file outdated, missing -->",
        "page.mdx": f"{{/* context-mcp: ignore-next-line */}}\n{DEAD}",
        "page.rst": ".. context-mcp: ignore\n\nSee `the plan <docs/plan.md>`_.",
    }
    reported = {
        "kind.md": f"{DEAD} <!-- context-mcp: ignore outdated -->",
        "far.md": f"Text. <!-- context-mcp: ignore -->\n{DEAD}",
        "span.md": f"{DEAD} `<!-- context-mcp: ignore -->`",
        "fence.md": f"```\n<!-- context-mcp: ignore-file -->\n```\n\n{DEAD}",
        "block.rst": "Like so::\n\n   .. context-mcp: ignore-file\n\nSee `the plan <docs/plan.md>`_.",
    }
    project.write({name: f"{text}\n" for name, text in {**silenced, **reported}.items()})
    project.write({"docs/pay.md": "# Pay\n"})
    assert {path for path, _ in missing(project, "--notes")} == set(reported)
    assert f"{len(silenced)} silenced" in project.cli("check").stdout


def test_a_draft_can_excuse_its_own_absence_from_the_index(project):
    project.write({"INDEX.md": "- [A](a.md)\n", "a.md": "# A\n", "b.md": "<!-- context-mcp: ignore-file -->\n# B\n"})
    assert project.json("check", "--fix") == {"findings": []}
    assert project.read("INDEX.md") == "- [A](a.md)\n"


def test_a_baseline_survives_edits_and_lets_new_findings_through(drifted):
    assert drifted.cli("check", "--write-baseline").returncode == 0
    row = {"path": "AGENTS.md", "kind": "missing", "target": "docs/plan.md"}
    assert json.loads(drifted.read(BASELINE)) == {"findings": [row]}
    drifted.write({"AGENTS.md": "Moved down.\n\n" + drifted.read("AGENTS.md")})
    done = drifted.cli("check")
    assert (done.returncode, done.stdout) == (0, "No drift found; 1 silenced.\n")
    drifted.write({"AGENTS.md": drifted.read("AGENTS.md") + "\nAnd [tax](docs/tax.md).\n"})
    assert missing(drifted) == [("AGENTS.md", "docs/tax.md")]


def test_a_baseline_does_not_cover_one_more_of_the_same(drifted):
    drifted.cli("check", "--write-baseline")
    drifted.write({"AGENTS.md": drifted.read("AGENTS.md") + f"\n{DEAD}\n"})
    assert drifted.cli("check").returncode == 1


@pytest.mark.parametrize("text", ["{", "[]", '{"findings": [{"path": 1}]}'])
def test_a_malformed_baseline_is_named_and_can_be_replaced(drifted, text):
    done = drifted.write({BASELINE: text}).cli("check")
    assert done.returncode == 2 and done.stderr.startswith(f"{BASELINE} is malformed")
    assert drifted.cli("check", "--warn-only").returncode == 0
    assert drifted.cli("check", "--write-baseline").returncode == 0


def test_a_baseline_is_not_written_through_a_link(drifted, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (drifted.root / ".context-mcp").symlink_to(elsewhere)
    assert drifted.cli("check", "--write-baseline").returncode != 0
    assert not list(elsewhere.iterdir())


def test_staged_keeps_what_a_rename_breaks_and_not_older_drift(project):
    inner = Project(project.root / "inner")
    inner.write({"AGENTS.md": f"Read [pay](docs/pay.md).\n\n{DEAD}\n", "docs/pay.md": "# Pay\n"})
    project.commit()
    assert missing(inner, "--staged") == []
    inner.git("mv", "docs/pay.md", "docs/billing.md")
    assert missing(inner, "--staged") == [("AGENTS.md", "docs/pay.md")]


def test_staged_works_before_the_first_commit(drifted):
    drifted.git("init")
    assert missing(drifted, "--staged") == []
    drifted.git("add", "AGENTS.md")
    assert missing(drifted, "--staged") == [("AGENTS.md", "docs/plan.md")]


@pytest.mark.parametrize("how", [["-a"], ["docs/pay.md"]])
def test_a_pre_commit_hook_sees_what_git_stages_for_it(drifted, tmp_path, how):
    report = tmp_path / "report.json"
    command = shlex.join([*COMMAND, "check", "--staged", "--warn-only", "--json"])
    drifted.commit().write({".git/hooks/pre-commit": f"#!/bin/sh\n{command} > {shlex.quote(str(report))}\n"})
    (drifted.root / ".git/hooks/pre-commit").chmod(0o755)
    (drifted.root / "docs/pay.md").unlink()
    drifted.git("commit", "-m", "Remove", *how)
    assert [one["target"] for one in json.loads(report.read_text(encoding="utf-8"))["findings"]] == ["docs/pay.md"]
