"""Which change `impact` reads, and how it reports the sections."""

import json
import os
import shlex
import subprocess

import pytest
import yaml
from shop import CACHE, EVICTION, FILES, GUIDE, KEYS, WITHOUT_EVICTION, WITHOUT_KEYS
from support import CHECKOUT, COMMAND, Project


@pytest.fixture
def shop(project):
    return project.write(FILES).commit()


def likely(project, *arguments):
    return [section["id"] for section in project.json("impact", *arguments)["sections"] if section["likely"]]


def test_a_removed_name_makes_its_section_likely(shop):
    first = shop.write({"src/cache.py": WITHOUT_KEYS}).json("impact")["sections"][0]
    assert first.pop("why")[0] == "names `build_cache_key`, which this change removes"
    assert first.pop("lines")[0] == 5
    assert first == {"id": KEYS, "path": "docs/cache.md", "likely": True, "updated": False}
    done = shop.cli("impact")
    lines = done.stdout.splitlines()
    assert lines[:2] == [f"docs/cache.md:5: likely: {KEYS}", "    names `build_cache_key`, which this change removes"]
    assert lines[-1].startswith("1 section likely to need an update")
    assert (done.returncode, done.stderr) == (0, "")


def test_no_change_and_a_harmless_change_are_told_apart(shop):
    assert shop.cli("impact").stdout.startswith("No source file has changed since the last commit.")
    shop.write({"tools/zebra.py": "STRIPES = 40\n"})
    assert shop.cli("impact").stdout == "No section seems affected by 1 source file.\n"
    assert shop.cli("impact", "--staged").stdout == "No source file is staged.\n"


def test_strict_fails_until_the_section_itself_is_updated(shop):
    shop.write({"src/cache.py": WITHOUT_KEYS, "docs/cache.md": GUIDE.replace("An overview.", "In short.")})
    assert shop.cli("impact", "--strict").returncode == 1
    shop.write({"docs/cache.md": GUIDE.replace("makes one", "once made one")})
    for arguments in ([], ["src/cache.py"]):
        done = shop.cli("impact", "--strict", *arguments)
        assert done.returncode == 0 and f"docs/cache.md:5: updated: {KEYS}" in done.stdout


def test_staged_reads_the_index_and_not_the_disk(shop):
    shop.write({"src/cache.py": WITHOUT_KEYS}).git("add", "-A")
    shop.write({"src/cache.py": WITHOUT_EVICTION})
    assert (likely(shop, "--staged"), likely(shop)) == ([KEYS], [EVICTION])


def test_a_name_that_moves_to_an_untracked_file_is_not_removed(shop):
    shop.write({"src/cache.py": WITHOUT_KEYS, "src/keys.py": WITHOUT_EVICTION})
    assert "which this change removes" not in shop.cli("impact").stdout


def test_a_deleted_file_makes_the_section_that_names_it_likely(shop):
    (shop.root / "src/postman.py").unlink()
    assert likely(shop) == ["docs/mail.md#mail"]


def test_a_rename_affects_what_names_the_path_but_not_what_names_its_content(shop):
    shop.git("mv", "src/postman.py", "src/courier.py")
    shop.git("mv", "src/cache.py", "src/storage.py")
    assert likely(shop) == likely(shop, "--staged") == ["docs/mail.md#mail"]


def test_line_endings_are_no_change(shop):
    shop.write({"src/cache.py": CACHE.replace("\n", "\r\n")})
    assert shop.json("impact") == {"sections": []}
    shop.write({"src/cache.py": WITHOUT_KEYS.replace("\n", "\r\n"), "docs/cache.md": GUIDE.replace("\n", "\r\n")})
    assert shop.cli("impact", "--strict").returncode == 1


@pytest.mark.parametrize("tail", ["\0" * 500, "# padding\n" * 110_000], ids=["binary", "huge"])
def test_a_file_that_cannot_be_read_is_not_taken_for_deleted(shop, tail):
    shop.write({"src/cache.py": CACHE + tail}).git("add", "-A")
    assert likely(shop) == likely(shop, "--staged") == []


def test_files_that_were_only_touched_do_not_crowd_out_the_change(shop):
    shop.write({f"lib/part{number}.py": "" for number in range(420)}).commit()
    for file in (shop.root / "lib").iterdir():
        os.utime(file, (1, 1))
    text = shop.write({"src/cache.py": WITHOUT_KEYS}).cli("impact").stdout
    assert f"likely: {KEYS}" in text and "Note" not in text


def test_a_change_that_is_cut_says_so_and_keeps_its_removals(shop):
    shop.write({f"art/picture{number}.png": b"\0" * 100 for number in range(60)})
    assert "Note" not in shop.cli("impact").stdout
    shop.write({f"lib/part{number}.py": f"SIZE = {number}\n" for number in range(60)})
    shop.write({"src/cache.py": WITHOUT_KEYS}).git("add", "-A")
    text = shop.cli("impact").stdout
    assert "Note: Only 50 of 61 changed source files were weighed." in text and f"likely: {KEYS}" in text


def test_files_are_named_from_the_working_folder(shop):
    shop.write({"src/cache.py": WITHOUT_KEYS})
    (shop.root / "src/postman.py").unlink()
    text = shop.cli("impact", "cache.py", cwd=shop.root / "src").stdout
    assert f"likely: {KEYS}" in text and "mail" not in text
    assert set(likely(shop, "src")) == set(likely(shop, ".")) == {KEYS, "docs/mail.md#mail"}
    assert "Note: src/cahce.py does not exist." in shop.cli("impact", "src/cahce.py").stdout


def test_since_starts_where_the_branch_left(shop):
    shop.git("branch", "work")
    (shop.root / "src/postman.py").unlink()
    shop.commit().git("checkout", "work")
    shop.write({"src/cache.py": WITHOUT_KEYS}).commit()
    assert (likely(shop), likely(shop, "--since", "main")) == ([], [KEYS])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--since", "nowhere"], "names no commit"),
        (["--since=--all"], "names no commit"),
        (["--since", "^HEAD"], "names no commit"),
        (["--since", "HEAD..HEAD"], "names no commit"),
        (["--since", ""], "is empty"),
        (["--since", "HEAD", "--staged"], "Pass one of them"),
        (["--json", "--format", "github"], "Pass one of them"),
        (["../elsewhere.py"], "is not within"),
    ],
)
def test_bad_arguments_are_refused(shop, arguments, complaint):
    done = shop.cli("impact", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr


def test_annotations_count_from_the_checkout_and_keep_text_as_text(project):
    inner = Project(project.root / "web, 100%").write(FILES)
    project.write({"other.py": "def build_outer_thing(): ...\n"}).commit()
    project.write({"other.py": ""})
    assert inner.cli("impact").stdout.startswith("No source file")
    inner.write({"src/cache.py": WITHOUT_KEYS})
    project.git("add", "-A")
    warning, _ = inner.cli("impact", "--staged", "--format", "github").stdout.splitlines()
    assert warning.startswith("::warning file=web%2C 100%25/docs/cache.md,line=5,endLine=")
    assert f"::This change has likely made {KEYS} untrue:%0Anames `build_cache_key`" in warning


def test_each_worktree_has_its_own_change(shop, tmp_path):
    shop.git("worktree", "add", str(tmp_path / "second"))
    second = Project(tmp_path / "second").write({"src/cache.py": WITHOUT_KEYS})
    assert (likely(shop), likely(second)) == ([], [KEYS])


def test_a_shallow_clone_is_noted(shop, tmp_path):
    shop.commit().git("clone", "--depth=1", shop.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone").write({"src/cache.py": WITHOUT_KEYS})
    assert "Note: This clone is shallow" in clone.cli("impact").stdout
    assert "Note: This clone is shallow" in clone.cli("impact", "--json").stderr
    assert likely(clone) == [KEYS]


def test_without_git_files_must_be_named_and_without_commits_all_are_new(project):
    done = project.write(FILES).cli("impact")
    assert done.returncode == 2 and "name them" in done.stderr
    named = project.cli("impact", "src/postman.py").stdout
    assert "docs/mail.md:1: possible" in named and "Note: There is no git history" in named
    project.git("init")
    text = project.cli("impact").stdout
    assert f"updated: {KEYS}" in text and "Note: There is no git history" in text


@pytest.mark.parametrize("path", ["private/keys.py", ".env", ".git/keys.py"])
def test_ignored_and_secret_files_are_not_read(shop, path):
    shop.write({".gitignore": "private/\n"}).commit().write({path: CACHE, "src/open.py": CACHE})
    assert KEYS in shop.cli("impact", "src/open.py").stdout
    (shop.root / "src/open.py").unlink()
    assert shop.json("impact") == shop.json("impact", path) == {"sections": []}
    assert "so it was not read" in shop.cli("impact", path).stdout


def test_no_program_of_the_repository_is_run(shop, tmp_path):
    marker = tmp_path / "ran"
    shop.write({".gitattributes": "* filter=spy diff=spy\n"}).commit()
    for key in ("filter.spy.clean", "filter.spy.smudge", "diff.spy.textconv", "diff.external", "core.fsmonitor"):
        shop.git("config", key, f"touch {shlex.quote(str(marker))}; cat")
    os.utime(shop.root / "src/postman.py", (1, 1))
    shop.write({"src/cache.py": WITHOUT_KEYS})
    assert likely(shop) == likely(shop, "--since", "HEAD~") == [KEYS]
    assert likely(shop, "--staged") == []
    assert not marker.exists()


def test_the_pre_commit_hook_sees_what_commit_all_stages(shop):
    hooks = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    [entry] = [hook["entry"] for hook in hooks if hook["id"] == "context-mcp-impact"]
    command = shlex.join([*COMMAND, *shlex.split(entry)[1:], "--strict"])
    shop.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec {command}\n", "src/cache.py": WITHOUT_KEYS})
    (shop.root / ".git/hooks/pre-commit").chmod(0o755)
    with pytest.raises(subprocess.CalledProcessError) as refused:
        shop.git("commit", "-am", "Drop the keys")
    assert f"likely: {KEYS}" in refused.value.stderr.decode()


def test_running_a_notebook_again_does_not_update_its_section(project):
    def notebook(output):
        prose = {"cell_type": "markdown", "source": "# Keys\n\n`build_cache_key` makes one."}
        code = {"cell_type": "code", "source": "1 + 1", "outputs": [{"output_type": "stream", "text": output}]}
        return {"docs/keys.ipynb": json.dumps({"nbformat": 4, "cells": [prose, code]})}

    project.write({"src/cache.py": CACHE, **notebook("2")}).commit()
    first = project.write({"src/cache.py": WITHOUT_KEYS, **notebook("two")}).json("impact")["sections"][0]
    assert (first["id"], first["likely"], first["updated"]) == ("docs/keys.ipynb#keys", True, False)


def test_an_old_version_of_a_page_is_not_made_untrue(shop):
    shop.write({"website/versioned_docs/version-1.0/cache.md": GUIDE.replace("An overview.", "In short.")}).commit()
    assert likely(shop.write({"src/cache.py": WITHOUT_KEYS})) == [KEYS]


SETTINGS = "const schema = object({\n  CRAWL_TIMEOUT_SEC: number(30),\n  CRAWL_DEPTH: number(2),\n});\n"
VARIABLES = "# Settings\n\n## Time\n\n|Name|Default|\n|-|-|\n|CRAWL_TIMEOUT_SEC|30|\n\n## Depth\n\nSet CRAWL_DEPTH.\n"


def rename_variable(shop, files):
    shop.write({"src/settings.ts": SETTINGS, "docs/settings.md": VARIABLES, **files}).commit()
    return shop.write({"src/settings.ts": SETTINGS.replace("TIMEOUT_SEC", "PATIENCE")}).json("impact")["sections"]


def test_a_renamed_variable_makes_its_section_likely_even_outside_a_code_span(shop):
    [section] = [section for section in rename_variable(shop, {}) if section["likely"]]
    assert section["id"] == "docs/settings.md#time"
    assert section["why"][0] == "names `CRAWL_TIMEOUT_SEC`, which this change removes"


def test_a_variable_that_other_code_still_has_is_named_but_not_called_removed(shop):
    first = rename_variable(shop, {"scripts/run.sh": "echo $CRAWL_TIMEOUT_SEC\n"})[0]
    assert (first["id"], first["likely"]) == ("docs/settings.md#time", False)
    assert first["why"][0] == "names `CRAWL_TIMEOUT_SEC`, which the changed files no longer have"


def test_a_page_that_only_an_old_version_has_is_not_listed(shop):
    old = {
        "versions.json": '["1.0"]',
        "versioned_docs/version-1.0/mail.md": FILES["docs/mail.md"] + "\nBy hand.\n",
        "versioned_docs/version-1.0/options.md": "# Options\n\nCRAWL_TIMEOUT_SEC ends a slow crawl.\n",
    }
    assert {section["path"] for section in rename_variable(shop, old)} == {"docs/settings.md"}
