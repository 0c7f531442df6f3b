"""The pages on drift, the plan and upkeep, over HTTP."""

import html
import os
import re
import sys

import pytest
from dashboard.test_dashboard_http import mounted, words

from context_mcp.dashboard.check_output import check_output

DRIFTING = {
    "AGENTS.md": "# Guide\n\n- [Docs](docs/INDEX.md): all\n- [Ops](ops/INDEX.md): more\n\nSee [this](nowhere.md).\n",
    "docs/INDEX.md": (
        "# Docs\n\n- [Alpha](alpha.md): first\n- [Beta](beta.md): second\n- [Moved](moved.md): third\n"
        "- [Dead](dead.md): fourth\n- [Parent](parent.md): dead, with a living child\n  - [Child](child.md): fifth\n"
    ),
    **{f"docs/{name}.md": f"# {name}\n\nText on {name}.\n" for name in ("alpha", "beta", "child", "deep/moved")},
    "docs/new.md": "# New\n\nIt leads [on](deep/further.md).\n",
    "docs/deep/further.md": "# Further\n\nText.\n",
    "ops/INDEX.md": "# Ops\n\n- [One](one.md): first\n- [Two](two.md): second\n",
    **{f"ops/{name}.md": f"# {name}\n\nText on {name}.\n" for name in ("one", "two", "three")},
}


def rows(site, **filters):
    """The words of each finding's row, by its id."""
    page = site.get("/drift", params=filters)
    assert page.status_code == 200
    found = re.findall(r'<li class="row finding" id="(.*?)">(.*?)</li>', page.text, re.S)
    return {name: " ".join(html.unescape(re.sub(r"<[^>]+>", "", row)).split()) for name, row in found}


def test_drift_filters_agree_with_check_and_each_count_is_the_length_of_its_list(project):
    site = mounted(project.write(DRIFTING))
    findings = project.json("check", "--notes")["findings"]
    assert len(rows(site)) == len(findings)
    for name in ("kind", "severity"):
        for value in {finding[name] for finding in findings}:
            assert len(rows(site, **{name: value})) == sum(finding[name] == value for finding in findings)
    assert rows(site, folder="ops/") == rows(site, folder="ops/INDEX.md") == rows(site, q="THREE.md") != {}
    assert rows(site, folder="op") == {} and "No finding passes" in site.get("/drift?folder=op").text
    chips = re.findall(r'href="/ops(/drift[^"]*)"[^<]*<span>(\d+)</span>', site.get("/drift?kind=missing").text)
    assert len(chips) > 5
    for address, count in chips:
        assert site.get(html.unescape(address)).text.count('class="row finding"') == int(count), address
    refused = site.get("/drift?kind=mising")
    assert refused.status_code == 400 and "one of missing, unlisted" in refused.text


@pytest.mark.parametrize("is_read_only", [False, True])
def test_drift_marks_exactly_the_findings_that_fixing_then_mends(project, is_read_only):
    project.write(DRIFTING)
    if is_read_only:
        os.chmod(project.root / "ops/INDEX.md", 0o444)
    site = mounted(project)
    by_fix, by_prune, by_hand = (rows(site, mend=value) for value in ("fix", "prune", "hand"))
    assert ("ops/INDEX.md is read-only" in words(site.get("/drift"))) == is_read_only
    assert {name: project.read(name) for name in DRIFTING} == DRIFTING
    assert all("--fix mends this" in row for row in by_fix.values())
    assert any("unreachable" in row for row in by_fix.values())
    assert any("parent.md" in row for row in by_hand.values()) and len(by_prune) == 1
    project.cli("check", "--fix")
    assert rows(site).keys() == by_prune.keys() | by_hand.keys()
    project.cli("check", "--fix", "--prune")
    assert rows(site).keys() == by_hand.keys()


def test_a_finding_that_names_its_own_file_does_not_link_to_a_namesake_at_the_root(project):
    page = mounted(project.write({**DRIFTING, "INDEX.md": "# All\n"})).get("/drift?folder=ops&kind=unlisted").text
    assert 'id=ops%2FINDEX.md">INDEX.md</a>' in page


def test_a_long_list_of_drift_is_paged_and_its_pages_keep_the_filter(project):
    links = "".join(f"See [it](gone-{number}.md).\n\n" for number in range(45))
    site = mounted(project.write({"AGENTS.md": "# Guide\n\n[a](a/a.md) [b](b.md)\n", "a/a.md": f"# A\n\n{links}"}))
    address, sizes = "/drift?folder=a", []
    while address:
        page = site.get(address).text
        sizes.append(page.count('class="row finding"'))
        further = re.search(r'href="/ops([^"]*)" rel="next"', page)
        address = further and html.unescape(further[1])
    assert sizes == [20, 20, 5]
    assert len(rows(site, folder="a", skip=900)) == 5


def failing_step(project):
    """Leave step 31 with a failed check that printed in colour, and whose failure is far from both ends."""
    passes = "".join(f"test_error_{number} \x1b[32mPASSED\x1b[0m\n" for number in range(60))
    printed = f"{passes}\x1b[1;31mFAILED\x1b[0m test_fee: <b>3</b> != 4\n{passes}One is wrong.\n"
    script = f"import sys\nsys.stdout.buffer.write({printed.encode()!r})\nsys.exit(1)\n"
    steps = "".join(f"- [ ] Step {number}\n  Checks: tests\n" for number in range(31))
    project.write({"run.py": script, "steps.txt": steps})
    project.configure(f"[checks]\ntests = '\"{sys.executable}\" run.py'\n")
    for command in (("trust", "--yes"), ("plan", "import", project.root / "steps.txt"), ("plan", "start", 31)):
        done = project.cli(*command)
        assert done.returncode == 0, done.stderr
    return project.cli("plan", "claim", 31)


@pytest.mark.both_engines
def test_a_failed_check_leads_the_plan_in_plain_text_until_it_passes(project):
    claim = failing_step(project)
    assert "FAILED test_fee" in claim.stdout + claim.stderr
    site = mounted(project)
    page = site.get("/plan").text
    assert not re.search(r"\x1b|\[0m|<b>", page)
    excerpt = re.search(r'<pre class="excerpt">(.*?)</pre>', page, re.S)
    assert excerpt.start() < page.index('id="step-1"') and excerpt[1].count("\n") < 15
    assert re.findall(r'"failure">(.*?)</span>', excerpt[1]) == ["FAILED test_fee: &lt;b&gt;3&lt;/b&gt; != 4"]
    assert "One is wrong." in excerpt[1] and "test_error_30 PASSED" in page
    project.write({"run.py": ""}).cli("plan", "claim", 31)
    assert "failed its checks" not in site.get("/plan").text


def test_output_that_was_stored_with_its_codes_or_names_no_failure_is_still_legible():
    assert check_output("\x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x07 \x1b[2K\x1b[31mbad\x1b(B\x1b[m\n").text == "a.py bad"
    assert check_output("\n".join(map(str, range(100)))).excerpt[-1].text == "99"
    assert not check_output("one\ntwo\n").is_cut


def test_a_tab_of_a_teams_server_is_not_told_to_start_a_dashboard(project):
    page = mounted(project).get("/plan").text
    assert "Reload it to sign in" in page and "context-mcp dashboard" not in page


def test_upkeep_shows_code_and_links_in_place_of_backticks(project):
    project.write(DRIFTING).commit().api.route("zebra marmalade")
    assert "`" in project.cli("upkeep", "--force").stdout
    site = mounted(project)
    page = re.sub(r"<pre.*?</pre>", "", site.get("/upkeep").text, flags=re.S)
    assert "`" not in page and "<code>context-mcp check</code>" in page
    assert re.search(r'<li><span class="mono"><a class="path"[^>]*>docs/INDEX.md:\d', page)
    for address in ("/upkeep", "/drift"):  # The message spells the path as the index does.
        assert 'id=docs%2Fdeep%2Fmoved.md">deep/moved.md</a>' in site.get(address).text
    call = re.search(r'href="/ops(/call\?id=\d+)">call', page)[1]
    assert "zebra marmalade" in site.get(call).text
