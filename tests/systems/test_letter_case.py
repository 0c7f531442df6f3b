"""One root in two letter cases is one repository, on a file system that ignores case."""

import os
from pathlib import Path

import pytest
from support import Project

from context_mcp.base.files import inside
from context_mcp.base.locations import Locations, folder_name
from context_mcp.store.origin import record_origin


@pytest.fixture
def spellings(tmp_path, monkeypatch):
    """A folder's own path and two others for it. Where case matters, looking a path up is made to ignore it."""
    own = Project(tmp_path / "Code/Shop").root
    others = tmp_path / "code/shop", tmp_path / "CODE/Shop"

    def ignoring_case(look_up):
        def wrapper(path=".", **options):
            if isinstance(path, str | Path):
                for known in map(str, (own, own.parent)):
                    if f"{path}/".lower().startswith(f"{known}/".lower()):
                        return look_up(known + str(path)[len(known) :], **options)
            return look_up(path, **options)

        return wrapper

    if not others[0].exists():
        for name in ("stat", "lstat", "listdir"):
            monkeypatch.setattr(os, name, ignoring_case(getattr(os, name)))
        monkeypatch.setattr(os.path, "isdir", ignoring_case(os.path.isdir))
    return [str(path) for path in (own, *others)]


def made_by_the_first_release(root):
    """Make a state folder named after the root just as it was written."""
    folder = os.path.join(Locations(root).state, folder_name(os.path.realpath(root)))
    os.makedirs(folder, exist_ok=True)
    return folder


def test_every_spelling_gets_the_same_store(spellings):
    first = Locations(spellings[1]).state_dir
    os.makedirs(first)
    assert {Locations(root).state_dir for root in spellings} == {first}


def test_a_store_made_under_another_spelling_stays_and_is_shared_once_opened(spellings):
    folder = made_by_the_first_release(spellings[1])
    assert Locations(spellings[1]).state_dir == folder
    record_origin(folder, spellings[1])
    assert {Locations(root).state_dir for root in spellings} == {folder}


def test_two_stores_that_already_exist_both_stay(spellings):
    folders = [made_by_the_first_release(root) for root in spellings[:2]]
    assert [Locations(root).state_dir for root in spellings[:2]] == folders


def test_a_file_is_inside_the_root_in_any_spelling(spellings):
    assert inside(spellings[0], os.path.join(spellings[1], "docs", "a.md")) == "docs/a.md"
    assert inside(spellings[0], os.path.join(spellings[1], "..", "a.md")) is None


def test_where_case_matters_two_folders_stay_apart(tmp_path):
    upper, lower = (str(Project(tmp_path / name).root) for name in ("Shop", "shop"))
    if os.path.samefile(upper, lower):
        pytest.skip("This file system ignores case.")
    record_origin(made_by_the_first_release(upper), upper)
    assert Locations(upper).store != Locations(lower).store
    assert inside(upper, os.path.join(lower, "a.md")) is None
