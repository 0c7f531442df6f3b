"""The commands, as a person or a script runs them."""

import json
import os
import subprocess

import pytest
from support import COMMAND

from context_mcp import Repository, __version__


@pytest.fixture(autouse=True)
def estimated_counts(home, monkeypatch):
    """Spares each process the loading of the vocabulary."""
    monkeypatch.delenv("CONTEXT_MCP_VOCABULARY")


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, encoding="utf-8", timeout=120, **options)


def test_version():
    done = run("--version")
    assert (done.returncode, done.stdout) == (0, f"context-mcp {__version__}\n")


def test_reading_prints_data_only_and_leaves_the_repository_clean(harbour):
    harbour.commit()
    for arguments, expected in [
        (["route", "card fee on a partial refund"], "refunds.md#partial-refunds"),
        (["manifest", "billing"], "fees.yaml"),
        (["page", "Partial refunds"], "original card fee"),
        (["tree"], "[billing]"),
        (["status"], "estimates"),
        (["spend"], 'section="Partial refunds"'),
    ]:
        done = harbour.cli(*arguments)
        assert (done.returncode, done.stderr) == (0, "") and expected in done.stdout
    assert harbour.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["page", "nowhere.md"], 1, "nowhere.md"),
        (["page", "README.md", "--budget", "5"], 2, "minimum is 100"),
        (["route"], 2, "Pass one TASK"),
        (["serve", "--port", "1"], 2, "needs --http"),
    ],
)
def test_a_mistake_has_an_exit_code_and_no_traceback(harbour, arguments, code, cause):
    done = harbour.cli(*arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_the_root_may_come_before_a_command_or_its_subcommand(tmp_path):
    for before, after in [([], ["plan", "show"]), (["plan"], ["show"]), ([], ["upkeep", "show"])]:
        done = run(*before, "--root", str(tmp_path / "absent"), *after)
        assert done.returncode == 2 and "absent" in done.stderr


def test_a_closed_pipe_is_quiet(project, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "spend", "--status-line"]
    done = subprocess.run(command, cwd=project.root, input=b"", stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert done.stderr == b""


def test_a_missing_root_is_misuse(tmp_path):
    done = run("status", "--root", str(tmp_path / "nowhere"))
    assert done.returncode == 2 and "is not a folder" in done.stderr


def test_the_root_is_found_upward_from_the_project_or_working_folder(harbour, tmp_path):
    deep = harbour.commit().root / "docs/ops"
    for options in ({"cwd": deep}, {"cwd": tmp_path, "env": {**os.environ, "CLAUDE_PROJECT_DIR": str(deep)}}):
        assert json.loads(run("status", "--json", **options).stdout)["root"] == str(harbour.root.resolve())


def test_json_is_the_replys_meta_with_its_text_in_any_locale(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    reply = project.write({"rain.md": "# Rain\n☂ 修理水泵\n"}).api.page("rain.md")
    assert project.json("page", "rain.md") == {**reply.meta, "text": reply.text}


@pytest.mark.skipif(os.name != "posix", reason="needs arguments as bytes")
def test_undecodable_arguments_are_answered_and_recorded(harbour):
    assert harbour.cli("route", "refund \udcff", "--conversation", "\udcff").returncode == 0
    assert len(harbour.json("spend")["calls"]) == 1


def test_spend_lists_the_last_calls_and_totals_them_all(harbour):
    assert "Nothing has been served" in harbour.cli("spend").stdout
    api = Repository(harbour.root, conversation="chat\x1b[2J")
    total = sum(reply.meta["tokens"] for reply in (api.route("refunds"), api.route("customs"), api.page("README.md")))
    table = harbour.cli("spend", "--last", "2").stdout
    assert "customs" in table and "refunds" not in table and "\x1b" not in table
    assert table.splitlines()[-1].split() == ["Total", "3", f"~{total:,}"]


@pytest.mark.embedded
def test_status_names_what_was_skipped_and_where_state_is(project, home):
    project.configure("[limits]\ndocument_bytes = 100").write({"big.md": "x" * 101, "ok.md": "# A\na\n# B\nb\n"})
    report = project.json("status")
    assert (report["documents"], report["sections"]) == (1, 2)
    assert [(one["path"], "limits.document_bytes" in one["reason"]) for one in report["skipped"]] == [("big.md", True)]
    assert report["index"]["path"].startswith(str(home)) and report["store"]["path"].startswith(str(home))


def test_trust_covers_exact_values_in_one_repository(project, harbour):
    def untrusted(where):
        return where.json("status")["config"]["untrusted"]

    refused = project.configure("retention_days = 1").cli("trust")
    assert refused.returncode == 1 and "retention_days = 1" in refused.stdout and "--yes" in refused.stderr
    assert project.cli("trust", "--yes").returncode == 0
    assert untrusted(project) == []
    assert untrusted(harbour.configure("retention_days = 1")) == ["retention_days"]
    assert untrusted(project.configure("retention_days = 2")) == ["retention_days"]
    project.configure("retention_days = 1").cli("trust", "--revoke")
    assert untrusted(project) == ["retention_days"]


def test_an_invalid_configuration_is_misuse(project):
    done = project.configure("[budget]\nroute = 5").cli("status")
    assert done.returncode == 2 and done.stderr.startswith(".context-mcp/config.toml:2: budget.route:")


def test_status_shows_the_space_used(harbour, home):
    harbour.api.route("refund")
    before = harbour.json("status")["disk"]
    assert 0 < before["index_bytes"] < before["total_bytes"]
    (home / "cache/other").write_bytes(bytes(50_000_000))
    after = harbour.json("status")["disk"]
    assert after["total_bytes"] - after["index_bytes"] - after["state_bytes"] >= 50_000_000
    assert "all repositories 5" in harbour.cli("status").stdout
