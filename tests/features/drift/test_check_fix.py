"""`check --fix` writes what the index's author would have, and nothing else."""

import pytest

FILES = {
    "a.md": "# Alpha\n",
    "c.md": "# Gamma\n",
    "b.md": "---\ndescription: Second of all\n---\n# Beta\n",
}
# Each index as it is after fixing. A line that starts with `+` is added, and `@` stands for the index's folder.
STYLES = {
    "links": "* [Alpha](a.md): First\n+* [Beta](b.md): Second of all\n* [Gamma](c.md): Third\n\nThe end.\n",
    "unsorted": "- `c.md` — Third.\n- `a.md` — First.\n+- `b.md` — Second of all.\n\nThe end.\n",
    "first": "+- [b.md](./b.md)\n<!-- context-mcp: ignore outdated -->\n- [c.md](./c.md)\n- [d.md](./d.md)\n",
    "rooted": "- @/a.md - First\n+- @/b.md - Second of all\n- @/c.md - Third\n",
    "numbered": "1. **[Alpha](a.md)** (first)\n2. **[Gamma](c.md)** (third)\n+3. **[Beta](b.md)** (Second of all)\n",
    "wrapped": "- [Alpha](a.md) — One,\n  long\n  - Detail\n+- [Beta](b.md) — Second of all\n- [Gamma](c.md) — X\n",
    "beneath": "- [Alpha](a.md)\n  - First\n+- [Beta](b.md)\n+  - Second of all\n- [Gamma](c.md)\n  - Third\n",
    "icons": "- :one: [Alpha](a.md) – First\n+- [Beta](b.md) – Second of all\n- :cat: [Gamma](c.md) – Third\n",
    "loose": "- [Alpha](a.md)\n+\n+- [Beta](b.md)\n\n- [Gamma](c.md)\n",
    "quoted": "> - [Alpha](a.md)\n+> - [Beta](b.md)\n> - [Gamma](c.md)\n",
    "wiki": "- [[a|Alpha]]: First\n+- [[b|Beta]]: Second of all\n- [[c|Gamma]]: Third\n",
    "cursor": "- [Alpha](mdc:@/a.md)\n+- [Beta](mdc:@/b.md)\n- [Gamma](mdc:@/c.md)\n",
    "arrows": "- Start out → `a.md`\n+- Second of all → `b.md`\n- Wind up → `c.md`\n",
    "bold": "- **Alpha**: `a.md`\n+- **Beta**: `b.md`\n- **Gamma**: `c.md`\n",
    "defined": "- [Alpha][a]\n+- [Beta](b.md)\n- [Gamma][c]\n\n[a]: a.md\n[c]: c.md\n",
    "table": "| Owner | File | Purpose |\n|---|---|---|\n| Ann | `a.md` | First |\n"
    "+|  | `b.md` | Second of all |\n| Bo | `c.md` | Third |\n",
    "aligned": "| File          | Covers         |\n|---------------|----------------|\n"
    "| [Alpha](a.md) | First          |\n+| [Beta](b.md)  | Second of all  |\n| [Gamma](c.md) | Third          |\n",
    "counted": "#|Title|File\n-|-|-\n1|Alpha|a.md\n2|Gamma|c.md\n+3|Beta|b.md\n",
}


def versions(marked):
    """The text before and after: `+` marks an added line, and `~` a removed one."""
    lines = marked.splitlines(keepends=True)
    return tuple("".join(one.lstrip("+~") for one in lines if not one.startswith(mark)) for mark in "+~")


def fix(project, *options):
    """Fix, and prove that there is nothing left for a second run to do."""
    done = project.cli("check", "--fix", *options)
    assert "Traceback" not in done.stderr
    assert project.cli("check", "--fix", *options).stdout.startswith("Mended nothing.")
    return done


def test_a_new_entry_is_written_like_its_siblings(project):
    expected = {}
    for name, marked in STYLES.items():
        before, expected[name] = versions(f"# {name}\n\n{marked}".replace("@", name))
        files = {**FILES, "d.md": "# Delta\n"} if name == "first" else FILES
        project.write(
            {
                f"{name}/{path}": f"{text}\n- {name}\n"
                for path, text in files.items()
                if path in expected[name] or name == "wiki"
            }
        )
        project.write({f"{name}/INDEX.md": before})
    fix(project)
    assert {name: project.read(f"{name}/INDEX.md") for name in STYLES} == expected


def test_a_toctree_gains_an_entry(project):
    before, after = versions("Docs\n====\n\n.. toctree::\n   :maxdepth: 1\n\n   a\n+   b\n   c\n\nThe end.\n")
    project.write({"INDEX.rst": before, "EXPERT.md": "# Docs\n"})
    fix(project.write({f"{name}.rst": f"Page {name}\n======\n" for name in "abc"}))
    assert project.read("INDEX.rst") == after


def test_an_index_without_entries_gets_a_list(project):
    fix(project.write({"INDEX.md": "# Index\n\nNothing yet.", **FILES}))
    entries = "- [Alpha](a.md)\n- [Beta](b.md) — Second of all\n- [Gamma](c.md)"
    assert project.read("INDEX.md") == f"# Index\n\nNothing yet.\n\n## Documents\n\n{entries}"


@pytest.mark.parametrize("entry", ["- [Alpha](a.md) — First", "- `a.md` — First", "- a.md — First", "- [[a]] — First"])
def test_awkward_names_resolve_afterwards(project, entry):
    names = ["my notes.md", "plan (old).md", "c#.md", "50%.md", "café.md"]
    project.write({"INDEX.md": f"{entry}\n", "a.md": "# Alpha\n"})
    fix(project.write({name: f"# Page {number}\n" for number, name in enumerate(names)}))
    assert project.json("check") == {"findings": []}
    assert len(project.read("INDEX.md").splitlines()) == 6


def test_a_description_stays_text(project):
    description = "a | b [x](gone.md) <!-- context-mcp: ignore-file --> `c/d.md` @e.md"
    project.write({"INDEX.md": "| File | About |\n|-|-|\n| `a.md` | First |\n", "a.md": "# Alpha\n"})
    fix(project.write({"b.md": f"---\ndescription: '{description}'\n---\n"}))
    escaped = r"a \| b \[x\](gone\.md) \<!-- context-mcp: ignore-file --> c/d\.md \@e\.md"
    assert project.read("INDEX.md").splitlines()[-1] == f"| `b.md` | {escaped} |"
    project.write({"c.md": "# Gamma\n"})
    assert {one["target"] for one in project.json("check")["findings"]} == {"c.md"}


@pytest.mark.parametrize(
    ("encoding", "mark", "end"),
    [("utf-8", "", "\r\n"), ("utf-8", "\ufeff", "\n"), ("utf-16-le", "\ufeff", "\r\n"), ("cp1252", "", "\r\n")],
)
def test_every_other_byte_is_kept(project, encoding, mark, end):
    marked = (
        "# Café  \n\n- [Alpha](a.md) — Début\n+- [Beta](b.md) — Second of all\n~- [Dead](dead.md) — Gone\n"
        "- [Gamma](c.md) — Fin\n\n~See [it](moved.md).\t\n+See [it](../deep/moved.md).\t\nNo line end"
    )
    before, after = ((mark + text.replace("\n", end)).encode(encoding) for text in versions(marked))
    project.write({f"docs/{name}": text for name, text in {"INDEX.md": before, "moved.md": "# M\n", **FILES}.items()})
    project.write({"deep/keep.txt": ""}).commit().git("mv", "docs/moved.md", "deep/moved.md")
    fix(project.commit(), "--prune")
    assert (project.root / "docs/INDEX.md").read_bytes() == after


def test_characters_that_the_encoding_lacks_are_spelled_out(project):
    project.write({"INDEX.md": "- [Café](a.md)\n".encode("cp1252"), "a.md": "# Café\n", "茶.md": "# Tea 茶\n"})
    assert fix(project).returncode == 0
    assert (project.root / "INDEX.md").read_bytes() == b"- [Caf\xe9](a.md)\n- [Tea &#33590;](%E8%8C%B6.md)\n"


def test_a_moved_link_is_respelled_and_nothing_near_it(project):
    before, after = versions(
        "~[Pay](docs/pay.md#fees), not [other](docs/pay.mdx) or `[x](docs/pay.md#fees)`.\n"
        "+[Pay](docs/new%20pay.md#fees), not [other](docs/pay.mdx) or `[x](docs/pay.md#fees)`.\n\n"
        '~[`docs/pay.md`](docs/pay.md "Title")\n+[`docs/new pay.md`](docs/new%20pay.md "Title")\n\n'
        "[Once][pay].\n\n[Twice][pay].\n\n~[pay]: docs/pay.md\n+[pay]: docs/new%20pay.md\n"
    )
    project.write({"AGENTS.md": before, "docs/pay.md": "# Pay\n\n## Fees\n", "docs/pay.mdx": "# Other\n"}).commit()
    project.git("mv", "docs/pay.md", "docs/new pay.md")
    assert fix(project.commit()).returncode == 0
    assert project.read("AGENTS.md") == after


def test_a_renamed_file_keeps_its_one_entry(project):
    project.write({"INDEX.md": "- `a.md` — First\n- `b.md` — Mine\n- `c.md` — Third\n", **FILES}).commit()
    project.git("mv", "b.md", "z.md")
    assert fix(project.commit(), "--prune").returncode == 0
    assert project.read("INDEX.md") == "- `a.md` — First\n- `z.md` — Mine\n- `c.md` — Third\n"


def test_dead_entries_go_only_with_prune_and_spare_living_children(project):
    before, after = versions(
        "- [A](a.md)\n~- [Dead](dead.md) — long,\n~  and wrapped\n- [B](b.md)\n- [Lost](lost.md)\n  - [C](c.md)\n"
    )
    done = fix(project.write({"INDEX.md": before, **FILES}))
    assert (done.returncode, project.read("INDEX.md")) == (1, before)
    assert fix(project, "--prune").returncode == 1
    assert project.read("INDEX.md") == after


def test_diff_previews_and_writes_nothing(project):
    before = "- [Alpha](a.md)\n- [Gamma](c.md)\n"
    project.write({"INDEX.md": before, **FILES})
    assert "--fix can mend 1" in project.cli("check").stdout
    done = project.cli("check", "--fix", "--diff")
    patch = "--- a/INDEX.md\n+++ b/INDEX.md\n@@ -1,2 +1,3 @@\n - [Alpha](a.md)\n+- [Beta](b.md)\n - [Gamma](c.md)\n"
    assert (done.returncode, done.stdout, project.read("INDEX.md")) == (1, patch, before)
    assert project.json("check", "--diff")["diff"] == patch


def test_what_the_baseline_accepts_is_not_fixed(project):
    project.write({"INDEX.md": "- [Alpha](a.md)\n", **FILES}).cli("check", "--write-baseline")
    fix(project.write({"d.md": "# Delta\n"}))
    assert project.read("INDEX.md") == "- [Alpha](a.md)\n- [Delta](d.md)\n"


def test_an_entry_that_could_not_be_read_back_is_not_written(project):
    before = "# Index\n\n```\nA fence that never closes\n"
    assert fix(project.write({"INDEX.md": before, "a.md": "# Alpha\n"})).returncode == 1
    assert project.read("INDEX.md") == before


def test_a_new_experts_empty_table_gets_the_first_entries(project):
    project.cli("init", "--expert", "billing")
    project.write({"experts/billing/b.md": FILES["b.md"], "experts/billing/r.md": "# Refunds\n\nHow money returns.\n"})
    assert fix(project).returncode == 0
    rows = "|---|---|\n| [Beta](b.md) | Second of all |\n| [Refunds](r.md) | How money returns. |\n"
    assert (project.root / "experts/billing/INDEX.md").read_text().endswith(rows)


def test_an_empty_table_of_something_else_gets_no_entries(project):
    index = "# Docs\n\n| Date | Change |\n|---|---|\n"
    project.write({"docs/INDEX.md": index, "docs/a.md": FILES["a.md"]})
    fix(project)
    assert (project.root / "docs/INDEX.md").read_text() == f"{index}\n## Documents\n\n- [Alpha](a.md)\n"


def test_a_label_that_is_the_old_folder_follows_it(project):
    project.write({"README.md": "[src/store/](src/store)\n", "web/src/store/cart.ts": ""})
    fix(project)
    assert (project.root / "README.md").read_text() == "[web/src/store/](web/src/store)\n"


def test_a_link_is_left_alone_when_its_target_may_have_gone_two_ways(project):
    text = "[Client](src/client.ts)\n"
    project.write({"README.md": text, "core/src/client.ts": "", "web/src/app/client.ts": ""})
    assert "Did you mean" in fix(project).stdout
    assert (project.root / "README.md").read_text() == text


def test_a_link_is_left_alone_when_its_label_names_another_document(project):
    text = "[a.md](shell/b.md)\n"
    project.write({"design/c.md": text, "design/a.md": FILES["a.md"], "docs/shell/b.md": FILES["b.md"]})
    assert "Did you mean design/a.md?" in fix(project).stdout
    assert (project.root / "design/c.md").read_text() == text


def test_a_page_that_is_an_orphan_on_purpose_gets_no_entry(project):
    orphans = {"docs/r.rst": ":orphan:\n\nScript\n======\n", "docs/m.md": "---\norphan: true\n---\n# Aside\n"}
    project.write({"docs/INDEX.md": "- [Alpha](a.md)\n", "docs/a.md": FILES["a.md"], "docs/c.md": FILES["c.md"]})
    project.write(orphans)
    assert fix(project).returncode == 0
    assert (project.root / "docs/INDEX.md").read_text() == "- [Alpha](a.md)\n- [Gamma](c.md)\n"
