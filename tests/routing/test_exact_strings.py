"""Strings that are meant as written, words that no document holds, and the values of data files."""

import json
import re

import pytest
from support import ids

FILLER = {f"notes/{name}.md": f"# {name}\n\nThe {name} is serviced in spring.\n" for name in ("boat", "crane", "dock")}
EXPERT = {"money/EXPERT.md": "# Money\n\nWhat we own.\n", **FILLER}
HOLDINGS = [{"ticker": f"T{n}", "shares": n} for n in range(900)] + [{"ticker": "NVDA", "shares": 4000}]


def quoted(reply):
    return re.findall(r"^\d+: (.*)$", reply.text, re.M)


@pytest.mark.parametrize(
    ("task", "written", "scattered"),
    [
        ("7.3.21", "7.3.21", "7 or 3 or 21"),
        ("7.3.21", "v7.3.21", "7.3.210, 17.3.21 or 7.3.21.4"),
        ("pkg/kiln.py", "`pkg/kiln.py`", "the pkg has a kiln in py"),
        ("--dry-run", "`--dry-run`", "a dry run, or run dry"),
        ("lock file is held", "Lock file\nis held", "a file is held by a lock"),
    ],
)
def test_an_exact_string_beats_its_scattered_parts(project, task, written, scattered):
    project.write(
        {**FILLER, "a.md": f"# One\n\nPick {scattered}.\n", "b.md": f"# Two\n\nYou may see {written} here.\n"}
    )
    reply = project.api.route(task)
    assert (ids(reply)[0], reply.meta["confident"]) == ("b.md#two", True)


@pytest.mark.parametrize(
    ("task", "unknown"),
    [
        ("add cashback to redis", '"cashback"'),
        ("redis 7.3.22", '"7.3.22"'),
        ("redis --nope", '"--nope"'),
        ("退款 区块链", '"区块链"'),
        ("量子计算机的原理", None),
        ("how do I pin redis", None),
    ],
)
def test_names_the_words_that_no_document_holds(project, task, unknown):
    project.write({**FILLER, "a.md": "# Cache\n\nWe pin redis 7.3.21.\n\n退款很快。\n"})
    found = re.search(r'In no document: (".*")', project.api.route(task).text)
    assert (found and found[1]) == unknown


@pytest.mark.anyio
async def test_a_remote_caller_cannot_tell_what_a_private_file_holds(project):
    project.write({**FILLER, ".gitignore": "own.md\n", "money/EXPERT.md": "# Money\n\n- [Mine](own.md)\n"}).commit()
    tasks = ["zanzibar", "zanzibat crane", "crane 7.3.21", "zanzibarian boat", "sun flower"]
    replies = []
    for secret in ("Nothing much.", "Zanzibar 7.3.21 sunflower."):
        project.write({"money/own.md": f"# Mine\n\n{secret}\n"})
        async with project.client(remote=True) as client:
            results = [await client.call_tool("route", {"task": task}) for task in tasks]
        replies.append([result.content[0].text.rpartition("[")[0] for result in results])
    assert replies[0] == replies[1]
    assert 'In no document: "zanzibar"' in replies[1][0]
    own = project.api.route("zanzibar")
    assert ids(own) == ["money/own.md#mine"]
    assert quoted(own) == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.yaml",
            "held:\n" + "".join("- ticker: {ticker}\n  shares: {shares}\n".format(**row) for row in HOLDINGS),
            ["held:", "- ticker: NVDA", "  shares: 4000"],
        ),
        (
            "a.json",
            json.dumps({"held": HOLDINGS}, indent=1),
            [' "held": [', "  {", '   "ticker": "NVDA",', '   "shares": 4000'],
        ),
        (
            "a.toml",
            "".join('[[held]]\nticker = "{ticker}"\nshares = {shares}\n\n'.format(**row) for row in HOLDINGS),
            ["[[held]]", 'ticker = "NVDA"', "shares = 4000"],
        ),
        (
            "a.csv",
            "ticker,shares\n" + "".join("{ticker},{shares}\n".format(**row) for row in HOLDINGS),
            ["ticker,shares", "NVDA,4000"],
        ),
        (
            "a.csv",
            "name,note\n" + "".join(f"T{n},none\n" for n in range(2000)) + 'Chips,"Bought as\nNVDA"\n',
            ["name,note", 'Chips,"Bought as', 'NVDA"'],
        ),
    ],
    ids=["yaml", "json", "toml", "csv", "csv with a line break in a cell"],
)
def test_a_value_far_down_a_data_file_comes_with_its_record_and_header(project, name, text, expected):
    reply = project.write({**EXPERT, f"money/{name}": text}).api.route("NVDA")
    assert reply.meta["confident"] is True
    assert quoted(reply) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "broker: acme\npassword: swordfish\n"),
        ("a.json", '{"broker": "acme", "api_key": "swordfish"}'),
        ("a.csv", "broker,token\nacme,swordfish\n"),
    ],
)
def test_a_secret_value_is_neither_found_nor_quoted(project, name, text):
    project.write({**EXPERT, f"money/{name}": text})
    assert ids(project.api.route("swordfish")) == []
    reply = project.api.route("acme broker", budget=3000)
    assert "[redacted]" in reply.text
    assert "swordfish" not in reply.text
    assert reply.meta["sections"][0]["whole"] is False


def test_a_listed_source_file_does_not_compete_with_documents(project):
    code = "function goBack(previousVersion) { /* go back to the previous version */ }\n" * 200
    guide = "# Guide\n\n- [Entry](src/index.ts)\n"
    project.write({**FILLER, "AGENTS.md": guide, "src/index.ts": code})
    project.write({"undo.md": "# Undo\n\nRestore the previous version.\n"})
    assert ids(project.api.route("go back to the previous version"))[0] == "undo.md#undo"


def test_a_version_number_does_not_put_the_changelog_above_the_policy(project):
    changes = "# Changelog\n\n## 2.4.0\n\n- Support for Python ends.\n"
    project.write({**FILLER, "CHANGELOG.md": changes, "policy.md": "# Support\n\nPython support ends after a year.\n"})
    assert ids(project.api.route("when does Python support end for 2.4.0"))[0] == "policy.md#support"
    assert ids(project.api.route("what changed in 2.4.0"))[0].startswith("CHANGELOG.md")


def test_a_phrase_is_found_in_any_case_of_the_dotted_and_dotless_i(harbour):
    harbour.write({"notes/gate.md": "# Gate\n\nThe sign says PİER LıMıT REACHED at dusk.\n"})
    first = harbour.api.route('"pier limit reached"', explain=True).meta["sections"][0]
    assert first["path"] == "notes/gate.md" and first["signals"]["exact"] > 0
