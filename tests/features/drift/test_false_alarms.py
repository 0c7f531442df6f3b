"""What looks like drift and is not: test inputs, examples, formats' names, and lists that are no index."""

import pytest

DEAD = "[Absent](absent.md)\n"


def targets(project, kind=None):
    findings = project.json("check")["findings"]
    return [finding["target"] for finding in findings if kind in (None, finding["kind"])]


def test_test_inputs_are_not_checked_and_guides_to_the_tests_are(project):
    inputs = [
        "tests/books/broken/src/page.md",
        "tests/books/broken/README.md",
        "tests/sample.md",
        "tests/case/README.md",
        "crates/site/test_site/content/post.md",
        "web/__tests__/pages/AGENTS.md",
        "e2e/project/docs/a.md",
    ]
    documents = [
        "docs/tests/writing.md",
        "specs/login/plan.md",
        "tests/AGENTS.md",
        "tests/README.md",
        "tests/billing/README.md",
        "tests/e2e/README.md",
    ]
    project.write({path: f"# {path}\n\n{DEAD}" for path in (*inputs, *documents)})
    project.write({"tests/billing/test_fees.py": "", "tests/skills/bad/SKILL.md": "---\nname: [\n---\n"})
    findings = project.json("check", "--notes")["findings"]
    assert [finding["path"] for finding in findings if finding["kind"] != "unreachable"] == documents


DRAWING = "```\n.\n├── guide/\n│   ├── start.md\n│   └── deploy.md\n├── index.md\n└── foreword.md\n```\n"
SITE = {f"docs/{name}.md": f"# {name}\n" for name in ("guide/start", "guide/deploy", "index")}


@pytest.mark.parametrize(
    ("page", "introduction", "expected"),
    [
        ("guide/routing.md", "Pages map to files.", []),
        ("README.md", "Suppose that a site has these files:", []),
        ("README.md", "Your project might look like this:", []),
        ("README.md", "This folder holds:", ["docs/foreword.md"]),
    ],
)
def test_a_drawing_of_a_supposed_site_is_no_index(project, page, introduction, expected):
    project.write({**SITE, f"docs/{page}": f"# Layout\n\n{introduction}\n\n{DRAWING}"})
    assert targets(project, "missing") == expected


@pytest.mark.parametrize(
    ("guide", "top", "expected"),
    [
        ("AGENTS.md", "plugin-name", []),
        ("plugins/AGENTS.md", "widget", []),
        ("AGENTS.md", "harbour", ["vite.config.ts"]),
    ],
)
def test_a_drawn_template_is_not_taken_for_the_project(project, guide, top, expected):
    drawing = f"```\n{top}/\n├── package.json\n├── README.md\n├── src/\n└── vite.config.ts\n```\n"
    project.write({guide: f"# Layout\n\n{drawing}", "package.json": "{}", "README.md": "# R\n", "src/a.ts": ""})
    assert targets(project, "missing") == expected


@pytest.mark.parametrize(
    ("line", "is_drift"),
    [
        ("The reader handles `deps.lock` files.", False),
        ("Each package has a `deps.lock`.", False),
        ("Versions are in `pins.toml`, not `deps.lock`.", False),
        ("- `docs/vX.Y/` — One for each release", False),
        ("Versions are in `deps.lock`.", True),
        ("Edit the `pins.toml` and `deps.lock` files.", True),
    ],
)
def test_a_formats_name_is_no_file(project, line, is_drift):
    guide = f"- `src/` — Code\n- `docs/` — Manual\n{'' if line[0] == '-' else chr(10)}{line}\n"
    project.write({"AGENTS.md": guide, "deps.lock": "x", "pins.toml": "", "src/a.py": "", "docs/a.md": ""}).commit()
    project.git("rm", "deps.lock")
    assert targets(project.commit()) == ["deps.lock"] * is_drift


def test_a_links_definition_is_read_once_and_whole(project):
    guide = "Set [the key] and [another].\n\n[the key]: keys.md#opt.size\n[another]: keys.md#opt.gone\n\n"
    guide += "See keys.md#opt.size, or [a link that\nwraps](keys.md#opt.size).\n"
    project.write({"README.md": guide, "keys.md": '# Keys\n\n<a id="opt.size"></a>\n'})
    assert [finding["message"] for finding in project.json("check")["findings"]] == ["keys.md has no anchor #opt.gone."]


def test_a_tutorials_path_is_not_stale_when_a_sample_program_moves(project):
    project.write({"docs/a.md": "Open `app/views.py`, then `lib/fees.py`.\n"})
    project.write({"examples/shop/app/views.py": "x = 1\n", "src/lib/fees.py": "y = 2\n"}).commit()
    project.git("rm", "examples/shop/app/views.py", "src/lib/fees.py")
    assert targets(project.commit(), "stale") == ["src/lib/fees.py"]


TOPICS = ["api", "builds", "caches", "dates", "errors", "flags", "git"]
BULLETS = "".join(f"- [{topic.title()}]({topic}.md): Advice on {topic}\n" for topic in TOPICS[:5])


def with_topics(project, pages):
    return project.write({f"notes/{topic}.md": f"# {topic.title()}\n\nAll we know.\n" for topic in TOPICS} | pages)


def test_a_page_that_lists_its_folder_is_an_index_whatever_its_name(project):
    with_topics(project, {"notes/catalogue.md": f"# Catalogue\n\nWhat there is.\n\n{BULLETS}"})
    assert targets(project, "unlisted") == ["notes/flags.md", "notes/git.md"]
    project.cli("check", "--fix")
    assert project.read("notes/catalogue.md").endswith(
        "- [Flags](flags.md): All we know.\n- [Git](git.md): All we know.\n"
    )
    assert targets(project) == []


@pytest.mark.parametrize(
    "pages",
    [
        {"notes/tour.md": f"# Tour\n\nA word.\n\n## See also\n\n{BULLETS}"},
        {"notes/tour.md": "# Tour\n\n" + "A paragraph of its own.\n\n" * 12 + BULLETS},
        {"notes/tour.md": "# Tour\n\n" + BULLETS.replace("- [", "1. Now go and read [")},
        {"notes/tour.md": f"# Tour\n\n{BULLETS}", "notes/walk.md": f"# Walk\n\n{BULLETS}"},
        {"notes/tour.md": f"# Tour\n\n{BULLETS}", "notes/README.md": "See [flags](flags.md) and [git](git.md).\n"},
    ],
)
def test_an_ordinary_page_that_links_to_several_siblings_is_no_index(project, pages):
    assert targets(with_topics(project, pages), "unlisted") == []


def test_a_fragment_that_a_page_includes_and_a_draft_need_no_entry(project):
    pages = {f"src/cli/{name}.md": f"# {name}\n" for name in ("build", "clean", "init", "serve", "flags")}
    pages["src/cli/build.md"] += "\n{{#include flags.md}}\n"
    pages["src/cli/soon.md"] = "---\ndraft: true\n---\n# Soon\n"
    index = "".join(f"- [{name}]({name}.md): To {name} a book\n" for name in ("build", "clean", "init", "test"))
    project.write({"book.toml": "", "src/cli/README.md": index, "src/cli/test.md": "# Test\n", **pages})
    assert targets(project, "unlisted") == ["src/cli/serve.md"]


def test_a_sites_landing_page_may_choose_among_its_pages(project):
    first, rest = BULLETS.split("\n", 1)
    with_topics(project, {"notes/index.md": f"# Notes\n\n## First\n\n{first}\n\n## Then\n\n{rest}"})
    assert targets(project, "unlisted") == ["notes/flags.md", "notes/git.md"]
    assert targets(project.write({"mkdocs.yml": "docs_dir: notes\n"}), "unlisted") == []


def test_an_old_version_may_name_old_code(project):
    page = "# Fees\n\nCall `charge_fee` once for each order that a customer places.\n"
    project.write({"docs/fees.md": page, "website/versioned_docs/version-1.0/fees.md": f"{page}\nIt rounds up.\n"})
    project.write({"src/fees.py": "def charge_fee():\n    pass\n"}).commit()
    project.write({"src/fees.py": "def collect_fee():\n    pass\n"}).commit()
    assert [finding["path"] for finding in project.json("check")["findings"]] == ["docs/fees.md"]


def test_a_rewritten_page_that_its_entry_still_describes_is_not_outdated(project):
    old = "# Refunds\n\nA partial refund goes back to the card within five working days, and keeps its fee.\n"
    new = "# Refunds\n\nSupport decides on any partial refund. Money reaches a card after finance has approved it.\n"
    project.write({"INDEX.md": "- [Refunds](pay.md): Partial refunds to a card\n", "pay.md": old}).commit()
    assert targets(project.write({"pay.md": new}).commit(), "outdated") == []


def test_a_name_that_a_library_took_over_is_not_stale(project):
    code = "def fold_lines():\n    pass\n"
    project.write({"docs/a.md": "Set `fold_lines`.\n", "docs/b.md": "Use `fold_lines`.\n", "src/a.py": code}).commit()
    project.write(
        {"docs/a.md": "Set `fold_lines`.\n\nMore.\n", "src/a.py": "", "pyproject.toml": "[project]\n"}
    ).commit()
    assert [finding["path"] for finding in project.json("check")["findings"]] == ["docs/b.md"]


def test_a_page_of_a_site_that_is_named_index_may_speak_of_the_readers_files(project):
    page = "Copy these:\n\n- `hugo.toml` settings\n- `content/_index.md` home\n- `deploy.toml` hosting\n"
    project.write({"hugo.toml": "", "content/_index.md": "# Home\n", "content/skins/dusk/index.md": page})
    assert targets(project) == []


def test_a_landing_page_leaves_no_page_marked_as_unlisted_in_its_manifest(project):
    with_topics(project, {"notes/index.md": "# Notes\n\nStart with [the API](api.md).\n"})
    assert "UNLISTED" not in project.cli("manifest", "notes").stdout
    project.write({"notes/index.md": f"# Notes\n\n{BULLETS}"})
    assert "UNLISTED" in project.cli("manifest", "notes").stdout
