"""Routing and paging on trees that hold more than their current pages: editions, test cases and site settings."""

import pytest
from support import ids

PAGE = "# Backups\n\n## Restoring\n\nTo restore a backup, stop the server and unpack the archive. {}\n"
GUIDE = "# Code\n\nBlocks are highlighted.\n\n## Hiding long lines\n\nA marker will hide lines of an example.\n"
CASE = "# Hide lines\n\nHide lines.\n"


@pytest.fixture
def editions(project):
    old = {f"docs/en/v{number}/backups.md": PAGE.format(f"Edition {number}.") for number in range(1, 13)}
    german = "# Backups\n\n## Restoring\n\nHalte den Server an, und entpacke dann das Archiv mit der Sicherung.\n"
    return project.write(old | {"docs/de/v12/backups.md": german})


@pytest.mark.parametrize("argument", ["Restoring", "backups.md", "backups.md#restoring", "backups"])
def test_a_short_name_pages_the_current_edition(editions, argument):
    assert "Edition 12." in editions.api.page(argument).text


def test_a_name_that_includes_a_version_pages_that_version(editions):
    assert "Edition 3." in editions.api.page("v3/backups.md").text


def test_a_heading_of_two_different_pages_offers_only_their_current_editions(editions):
    editions.write({"notes/disks.md": "# Disks\n\n## Restoring\n\nSwap the disk.\n"})
    assert "one of: docs/en/v12/backups.md#restoring, notes/disks.md#restoring\n" in editions.api.page("Restoring").text


@pytest.mark.parametrize("path", ["tests/suite/hide/src/page.md", "crates/html/test/hide/page.md", "relnotes/v1.md"])
def test_a_guide_comes_before_a_test_case_or_a_release_note(project, path):
    project.write({"guide/code.md": GUIDE, path: CASE})
    assert ids(project.api.route("hide lines"))[0] == "guide/code.md#hiding-long-lines"


def test_a_task_may_ask_for_a_test_case(project):
    project.write({"guide/code.md": GUIDE, "tests/hide/page.md": CASE})
    assert ids(project.api.route("test case: hide lines"))[0] == "tests/hide/page.md#hide-lines"


@pytest.mark.parametrize(
    "path", ["tests/hiding.md", "tests/docs/hiding.md", "docs/tests/ui/hiding.md", "src/tests/ui/hiding.md"]
)
def test_writing_about_tests_is_not_demoted(project, path):
    project.write({"guide/code.md": GUIDE, "src/SUMMARY.md": "# Summary\n", path: CASE})
    assert ids(project.api.route("hide lines"))[0] == f"{path}#hide-lines"


@pytest.mark.parametrize(
    ("task", "right", "wrong"),
    [
        (
            "Wie lade ich eine Datei hoch?",
            "Mit dem Formular kann man eine Datei auf den Server hochladen, und das ist nicht schwer.",
            "Lade die Datei, wenn die Last nicht zu hoch ist, und lade sie dann noch einmal.",
        ),
        (
            "Wie stellt man die Uhr ein?",
            "Die Uhr wird mit dem Knopf eingestellt, und man kann sie auch von Hand einstellen.",
            "Man stellt die Uhr auf den Tisch, und dann stellt man die Uhr in das Regal.",
        ),
        (
            "Hoe voeg ik een gebruiker toe?",
            "Je kunt een gebruiker toevoegen met het formulier, en dat is niet moeilijk voor de beheerder.",
            "Voeg de lijsten van een gebruiker samen, en voeg ze niet bij het archief van de gebruiker.",
        ),
    ],
)
def test_a_split_verb_finds_the_whole_one(project, task, right, wrong):
    project.write({"a.md": f"# A\n\n{wrong}\n", "b.md": f"# B\n\n{right}\n"})
    assert ids(project.api.route(task))[0] == "b.md#b"


def test_an_edit_to_a_sites_redirects_is_noticed_by_the_next_call(project):
    pages = {"site/a.mdx": "# A\n\nAlpha.\n", "site/b.mdx": "# B\n\nBeta.\n"}
    redirect = '{{"navigation": {{}}, "redirects": [{{"source": "/old", "destination": "/{}"}}]}}'
    project.write(pages | {"site/start.mdx": "# Start\n\nSee [quokka care](/old).\n"})
    project.write({"site/docs.json": redirect.format("a")})
    api = project.api
    for _ in range(3):  # Until the files are old enough to be trusted unchanged.
        assert "site/a.mdx#a" in ids(api.route("quokka care"))
    (project.root / "site/docs.json").write_text(redirect.format("b"), encoding="utf-8")
    found = ids(api.route("quokka care"))
    assert "site/b.mdx#b" in found
    assert "site/a.mdx#a" not in found


def test_a_path_in_the_readers_project_is_not_stale(project):
    text = "# Maths\n\nPut `layouts/math.html` in your\nproject.\n\nEdit `layouts/math.html` or `layouts/menu.html`.\n"
    project.write({"layouts/math.html": "<b>\n", "layouts/menu.html": "<i>\n", "layouts/page.html": "<p>\n"})
    project.write({"docs/maths.md": text})
    project.commit()
    project.git("rm", "layouts/math.html", "layouts/menu.html")
    project.commit()
    report = project.cli("check").stdout
    assert "layouts/menu.html" in report
    assert "layouts/math.html" not in report
