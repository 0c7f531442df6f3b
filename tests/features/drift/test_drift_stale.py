"""`check` reports the names that git shows have left the code, and `page` and `route` mark their sections."""

import json
import time

import pytest
from support import Project

FEES = """import os

LIMIT = os.environ["FEE_CEILING"]
parser.add_argument("--round-up")


def charge_fee(order, rate):
    return requests.post_form(order)


def waive_fee(order):
    return 0
"""
GUIDE = """# Fees

## Charging

A card fee is taken by `charge_fee`, in `src/billing/fees.py`.

## Waiving

Support can waive a fee with `waive_fee`.
"""


@pytest.fixture
def shop(project):
    project.write({"src/billing/fees.py": FEES, "src/main.py": "print(1)\n", "docs/fees.md": GUIDE}).commit()
    return project


def stale(project, *options):
    findings = project.json("check", *options)["findings"]
    return {(one["path"], one["line"], one["target"]): one["message"] for one in findings if one["kind"] == "stale"}


def head(project):
    return project.git("rev-parse", "HEAD").strip()[:8]


def rename_charge(project):
    return project.write({"src/billing/fees.py": FEES.replace("charge_fee", "collect_fee")})


def eventually(ask, is_ready):
    deadline = time.monotonic() + 60
    while not is_ready(reply := ask()):
        assert time.monotonic() < deadline, reply.text
        time.sleep(0.1)
    return reply


def is_marked(reply):
    return "[stale:" in reply.text


def test_names_that_were_removed_or_renamed_are_reported_with_the_commit(shop):
    others = "# Use\n\nSet `FEE_CEILING`, call `post_form` or `never_there`.\n\n```sh\nshop --round-up\n```\n"
    shop.write({"docs/use.md": others}).commit()
    shop.write({"src/billing/fees.py": "def collect_fee(order, rate):\n    return 1\n"}).commit()
    commit = head(shop)
    shop.write({"src/main.py": "print(2)\n"}).commit()

    origin = "from src/billing/fees.py, was"
    assert stale(shop) == {
        ("docs/fees.md", 5, "charge_fee"): f"`charge_fee`, {origin} renamed to `collect_fee` in {commit}.",
        ("docs/fees.md", 9, "waive_fee"): f"`waive_fee`, {origin} removed in {commit}.",
        ("docs/use.md", 3, "FEE_CEILING"): f"`FEE_CEILING`, {origin} removed in {commit}.",
        ("docs/use.md", 6, "--round-up"): f"`--round-up`, {origin} removed in {commit}.",
    }


def test_a_moved_file_is_followed_and_its_names_are_not_stale(shop):
    shop.git("mv", "src/billing", "src/money")
    shop.commit()
    commit = head(shop)
    shop.git("mv", "src/money/fees.py", "src/money/charges.py")
    shop.commit()

    message = f"`src/billing/fees.py` was renamed to `src/money/charges.py` in {commit}."
    assert stale(shop) == {("docs/fees.md", 5, "src/billing/fees.py"): message}


def test_records_of_the_past_are_exempt(shop):
    line = "Call `charge_fee`.\n"
    shop.write(
        {
            "CHANGELOG.md": f"# Changes\n\n{line}",
            "docs/archive/fees.md": f"# Then\n\n{line}",
            "docs/migrating.md": f"# Two\n\n{line}",
            "docs/first.md": f"---\nstatus: superseded\n---\n# First\n\n{line}",
            "docs/said.md": "# Said\n\n`charge_fee` is\nno longer there.\n\nThese are removed:\n\n- `charge_fee`\n",
            "docs/part.md": f"# Part\n\n## Breaking changes\n\n{line}",
        }
    ).commit()
    rename_charge(shop).commit()

    assert list(stale(shop)) == [("docs/fees.md", 5, "charge_fee")]


def test_a_link_that_missing_reports_is_not_reported_again(shop):
    shop.write({"docs/fees.md": "# Fees\n\nSee [the code](../src/billing/fees.py).\n"}).commit()
    shop.git("rm", "-q", "src/billing/fees.py")
    shop.commit()

    findings = shop.json("check", "--notes")["findings"]
    assert [one["kind"] for one in findings if one["target"] == "src/billing/fees.py"] == ["missing"]


def test_a_whole_source_path_that_git_never_had_is_missing(shop):
    lines = "See `src/billing/tax/rates.py`.", "Create `src/billing/tax/zones.py`.", "Django has `django/db/a/b.py`."
    shop.write({"docs/tax.md": "# Tax\n\n" + "\n\n".join(lines)}).commit()

    findings = [one for one in shop.json("check")["findings"] if one["path"] == "docs/tax.md"]
    assert [(one["kind"], one["target"]) for one in findings] == [("missing", "src/billing/tax/rates.py")]


def test_staged_sarif_silencing_and_the_baseline_work(shop):
    rename_charge(shop)
    assert not stale(shop, "--staged")
    shop.git("add", "src")
    assert "in an uncommitted change" in stale(shop, "--staged")["docs/fees.md", 5, "charge_fee"]
    shop.commit()
    (run,) = json.loads(shop.cli("check", "--format", "sarif").stdout)["runs"]
    assert "stale" in {result["ruleId"] for result in run["results"]}

    shop.write({"docs/fees.md": GUIDE.replace("A card", "<!-- context-mcp: ignore stale -->\nA card")})
    assert not stale(shop)
    assert not is_marked(shop.api.page("docs/fees.md"))
    shop.write({"docs/fees.md": GUIDE})
    assert head(shop) in stale(shop)["docs/fees.md", 5, "charge_fee"]
    shop.cli("check", "--write-baseline")
    assert not stale(shop)


def test_only_the_history_of_head_counts(shop, tmp_path_factory):
    shop.git("checkout", "-q", "-b", "rename")
    rename_charge(shop).commit()
    assert stale(shop)
    shallow = Project(tmp_path_factory.mktemp("shallow"))
    shallow.git("clone", "-q", "--depth=1", shop.root.as_uri(), ".")
    assert not stale(shallow)
    shop.git("checkout", "-q", "main")
    assert not stale(shop)


def test_without_commits_nothing_is_stale(project):
    project.write({"docs/fees.md": GUIDE})
    assert not stale(project)
    project.git("init", "-q")
    assert not stale(project)


def test_ignored_and_secret_files_are_not_read(shop):
    shop.write({"local/keys.py": "def open_vault():\n    pass\n", "docs/keys.md": "# Keys\n\n`open_vault`\n"}).commit()
    shop.git("rm", "-q", "local/keys.py")
    rename_charge(shop).write({".gitignore": "local/\n*.log\n", "run.log": "charge_fee\n", ".env": "charge_fee=1\n"})
    shop.commit()

    assert list(stale(shop)) == [("docs/fees.md", 5, "charge_fee")]


def test_the_bundle_counts_only_the_stale_names_that_are_already_known(shop):
    rename_charge(shop).commit()
    assert "no drift" in shop.api.boot().text
    eventually(lambda: shop.api.page("docs/fees.md"), is_marked)
    assert "drift: 1 warning" in shop.api.boot().text


def test_page_and_route_mark_the_section_without_a_check(shop):
    rename_charge(shop).commit()
    api = shop.api
    mark = f"[stale: `charge_fee` (line 5) was renamed to `collect_fee` in {head(shop)}]"

    page = eventually(lambda: api.page("docs/fees.md#charging"), is_marked)
    assert page.text.split("\n")[1] == mark
    assert page.text[slice(*page.meta["source"])] == GUIDE[GUIDE.index("## Charging") : GUIDE.index("## Waiving")]
    assert not is_marked(api.page("docs/fees.md#waiving"))
    lines = api.route("how is a card fee charged").text.split("\n")
    assert "docs/fees.md#charging" in lines[lines.index(mark) - 1]
    assert lines.count(mark) == 1
    for budget in range(100, 260, 10):
        for reply in (api.page("docs/fees.md#charging", budget), api.route("card fee charged", budget=budget)):
            assert is_marked(reply)
            assert reply.meta["tokens"] <= budget


def test_a_mark_moves_with_its_line_and_goes_when_either_side_is_mended(shop):
    rename_charge(shop).commit()
    assert stale(shop)
    api = shop.api

    shop.write({"docs/fees.md": GUIDE.replace("# Fees\n", "# Fees\n\nRead on.\n")})
    assert "(line 7)" in api.page("docs/fees.md#charging").text
    shop.write({"docs/fees.md": GUIDE.replace("charge_fee", "collect_fee")})
    assert not is_marked(api.page("docs/fees.md"))

    shop.write({"docs/fees.md": GUIDE})
    eventually(lambda: api.page("docs/fees.md"), is_marked)
    shop.write({"src/billing/fees.py": FEES})
    assert not is_marked(api.page("docs/fees.md"))
