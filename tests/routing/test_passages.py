"""What `route` quotes of the sections that it finds."""

import random
import re
import subprocess
import sys

import pytest
from support import ids

from context_mcp import Repository

FILLER = {f"notes/{name}.md": f"# {name}\n\nThe {name} is serviced in spring.\n" for name in ("boat", "crane", "dock")}
WEATHER = "".join(f"Paragraph {n} speaks of weather and tides at length, and of nothing more.\n\n" for n in range(14))


def quoted(reply):
    return re.findall(r"^\d+: (.*)$", reply.text, re.M)


def route(project, files, task, **options):
    return project.write({**FILLER, **files}).api.route(task, **options)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("rows_above", [40, 900])
def test_a_table_row_comes_with_its_header(project, line_end, rows_above):
    rows = "".join(f"|item{n}|{n}.5|\n" for n in range(rows_above))
    text = f"# Fees\n\n|Method|Percent|\n|-|-|\n{rows}|zebra|9|\n"
    reply = route(project, {"a.md": text.replace("\n", line_end)}, "zebra")
    assert quoted(reply) == ["|Method|Percent|", "|zebra|9|"]
    assert reply.meta["sections"][0]["passages"] == [[3, 3], [rows_above + 5] * 2]
    assert reply.meta["sections"][0]["whole"] is False


def test_nested_code_comes_with_its_fence_its_items_and_their_introduction(project):
    items = "".join(f"  - thing{n} is one to have\n" for n in range(30))
    text = f"# Setup\n\n{WEATHER}Install these:\n\n- tools\n{items}  - kiln\n    ```sh\n    fire --cone 6\n    ```\n"
    expected = ["Install these:", "- tools", "  - kiln", "    ```sh", "    fire --cone 6", "    ```"]
    assert quoted(route(project, {"a.md": text}, "--cone")) == expected


def test_a_literal_block_of_restructured_text_keeps_its_indentation(project):
    text = f"Setup\n=====\n\n{WEATHER}Run it so::\n\n    fire --cone 6\n      slowly\n\n{WEATHER}"
    assert quoted(route(project, {"a.rst": text}, "fire cone")) == ["Run it so::", "    fire --cone 6", "      slowly"]


@pytest.mark.parametrize(
    "line",
    [
        "<Note>Feldspar melts early.</Note>",
        ":warning: Feldspar melts early, so keep it away from the lower shelves.",
        "<!-- checked --> Feldspar melts early.",
        "import feldspar from the quarry in spring.",
        "<!-- Feldspar melts early. -->",
        "![Feldspar as it melts](melting.png)",
    ],
)
def test_the_line_that_a_section_was_found_for_is_quoted_even_if_it_looks_like_markup(project, line):
    assert line in quoted(route(project, {"a.mdx": f"# Minerals\n\n{WEATHER}{line}\n"}, "feldspar"))


def test_an_introduction_is_not_quoted_without_what_it_introduces(project):
    steps = "".join(f"- Step {n} takes an hour or so, in fair weather.\n" for n in range(30))
    lines = quoted(route(project, {"a.md": f"# Notes\n\n{WEATHER}To fire the kiln:\n\n{steps}"}, "fire the kiln"))
    assert lines[lines.index("To fire the kiln:") :][:2] == [
        "To fire the kiln:",
        "- Step 0 takes an hour or so, in fair weather.",
    ]


@pytest.mark.parametrize("budget", [100, 600])
@pytest.mark.parametrize(
    ("padding", "answer", "task"),
    [("word ", "the needle is here ", "needle"), ("今天没有下雨。", "部分退款保留手续费。", "手续费")],
)
def test_a_very_long_line_is_quoted_where_it_matches(project, budget, padding, answer, task):
    reply = route(project, {"a.md": f"# Long\n\n{padding * 280}{answer}{padding * 280}\n"}, task, budget=budget)
    assert task in quoted(reply)[0]
    assert "…" in quoted(reply)[0]
    assert reply.meta["tokens"] <= budget


def test_the_best_section_has_text_though_its_body_is_only_markup(project):
    files = {"a.md": "# Kiln\n\n![kiln](kiln.png)\n", "b.md": "# Other\n\nThe kiln is hot, and the day is long.\n"}
    best = route(project, files, "kiln").meta["sections"][0]
    assert (best["id"], best["passages"]) == ("a.md#kiln", [[3, 3]])


def test_a_heading_with_no_body_gives_way_to_its_subsections(project):
    reply = route(project, {"a.md": "# Pots\n\n## Kiln firing\n\n### Low\n\nCone six.\n"}, "kiln firing")
    assert reply.text.startswith("1. a.md#low (6) whole - in Kiln firing\n7: Cone six.\n")


def test_it_stops_when_one_passage_plainly_answers_and_a_large_budget_buys_more(project):
    files = {"a.md": f"# Notes\n\n{WEATHER}Feldspar melts early.\n\n{WEATHER}"}
    assert quoted(route(project, files, "feldspar melts")) == ["Feldspar melts early."]
    assert project.api.route("feldspar melts", budget=3000).meta["sections"][0]["whole"] is True


def test_the_cost_shown_is_that_of_the_page_with_its_subsections(project):
    reply = route(project, {"a.md": f"# Kiln\n\nPrime the burner.\n\n## More\n\n{WEATHER}"}, "prime the burner")
    shown = int(re.search(r"a\.md#kiln \((\d+)\) whole, without subsections", reply.text)[1])
    assert 0 <= project.api.page("a.md#kiln").meta["tokens"] - shown < 50 < shown


def test_only_a_section_shown_whole_counts_as_already_sent(project):
    project.write({**FILLER, "a.md": f"# Long\n\n{WEATHER}Feldspar melts.\n", "b.md": "# Short\n\nQuartz is hard.\n"})
    api = Repository(project.root, conversation="chat")
    for task in ("feldspar", "quartz"):
        api.route(task)
    assert "Feldspar melts." in api.route("feldspar").text
    assert "Paragraph 5" in api.page("a.md#long").text
    again = api.route("quartz")
    assert "already sent" in again.text
    assert quoted(again) == []


@pytest.mark.anyio
async def test_the_context_prompt_and_a_brief_hold_passages(project):
    project.write({**FILLER, "a.md": "# Minerals\n\nFeldspar melts early.\n"})
    async with project.client() as client:
        prompt = await client.get_prompt("context", {"task": "feldspar melts"})
    assert "3: Feldspar melts early." in prompt.messages[0].content.text
    assert "3: Feldspar melts early." in project.cli("brief", "feldspar melts").stdout


def test_each_part_of_a_task_gets_text(project):
    kiln = "".join(f"## Kiln firing cone {n}\n\nFire the kiln to cone {n}, for {n * 3} hours.\n\n" for n in range(8))
    files = {"kiln.md": f"# Kiln\n\n{kiln}", "pay.md": "# Invoices\n\nSend them on Fridays.\n"}
    reply = route(project, files, "fire the kiln to the right cone, and then invoices")
    assert {id.partition("#")[0] for id in ids(reply)[:2]} == {"kiln.md", "pay.md"}
    assert "Send them on Fridays." in quoted(reply)


def test_small_siblings_leave_a_place_for_a_second_file(project):
    kiln = "".join(f"## Glaze {n}\n\nThe glaze needs coat{n}.\n\n" for n in range(9))
    reply = route(project, {"glaze.md": f"# Glaze\n\n{kiln}", "b.md": "# Safety\n\nGlaze dust is toxic.\n"}, "glaze")
    assert "b.md#safety" in ids(reply)[:5]


def random_document(chance):
    def words(most):
        return " ".join(
            chance.choices(["kiln", "glaze", "clay", "é", "退款", "tide", "x1."], k=chance.randint(1, most))
        )

    def lines(pattern, most):
        return "\n".join(pattern.format(words(most)) for _ in range(chance.randint(1, 25)))

    blocks = [
        lambda: f"## {words(3)}",
        lambda: words(300),
        lambda: lines("{}", 12),
        lambda: f"{words(5)}:\n" + lines("- {0}\n  - {0}", 8),
        lambda: "|a|b|\n|-|-|\n" + lines("|{}|1|", 6),
        lambda: "```sh\n" + lines("  {}", 6) + "\n```",
        lambda: f"<!-- {words(5)} -->",
        lambda: lines("> {}", 9),
    ]
    return "# Kiln\n\n" + "\n\n".join(chance.choice(blocks)() for _ in range(chance.randint(1, 14))) + "\n"


def check_against_files(reply, files):
    """Each numbered line must be its file's, and `meta` must name the same lines."""
    parts = re.split(r"^\d+\. \S+ \(.*\n", reply.text, flags=re.M)[1:]
    for part, section in zip(parts, reply.meta["sections"], strict=True):
        source = ["", *files[section["path"]].splitlines()]
        shown = {int(number): line for number, line in re.findall(r"^(\d+): (.*)$", part, re.M)}
        for number, line in shown.items():
            assert re.fullmatch(".*".join(map(re.escape, line.split("…"))), source[number])
        stated = {n for first, last in section["passages"] for n in range(first, last + 1) if source[n].strip()}
        assert set(shown) == stated
        if section["whole"]:
            first, last = section["lines"]
            assert all(shown.get(n) == source[n] for n in range(first + 1, last + 1) if source[n].strip())


@pytest.mark.parametrize("seed", range(12))
def test_any_document_and_budget_give_a_verbatim_reply_within_budget(project, seed):
    chance = random.Random(seed)
    files = {f"{name}.md": random_document(chance).replace("\n", chance.choice(["\n", "\r\n"])) for name in "abc"}
    project.write(files)
    task = chance.choice(["kiln", "kiln glaze", "clay tide 退款"])
    most = 0
    for budget in (100, chance.randint(101, 300), 600, chance.randint(601, 1500), 4000):
        reply = project.api.route(task, budget=budget)
        assert reply.meta["tokens"] <= budget
        assert reply.meta["sections"][0]["passages"]
        check_against_files(reply, files)
        assert reply.meta["tokens"] >= 0.85 * most
        most = max(most, reply.meta["tokens"])


def test_the_prompt_hook_does_not_load_the_code_that_quotes():
    imports = "import sys, context_mcp.core.lookup, context_mcp.core.delivery.section_summary; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", imports], capture_output=True, text=True, check=True).stdout.split()
    names = {name.rpartition(".")[2] for name in loaded}
    assert "answer" in names
    assert names.isdisjoint({"passages", "passage_ranking", "quotations", "secret_rules"})


def test_a_term_in_bold_comes_with_its_definition(project):
    filler = "\n\n".join(
        f"Paragraph {number} is about the weather, and goes on at some length." for number in range(40)
    )
    project.write({"a.md": f"# Strategies\n\n{filler}\n\n**Huddle**\n\nAll bundles share one node.\n\n{filler}\n"})
    assert "All bundles share one node." in project.api.route("huddle").text


def test_a_paragraph_that_several_sections_repeat_is_quoted_once(project):
    def section(name):
        details = "\n\n".join(f"Detail {number} of {name} concerns {name}{number} alone." for number in range(30))
        return f"## {name}\n\nThis type cannot be printed.\n\n{details}\n\n"

    project.write({"a.md": "# Reference\n\n" + "".join(map(section, ("alpha", "beta", "gamma")))})
    assert project.api.route("which type cannot be printed").text.count("This type cannot be printed.") == 1


def test_a_row_is_not_cut_for_the_spaces_that_align_its_columns(project):
    def row(name, meaning):
        return f"| {name:40} | {meaning:600} | none |"

    wanted = row("zebra", "How long to wait. It is in seconds.")
    rows = [row("Name", "Meaning"), "|-|-|-|", *(row(f"item{n}", "Another.") for n in range(12)), wanted]
    assert quoted(route(project, {"a.md": "# Settings\n\n" + "\n".join(rows) + "\n"}, "zebra"))[-1] == wanted


def test_one_plain_folder_is_not_announced_as_an_expert(project):
    reply = route(project, {"docs/kiln.md": "# Kiln\n\nFire it slowly.\n"}, "fire the kiln")
    assert reply.text.startswith("1. docs/kiln.md#kiln")
    assert [expert["name"] for expert in reply.meta["experts"]] == ["docs"]
