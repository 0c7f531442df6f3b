"""What the scenarios do not cover of the real Gemini CLI."""

from real_clients.drivers import gemini
from real_clients.scenarios import BINDING, BUNDLE, FILES, PROMPT, SECTION, TEXT
from real_clients.steps import labelled, say, script

FAILING_CHECK = '[[actions]]\non = "turn_end"\nblock = true\ncommand = "echo Say what you tested && exit 1"\n'


def installed(harbour, more_config=""):
    harbour.write(FILES).configure(FILES[".context-mcp/config.toml"] + more_config).commit()
    assert harbour.cli("install", "gemini").returncode == 0
    return harbour


def test_a_failing_check_holds_the_turn_twice_and_the_bundle_follows_a_compression(real_client, harbour):
    assert installed(harbour, FAILING_CHECK).cli("trust", "--yes").returncode == 0
    page = gemini.ours("page", section=SECTION)
    steps = page, say("It does."), gemini.compact(), labelled("page", page), say("Surely."), say("Truly.")
    main = real_client("gemini").ask(harbour, PROMPT, *steps).main
    assert {tool for tool in main.requests[0].tools if "context-mcp" in tool} == {
        gemini.tool_name(tool) for tool in ("route", "open_manifest", "page")
    }
    assert len(main.requests) == len(steps)
    assert "Say what you tested" in main.requests[2].new and "Say what you tested" in main.requests[5].new
    assert main.requests[3].compacted and BUNDLE not in main.requests[3].whole
    assert main.after("page").whole.count(BUNDLE) == 1 and TEXT in main.after("page").result


def test_calls_side_by_side_withhold_nothing_from_a_subagent(real_client, harbour):
    root = installed(harbour).root.resolve()
    page = gemini.ours("page", section=SECTION)

    def child(name):
        write = gemini.write(str(root / f"db/{name}.sql"), "SELECT 1;\n")
        return script(f"Work on {name}.", labelled("page", page), labelled("write", write), say("Done."))

    run = real_client("gemini").ask(
        harbour,
        PROMPT,
        labelled("beside", gemini.together(gemini.delegate("Work on a."), page, gemini.read(f"{root}/db/first.sql"))),
        gemini.together(gemini.delegate("Work on b."), gemini.delegate("Work on c.")),
        subagents=[child(name) for name in "abc"],
    )
    assert TEXT in run.main.after("beside").result and BINDING in run.main.after("beside").result
    assert len(run.subagents) == 3
    for one in run.subagents:
        assert one.requests[0].whole.count(BUNDLE) == 1
        assert TEXT in one.after("page").result and BINDING in one.after("write").result
    assert [path.name for path in (root / "db").iterdir()] == ["first.sql"]
