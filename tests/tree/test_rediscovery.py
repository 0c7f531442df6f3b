"""A listing that is kept up to date by walking only what changed is what a whole new walk would find."""

import os
import random
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support import ids

from context_mcp.config.tables import Config
from context_mcp.tree.discovery import discover
from context_mcp.tree.listing import Scope
from context_mcp.tree.rediscovery import rediscover

FOLDERS = ["docs", "src", "api", "build", "local", "node_modules", "café"]
FILES = ["a.md", "b.md", "me.md", "x.local.md", "m.py", "x.log", "api.json", "SKILL.md", "pyvenv.cfg", "bad\x01.md"]
PATTERNS = ["local/", "*.log", "*.local.md", "b.md", "!b.md", "src/"]
SPECIFICATION = '{"openapi": "3.0.0", "info": {"title": "Fees", "version": "1"}, "paths": {}}'
SCOPES = [
    Scope.of(Config()),
    replace(Scope.of(Config()), max_documents=4),
    replace(
        Scope.of(Config()), include=("local/**/*.md",), exclude=("src/api",), booted=("me.md",), private=("me.md",)
    ),
]


def settle():
    """Outlast the moment in which a change has no fingerprint, and everything about it is looked at again."""
    time.sleep(0.03)


def found(listing):
    """Everything in a listing but its fingerprints, and what git said of folders that are never entered."""
    keys_only = {name: set(getattr(listing, name)) for name in ("folders", "sources", "sniffed", "named_by_git")}
    return vars(listing) | keys_only | {"entries": None}


class Changes:
    """Random changes, of the kinds that people and their tools make."""

    def __init__(self, project, seed, *, has_git):
        self.project, self.root, self.chance = project, Path(project.root), random.Random(seed)
        self.kinds = [self.create] * 4 + [self.save] * 2 + [self.edit, self.remove, self.move, self.link, self.ignore]
        if has_git:
            self.kinds += [self.track, self.track, self.untrack, self.nest]

    def paths(self):
        return sorted(path for path in self.root.rglob("*") if ".git" not in path.relative_to(self.root).parts)

    def file(self):
        files = [path for path in self.paths() if path.is_file() and not path.is_symlink()]
        return self.chance.choice([path for path in files if path.name != ".gitignore"] or [self.root / "a.md"])

    def folder(self):
        return self.chance.choice([self.root, *(one for one in self.paths() if one.is_dir() and not one.is_symlink())])

    def new_path(self, names):
        path = self.folder() / self.chance.choice(names)
        return self.new_path([f"n{self.chance.randrange(999)}"]) if os.path.lexists(path) else path

    def text(self):
        return self.chance.choice([SPECIFICATION, "{}"])

    def create(self):
        folder = self.folder() if self.chance.random() < 0.6 else self.new_path(FOLDERS)
        folder.mkdir(exist_ok=True)
        path = folder / self.chance.choice(FILES)
        if not os.path.lexists(path):
            path.write_text(self.text())

    def save(self):
        path = self.file()
        path.with_name("saving").write_text(self.text())
        path.with_name("saving").replace(path)

    def edit(self):
        self.file().write_text(self.text())

    def remove(self):
        for path in self.chance.sample(self.paths(), 1):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def move(self):
        old = self.chance.choice(self.paths())
        new = self.new_path(FOLDERS if old.is_dir() else FILES)
        if old not in new.parents:
            old.rename(new)
            if self.chance.random() < 0.3:
                old.symlink_to(new)

    def link(self):
        self.new_path(["link.md", "linked"]).symlink_to(self.chance.choice(self.paths()))

    def ignore(self):
        path = self.folder() / ".gitignore"
        path.unlink(missing_ok=True)
        path.write_text("\n".join(self.chance.sample(PATTERNS, 3)))

    def track(self):
        path = self.file()
        path.touch()
        self.project.git("-C", str(path.parent), "update-index", "--add", "--replace", "--", path.name)

    def untrack(self):
        self.project.git("read-tree", "--empty")

    def nest(self):
        if self.chance.random() < 0.3:
            self.project.git("-C", str(self.folder()), "init", "-q")


@pytest.mark.skipif(os.name != "posix", reason="It makes links, and names that Windows refuses.")
@pytest.mark.parametrize("seed", range(int(os.environ.get("REDISCOVERY_SEEDS", "6"))))
def test_a_kept_listing_always_equals_a_fresh_walk(project, seed):
    has_git, scope = seed % 4 != 3, SCOPES[seed % len(SCOPES)]
    project.write({f"{folder}/{name}": "{}" for folder in ("docs", "docs/api", "src", "local") for name in FILES[:7]})
    project.write({".gitignore": "\n".join(PATTERNS[:3])})
    if has_git:
        project.git("init", "-q")
    changes, done = Changes(project, seed, has_git=has_git), []
    kept = discover(str(project.root), scope)
    for _ in range(30):
        for change in changes.chance.choices(changes.kinds, k=changes.chance.randint(1, 3)):
            change()
            done.append(change.__name__)
        if changes.chance.random() < 0.85:
            settle()
        kept = rediscover(kept).listing
        assert found(kept) == found(discover(str(project.root), scope)), done


@pytest.fixture
def checkout(project):
    project.write({".gitignore": "*.local.md\n", "docs/a.md": "# A\n", "src/one/m.py": "", "src/two/m.py": ""})
    project.commit()
    settle()
    return project


@pytest.fixture
def entered(checkout, monkeypatch):
    """The folders that are read, from the root."""
    folders, scandir = set(), os.scandir

    def noting(path):
        folders.add(os.path.relpath(path, checkout.root).replace(os.sep, "/"))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", noting)
    return folders


def test_a_save_reads_one_folder_and_keeps_the_listing(checkout, entered, monkeypatch):
    listing = discover(str(checkout.root), SCOPES[0])
    checkout.write({"src/one/saving": "saved"})
    Path(checkout.root, "src/one/saving").replace(Path(checkout.root, "src/one/m.py"))
    settle()
    entered.clear()
    monkeypatch.setenv("PATH", "")  # Asking git would now leave a notice, and so give another listing.
    assert rediscover(listing).listing is listing
    assert entered == {"src/one"}


def test_a_new_file_and_staging_it_read_only_the_way_to_it(checkout, entered):
    listing = discover(str(checkout.root), SCOPES[0])
    checkout.write({"src/one/new.py": ""})
    settle()
    entered.clear()
    listing = rediscover(listing).listing
    assert "src/one/new.py" in listing.files
    assert entered == {".", "src", "src/one"}
    checkout.git("add", "src")
    entered.clear()
    assert rediscover(listing).listing is listing
    assert entered == {"."}


def test_route_follows_what_git_tracks_though_no_folder_changes(checkout):
    checkout.write({"docs/heron.local.md": "# Heron\n\nThe heron stands in the reeds.\n"})
    settle()
    api = checkout.api
    assert not ids(api.route("heron reeds"))
    checkout.git("add", "-f", "docs/heron.local.md")
    assert ids(api.route("heron reeds"))[0].startswith("docs/heron.local.md")
    checkout.git("rm", "-q", "--cached", "docs/heron.local.md")
    assert not ids(api.route("heron reeds"))
