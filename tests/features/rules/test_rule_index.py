"""Standing rules in the bundle, and `page` by their numbers."""

import pytest
from support import ids

HANDBOOK = "# Handbook\n\n## Money\n\nAmounts are whole cents.\n\n## Logs\n\nMask card numbers.\n"
INDEX = """# Rules

1. Keep money in cents, as `notes.md` does ([why](docs/handbook.md#money))
7. Never log a card:
   docs/handbook.md#logs

```text
9. An example
```
"""


@pytest.fixture
def ruled(project):
    project.write({"RULES.md": INDEX, "docs/handbook.md": HANDBOOK, "notes.md": "# Notes\n\nA static entry.\n"})
    return project.configure(
        '[rule_index]\nsection = "RULES.md"\n[[boot.entries]]\nsection = "notes.md"\nagents = ["*"]'
    )


@pytest.mark.parametrize("fields", [{}, {"agent_id": "a", "agent_type": "Explore"}])
def test_every_bundle_has_the_rules_ahead_of_its_entries(ruled, fields):
    text = ruled.hook("SubagentStart" if fields else "SessionStart", **fields)["additionalContext"]
    assert text.index("1. Keep money") < text.index("7. Never log a card: docs/") < text.index("A static entry.")
    assert "An example" not in text


@pytest.mark.parametrize("saved", [INDEX.encode(), INDEX.replace("\n", "\r\n").encode("utf-16")])
def test_page_opens_the_section_cited_under_the_number_as_written(ruled, saved):
    ruled.write({"RULES.md": saved})
    assert ids(ruled.api.page("rule:1")) == ["docs/handbook.md#money"]
    assert "Mask card numbers." in ruled.api.page("rule:7").text
    for unknown in ("rule:2", "rule:", "rule:x"):
        assert "The rules are: 1, 7." in str(ruled.api.page(unknown).error)


def test_an_index_may_lie_beside_the_configuration(ruled):
    ruled.write({".context-mcp/RULES.md": "1. Cents ([why](../docs/handbook.md#money))\n"})
    ruled.configure('[rule_index]\nsection = ".context-mcp/RULES.md"')
    assert ids(ruled.api.page("rule:1")) == ["docs/handbook.md#money"]


def test_a_huge_index_is_counted_and_can_be_paged_to_its_end(ruled):
    lines = [f"{number}. {'Mind the gap. ' * 9}docs/handbook.md#money" for number in range(1, 201)]
    ruled.write({"RULES.md": "\n".join(lines)})
    text = ruled.hook("SessionStart")["additionalContext"]
    assert len(text.encode()) < 9900 and " of 200)" in text and "Shortened: boot:rules" in text
    paged, following = [], "boot:rules"
    while following:
        reply = ruled.api.page(following)
        paged, following = paged + reply.text.splitlines(), reply.meta["next"]
    assert [line for line in paged if line[0].isdigit()] == lines


def test_a_private_or_absent_index_is_a_problem_and_not_sent(ruled):
    ruled.write({".gitignore": "RULES.md\n"}).commit()
    text = ruled.api.boot().text
    assert "The rule index RULES.md is missing" in text and "Keep money" not in text


def test_the_bundle_leaves_out_the_link_that_the_number_opens(ruled):
    more = "2. [Mask cards](docs/handbook.md#logs) as [the vendor](https://example.com/a) asks\n"
    ruled.write({"RULES.md": INDEX.replace("7. ", f"{more}7. ")})
    lines = ruled.api.boot().text.splitlines()
    assert "1. Keep money in cents, as `notes.md` does" in lines
    assert "2. Mask cards as [the vendor](https://example.com/a) asks" in lines
