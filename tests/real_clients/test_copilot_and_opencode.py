"""What the real Copilot CLI and OpenCode do beyond the shared scenarios."""

import json
import shlex

import pytest
from real_clients.drivers import copilot, opencode
from real_clients.scenarios import BUNDLE, FILES, LATER_PROMPT, PROMPT, REMINDER, SECTION, TEXT
from real_clients.steps import say, script

from context_mcp.features.install.api import TARGETS

BLOCK = '[[actions]]\non = "before_tool"\npattern = "touch forbidden"\nblock = true\nreason = "Leave that file be."\n'
HOLD = '[[actions]]\non = "turn_end"\nblock = true\nreason = "Run the tests."\n'
# The port is free, since each run has a network namespace of its own.
SERVER_URL = "http://127.0.0.1:8472"


def installed(project, *clients, actions=""):
    project.write(FILES).configure(FILES[".context-mcp/config.toml"] + actions).commit()
    for client in clients:
        assert project.cli("install", *client.split()).returncode == 0
    return project


def beside(server, command):
    """A command line that starts `server`, runs `command` once that has said where it listens, and then ends it."""
    lines = [
        'mkfifo "$TMPDIR/said"',
        f'{server} >"$TMPDIR/said" 2>&1 & server=$!',
        'exec 3<"$TMPDIR/said"; while read -r line <&3; do case $line in *127.0.0.1*) break;; esac; done',
        f"cat <&3 >&2 & {command}; status=$?; kill $server; exit $status",
    ]
    return ["sh", "-c", "\n".join(lines)]


@pytest.mark.parametrize("clients", [["vscode"], ["claude"], ["vscode", "claude", "copilot"]], ids="+".join)
def test_copilot_gets_everything_once_from_the_hooks_of_other_clients(real_client, harbour, clients):
    installed(harbour, *clients, actions=BLOCK)
    run = real_client("copilot").ask(harbour, PROMPT, copilot.shell("touch forbidden"))
    opening, blocked = run.main.requests
    assert opening.whole.count(BUNDLE) == 1 and opening.new.count(SECTION) == 1
    assert ("context-mcp-page" in opening.tools) == ("claude" in clients)
    assert blocked.result.count("Leave that file be.") == 1 and not (harbour.root / "forbidden").exists()
    pushed = [row["tool"] for row in harbour.json("spend")["calls"] if row["surface"] == "hook"]
    assert sorted(pushed) == ["actions", "boot", "pointers"]


def test_on_resuming_copilot_waits_for_a_slow_server_before_it_offers_its_tools(real_client, harbour, tmp_path):
    """A call that it takes before it has connected fails now and then, so the order is what is tested."""
    launcher, started = tmp_path / "slow.sh", harbour.root / "started"
    slowly = f'if [ "$1" = serve ] && [ "$DELAY" ]; then sleep "$DELAY"; touch {started}; fi'
    launcher.write_text(f'{slowly}\nexec context-mcp "$@"\n', encoding="utf-8")
    assert harbour.commit().cli("install", "copilot", "--command", f"sh {launcher}").returncode == 0
    client, page = real_client("copilot"), copilot.ours("page", section=SECTION)
    first = client.ask(harbour, PROMPT, page)
    assert not list(client.home.glob(".cache/copilot/mcp-tools/*"))
    look = copilot.shell("test -e started && echo It has started.")
    _, looked, paged = client.ask(harbour, LATER_PROMPT, look, page, resume=first, env={"DELAY": "4"}).main.requests
    assert "It has started." in looked.result and REMINDER in paged.result


def test_claude_code_takes_the_server_entry_that_it_shares_with_copilot(claude, harbour):
    run = claude.ask(installed(harbour, "claude", "copilot"), PROMPT, claude.driver.ours("page", section=SECTION))
    assert TEXT in run.main.requests[1].result


@pytest.mark.parametrize("owner", ["claude", "vscode"])
def test_an_ending_on_a_borrowed_hook_lets_copilot_work_where_our_command_is_missing(real_client, harbour, owner):
    words = f"{owner} --command /absent/context-mcp"
    client, touch = real_client("copilot"), copilot.shell("touch made")
    client.ask(installed(harbour, words), PROMPT, touch)
    assert not (harbour.root / "made").exists()  # Otherwise the manual's warning can go.

    settings = json.loads(harbour.read(TARGETS[owner].hooks_file))
    [listed] = settings["hooks"]["PreToolUse"]
    [hook] = listed.get("hooks", [listed])
    hook["command"] += "; exit 0"
    harbour.write({TARGETS[owner].hooks_file: json.dumps(settings)})
    assert not harbour.json("install", *words.split())["changed"]
    client.ask(harbour, PROMPT, touch)
    assert (harbour.root / "made").exists()
    harbour.json("uninstall", owner)
    assert not (harbour.root / TARGETS[owner].hooks_file).exists()


def test_copilot_is_held_twice_at_the_end_of_a_turn(real_client, harbour):
    run = real_client("copilot").ask(installed(harbour, "copilot", actions=HOLD), PROMPT)
    assert ["Run the tests." in request.new for request in run.main.requests] == [False, True, True]


def test_opencode_is_held_twice_while_its_server_runs(real_client, harbour):
    installed(harbour, "opencode", actions=HOLD)
    ask = shlex.join(["opencode", "run", "--attach", SERVER_URL, PROMPT])
    # The attached command ends with the first answer, so the model's last step tells the shell when to stop.
    command = beside("opencode serve --port 8472", f"mkfifo last; {ask}; cat last")
    steps = say("One."), say("Two."), opencode.shell("echo >last")
    run = real_client("opencode").run(harbour, command, script(PROMPT, *steps))
    assert ["Run the tests." in request.new for request in run.main.requests[:3]] == [False, True, True]


def test_opencode_run_records_no_hold_that_it_cannot_deliver(real_client, harbour):
    run = real_client("opencode").ask(installed(harbour, "opencode", actions=HOLD), PROMPT)
    assert len(run.main.requests) == 1
    assert "actions" not in [row["tool"] for row in harbour.json("spend")["calls"]]


@pytest.mark.parametrize("name", ["copilot", "opencode"])
def test_the_client_still_works_where_our_command_is_missing(real_client, harbour, name):
    client = real_client(name)
    client.ask(installed(harbour, f"{name} --command /absent/context-mcp"), PROMPT, client.driver.shell("touch made"))
    assert (harbour.root / "made").exists()


@pytest.mark.parametrize("name", ["copilot", "opencode"])
def test_a_teams_server_answers_tools_and_hooks(real_client, harbour, name):
    client = real_client(name)
    installed(harbour, f"{name} --url {SERVER_URL}/mcp")
    token = harbour.json("token", "create", "--principal", "owner")["token"]
    command = beside("context-mcp serve --http --port 8472 --auth", shlex.join(client.driver.command(PROMPT)))
    page = client.driver.ours("page", section=SECTION)
    run = client.run(harbour, command, script(PROMPT, page, page), env={"CONTEXT_MCP_TOKEN": token})
    opening, paged, repeated = run.main.requests
    assert BUNDLE in opening.whole and TEXT in paged.result and REMINDER in repeated.result
