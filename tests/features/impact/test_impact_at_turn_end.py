"""The `impact` action holds a turn once, for that turn's own edits."""

from pathlib import Path

import pytest
from shop import EVICTION, FILES, GUIDE, KEYS, WITHOUT_KEYS


@pytest.fixture
def shop(project):
    return project.write(FILES).configure("[lifecycle]\nimpact = true").commit()


def begin(project):
    project.hook("UserPromptSubmit", prompt="Go")
    return project


def test_it_is_off_by_default(project):
    begin(project.write(FILES).commit()).write({"src/cache.py": WITHOUT_KEYS})
    assert project.hook("Stop") == {}


def test_an_edit_by_any_means_holds_the_turn_once(shop):
    begin(shop).write({"src/cache.py": WITHOUT_KEYS})
    assert f"- {KEYS}: names `build_cache_key`, which this change removes" in shop.hook("Stop")["reason"]
    assert shop.hook("Stop", stop_hook_active=True) == {}
    assert begin(shop).hook("Stop") == {}


def test_a_section_that_the_turn_updated_is_not_named(shop):
    begin(shop).write({"src/cache.py": WITHOUT_KEYS, "docs/cache.md": GUIDE.replace("makes one", "once made one")})
    assert shop.hook("Stop") == {}


def test_earlier_edits_to_the_same_files_are_no_part_of_the_turn(shop):
    shop.write({"src/cache.py": WITHOUT_KEYS, "docs/cache.md": GUIDE.replace("makes room", "frees room")})
    (shop.root / "src/postman.py").unlink()
    begin(shop).write({"src/cache.py": '"""The cache."""\n'})
    reason = shop.hook("Stop")["reason"]
    assert EVICTION in reason and KEYS not in reason and "mail" not in reason


def test_what_the_turn_committed_counts(shop):
    begin(shop).write({"src/cache.py": WITHOUT_KEYS}).commit()
    assert KEYS in shop.hook("Stop")["reason"]


def test_what_the_turn_merged_from_others_does_not(shop, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    shop.git("checkout", "-b", "theirs")
    shop.write({"src/cache.py": WITHOUT_KEYS}).commit().git("checkout", "main")
    begin(shop).git("merge", "theirs")
    assert shop.hook("Stop") == {}


def test_no_secret_or_untracked_file_is_copied(shop, home):
    token = "ghp_" + "a1B2c3" * 6
    begin(shop.write({"src/postman.py": f'TOKEN = "{token}"\n', "draft.py": "UNTRACKED = 1\n"}))
    [baseline] = [file.read_text(encoding="utf-8") for file in Path(home).rglob("turns/*")]
    assert "src/postman.py" in baseline and token not in baseline and "UNTRACKED" not in baseline


def test_without_git_the_turn_ends(project):
    begin(project.write(FILES).configure("[lifecycle]\nimpact = true")).write({"src/cache.py": WITHOUT_KEYS})
    assert project.json("actions", "turn_end", "--conversation", "one")["faults"] == []
    assert project.hook("Stop") == {}


def test_without_a_conversation_the_change_is_since_the_last_commit(shop):
    assert shop.json("actions")["actions"] == [{"name": "impact", "on": "turn_end", "when": "", "does": "built in"}]
    assert shop.cli("actions", "turn_end").returncode == 0
    done = shop.write({"src/cache.py": WITHOUT_KEYS}).cli("actions", "turn_end")
    assert done.returncode == 1 and KEYS in done.stdout
