"""What `status` says of sources."""

from support import Project


def test_each_source_is_shown_with_its_size_or_its_problem(shop, handbook):
    (source,) = shop.json("status")["sources"]
    assert (source["name"], source["documents"], source["problem"]) == ("handbook", 4, "")
    assert "Sources    handbook, folder ../handbook: changed just now, 4 documents" in shop.cli("status").stdout

    handbook.root.rename(handbook.root.with_name("moved"))
    assert "is missing" in shop.cli("status").stdout


def test_a_repositorys_source_that_the_users_own_hides_is_named(harbour, notes):
    harbour.configure('[sources.me]\npath = "../handbook"\n')
    assert [bool(source["problem"]) for source in harbour.json("status")["sources"]] == [False, True]
    assert harbour.cli("status").stdout.count("takes its place") == 1


def test_an_invalid_personal_configuration_is_named(harbour, home):
    Project(home).write({"config.toml": "[sources.me"})
    assert "TOML" in harbour.json("status")["user_config"]["problem"]
    assert "Personal   not in force" in harbour.cli("status").stdout


def test_a_glob_that_leaves_the_root_points_to_sources(harbour):
    assert "context-mcp source add" in harbour.configure('include = ["../handbook/**"]').cli("status").stdout
