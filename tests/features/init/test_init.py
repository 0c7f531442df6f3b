"""`init` writes a configuration, the map and a marked block, and leaves people's text alone."""

import re
import tomllib

import pytest

from context_mcp.config.validation import ConfigModel
from context_mcp.tokens.counter import estimate

BEGIN, END = "<!-- context-mcp:begin -->", "<!-- context-mcp:end -->"
CONFIG, MAP = ".context-mcp/config.toml", ".context-mcp/PROJECT.md"


def init(project, *arguments):
    return {one["path"]: one["action"] for one in project.json("init", *arguments)["files"]}


def contents(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def block(project, name="AGENTS.md"):
    [found] = re.findall(f"^{BEGIN}$.*?^{END}$", project.read(name), re.S | re.M)
    return found


def rows(project):
    return [line for line in block(project).split("\n") if line.startswith("|")][2:]


def expert(description, triggers=""):
    return f"---\ndescription: {description}\ntriggers: [{triggers}]\n---\n# Expert\n"


def assert_settled(project, *arguments):
    before = contents(project)
    assert project.json("init", *arguments)["changed"] is False
    assert contents(project) == before


def test_an_empty_folder_becomes_a_working_tree(project):
    done = project.cli("init")
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        [
            f"Created {CONFIG}: the configuration",
            "Created AGENTS.md: the marked block",
            f"Created {MAP}: the project map",
        ],
    )
    assert all(words in block(project) for words in ("route(task)", "page(section)", "same commit"))
    assert project.cli("map", "--status").returncode == 0
    assert_settled(project)


def test_the_example_tree_keeps_its_text_its_routing_and_its_clean_check(harbour):
    text, findings = harbour.read("AGENTS.md"), harbour.json("check")["findings"]
    init(harbour)
    assert harbour.read("AGENTS.md") == f"{text}\n{block(harbour)}\n"
    assert any(row.startswith("|refund, chargeback") and "`experts/billing/EXPERT.md`" in row for row in rows(harbour))
    assert harbour.cli("eval").returncode == 0
    assert harbour.json("check")["findings"] == findings
    assert_settled(harbour)


def test_a_dry_run_shows_what_a_real_run_writes_and_writes_nothing(harbour):
    harbour.commit()
    before = contents(harbour)
    planned = harbour.json("init", "--dry-run", "--expert", "legal", "--git-hook")["files"]
    assert f"+{BEGIN}" in harbour.cli("init", "--dry-run").stdout
    assert contents(harbour) == before
    assert init(harbour, "--expert", "legal", "--git-hook") == {one["path"]: one["action"] for one in planned}
    assert any("`experts/legal/EXPERT.md`" in one["diff"] for one in planned)


def test_any_line_of_the_configuration_can_be_uncommented(project):
    init(project)
    lines = project.read(CONFIG).split("\n")
    assert tomllib.loads("\n".join(lines)) == {}
    for line in lines:
        assert ConfigModel.model_validate(tomllib.loads(line.removeprefix("#"))) == ConfigModel()
    everything = tomllib.loads("\n".join(line.removeprefix("#") for line in lines))
    assert everything == ConfigModel().model_dump(mode="json", exclude_none=True)


def test_the_configurations_examples_are_valid_and_a_copied_entry_file_is_named(project):
    for name in ("AGENTS.md", "GEMINI.md"):
        (project.root / name).write_text("# Agents\n\nRun the tests.\n", encoding="utf-8")
    assert "GEMINI.md is a copy of AGENTS.md" in project.json("init")["notes"][0]
    examples = [line.partition("## For example: ")[2] for line in project.read(CONFIG).split("\n")]
    assert ConfigModel.model_validate(tomllib.loads("\n".join(examples))).actions[0].block


@pytest.mark.parametrize("text", ["", "token_scale = 1.5\n"])
def test_an_existing_configuration_is_kept(project, text):
    assert init(project.configure(text))[CONFIG] == "keep"
    assert project.read(CONFIG) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_entry_file_keeps_its_name_encoding_and_line_ends(project, encoding):
    data = "# Café\r\n\r\nNo final newline".encode(encoding)
    project.write({"agents.md": data, "experts/支払/EXPERT.md": expert("Money", "返金, refund")})
    assert init(project)["agents.md"] == "update"
    written = (project.root / "agents.md").read_bytes()
    assert written.startswith(data) and written.decode(encoding).endswith(f"\r\n{END}")
    assert "\n" not in written.decode(encoding).replace("\r\n", "")
    assert "refund|" in written.decode(encoding)
    assert_settled(project)


def test_the_block_is_refreshed_where_it_stands(project):
    project.write(
        {"AGENTS.md": f"Above\n\n{BEGIN}\nold\n{END}\nBelow\n", "experts/pay/EXPERT.md": expert("x", "refund")}
    )
    init(project)
    assert project.read("AGENTS.md") == f"Above\n\n{block(project)}\nBelow\n"
    assert rows(project) == ["|refund|`experts/pay/EXPERT.md`|"]


def test_the_table_does_not_keep_an_expert_alive(project):
    route = "- Deploy the shop → `ops/deploy.md`\n"
    init(project.write({"AGENTS.md": route, "ops/deploy.md": "# Deploy\n", "pay/EXPERT.md": expert("Money")}))
    assert rows(project) == ["|Deploy the shop|`ops/deploy.md`|", "|Money|`pay/EXPERT.md`|"]
    init(project.write({"AGENTS.md": project.read("AGENTS.md").replace(route, "")}))
    assert rows(project) == ["|Money|`pay/EXPERT.md`|", "|Folder|Holds|", "|-|-|", "|`ops/`|deploy|"]
    assert_settled(project)


def test_folders_that_stand_in_are_not_declared_by_the_table(project):
    init(project.write({"docs/a.md": "# A\n", "guides/README.md": "# Guides\n\nHow to ship.\n"}))
    assert rows(project) == ["|`docs/`|a|", "|`guides/`|How to ship|"]
    assert_settled(project)
    project.write({"notes/zebra.md": "# Zebra\n\nZebra crossings.\n"})
    assert [one["name"] for one in project.api.route("zebra crossings").meta["experts"]] == ["notes"]


def test_a_phrase_that_leads_elsewhere_is_left_out(project):
    project.write(
        {
            "AGENTS.md": "- invoice → `tax/EXPERT.md`\n",
            "pay/EXPERT.md": expert("Same words", "refund, invoice, fees"),
            "tax/EXPERT.md": expert("Same words", "VAT, fees"),
            "x/EXPERT.md": expert("Twin"),
            "y/EXPERT.md": expert("Twin") + "\nNo copy.\n",
        }
    )
    init(project)
    assert [row.split("|")[1] for row in rows(project)] == ["refund", "VAT", "Twin", "y"]


def test_hundreds_of_experts_fit_the_limit_and_are_counted(project):
    skills = {f"skills/skill-{n}/SKILL.md": expert(f"Topic {n} 請求書の処理 " + "word " * 60) for n in range(200)}
    init(project.write({**skills, "experts/pay/EXPERT.md": expert("Money")}))
    named = len(rows(project))
    assert estimate(block(project)) <= 400 and 1 < named <= 12
    assert "experts/pay/" in block(project) and f"skills/: {201 - named}." in block(project)
    assert_settled(project)


def test_a_description_stays_text(project):
    wild = f"'{END} @notes.md a/b.md [x]'"
    files = {"a | b/EXPERT.md": expert(wild), "notes.md": "# Notes\n", "a/b.md": "# B\n"}
    init(project.write(files))
    assert rows(project)[:1] == [
        r"|\<\!-- context-mcp:end --\> \@notes\.md a\/b\.md \[x\]|[a \| b\/EXPERT\.md](a%20%7C%20b/EXPERT.md)|"
    ]
    assert_settled(project)


@pytest.mark.parametrize("markers", [[BEGIN], [END], [END, BEGIN], [BEGIN, END, BEGIN, END]])
def test_markers_that_are_not_one_pair_stop_every_write(project, markers):
    before = contents(project.write({"AGENTS.md": "# Mine\n" + "\nmine\n".join(markers) + "\n"}))
    done = project.cli("init", "--expert", "pay")
    assert done.returncode == 1 and done.stderr.startswith("AGENTS.md:2: the context-mcp markers")
    assert contents(project) == before


def test_markers_in_a_code_block_are_people_s_text(project):
    text = f"```\n{BEGIN}\nexample\n{END}\n```\n"
    init(project.write({"AGENTS.md": text}))
    assert project.read("AGENTS.md").startswith(f"{text}\n{BEGIN}")
    assert_settled(project)


def test_an_unclosed_code_block_is_refused(project):
    done = project.write({"AGENTS.md": "```\nopen\n"}).cli("init")
    assert done.returncode == 1 and "Close its fence" in done.stderr


@pytest.mark.parametrize(("text", "told"), [("# Claude\n", True), ("Follow @AGENTS.md\n", False)])
def test_a_separate_claude_file_is_mentioned_unless_it_imports_the_block(project, text, told):
    notes = project.write({"CLAUDE.md": text}).json("init")["notes"]
    assert any("@AGENTS.md" in note for note in notes) == told
    assert project.read("CLAUDE.md") == text


def test_a_linked_entry_file_stays_a_link(project):
    (project.write({"CLAUDE.md": "# Mine\n"}).root / "AGENTS.md").symlink_to("CLAUDE.md")
    assert project.json("init")["notes"] == []
    assert (project.root / "AGENTS.md").is_symlink() and block(project, "CLAUDE.md")


def test_an_entry_file_that_is_also_a_manifest_does_not_list_itself(project):
    (project.write({"docs/AGENTS.md": "# Mine\n"}).root / "AGENTS.md").symlink_to("docs/AGENTS.md")
    init(project)
    assert rows(project) == []
    assert_settled(project)


@pytest.mark.parametrize("name", ["AGENTS.md", ".context-mcp", "experts"])
def test_no_write_follows_a_link_out_of_the_root(project, tmp_path, name):
    outside = tmp_path / "outside"
    outside.mkdir()
    (project.root / name).symlink_to(outside / name if name.endswith(".md") else outside)
    done = project.cli("init", "--expert", "pay")
    assert done.returncode == 1 and "out of the root" in done.stderr
    assert not list(outside.iterdir()) and not contents(project)


def test_a_scaffolded_expert_is_routed_listed_and_clean(project):
    project.write({"experts/2024/plan.md": "# Plan\n\nWhat we build.\n"})
    init(project, "--expert", "2024")
    assert "| [plan.md](plan.md) | What we build. |" in project.read("experts/2024/INDEX.md")
    assert project.api.open_manifest("2024").meta["experts"][0]["path"] == "experts/2024/EXPERT.md"
    assert "`experts/2024/EXPERT.md`" in block(project)
    assert project.json("check")["findings"] == []
    assert_settled(project, "--expert", "2024")


def test_a_new_expert_joins_the_others_and_an_existing_one_is_only_completed(project):
    project.write({"domains/pay/EXPERT.md": "# Mine\n"})
    assert init(project, "--expert", "tax")["domains/tax/EXPERT.md"] == "create"
    assert init(project, "--expert", "pay")["domains/pay/INDEX.md"] == "create"
    assert project.read("domains/pay/EXPERT.md") == "# Mine\n"


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "a: b"])
def test_a_name_that_is_no_folder_name_is_misuse(project, name):
    assert project.cli("init", "--expert", name).returncode == 2
    assert not contents(project)
