"""Which files are served, and which never are."""

import os

import pytest
from support import experts, ids

from context_mcp.base.errors import RefusedError

NOTE = "# Heron\n\nThe heron stands in the reeds.\n"


def served(project, *paths):
    return [path for path in paths if project.api.page(path).error is None]


def found(project, task="heron reeds"):
    return sorted({one.partition("#")[0] for one in ids(project.api.route(task))})


def skipped(project):
    return {one["path"]: one["reason"] for one in project.json("status")["skipped"]}


@pytest.fixture(params=["git", "no git"])
def either(request, project):
    if request.param == "git":
        project.git("init")
    return project


def test_every_kind_of_document_is_found_even_in_hidden_folders(either):
    documents = ["a.md", "B.MD", "c.markdown", "d.mdx", ".cursor/rules/e.mdc", "f.rst", "llms.txt", ".claude/g.md"]
    either.write({path: f"{NOTE}{path}" for path in [*documents, "notes.txt", "main.py"]})
    assert served(either, *documents, "notes.txt", "main.py") == documents


def test_dependencies_caches_and_build_output_are_left_out(either):
    left_out = ["node_modules/x/a.md", ".venv/a.md", "env/a.md", "build/a.md", "web/dist/a.md", ".hg/a.md"]
    either.write({**dict.fromkeys(left_out, NOTE), "env/pyvenv.cfg": "", "docs/build/how.md": NOTE})
    assert served(either, *left_out) == []
    assert found(either) == ["docs/build/how.md"]


def test_ignore_files_are_obeyed_at_every_depth(either):
    paths = ["drafts/a.md", "docs/x.tmp.md", "docs/keep.tmp.md", "x.tmp.md"]
    either.write({".gitignore": "drafts/\n", "docs/.gitignore": "*.tmp.md\n!keep.tmp.md\n"})
    either.write(dict.fromkeys(paths, NOTE))
    assert served(either, *paths) == ["docs/keep.tmp.md", "x.tmp.md"]
    assert "ignored by git" in either.api.page("drafts/a.md").text


def test_a_file_stops_being_served_once_it_is_ignored(either):
    either.write({"a.md": NOTE})
    assert found(either) == ["a.md"]
    either.write({".gitignore": "a.md\n"})
    assert served(either, "a.md") == found(either) == []


def test_a_tracked_file_counts_although_a_pattern_matches_it(project):
    project.write({"a.md": NOTE}).commit().write({".gitignore": "*.md\n", "b.md": NOTE})
    assert served(project, "a.md", "b.md") == ["a.md"]


def test_a_nested_worktree_is_left_out(project):
    project.write({"a.md": NOTE}).commit().git("worktree", "add", "trees/side")
    project.write({"trees/side/b.md": NOTE + "More."})
    assert found(project) == ["a.md"]
    assert served(project, "trees/side/a.md", "trees/side/b.md") == []


def test_include_adds_files_and_exclude_removes_them(project):
    paths = ["notes/a.txt", "vendor/b.md", "old/c.md", "docs/d.gen.md", "docs/e.md"]
    project.configure('include = ["notes/*.txt", "vendor/**/*.md"]\nexclude = ["old", "*.{gen,tmp}.md"]')
    project.write(dict.fromkeys(paths, NOTE))
    assert served(project, *paths) == ["notes/a.txt", "vendor/b.md", "docs/e.md"]


def test_files_past_a_limit_are_named_and_stop_nothing(project):
    project.configure("[limits]\ndocument_bytes = 100\ndocuments = 3")
    project.write({"a.md": NOTE, "big.md": NOTE * 9, "blob.md": b"\0\1" * 40, "deep/z.md": NOTE + "Z"})
    reasons = skipped(project)
    assert found(project) == ["a.md"]
    assert "limits.document_bytes" in reasons["big.md"]
    assert "limits.documents" in reasons["deep/z.md"]
    assert "binary" in reasons["blob.md"]
    assert "100 bytes" in project.api.page("big.md").text


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs permissions that bind")
def test_an_unreadable_folder_is_named_and_stops_nothing(project):
    project.write({"docs/open.md": NOTE, "docs/shut/a.md": NOTE})
    (project.root / "docs/shut").chmod(0)
    try:
        assert found(project) == ["docs/open.md"]
        assert "cannot be read" in skipped(project)["docs/shut/"]
    finally:
        (project.root / "docs/shut").chmod(0o700)


def test_linked_folders_and_loops_are_indexed_once(project):
    project.write({"common/a.md": NOTE, "docs/b.md": "# Other\n"})
    (project.root / "docs/shared").symlink_to("../common")
    (project.root / "docs/loop").symlink_to(".")
    assert found(project) == ["common/a.md"]
    assert ids(project.api.page("docs/loop/shared/a.md")) == ["common/a.md#heron"]


def test_links_that_dangle_leave_the_root_or_lead_to_a_secret_are_skipped(project, tmp_path):
    (tmp_path / "outside.md").write_text(NOTE)
    project.write({".env": "HERON=reeds"})
    links = {"gone.md": "nothing.md", "out.md": "../outside.md", "env.md": ".env"}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    assert served(project, *links) == found(project) == []
    assert skipped(project).keys() == links.keys()


def test_identical_copies_are_indexed_once_and_all_can_be_paged(project):
    project.write({"docs/a.md": NOTE, ".cursor/docs/a.md": NOTE})
    assert found(project) == ["docs/a.md"]
    assert ids(project.api.page(".cursor/docs/a.md")) == [".cursor/docs/a.md#heron"]
    (project.root / "docs/a.md").unlink()
    assert found(project) == [".cursor/docs/a.md"]


def test_similar_and_awkward_file_names_each_keep_their_own_text(project):
    names = ["rain_gauge.md", "rain-gauge.md", "rain gauge.md", "c#.md", "a@1-2.md", "雨量.md", "100%20.md", "[id].md"]
    project.write({name: f"# Gauge\n\nNumber {at}.\n" for at, name in enumerate(names)})
    for at, name in enumerate(names):
        reply = project.api.page(f"{name}#gauge")
        assert ids(reply) == [f"{name}#gauge"]
        assert f"Number {at}." in reply.text


def test_data_files_are_those_that_a_guide_lists_or_a_package_holds(project):
    project.write(
        {
            "INDEX.md": "- `data/listed.yaml` — holdings\n- `tools/load.py` — loads them\n",
            "README.md": "Run `src/main.py`. See [the licence](LICENSE).\n",
            "money/EXPERT.md": "# Money\n",
        }
    )
    data = ["data/listed.yaml", "tools/load.py", "money/deep/rates.csv"]
    others = ["data/other.yaml", "src/main.py", "LICENSE", "money/logo.png"]
    project.write(dict.fromkeys(data + others, "a: 1\n"))
    assert served(project, *data, *others) == data


@pytest.mark.parametrize(
    ("task", "path"),
    [
        ("portfolio", "m/portfolio.yaml"),
        ("dividend", "m/portfolio.yaml"),
        ("postcode", "m/t.csv"),
        ("tariff", "m/t.csv"),
    ],
)
def test_a_data_file_is_found_by_name_key_column_or_description(project, task, path):
    project.write({"m/EXPERT.md": "# M\n\n- `t.csv`: the tariff\n", "m/portfolio.yaml": "dividend: 3\n"})
    project.write({"m/t.csv": "postcode,price\nN1,4\n"})
    assert path in found(project, task)


@pytest.mark.parametrize("name", [".env", "deploy.pem", "id_rsa", "credentials.json"])
def test_a_secret_is_refused_even_when_listed_and_included(project, name):
    project.configure('include = ["ops/*"]').write({"ops/EXPERT.md": "- [keys](./" + name + ")\n"})
    reply = project.write({f"ops/{name}": "swordfish"}).api.page(f"ops/{name}")
    assert isinstance(reply.error, RefusedError)
    assert "looks like a secret" in reply.text
    assert f"ops/{name}" not in project.api.open_manifest("ops").text


@pytest.fixture
def diary(either):
    either.write({".gitignore": "*.local.*\n", "me/EXPERT.md": "# Me\n\n- `diary.local.md` — my days\n"})
    return either.write({"me/diary.local.md": "# Quarrel\n\nSwordfish again.\n", "me/other.local.md": NOTE})


def test_an_ignored_file_is_served_only_if_a_manifest_lists_it(diary):
    assert served(diary, "me/diary.local.md", "me/other.local.md") == ["me/diary.local.md"]
    listing = diary.api.open_manifest("me")
    assert experts(listing) == ["me"]
    assert "[private] my days" in listing.text
    assert "other.local" not in listing.text


def test_a_private_file_is_never_quoted(diary):
    replies = diary.api.open_manifest("me"), diary.api.route("diary days"), diary.api.page("me/diary.local.md#quarel")
    assert not any("Swordfish" in reply.text or "Quarrel" in reply.text for reply in replies)


@pytest.mark.asyncio
async def test_a_private_file_is_hidden_from_a_remote_caller(diary):
    async with diary.client(remote=True) as client:
        page = await client.call_tool("page", {"section": "me/diary.local.md"})
        manifest = await client.call_tool("open_manifest", {"expert": "me"})
    assert page.is_error
    assert "Swordfish" not in page.content[0].text
    assert "me/diary.local.md" not in manifest.content[0].text
