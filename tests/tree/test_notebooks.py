"""A notebook is served as Markdown: its cells, without their outputs."""

import json
import re

import pytest
from support import ids


def notebook(*cells, **dumping):
    """Each cell is its type, its source, and for code its output."""
    written = [
        {"cell_type": kind, "source": source.splitlines(keepends=True), "outputs": [{"text": text} for text in output]}
        for kind, source, *output in cells
    ]
    return json.dumps({"cells": written, "metadata": {"kernelspec": {"language": "R"}}, "nbformat": 4}, **dumping)


TIDES = [
    ("markdown", "# Tides\n\nTwice a day."),
    ("code", "# load the gauge\nread(gauge)", "zebrafish"),
    ("code", ""),
    ("markdown", "## Neap tides\nThe range is smallest."),
]
SERVED = (
    "# Tides\n\nTwice a day.\n\n```r\n# load the gauge\nread(gauge)\n```\n\n## Neap tides\nThe range is smallest.\n"
)


@pytest.mark.parametrize("indent", [1, None])
def test_cells_are_served_and_outputs_are_not(project, indent):
    project.write({"t.ipynb": notebook(*TIDES, indent=indent)})
    reply = project.api.page("t.ipynb")
    assert SERVED in reply.text
    assert ids(reply) == ["t.ipynb#tides", "t.ipynb#neap-tides"]
    assert ids(project.api.route("zebrafish")) == []


def test_a_quoted_line_is_paged_by_its_number(project):
    project.write({"t.ipynb": notebook(*TIDES, indent=1)})
    (number,) = re.findall(r"(\d+): The range is smallest", project.api.route("neap range").text)
    assert project.api.page(f"t.ipynb:{number}").text.split("\n")[1] == "The range is smallest."


def test_an_edit_shows_at_once(project):
    assert "Twice" in project.write({"t.ipynb": notebook(*TIDES)}).api.page("t.ipynb").text
    assert "Thrice" in project.write({"t.ipynb": notebook(("markdown", "Thrice"))}).api.page("t.ipynb").text


def test_a_fence_ends_with_its_cell(project):
    project.write({"t.ipynb": notebook(("markdown", "# A\n```\nopen"), ("code", "'''\n```\n# no\n'''"), TIDES[3])})
    assert ids(project.api.page("t.ipynb")) == ["t.ipynb#a", "t.ipynb#neap-tides"]


def test_the_older_format_is_read(project):
    cells = [{"cell_type": "heading", "level": 2, "source": "Ebb"}, {"cell_type": "code", "input": ["fall()"]}]
    project.write({"t.ipynb": json.dumps({"worksheets": [{"cells": cells}]})})
    assert "## Ebb\n\n```python\nfall()\n```" in project.api.page("t.ipynb#ebb").text


def test_only_the_cells_count_against_the_size_limit(project):
    project.configure("[limits]\ndocument_bytes = 2000")
    project.write({"plots.ipynb": notebook(*TIDES, ("code", "plot()", "A" * 20_000))})
    project.write({"long.ipynb": notebook(("markdown", "word " * 1000))})
    assert ids(project.api.route("neap"))[0] == "plots.ipynb#neap-tides"
    assert [file["path"] for file in project.json("status")["skipped"]] == ["long.ipynb"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"cells": [\n{"source": "cut', "its JSON breaks at line 3"),
        ('{\n<<<<<<< HEAD\n"cells": []}', "a merge conflict at line 2"),
        ("[1]", "no list of `cells`"),
        ('{"cells": [{"source": 7}]}', "cell 1 is not text"),
        ("", "the file is empty"),
    ],
)
def test_a_broken_notebook_is_named_with_its_cause(project, text, cause):
    (skipped,) = project.write({"t.ipynb": text}).json("status")["skipped"]
    assert skipped["path"] == "t.ipynb"
    assert cause in skipped["reason"]
    assert cause in project.cli("page", "t.ipynb").stderr


def test_links_are_checked_with_jupyters_anchors(project):
    links = "[a](t.ipynb#Neap-tides) ![b](attachment:b.png)\n[c](gone.ipynb)"
    project.write({"t.ipynb": notebook(*TIDES), "a.ipynb": notebook(("markdown", links))})
    assert [(found["path"], found["line"]) for found in project.json("check")["findings"]] == [("a.ipynb", 2)]


def test_a_key_in_code_is_not_quoted_but_code_about_tokens_is(project):
    project.write({"t.ipynb": notebook(("code", 'api_key = "swordfish77"\ntoken = splitter.first'))})
    reply = project.api.route("splitter").text
    assert "token = splitter.first" in reply
    assert "swordfish77" not in reply


def test_the_ids_of_a_notebook_that_was_read_as_data_still_serve_it(project):
    project.write({"t.ipynb": notebook(*TIDES)})
    assert all("Twice a day." in project.api.page(f"t.ipynb{part}", again=True).text for part in ("#", "#~4"))
