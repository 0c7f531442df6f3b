"""`missing`, `unlisted` and `unreachable`, as `check` reports them."""

import os

import pytest


def found(project, kind, *flags):
    findings = project.json("check", *flags)["findings"]
    return [one for one in findings if one["kind"] == kind]


def brief(findings):
    return [(one["severity"], one["path"], one["line"], one["target"]) for one in findings]


def test_the_example_tree_is_clean(harbour):
    assert harbour.json("check", "--notes")["findings"] == []


def test_every_way_of_naming_a_file_that_is_not_there_is_found(project):
    lines = [
        "[a](docs/a.md)",
        "@docs/b.md",
        "- Ship → `docs/c.md`",
        "[d](mdc:src/d.ts)",
        "![e](img/e.png)",
        "",
        "| When | Read |",
        "|-|-|",
        '| "pay" | docs/f.md |',
    ]
    project.write({"AGENTS.md": "\n".join(lines) + "\n"})
    assert [(one["severity"], one["line"], one["target"]) for one in found(project, "missing")] == [
        ("error", 1, "docs/a.md"),
        ("error", 2, "docs/b.md"),
        ("error", 3, "docs/c.md"),
        ("error", 4, "src/d.ts"),
        ("warning", 5, "img/e.png"),
        ("error", 9, "docs/f.md"),
    ]


def test_what_only_looks_like_a_path_is_left_alone(project):
    spans = """@acme/ui sdk/client github.com/acme/lib acme/setup@v2 fix/login docs/new-guide /deploy try/catch N/A
        req.env console.log acme.dev .toml .spec.ts <area>/<slug> step_##.md log/YYYY/MM/
        plan-[name].txt your-tool.js .env dist/ ~/notes/a.md /etc/app.conf"""
    prose = """Name it like `rfc-new-cache.md`. Use @decorator() and ask @reviewer. Write [[Some Note]] to link.
Create `docs/plan.md` first. See [it](node_modules/x/README.md), [out](../other/a.md), [gen](site/api.md) and [x](url).
TODO: [later](docs/later.md)

```md
[sample](nowhere.md)
```
"""
    text = "".join(f"- `{span}` is a thing\n" for span in spans.split()) + f"\n{prose}"
    project.write({"AGENTS.md": text, "docs/a.md": "# A\n", ".gitignore": "site/\n"})
    project.write({"CHANGELOG.md": "[old](gone.md)\n", "tests/fixtures/a.md": "[x](gone.md)\n"})
    assert found(project, "missing") == []


def test_an_entry_is_judged_by_its_neighbours(project):
    listing = "- `a.md` — A\n- `b.md` — B\n- `c.md` — C\n\n\n\nOutputs:\n\n- `x.md` — X\n- `y.md` — Y\n"
    project.write({"docs/README.md": listing, "docs/a.md": "# A\n", "docs/b.md": "# B\n"})
    assert brief(found(project, "missing")) == [("error", "docs/README.md", 3, "docs/c.md")]


def test_anchors_follow_github(project):
    links = "[1](b.md#load_step) [2](b.md#load_step-1)\n[3](b.md#load_step-2)\n"
    links += "[4](b.md#own) [5](b.md#L4) [6](#a)\n[7](#b)\n"
    project.write({"a.md": f"# A\n{links}", "b.md": '## Load_step\n\n## Load_step\n\n<a id="own"></a>\n'})
    assert brief(found(project, "missing")) == [("error", "a.md", 3, "b.md"), ("error", "a.md", 5, "a.md")]


def test_a_moved_file_is_suggested_from_history_or_by_name(project):
    text = "# Plan\n\n" + "Each step is written down here.\n" * 5
    links = "[p](PLAN_x.md)\n[q](../guide.md)\n[r](Guide.md)\n"
    project.write({"docs/deep/README.md": links, "docs/deep/PLAN_x.md": text, "guide.md": "# Guide\n"}).commit()
    project.git("mv", "docs/deep/PLAN_x.md", "docs/deep/finished.md")
    project.commit()
    fixes = [one["fix"] for one in found(project, "missing")]
    assert fixes[0] == "Change it to finished.md: git shows that it was renamed."
    assert fixes[1] == "Change it to ../../guide.md: the same name is there."
    assert fixes[2] == "Change it to ../../guide.md: the letter case differs."


def test_a_mention_of_a_file_that_git_saw_deleted_is_drift(project):
    project.write({"AGENTS.md": "Read `src/old.py` and `src/other.py`.\n", "src/old.py": "x", "src/a.py": ""}).commit()
    os.unlink(project.root / "src/old.py")
    project.commit()
    assert brief(found(project, "missing")) == [("warning", "AGENTS.md", 1, "src/old.py")]


def test_a_strict_index_must_list_every_file(harbour):
    harbour.write({"experts/billing/dunning.md": "# Dunning\n", "experts/billing/limits.yaml": "a: 1\n"})
    assert [(one["severity"], one["path"], one["target"]) for one in found(harbour, "unlisted")] == [
        ("error", "experts/billing/INDEX.md", "experts/billing/dunning.md"),
        ("error", "experts/billing/INDEX.md", "experts/billing/limits.yaml"),
    ]


@pytest.mark.parametrize(("listed", "omitted"), [("abc", ["docs/d.md"]), ("a", [])])
@pytest.mark.parametrize("index", ["README.md", "index.md", "AGENTS.md"])
def test_another_index_must_only_where_it_lists_most(project, index, listed, omitted):
    project.write({f"docs/{name}.md": f"# {name}\n" for name in ("a", "b", "c", "d", "a.fr", "_partial", "LICENSE")})
    project.write({f"docs/{index}": "".join(f"- [{name}]({name}.md): about {name}\n" for name in listed)})
    assert [one["target"] for one in found(project, "unlisted")] == omitted


def test_an_expert_that_the_routing_table_forgot_is_one_finding_of_each_kind(harbour):
    harbour.write(
        {"experts/legal/EXPERT.md": "# Legal\n\n- [Terms](terms.md)\n", "experts/legal/terms.md": "# Terms\n"}
    )
    findings = harbour.json("check")["findings"]
    assert sorted((one["kind"], one["severity"], one["path"], one["target"]) for one in findings) == [
        ("unlisted", "warning", "AGENTS.md", "experts/legal/EXPERT.md"),
        ("unreachable", "warning", "AGENTS.md", "experts/legal/EXPERT.md"),
    ]
    assert "2 of 39 documents (5%) are unreachable" in findings[0]["message"] + findings[1]["message"]


def test_unreachable_documents_elsewhere_are_one_note(project):
    project.write({"AGENTS.md": "[a](a.md)\n", "a.md": "[b](b.md)\n", "b.md": "b", "x/c.md": "c", "x/d.md": "d"})
    assert found(project, "unreachable") == []
    (note,) = found(project, "unreachable", "--notes")
    assert (note["severity"], note["target"]) == ("note", "x/c.md")
    assert note["message"].startswith("2 of 5 documents (40%) are unreachable")


def test_what_clients_and_sites_load_by_themselves_is_reached(project):
    loaded = ("pkg/AGENTS.md", ".claude/skills/a/SKILL.md", ".cursor/rules/a.mdc", ".claude/commands/go.md")
    project.write({path: f"# {path}\n" for path in (*loaded, "README.md", "docs/in nav.md", "docs/stray.md")})
    project.write({"mkdocs.yml": "nav:\n  - Start: in nav.md\n"})
    (note,) = found(project, "unreachable", "--notes")
    assert note["target"] == "docs/stray.md"
    assert note["message"].startswith("1 of 7")
