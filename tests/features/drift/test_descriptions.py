"""An index entry should say more than the file's name."""

import pytest

INDEX = "# Index\n\n| File | What it answers |\n|---|---|\n| [rules.md](rules.md) | {} |\n"
TREE = {"experts/money/EXPERT.md": "# Money\n\n[Index](INDEX.md)\n", "experts/money/rules.md": "# Rules\n"}


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        (
            "portfolio.md",
            "# Portfolio\n\n## Target weights\n\nA.\n\n## Rebalancing\n\nB.\n",
            "Target weights, Rebalancing",
        ),
        ("portfolio.md", "# Portfolio\n\nWhat we hold, and why.\n", "What we hold, and why."),
        ("portfolio.yaml", "holdings:\n  bonds: 40\ncash: 12\n", "holdings, cash, bonds"),
        ("portfolio.json", '{"holdings": [1], "cash": "hidden"}', "holdings, cash"),
        ("portfolio.csv", "ticker,shares\nABC,3\n", "ticker, shares"),
    ],
)
def test_fix_describes_a_file_by_its_headings_or_keys(project, name, content, description):
    project.write(
        {**TREE, "experts/money/INDEX.md": INDEX.format("What we never buy"), f"experts/money/{name}": content}
    )
    project.cli("check", "--fix")
    assert f"({name}) | {description} |" in project.read("experts/money/INDEX.md")


@pytest.mark.parametrize(("description", "count"), [("Rules", 1), ("Rules on what we never buy", 0)])
def test_a_description_that_only_repeats_the_name_is_flagged(project, description, count):
    project.write({**TREE, "experts/money/INDEX.md": INDEX.format(description)})
    assert sum("only repeats its name" in found["message"] for found in project.json("check")["findings"]) == count
