"""AsciiDoc, Org and plain text are documents, with sections, titles, links and passages."""

import pytest
from support import ids

SAILING = """= Sailing
Ann Bosun <ann@example.invalid>
:boat: dinghy

How to handle a small {boat}. It is not hard.

== Reefing

Lower the halyard first.

[source,sh]
----
== not a heading
reef --points 2
----

////
== Hidden
////

[#tying-up]
== Mooring the *{boat}*
----
cleat hitch
----

=== Fenders

|===
|Hull |Fender

|Carvel
|Coir bolster

|Clinker
|Sausage
|===
"""
GARDEN = """:PROPERTIES:
:ID: 7f3a-garden
:END:
#+TITLE: Kitchen garden
#+TODO: NEXT(n) | DONE

What grows /where/.

* NEXT [#A] Sow the =beans= [1/2]   :spring:
Soak them overnight.

#+begin_src sh
# a comment
sow --depth 5
#+end_src

** Pests
:PROPERTIES:
:CUSTOM_ID: bugs
:END:

| Pest     | Remedy |
|----------+--------|
| Slug     | Beer   |
| Blackfly | Soap   |
*bold* is no heading.
"""


def sections(project, path):
    return ids(project.api.page(path, budget=20_000))


def findings(project):
    return [
        (found["path"], found["line"]) for found in project.json("check")["findings"] if found["severity"] != "note"
    ]


@pytest.mark.parametrize("saved", [SAILING, "\ufeff" + SAILING.replace("\n", " \r\n")], ids=["clean", "from Windows"])
def test_asciidoc_has_a_section_for_each_heading_outside_blocks(project, saved):
    project.write({"sail.adoc": saved})
    assert sections(project, "sail.adoc") == [
        f"sail.adoc#{name}" for name in ("sailing", "reefing", "tying-up", "fenders")
    ]
    assert ids(project.api.route("reefing"))[0] == "sail.adoc#reefing"


def test_an_included_file_is_read_in_the_format_of_its_suffix(project):
    project.configure('include = ["*.adoc", "*.qmd", "*.txt"]')
    project.write({"a.adoc": "== Oars\n\nAsh.\n", "b.qmd": "## Keels\n\nLead.\n", "c.txt": "Masts\n-----\nSpruce.\n"})
    found = [ids(project.api.route(task))[0] for task in ("oars", "keels", "masts")]
    assert found == ["a.adoc#oars", "b.qmd#keels", "c.txt#masts"]


def test_asciidoc_in_the_older_style_has_sections(project):
    project.write({"a.adoc": "Knots\n=====\n\nBowline\n-------\nA loop.\n\nLike this:\n----\ntie\n----\n"})
    assert sections(project, "a.adoc") == ["a.adoc#knots", "a.adoc#bowline"]


def test_a_section_is_paged_by_the_id_that_a_build_gives_it(project):
    assert ids(project.write({"sail.adoc": SAILING}).api.page("sail.adoc#_reefing")) == ["sail.adoc#reefing"]


def test_an_images_id_is_not_given_to_the_next_heading_and_repeated_titles_are_numbered(project):
    project.write({"a.adoc": "== Use\n\n[[chart]]\n.A chart\nimage::c.png[]\n\n== Use\n\nAgain.\n"})
    assert ids(project.api.page("a.adoc#_use_2")) == ["a.adoc#use-1"]


def test_a_folder_lists_each_document_by_its_title_and_first_sentence(project):
    listed = project.write({"docs/a.adoc": SAILING, "docs/b.org": GARDEN}).api.open_manifest("docs").text
    assert "Sailing — How to handle a small dinghy.\n" in listed
    assert "Kitchen garden — What grows where.\n" in listed


def test_code_directly_under_an_asciidoc_heading_is_quoted_with_its_delimiters(project):
    assert "23: ----\n24: cleat hitch\n25: ----\n" in project.write({"s.adoc": SAILING}).api.route("cleat hitch").text


@pytest.mark.parametrize(
    ("path", "head", "row", "foot"),
    [
        ("t.adoc", "== Parts\n\n|===\n|Part |Drawer\n\n", "|gasket{}\n|second from the left\n\n", "|===\n"),
        ("t.org", "* Parts\n\n| Part | Drawer |\n|-----+-----|\n", "| gasket{} | second from the left |\n", ""),
    ],
)
def test_a_row_far_down_a_table_is_quoted_with_its_header(project, path, head, row, foot):
    project.write({path: head + "".join(map(row.format, range(300))) + foot})
    reply = project.api.route("gasket290")
    assert "~" in ids(reply)[0]
    assert "Drawer" in reply.text
    assert "gasket290" in reply.text
    assert "gasket250" not in reply.text
    assert "Drawer" in project.api.page(ids(reply)[0]).text


def test_asciidoc_links_are_checked_except_in_code_and_where_the_build_completes_them(project):
    good = (
        "xref:sail.adoc#tying-up[a] <<sail#_reefing,b>> <<Links>> <<here>> [[here]] link:{page}[c] link:{site}/x[d]\n"
        "`+xref:no.adoc[]+`\n\n----\nxref:no.adoc[]\n----\n\n// xref:no.adoc[]\n"
    )
    project.write({"sail.adoc": SAILING, "a.adoc": f"= Links\n:page: sail.adoc\n\nxref:gone.adoc[Gone]\n{good}"})
    assert findings(project) == [("a.adoc", 4)]


def test_org_headings_lose_their_states_and_tags(project):
    project.write({"garden.org": GARDEN})
    assert sections(project, "garden.org") == ["garden.org#", "garden.org#sow-the-beans", "garden.org#bugs"]


def test_org_links_are_checked_even_when_wrapped(project):
    good = "[[file:garden.org::*Pests][a]] [[./garden.org::#bugs]] [[id:7f3a-garden][b]] [[*Links]] =[[file:no.org]]=\n"
    project.write({"garden.org": GARDEN, "a.org": f"* Links\nSee [[file:gone.org][what has\ngone]].\n{good}"})
    assert findings(project) == [("a.org", 2)]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.adoc", "= A\n\n// context-mcp: ignore\nxref:gone.adoc[]\nxref:lost.adoc[]\n"),
        ("a.org", "* A\n\n# context-mcp: ignore\n[[file:gone.org]]\n[[file:lost.org]]\n"),
    ],
)
def test_the_formats_own_comment_silences_a_finding(project, path, text):
    assert findings(project.write({path: text})) == [(path, 5)]


def test_a_hosts_settings_are_not_taken_for_org(project):
    project.write({"sites/example.org": "server {\n  listen 80;\n}\n", "ideas.org": "Only a sentence.\n"})
    assert project.json("status")["documents"] == 1
    assert ids(project.api.route("sentence")) == ["ideas.org#"]


def test_a_hosts_settings_in_a_skill_keep_their_secrets(project):
    project.write({"web/SKILL.md": "# Web\n", "web/example.org": "proxy {\n  password = swordfish77\n}\n"})
    reply = project.api.route("proxy")
    assert ids(reply) == ["web/example.org#"]
    assert "swordfish77" not in reply.text


def test_a_signature_is_not_taken_for_asciidoc(project):
    project.write({"a.tar.asc": "-----BEGIN PGP SIGNATURE-----\n\niQEz\n=AbCd\n", "ch1.asc": "== Oars\n\nAsh.\n"})
    assert project.json("status")["documents"] == 1
    assert ids(project.api.route("oars")) == ["ch1.asc#oars"]


def test_a_text_file_among_documents_has_sections(project):
    project.write({"docs/ops/pump.txt": "Pump\n====\n\nPriming\n-------\nFill the casing.\n\n# one\n# two\n"})
    assert sections(project, "docs/ops/pump.txt") == ["docs/ops/pump.txt#pump", "docs/ops/pump.txt#priming"]


def test_text_files_for_programs_are_no_documents(project):
    names = "requirements requirements-dev dev-requirements CMakeLists robots LICENSE LICENSE-MIT llms-full _static/x"
    project.write({f"docs/{name}.txt": f"Words of {name}.\n" for name in names.split()})
    project.write({"src/words.txt": "More.\n", "docs/security.txt": "Lock up.\n"})
    assert project.json("status")["documents"] == 1
    assert ids(project.api.route("lock up")) == ["docs/security.txt#"]


def test_a_secret_in_a_text_file_is_not_quoted(project):
    reply = project.write({"docs/nas.txt": "The archive server\npassword: swordfish77\n"}).api.route("archive server")
    assert "The archive server" in reply.text
    assert "swordfish77" not in reply.text


def test_a_text_file_in_a_folder_of_rules_is_a_rule_as_soon_as_it_is_added(project):
    project.write({".clinerules/style.md": "Use tabs.\n", "tone.txt": "Shout.\n"})
    assert "Use tabs." in project.cli("rules", "a.py").stdout
    project.write({".clinerules/tone.txt": "Be brief.\n", ".clinerules/sql.txt": "---\npaths: ['*.sql']\n---\nJoin.\n"})
    shown = project.cli("rules", "a.py").stdout
    assert "Be brief." in shown
    assert "Shout." not in shown
    assert "Join." not in shown


def test_history_links_code_to_the_asciidoc_section_that_changed_with_it(project):
    project.write({"sail.adoc": SAILING, "winch.py": "a = 0\n"}).commit()
    for turn in range(1, 4):
        changed = SAILING.replace("halyard first", f"halyard {turn} turns")
        project.write({"sail.adoc": changed, "winch.py": f"a = {turn}\n"}).commit()
    assert ids(project.read_history().api.route("", files=["winch.py"]))[0] == "sail.adoc#reefing"
