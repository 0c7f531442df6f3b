"""`check --fix` rewrites a reference only on proof, and never an example. All else is a suggestion."""

import posixpath

import pytest

LONG = "# Page\n\n" + "Enough words for git to follow a rename.\n" * 5


def fixed(project, path, *options):
    """The file's text after fixing."""
    done = project.cli("check", "--fix", *options)
    assert "Traceback" not in done.stderr
    return project.read(path)


def fixes(project):
    return [finding["fix"] for finding in project.json("check")["findings"] if finding["kind"] == "missing"]


def move(project, old, new):
    project.commit()
    (project.root / new).parent.mkdir(parents=True, exist_ok=True)
    project.git("mv", old, new)
    project.commit()


@pytest.mark.parametrize(
    ("link", "others"),
    [
        ("./palette.toml", ["demo_site/skins/plain/palette.toml"]),
        ("./palette.toml", ["docs/plugins/palette.toml"]),
        ("tuning.md", ["docs/skins/fr/tuning.md"]),
        ("tuning.md", ["docs/skins/v1.2/tuning.md"]),
        ("tuning.md", ["docs/skins/examples/tuning.md"]),
        ("tuning.md", ["docs/skins/more/tuning.md", "tools/tuning.md"]),
        ("tuning.md", ["docs/skins/tool/tuning.md", "docs/skins/tool/package.json"]),
        ("tuning.md", ["docs/plugins/tuning.md", "docs/plugins/night.md"]),
        ("tuning.md#contrast", ["docs/tuning.md"]),
        ("config.toml", ["docs/config.toml"]),
        ("CONTRIBUTING.md", ["CONTRIBUTING.md"]),
        ("src/paint.ts", ["packages/other/src/paint.ts"]),
    ],
)
def test_a_namesake_that_is_far_or_has_a_rival_is_only_suggested(project, link, others):
    text = f"# Night\n\nSee [the settings]({link}).\n"
    project.write({"docs/skins/night.md": text, **dict.fromkeys(others, "")})
    assert fixed(project, "docs/skins/night.md") == text
    assert [fix.startswith("Did you mean") for fix in fixes(project)] == [True]


@pytest.mark.parametrize(
    ("link", "found", "new"),
    [
        ("tuning.md", "docs/tuning.md", "../tuning.md"),
        ("./tuning.md#page", "docs/skins/more/tuning.md", "./more/tuning.md#page"),
        ("tuning.md", "docs/reference/tuning.md", "../reference/tuning.md"),
        ("../AGENTS.md", "AGENTS.md", "../../AGENTS.md"),
        ("../../src/paint.ts?plain=1#L3", "web/src/paint.ts", "../../web/src/paint.ts?plain=1#L3"),
    ],
)
def test_a_namesake_that_is_unique_and_near_is_followed(project, link, found, new):
    project.write({"docs/skins/night.md": f"See [it]({link}).\n", found: LONG})
    assert fixed(project, "docs/skins/night.md") == f"See [it]({new}).\n"


def test_a_namesake_in_another_version_is_no_rival(project):
    project.write({f"docs/{version}/ops/backup.md": f"# Backup {version}\n" for version in ("v1", "v2")})
    project.write({"docs/v2/start.md": "[Back up](backup.md)\n"})
    assert fixed(project, "docs/v2/start.md") == "[Back up](ops/backup.md)\n"


@pytest.mark.parametrize("new", ["tests/cases/one/guide.md", "docs/v1/guide.md"])
def test_a_rename_that_shelves_a_file_is_not_followed(project, new):
    project.write({"docs/start.md": "[Guide](guide.md)\n", "docs/guide.md": LONG})
    move(project, "docs/guide.md", new)
    assert fixed(project, "docs/start.md") == "[Guide](guide.md)\n"


@pytest.mark.parametrize(
    "line",
    [
        "- Link with relative paths (`./cache.md`)",
        "- Name pages like `cache.md`",
        "- Write links like this: [Cache](./cache.md)",
        "- Good: `./cache.md`",
        "- The page `cache.md` was moved last year",
        "Pages go in this folder, e.g. `cache.md`.",
        "For example:\n\n- `cache.md` — How things are kept",
    ],
)
def test_an_example_is_not_rewritten_even_after_a_rename(project, line):
    text = f"- `a.md` — First\n- `b.md` — Second\n{'' if line[0] == '-' else chr(10)}{line}\n"
    project.write({"docs/AGENTS.md": text, "docs/a.md": "# A\n", "docs/b.md": "# B\n", "docs/cache.md": LONG})
    move(project, "docs/cache.md", "docs/core/cache.md")
    assert fixed(project, "docs/AGENTS.md", "--prune") == text


@pytest.mark.parametrize(
    "line", ["- `cache.md` — Paths, e.g. of caches", "Read `cache.md` first.", "See e.g. [it](cache.md)."]
)
def test_a_reference_that_is_meant_follows_a_rename(project, line):
    project.write({"docs/AGENTS.md": f"{line}\n", "docs/cache.md": LONG})
    move(project, "docs/cache.md", "docs/core/store.md")
    assert fixed(project, "docs/AGENTS.md") == line.replace("cache.md", "core/store.md") + "\n"


def test_prune_spares_an_entry_that_may_have_moved_or_that_has_a_web_link(project):
    kept = "- [A](a.md)\n- [Far](far.md) — Moved\n- [Gone](gone.md), also [online](https://example.invalid/)\n"
    project.write({"docs/INDEX.md": f"{kept}- [Dead](dead.md)\n", "docs/a.md": "# A\n", "x/y/far.md": "# Far\n"})
    assert fixed(project, "docs/INDEX.md", "--prune") == kept


def test_an_anchor_is_mended_only_if_its_numbers_agree(project):
    project.write({"a.md": "[x](b.md#set_up) [y](b.md#step-1-2)\n", "b.md": "## Set-up\n\n## Step 12\n"})
    assert fixed(project, "a.md") == "[x](b.md#set-up) [y](b.md#step-1-2)\n"


def test_test_inputs_are_never_edited(project):
    text = "[Page](Page.md)\n"
    project.write({"tests/books/case/INDEX.md": text, "tests/books/case/page.md": "", "tests/books/case/b.md": ""})
    assert fixed(project, "tests/books/case/INDEX.md", "--prune") == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("INDEX.adoc", "= Index\n\n* xref:a.adoc[A]\n* xref:B.adoc[B]\n* xref:gone.adoc[Gone]\n"),
        ("INDEX.org", "* Index\n- [[file:a.adoc][A]]\n- [[file:B.adoc][B]]\n- [[file:gone.adoc][Gone]]\n"),
        ("INDEX.txt", "- a.adoc: A\n- B.adoc: B\n- gone.adoc: Gone\n"),
        ("INDEX.ipynb", '{"nbformat": 4, "cells": [{"cell_type": "markdown", "source": ["- [B](B.adoc)"]}]}\n'),
    ],
)
def test_a_document_in_a_format_that_we_do_not_write_is_left_alone(project, name, text):
    project.write({f"docs/{name}": text, **{f"docs/{page}.adoc": f"= Page {page}\n" for page in "abc"}})
    assert "--fix" not in project.cli("check").stdout
    assert fixed(project, f"docs/{name}", "--prune") == text


MKDOCS = {"mkdocs.yml": "site_name: Cards\n"}
HUGO = {"hugo.toml": 'baseURL = "https://example.invalid/"\n'}
ZOLA = {"config.toml": 'base_url = "https://example.invalid"\n'}


@pytest.mark.parametrize("site", [MKDOCS, {}])
def test_an_image_that_is_right_at_its_pages_address_is_left_alone(project, site):
    text = '---\ntitle: Cards\n---\n<img src="../../assets/card.png">\n'
    project.write({**site, "docs/setup/cards.md": text, "docs/assets/card.png": ""})
    assert fixed(project, "docs/setup/cards.md") == text


@pytest.mark.parametrize(
    ("site", "folder", "old", "new", "before", "after"),
    [
        (MKDOCS, "docs", "img/a.svg", "art/a.svg", '<img src="../img/a.svg">', '<img src="../../art/a.svg">'),
        (MKDOCS, "docs", "img/a.svg", "art/a.svg", "![A](../img/a.svg)", "![A](../art/a.svg)"),
        (MKDOCS, "docs", "ops/a.md", "../notes/a.md", "[A](a.md)", "[A](a.md)"),
        (HUGO, "content", "ops/a.md", "ops/b.md", "[A](../a/#page)", "[A](../b/#page)"),
        (ZOLA, "content", "ops/a.md", "help/b.md", "[A](@/ops/a.md)", "[A](@/help/b.md)"),
        ({"astro.config.mjs": ""}, "src/content/docs", "ops/a.md", "ops/b.md", "[A](a.md)", "[A](a.md)"),
    ],
)
def test_a_link_on_a_site_is_written_as_the_site_needs_or_not_at_all(project, site, folder, old, new, before, after):
    page = f"{folder}/ops/start.md"
    project.write({**site, page: f"# Start\n\n{before}\n", f"{folder}/{old}": LONG})
    move(project, f"{folder}/{old}", posixpath.normpath(f"{folder}/{new}"))
    assert fixed(project, page) == f"# Start\n\n{after}\n"


def test_a_new_entry_on_a_site_is_an_address_like_its_siblings(project):
    entries = "".join(f"- [Page {name}](../{name}/)\n" for name in "abcd")
    project.write({f"content/ops/{name}.md": f"# Page {name}\n" for name in "abcde"})
    project.write({**HUGO, "content/ops/overview.md": entries})
    assert fixed(project, "content/ops/overview.md") == f"{entries}- [Page e](../e/)\n"


def test_prune_spares_an_item_whose_link_is_only_a_detail(project):
    kept = "- [Dark mode](skin.toml#L3)\n- [Icons](skin.toml#L9)\n\n\n\n\n"
    kept += "- [A](a.md)\n- Mind the [usage](usage.md) of v2\n"
    project.write({"README.md": f"{kept}- [Dead](dead.md)\n", "a.md": "# A\n"})
    assert fixed(project, "README.md", "--prune") == kept
