"""Lifecycle actions, as the model behind the real Claude Code meets them."""

from real_clients.drivers.claude import compact
from real_clients.steps import call, say

CONFIG = """
[lifecycle]
confine_edits = true
hand_off = true
index_reminder = true

[[actions]]
on = "start"
text = "The release is frozen."

[[actions]]
on = "before_tool"
pattern = "touch forbidden"
block = true
reason = "That file is made by the build."
"""
DOCUMENTS = {
    "docs/INDEX.md": "# Index\n\n- [Alpha](alpha.md)\n- [Beta](beta.md)\n",
    "docs/alpha.md": "# Alpha\n",
    "docs/beta.md": "# Beta\n",
}


def prepared(project):
    project.write(DOCUMENTS).configure(CONFIG).commit()
    assert project.cli("install", "claude").returncode == 0
    return project


def test_text_is_added_tools_are_denied_and_the_turn_is_held_twice(claude, project):
    outside = project.root.parent / "outside.txt"
    run = claude.ask(
        prepared(project),
        "Write the gamma page",
        call("Bash", command="touch forbidden"),
        call("Write", file_path=str(outside), content="No."),
        call("Bash", command="echo '# Gamma' > docs/gamma.md"),
        *[say("Written.")] * 5,
        options=["--allowedTools", "Bash"],
    )
    opening, denied, confined, _, *held = run.main.requests
    assert "The release is frozen." in opening.new
    assert "That file is made by the build." in denied.result
    assert "Edits are confined" in confined.result
    assert not (project.root / "forbidden").exists()
    assert not outside.exists()
    assert ["- [Gamma](gamma.md)" in request.new for request in held] == [True, True]


def test_the_clients_summary_is_kept_at_a_compaction(claude, project):
    read = call("Read", file_path=str(project.root / "docs/alpha.md"))
    run = claude.ask(prepared(project), "Read on", read, read, compact(), say("Read."))
    (after,) = (request for request in run.main.requests if request.compacted)
    assert "The release is frozen." in after.new
    (kept,) = project.json("memory", "list")["memories"]
    assert kept["kind"] == "summary"
    assert kept["text"] in after.whole
