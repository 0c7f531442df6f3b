"""Versions and translations of a page take one place in the results."""

import json
import time

import pytest
from support import ids

BACKUPS = "# Backups\n\n## Restoring\n\nTo restore a backup, stop the server and unpack the archive.{}\n"
OLD, NEW = BACKUPS.format(""), BACKUPS.format(" Then check the journal for errors.")
SHIP = {
    "en": "Build the image from the Containerfile, and push it to the registry.",
    "de": "Baue das Abbild mit dem Containerfile, und lade es in die Registry hoch.",
    "es": "Construye la imagen con el Containerfile y envíala al registro de los equipos.",
    "fr": "Construisez une image avec le Containerfile, et envoyez-la dans le registre.",
    "pt": "Construa a imagem com o Containerfile e envie para o registro das equipes.",
    "it": "Costruisci una immagine con il Containerfile e inviala al registro della squadra.",
    "zh-Hans": "使用 Containerfile 构建镜像，然后推送到仓库。",
}
CACHE = "# Cache\n\nLayers are kept between builds. Put the lines of a Containerfile that change most at its end.\n"


def ship(language):
    return f"# Containerfile\n\n{SHIP[language]}\n"


def paths(reply):
    return [section["path"] for section in reply.meta["sections"]]


@pytest.fixture
def translated(project):
    return project.write({f"docs/{tag}/ship.md": ship(tag) for tag in SHIP} | {"docs/en/cache.md": CACHE})


@pytest.fixture
def versioned(project):
    pages = {
        f"docs/{name}/backups.md": BACKUPS.format(f" It takes {name} steps.") for name in ("v3.9", "v3.10", "v4.0")
    }
    return project.write(pages | {"hugo.toml": '[params]\nlatest_stable_version = "v3.10"\n'})


@pytest.mark.parametrize(
    ("current", "others"),
    [
        ("docs", ["website/versioned_docs/version-1.0"]),
        ("site/api", ["site/api_versioned_docs/version-2", "site/api_versioned_docs/version-beta"]),
        ("docs/v3.10", ["docs/v3.9", "docs/v2"]),
        ("docs/2.x", ["docs/1.x", "docs/next"]),
        ("docs/latest", ["docs/1.4", "docs/dev"]),
        ("docs/stable", ["docs/latest"]),
        ("docs/v1", ["docs/v2-beta"]),
        ("docs", ["docs/v1"]),
        ("docs", ["docs/versions/1.2"]),
    ],
)
@pytest.mark.parametrize("old", [OLD, NEW], ids=["edited", "identical"])
def test_only_the_current_version_is_served(project, current, others, old):
    project.write({f"{current}/backups.md": NEW} | {f"{folder}/backups.md": old for folder in others})
    reply = project.api.route("restore a backup")
    assert ids(reply)[0] == f"{current}/backups.md#restoring"
    assert set(paths(reply)) == {f"{current}/backups.md"}
    assert f"Also in {len(others)} other version" in reply.text


def test_the_configuration_names_the_stable_version_and_may_change(versioned):
    api = versioned.api
    first = api.route("restore a backup").meta["sections"][0]
    assert (first["version"], first["other_versions"]) == ("v3.10", ["v3.9", "v4.0"])
    time.sleep(0.05)  # Until files are no longer too recent to be trusted.
    api.route("restore a backup")
    (versioned.root / "hugo.toml").write_text('[params]\nlatest_stable_version = "4.0.2"\n', encoding="utf-8")
    assert paths(api.route("restore a backup"))[0] == "docs/v4.0/backups.md"


def test_a_version_that_the_site_does_not_list_is_unreleased(versioned):
    versioned.write({"hugo.toml": '[params]\nversions = ["v3.10", "v3.9"]\n'})
    assert set(paths(versioned.api.route("restore a backup"))) == {"docs/v3.10/backups.md"}


def test_a_version_that_is_marked_as_the_default_is_current(project):
    versions = [{"version": "v2"}, {"version": "v1", "default": True}]
    project.write({"v1/a.mdx": OLD, "v2/a.mdx": NEW, "docs.json": json.dumps({"navigation": {"versions": versions}})})
    assert set(paths(project.api.route("restore a backup"))) == {"v1/a.mdx"}


@pytest.mark.parametrize(
    ("task", "version"),
    [
        ("restore a backup in v3.9", "v3.9"),
        ("restore a backup on 3.9.4", "v3.9"),
        ("version 3.9: restore a backup", "v3.9"),
        ("restore a backup in the next version", "v4.0"),
        ("restore a backup with v3", "v3.10"),
        ("restore a backup from 3.9", "v3.10"),
        ("restore a backup of 3.9 GB", "v3.10"),
        ("restore a backup with Python 3.9", "v3.10"),
        ("restore a backup through the API v4", "v3.10"),
        ("restore a backup in Vaultkeeper 4", "v4.0"),
        ("restore a backup 4 times, next week", "v3.10"),
    ],
)
def test_a_task_can_name_a_version(versioned, task, version):
    versioned.write({"README.md": "# Vaultkeeper\n"})
    assert set(paths(versioned.api.route(task))) - {"README.md"} == {f"docs/{version}/backups.md"}


def test_the_reply_says_how_to_get_another_version_and_marks_it(versioned):
    assert 'Also in 2 other versions: end the task with "in v3.9".' in versioned.api.route("restore a backup").text
    assert "[old version]" in versioned.api.route("restore a backup in v3.9").text
    assert "[unreleased]" in versioned.api.route("restore a backup", within="docs/v4.0").text


def test_within_finds_an_identical_old_version(project):
    project.write({f"docs/{name}/backups.md": NEW for name in ("1.0", "2.0", "3.0")})
    for within, name in (("docs/2.0", "2.0"), ("docs/1.0/backups.md", "1.0"), ("docs", "3.0")):
        assert set(paths(project.api.route("restore a backup", within=within))) == {f"docs/{name}/backups.md"}


def test_what_only_an_old_version_says_is_still_found(versioned):
    versioned.write(
        {
            "docs/v3.9/tapes.md": "# Tapes\n\nRewind the tape before a backup.\n",
            "docs/v3.9/backups.md": OLD + "\n## Compression\n\nSet `squeeze_level` to shrink it.\n",
        }
    )
    api = versioned.api
    assert paths(api.route("rewind a tape"))[0] == "docs/v3.9/tapes.md"
    removed = api.route("squeeze_level")
    assert ids(removed)[0] == "docs/v3.9/backups.md#compression"
    assert "In no document" not in removed.text
    assert paths(api.route("backup"))[0] == "docs/v3.10/backups.md"


def test_a_page_that_moved_between_versions_takes_one_place(versioned):
    text = "# Tuning\n\nRaise the heartbeat interval on slow disks.\n"
    versioned.write({"docs/v3.9/tuning.md": text, "docs/v3.10/operate/tuning.md": text + "\nMeasure first.\n"})
    assert paths(versioned.api.route("heartbeat interval")) == ["docs/v3.10/operate/tuning.md"]


def test_many_versions_change_neither_candidates_nor_confidence(project):
    pages = {"backups.md": NEW, "cache.md": CACHE, "ship.md": ship("en")}
    project.write({f"docs/2.0/{name}": text for name, text in pages.items()})
    alone = project.api.route("unpack a Containerfile archive", explain=True).meta
    project.write({f"docs/1.{n}/{name}": f"{text}\nOld {n}.\n" for n in range(90) for name, text in pages.items()})
    among = project.api.route("unpack a Containerfile archive", explain=True).meta
    assert among["confident"] == alone["confident"]
    assert [(one["id"], one["signals"]) for one in among["sections"]] == [
        (one["id"], one["signals"]) for one in alone["sections"]
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "api/v1/users.md": "# Users\n\nSend the quota in an XML envelope, signed with a shared secret.\n",
            "api/v2/users.md": "# Users\n\nEach token has a quota. Query the graph for fields and cursors.\n",
        },
        {f"releases/{name}/index.md": f"# Release\n\nThe quota is now {name}.\n" for name in ("1.1", "1.2")},
        {f"docs/{name}/release-notes.md": f"# Notes\n\nThe quota is now {name}.\n" for name in ("v1.1", "v1.2")},
        {
            "course/1.1/README.md": "# Disks\n\nA quota limits stored bytes.\n",
            "course/1.2/README.md": "# Networks\n\nRouters drop packets past their quota.\n",
        },
        {f"plans/{year}/budget.md": f"# Budget\n\nThe quota for {year}.\n" for year in (2030, 2031)},
        {f"env/{name}/limits.md": f"# Limits\n\nThe quota of {name}.\n" for name in ("dev", "canary")},
        {
            "handbook/it/onboarding.md": "# Onboarding\n\nYour laptop has a disk quota.\n",
            "handbook/hr/onboarding.md": "# Onboarding\n\nThe holiday quota is in your contract.\n",
            "handbook/onboarding.md": "# Onboarding\n\nAsk your lead for the training quota.\n",
        },
        {"sdk/cs/README.md": "# C#\n\nCall `Quota.Get`.\n", "sdk/README.md": "# Clients\n\nEach reads a quota.\n"},
        {
            "tax/de/rates.md": "# Germany\n\nThe quota is set by the state.\n",
            "tax/fr/rates.md": "# France\n\nThe quota is set by the region.\n",
        },
        {"docs/user.md": "# User\n\nEach has a quota.\n", "docs/user-id.md": "# User id\n\nThe key of the quota.\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_ordinary_folders_are_not_editions(project, files):
    reply = project.write(files).api.route("quota")
    assert set(paths(reply)) == files.keys()
    assert not any({"version", "language"} & section.keys() for section in reply.meta["sections"])


def test_translations_leave_room_for_other_pages(translated):
    reply = translated.api.route("Containerfile")
    assert paths(reply) == ["docs/en/ship.md", "docs/en/cache.md"]
    assert 'Also in 6 other languages: end the task with "in German".' in reply.text
    assert reply.meta["sections"][0]["other_languages"] == ["de", "es", "fr", "it", "pt", "zh-hans"]


@pytest.mark.parametrize(
    ("task", "language"),
    [
        ("Wie baue ich das Abbild?", "de"),
        ("was ist ein Containerfile", "de"),
        ("comment construire une image", "fr"),
        ("construir a imagem", "pt"),
        ("construir la imagen", "es"),
        ("如何构建镜像", "zh-Hans"),
        ("Containerfile in German", "de"),
        ("the Italian translation of Containerfile", "it"),
        ("Containerfile en français", "fr"),
        ("how do I push a Containerfile to a German registry", "en"),
        ("Containerfile CI OS", "en"),
    ],
)
def test_the_task_chooses_the_language(translated, task, language):
    found = [path for path in paths(translated.api.route(task)) if path.endswith("ship.md")]
    assert found == [f"docs/{language}/ship.md"]


def test_within_chooses_the_language(translated):
    reply = translated.api.route("Containerfile in German", within="docs/pt")
    assert paths(reply) == ["docs/pt/ship.md"]
    assert "Also in 6 other languages: pass one's path as within." in reply.text


@pytest.mark.parametrize(
    ("original", "french"),
    [
        ("guides/ship.md", "fr/guides/ship.md"),
        ("README.md", "README.fr-FR.md"),
        ("README.md", "README_FR.md"),
        ("README.md", "docs/i18n/README.fr.md"),
        ("README.md", "docs/fr/README.md"),
        ("README.md", "docs/fr/README-fr.md"),
        ("content/ship.en.md", "content/ship.fr.md"),
        ("docs/ship.md", "docs-fr/ship.md"),
        ("lessons/ship.md", "translations/fr/lessons/ship.md"),
        ("docs/ship.md", "website/i18n/fr/docusaurus-plugin-content-docs/current/ship.md"),
        ("blog/ship.md", "i18n/fr/docusaurus-plugin-content-blog/ship.md"),
    ],
)
def test_each_layout_of_translations_is_known(project, original, french):
    api = project.write({original: ship("en"), french: ship("fr")}).api
    assert paths(api.route("Containerfile")) == [original]
    assert paths(api.route("envoyer le Containerfile dans le registre")) == [french]


def test_the_default_language_need_not_be_english(project):
    project.write({"README.md": ship("zh-Hans"), "README.en.md": ship("en")})
    assert paths(project.api.route("Containerfile")) == ["README.md"]
    assert paths(project.api.route("how do I push the Containerfile")) == ["README.en.md"]


def test_a_row_of_links_to_translations_does_not_change_the_default(project):
    links = "English | [简体中文](README.zh.md) | [Français](README.fr.md) | [日本語](README.ja.md)\n\n"
    pages = {"README.md": ship("en") + CACHE, "README.zh.md": ship("zh-Hans"), "README.fr.md": ship("fr")}
    project.write({path: links + text for path, text in pages.items()})
    assert set(paths(project.api.route("Containerfile"))) == {"README.md"}


def test_the_configuration_names_the_default_language(translated):
    translated.write({"hugo.yaml": "defaultContentLanguage: de\n"})
    assert paths(translated.api.route("Containerfile"))[0] == "docs/de/ship.md"


@pytest.mark.parametrize(
    ("front", "end"),
    [("---\npermalink: ship\n---\n", ""), ("", "\n```sh\nbuild\n```\n\n[1](https://example.com/images)\n")],
    ids=["key", "skeleton"],
)
def test_translated_file_names_are_paired(project, front, end):
    names = {"en": "Shipping/Images", "fr": "Livraison/Les images", "de": "Versand/Abbilder"}
    api = project.write({f"{tag}/{name}.md": front + ship(tag) + end for tag, name in names.items()}).api
    assert paths(api.route("Containerfile")) == ["en/Shipping/Images.md"]
    assert paths(api.route("Containerfile in French")) == ["fr/Livraison/Les images.md"]


def test_translations_that_cannot_be_paired_do_not_crowd(project):
    project.write({f"{tag}/page-{number}.md": ship(tag) for number, tag in enumerate(SHIP)} | {"en/cache.md": CACHE})
    found = paths(project.api.route("Containerfile"))
    assert found[0] == "en/page-0.md"
    assert "en/cache.md" in found
    assert len(found) == 3


def test_a_page_in_one_language_only_is_still_found(translated):
    api = translated.write({"docs/de/datev.md": "# DATEV\n\nDer Export ist nur für die Buchhaltung.\n"}).api
    assert paths(api.route("DATEV export")) == ["docs/de/datev.md"]
    assert paths(api.route("layers cache in French"))[0] == "docs/en/cache.md"


def test_versions_and_languages_combine(project):
    french = "website/i18n/fr/docusaurus-plugin-content-docs"
    project.write(
        {
            "website/docs/ship.md": ship("en") + "\nNew.\n",
            "website/versioned_docs/version-1.0/ship.md": ship("en"),
            f"{french}/current/ship.md": ship("fr") + "\nNouveau.\n",
            f"{french}/version-1.0/ship.md": ship("fr"),
        }
    )
    api = project.api
    assert paths(api.route("Containerfile")) == ["website/docs/ship.md"]
    assert paths(api.route("Containerfile in French")) == [f"{french}/current/ship.md"]
    assert paths(api.route("Containerfile in v1.0 in French")) == [f"{french}/version-1.0/ship.md"]
    assert paths(api.route("Containerfile in French in v1.0")) == [f"{french}/version-1.0/ship.md"]
    assert paths(api.route("Containerfile in v1.0")) == ["website/versioned_docs/version-1.0/ship.md"]


def test_translations_are_no_experts_and_share_one_line_of_a_listing(project):
    project.write({f"{tag}/ship.md": ship(tag) for tag in SHIP})
    root = project.api.open_manifest()
    assert [expert["name"] for expert in root.meta["experts"]] == ["en"]
    assert "- translations: de/, es/, fr/, it/, pt/, zh-Hans/\n" in root.text
    assert "- fr/ship.md" in project.api.open_manifest("fr").text


def test_a_listing_names_other_versions_in_one_line(versioned):
    listing = versioned.api.open_manifest("docs").text
    assert "- docs/v3.10/backups.md" in listing
    assert "- other versions: docs/v3.9/, v4.0/\n" in listing


def test_eval_expects_the_edition_that_it_names(project):
    case = {"task": "restore a backup", "section": "docs/v2.0/backups.md#restoring"}
    project.write(
        {"docs/v1.0/backups.md": NEW, "docs/v2.0/backups.md": NEW, ".context-mcp/routes.jsonl": json.dumps(case)}
    )
    assert project.cli("eval").returncode == 0


def test_the_block_of_init_names_only_the_current_version(versioned):
    versioned.write({f"docs/{name}/cache.md": CACHE for name in ("v3.9", "v3.10", "v4.0")})
    assert versioned.cli("init").returncode == 0
    block = versioned.read("AGENTS.md")
    assert "docs/v3.10" in block
    assert "v3.9" not in block


FEES = "# Fees\n\n## Rounding\n\n`round_card_fee` in `src/card_fees.py` rounds each fee half up.\n"


@pytest.mark.parametrize("old", [FEES, FEES + "\nIt used to round down.\n"], ids=["identical", "edited"])
def test_source_files_lead_to_the_current_version(project, old):
    source = "def round_card_fee(amount):\n    return round(amount)\n"
    project.write({"docs/v1.0/fees.md": old, "docs/v2.0/fees.md": FEES, "src/card_fees.py": source})
    reply = project.api.route("", files=["src/card_fees.py"])
    assert set(paths(reply)) == {"docs/v2.0/fees.md"}
    assert "names src/card_fees.py" in reply.text
    read = {"tool_name": "Read", "tool_input": {"file_path": str(project.root / "src/card_fees.py")}}
    pushed = project.hook("PostToolUse", **read)["additionalContext"]
    assert "docs/v2.0/fees.md#rounding" in pushed
    assert "v1.0" not in pushed
