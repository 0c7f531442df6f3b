"""Hidden characters stay out of the product's own lines, and files in legacy encodings are named."""

import pytest

HIDDEN = {
    "escape": "\x1b",
    "override": "\u202e",
    "tags": "\U000e0069\U000e0067",
    "zero width": "\u200b",
    "joiners": "\u200d\u200c",
    "C1": "\x9b",
}


@pytest.mark.parametrize("hidden", HIDDEN.values(), ids=HIDDEN)
def test_hidden_characters_reach_no_line_that_the_product_words(project, hidden):
    project.write(
        {
            "AGENTS.md": f"|When|Read|\n|-|-|\n|kiln firing{hidden}|[kiln](kiln/fire.md)|\n",
            "kiln/SKILL.md": f'---\nname: "kiln{hidden}"\ndescription: "Firing{hidden} pots"\n---\n# Kiln\n',
            "kiln/fire.md": f"# Kiln firing{hidden} schedule {{#own{hidden}}}\n\nFire the kiln slowly.\n",
            f"kiln/firing{hidden}.md": "# Kiln firing schedule notes\n\nMore on the firing schedule.\n",
            ".cursor/rules/a.mdc": f'---\npaths: ["*.py"]\nenforcement: "lint{hidden}"\n---\nUse{hidden} tabs.\n',
        }
    )
    edit = {"tool_name": "Read", "tool_input": {"file_path": str(project.root / "a.py")}}
    texts = {
        "route": project.api.route("kiln firing schedule").text,
        "listing": project.api.open_manifest().text.partition("Beneath it")[2],
        "header": project.api.page("kiln/fire.md#own").text.split("\n")[0],
        "error": project.api.page(f"kiln/absent{hidden}.md").text,
        "bundle": project.hook("SessionStart", source="startup")["additionalContext"],
        "pointers": project.hook("UserPromptSubmit", prompt="kiln firing schedule")["additionalContext"],
        "rule": project.hook("PostToolUse", **edit)["additionalContext"],
        "status": project.cli("status").stdout,
    }
    assert [name for name, text in texts.items() if not text or not set(hidden).isdisjoint(text)] == []


def test_a_page_keeps_the_document_as_it_is_written(project):
    project.write({"a.md": "# A\n\nSoft\u00adware \u200f.\n"})
    assert "Soft\u00adware \u200f." in project.api.page("a.md").text


@pytest.mark.parametrize("title", ["می\u200cخواهم", "👩\u200d💻", "❤\ufe0f\u200d🔥", "1\ufe0f\u20e3"])
def test_the_joiners_that_a_script_needs_are_kept(project, title):
    project.write({"a.md": f"# Kiln {title}\n\nText.\n"})
    assert title in project.api.page("a.md").text.split("\n")[0]


@pytest.mark.parametrize(("text", "encoding"), [("# 水泵\n", "gbk"), ("# Насос\n", "cp1251"), ("# Café\n", "cp1252")])
def test_status_names_a_file_in_a_legacy_encoding_until_it_is_converted(project, text, encoding):
    project.write({"fine.md": "# Über\n".encode("utf-16"), "pump.md": text})
    assert project.json("status")["problems"] == []
    project.write({"pump.md": text.encode(encoding)})
    [problem] = project.json("status")["problems"]
    assert problem["path"] == "pump.md"
    assert "not UTF-8" in problem["reason"]
    assert "iconv" in problem["reason"]
    project.write({"pump.md": text})
    assert project.json("status")["problems"] == []
