"""What the real Copilot CLI and OpenCode do beyond the shared scenarios."""

import shlex

import pytest
from real_clients.drivers import copilot, opencode
from real_clients.scenarios import BUNDLE, FILES, PROMPT, REMINDER, SECTION, TEXT
from real_clients.steps import say, script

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
