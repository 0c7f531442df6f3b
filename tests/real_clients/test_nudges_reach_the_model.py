"""A nudge in the real Claude Code: when it arrives, and what it yields."""

from real_clients.drivers.claude import ours
from real_clients.steps import call

SECTION = "docs/policy.md#tests"
CUE = "Changes here come with a test."
POLICY = "Write the failing test first."
CONFIG = f"""
[nudges]
every_calls = 3
every_minutes = 0

[[nudges.facets]]
name = "tests"
section = "{SECTION}"
text = "{CUE}"
"""


def test_a_nudge_arrives_with_the_third_result_and_paging_it_is_yield(claude, project):
    sources = {f"{name}.py": f"{name} = 1\n" for name in "abc"}
    project.write({"docs/policy.md": f"# Policy\n\n## Tests\n\n{POLICY}\n", **sources}).configure(CONFIG)
    assert project.commit().cli("install", "claude").returncode == 0
    reads = [call("Read", file_path=str(project.root / name)) for name in sources]

    run = claude.ask(project, "Look around.", *reads, ours("page", section=SECTION))

    _, _, _, nudged, paged = run.main.requests
    assert [CUE in request.new for request in run.main.requests] == [False, False, False, True, False]
    assert SECTION in nudged.new and POLICY not in nudged.whole
    assert POLICY in paged.result
    (facet,) = project.json("spend", "--nudges")["facets"]
    assert (facet["firings"], facet["opened"], facet["yield"]) == (1, 1, 1.0)
