"""What `route` puts first, and why."""

import pytest
from support import experts, ids

FILLER = {f"notes/{name}.md": f"# {name}\n\nThe {name} is serviced in spring.\n" for name in ("boat", "crane", "dock")}


def skill(name, front, body="Follow the steps."):
    return {f"skills/{name}/SKILL.md": f"---\nname: {name}\n{front}\n---\n# {name}\n\n{body}\n"}


def test_names_the_expert_the_section_and_the_passage(harbour):
    reply = harbour.api.route("Do we get the card fee back on a partial refund?")
    assert experts(reply)[0] == "billing"
    assert ids(reply)[0] == "experts/billing/refunds.md#partial-refunds"
    assert ": A partial refund keeps the original card fee." in reply.text
    assert reply.meta["confident"] is True


def test_lines_and_tokens_cover_a_sections_own_text(project):
    project.write({"a.md": "# Pumps\n\nPrime the impeller.\n\n## Seals\n\nGrease them.\n"})
    (found,) = project.api.route("prime the impeller").meta["sections"]
    assert found == {
        "id": "a.md#pumps",
        "path": "a.md",
        "lines": [1, 4],
        "tokens": 8,
        "passages": [[3, 3]],
        "whole": True,
    }


@pytest.mark.parametrize(
    "row",
    [
        '| When | Read |\n|-|-|\n| "wrap up", "tie off" | `skills/finish/SKILL.md` |',
        "- Wrap up → `skills/finish/SKILL.md`",
        "- [Finish](skills/finish/SKILL.md): wrap up",
    ],
)
def test_a_routing_row_beats_better_matching_text_and_the_reply_says_which(project, row):
    project.write({"AGENTS.md": f"# Routes\n\n{row}\n", **skill("finish", "description: Ends a job."), **FILLER})
    project.write(
        skill("parcel", "description: Packs goods.", "Wrap the order in paper. Wrap it twice, up to the top.")
    )
    reply = project.api.route("wrap up the order")
    assert experts(reply)[0] == "finish"
    assert 'route "wrap up" in agents.md' in reply.text.lower()


def test_a_trigger_of_small_words_is_obeyed(project):
    project.write({**skill("people", "triggers: [who is]"), **skill("boats", "description: Boats."), **FILLER})
    assert experts(project.api.route("who is Zebulon")) == ["people"]


def test_what_a_description_disclaims_does_not_attract(project):
    project.write(skill("paint", "description: Paints hulls. Do not use for anchors or anchor chains."))
    project.write({**skill("tackle", "description: Looks after anchors."), **FILLER})
    assert experts(project.api.route("inspect the anchors")) == ["tackle"]


def test_a_skill_inside_a_skill_comes_after_the_outer_one(project):
    project.write(
        {**skill("engine", "description: Engines."), **skill("engine/fuel", "description: Bleeds injectors.")}
    )
    assert experts(project.api.route("bleed the injectors")) == ["engine", "engine/fuel"]


def test_an_expert_with_no_part_in_the_answer_is_not_named(project):
    project.write({f"log/{n}.md": f"# Tide notes\n\nTide notes for week {n}.\n" for n in range(5)})
    project.write(skill("search", "description: Searches notes."))
    assert experts(project.api.route("tide notes")) == []


def test_a_phrase_beats_the_same_words_apart(project):
    gap = "deck hatch rope sail mast keel"
    project.write({"a.md": f"# One\n\nbilge {gap} pump\n", "b.md": f"# Two\n\nbilge pump {gap}\n", **FILLER})
    assert ids(project.api.route("bilge pump"))[0] == "b.md#two"


def test_a_long_section_is_found_and_quoted_by_its_best_passage(project):
    padding = "".join(f"Item {n} is stowed in locker {n}.\n\n" for n in range(60))
    project.write({"long.md": f"# Stores\n\n{padding}Flares expire after three years.\n\n{padding}", **FILLER})
    project.write({"short.md": "# Guns\n\nFlares are red.\n"})
    reply = project.api.route("when do flares expire")
    assert ids(reply)[0] == "long.md#stores"
    assert "123: Flares expire after three years." in reply.text


def test_of_two_long_sections_the_one_with_the_words_in_one_passage_comes_first(project):
    padding = "".join(f"Item {n} is stowed in locker {n}.\n\n" for n in range(60))
    between = "are kept dry, sealed, upright, labelled, counted, and"  # Too far for the words to be neighbours.
    apart = f"# Stores\n\nFlares {between} red.\n\n{padding}Visas expire.\n"
    together = f"# Stores\n\nFlares {between} expire.\n\n{padding.replace('Item', 'Crate')}Visas are red.\n"
    project.write({"a.md": apart, "b.md": together, **FILLER})
    assert ids(project.api.route("when do flares expire"))[0] == "b.md#stores"


def test_a_section_is_found_by_the_text_of_links_to_it(project):
    project.write({"a.md": "# A\n\nSee [winterising](b.md#november).\n", **FILLER})
    project.write({"b.md": "# B\n\nIntro.\n\n## November\n\nDrain it.\n"})
    assert "b.md#november" in ids(project.api.route("winterising"))


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("Call `getUserById` first.", "get user by id"),
        ("Call `get_user_by_id` first.", "getUserById"),
        ("Use the drip-feed with --dry-run.", "fix the drip-feed --dry-run flag"),
        ("Calibrate the barometer.", "calibrate the baromter"),
        ("Le café ferme tôt.", "cafe"),
        ("The resume is filed.", "résumé"),
        ("灯台の電球は毎月交換する", "電球"),
        ("水泵需要每月检查一次。", "怎么检查水泵"),
        ("Якоря проверяют каждую весну.", "проверка якорей"),
        ("Die Leitungen werden in der Werft mit dem Gerät geprüft und sind dann für ein Jahr frei.", "Leitung"),
        ("Each worktree has its own index.", "work tree"),
        ("Written in C++ and C#.", "c++"),
    ],
)
def test_words_are_found_however_they_are_written(project, text, task):
    project.write({"target.md": f"# Here\n\n{text}\n", **FILLER})
    assert ids(project.api.route(task))[0] == "target.md#here"


@pytest.mark.parametrize(
    "task", ["owner's key", "a:b", "(", "*", "NOT", '"open', "", "  ", "\0", "\ud800", "a AND -b^2"]
)
def test_a_task_is_never_query_syntax(harbour, task):
    reply = harbour.api.route(task)
    assert reply.error is None
    assert reply.meta["sections"] or "No confident match" in reply.text


def test_the_subject_of_a_rambling_task_is_found(harbour):
    chatter = "So I was looking at this again earlier today and I am really not sure what we want to do about it. " * 5
    reply = harbour.api.route(f"{chatter} A cardholder's bank raised a chargeback and wants evidence. {chatter}")
    assert ids(reply)[0].startswith("experts/billing/chargebacks.md")


def test_an_overlong_task_is_refused_with_the_limit(harbour):
    assert "65,536 bytes" in str(harbour.api.route("refund " * 10_000).error)


@pytest.mark.parametrize(
    ("path", "opening", "asking"),
    [
        ("archive/a.md", "", "archived"),
        ("CHANGELOG.md", "", "changelog"),
        ("fixtures/a.md", "", "fixture"),
        ("a.md", "<!-- Generated from b. Do not edit. -->\n", "generated"),
        ("a.md", "---\nstatus: superseded by 9\n---\n", "superseded"),
        ("a.md", "- [ ] Accepted\n- [x] Superseded\n\n", "superseded"),
    ],
)
def test_the_past_ranks_below_the_present_unless_asked_for(project, path, opening, asking):
    project.write({path: f"{opening}# Mooring fees\n\nMooring fees are monthly.\n", **FILLER})
    project.write({"z.md": "# Mooring fees\n\nBerths pay mooring fees by the week, at the harbour office.\n"})
    plain = project.api.route("monthly mooring fees")
    assert ids(plain)[0] == "z.md#mooring-fees"
    assert f"[{asking}]" in plain.text
    assert ids(project.api.route(f"{asking} monthly mooring fees"))[0] == f"{path}#mooring-fees"


def test_an_unticked_status_or_an_empty_successor_does_not_demote(project):
    project.write(
        {"a.md": "---\nsuperseded_by: null\n---\n# Fees\n\n- [x] Accepted\n- [ ] Superseded\n\nFees are monthly.\n"}
    )
    assert "[superseded]" not in project.api.route("monthly fees").text


def test_near_duplicates_are_shown_once(project):
    body = " ".join(f"step{n}" for n in range(40))
    project.write({"a.md": f"# Winch\n\n{body}\n", "b.md": f"# Winch\n\n{body} done\n", "c.md": "# Winch\n\nOil it.\n"})
    assert sorted(ids(project.api.route("winch"))) == ["a.md#winch", "c.md#winch"]


@pytest.mark.parametrize("file", ["web/new/form.ts", "src/site/form.ts"])
def test_files_favour_the_expert_that_holds_or_names_them(project, file):
    project.write(
        {"api/AGENTS.md": "# API\n\nThe server.\n\n## Tests\n\nRun the tests with pytest; tests live here.\n", **FILLER}
    )
    project.write(
        {"web/AGENTS.md": "# Web\n\nCode is in `src/site/`.\n\n## Tests\n\nUse vitest.\n", "src/site/a.ts": ""}
    )
    assert experts(project.api.route("run the tests"))[0] == "api"
    reply = project.api.route("run the tests", files=[file])
    assert experts(reply)[0] == "web"
    assert "owns your files" in reply.text


def test_within_keeps_to_one_expert_or_folder(harbour):
    for within, folder in (("support", "experts/support/"), ("docs/adr", "docs/adr/")):
        found = ids(harbour.api.route("refund", within=within))
        assert found
        assert all(one.startswith(folder) for one in found)
    assert "Nearest: support" in str(harbour.api.route("refund", within="suport").error)


def test_within_finds_a_copy_whose_original_is_elsewhere(project):
    project.write({"a/x.md": "# Winch\n\nOil it.\n", "b/x.md": "# Winch\n\nOil it.\n"})
    assert ids(project.api.route("winch", within="b")) == ["b/x.md#winch"]


def test_a_larger_budget_brings_more_text(harbour):
    usual, larger = (harbour.api.route("partial refund card fee", budget=budget) for budget in (600, 2000))
    quoted = {line for line in usual.text.splitlines() if line.partition(": ")[0].isdigit()}
    assert quoted < {line for line in larger.text.splitlines() if line.partition(": ")[0].isdigit()}


def test_a_small_budget_says_what_it_left_out(harbour):
    reply = harbour.api.route("partial refund card fee", budget=100)
    assert 0 < len(ids(reply)) < 5
    assert "more with budget=600" in reply.text


def test_explain_gives_each_signals_share(harbour):
    reply = harbour.json("route", "partial refund card fee", "--explain")
    shares = reply["sections"][0]["signals"]
    assert {"words", "document", "route"} <= shares.keys()
    assert sum(shares.values()) == pytest.approx(1, abs=0.03)
    assert f"words {shares['words']:.0%}" in reply["text"]
    first, *others = (section["score"] for section in reply["sections"])
    assert first > max(others) and reply["text"].count("   score ") == len(reply["sections"])


@pytest.mark.parametrize("task", ["ok thanks", "yes please continue", "who painted the Sistine Chapel", "zzz qqq"])
def test_an_uncovered_task_says_so_and_names_the_experts(harbour, task):
    reply = harbour.api.route(task)
    assert reply.meta["confident"] is False
    assert reply.text.startswith("No confident match")
    assert "billing" in reply.text.partition("Top-level experts:")[2]


def test_confidence_holds_in_a_tree_of_two_documents(project):
    project.write({"a.md": "Keep the valve shut.\n\n# Pumps\nok\n", "b.md": "# Roses\n\nPrune roses in March.\n"})
    assert ids(project.api.route("valve")) == ["a.md#"]
    tasks = ("valve", "when should I prune my roses?", "ok thanks", "convert dollars to yen")
    assert [project.api.route(task).meta["confident"] for task in tasks] == [True, True, False, False]
