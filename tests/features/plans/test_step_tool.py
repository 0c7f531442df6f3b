import pytest

pytestmark = pytest.mark.anyio

CONFIG = """
tools = ["plan"]
[checks]
made = "echo looking for it; test -f made.txt"
"""


@pytest.fixture
def planned(harbour):
    harbour.configure(CONFIG).cli("trust", "--yes")
    harbour.cli("plan", "import", "-", input="- Refund a booking\n  Checks: made\n- Second\n  Checks: made")
    return harbour


async def step(client, action, **arguments):
    result = await client.call_tool("step", {"action": action, **arguments})
    return {**result.meta["context-mcp"], "text": result.content[0].text, "is_error": result.is_error}


def statuses(project):
    return [one["status"] for one in project.json("plan", "show")["steps"]]


async def test_the_tool_is_opt_in(harbour):
    async with harbour.client() as client:
        assert "step" not in [tool.name for tool in (await client.list_tools()).tools]


async def test_an_agent_takes_splits_and_claims(planned):
    async with planned.client() as client:
        assert "Step 1: Refund a booking" in (await step(client, "next"))["text"]
        assert (await step(client, "split", id="1", parts=["Half\nKeep the cents", "Rest"]))["steps"] == [3, 4]
        assert "Keep the cents" in (await step(client, "next"))["text"]
        failed = await step(client, "claim", id=3)
        assert (failed["status"], failed["is_error"]) == ("open", False)
        assert "> looking for it" in failed["text"]
        planned.write({"made.txt": ""})
        assert [(await step(client, "claim", id=one))["verdict"] for one in (3, 4)] == ["verified"] * 2
        assert (await step(client, "add", title="More", checks="made", after=2))["steps"] == [5]
    assert statuses(planned) == ["done", "done", "done", "open", "open"]


async def test_a_client_without_hooks_gets_its_own_step_again(planned):
    async with planned.client() as one, planned.client() as other:
        assert [(await step(client, "next"))["step"] for client in (one, other, one, other)] == [1, 2, 1, 2]
        assert "Held by an agent: 1, 2" in (await step(one, "next", conversation="third"))["text"]


async def test_an_agent_that_a_runner_started_gets_the_step_that_was_started_for_it(planned, monkeypatch):
    planned.cli("plan", "start", 2)
    monkeypatch.setenv("CONTEXT_MCP_STEP", "2")
    async with planned.client() as client:
        assert (await step(client, "next"))["step"] == 2


async def test_no_argument_gets_round_the_verifier(planned):
    async with planned.client() as client:
        for action, arguments in (
            ("done", {"id": 1}),
            ("accept", {"id": 1}),
            ("add", {"title": "Mine", "checks": ["true"]}),
            ("add", {"id": 1, "title": "Reworded"}),
            ("claim", {"id": 1, "requirement": "Less"}),
            ("claim", {}),
        ):
            assert (await step(client, action, **arguments))["is_error"], action
        assert (await step(client, "claim", id=1, status="done", command="true", checks=[]))["verdict"] == "failed"
    assert statuses(planned) == ["open", "open"]


async def test_a_verdict_is_reported_when_the_window_is_spent(planned):
    planned.configure(f'{CONFIG}[budget]\nconversation = 300\non_exhausted = "refuse"\n').cli("trust", "--yes")
    async with planned.client() as client:
        for _ in range(5):
            await step(client, "next", conversation="a")
        assert (await client.call_tool("route", {"task": "refund", "conversation": "a"})).is_error
        assert "Step 1 is not done" in (await step(client, "claim", id=1, conversation="a"))["text"]


async def test_an_anonymous_remote_caller_changes_nothing(planned):
    planned.write({"made.txt": ""}).cli("plan", "start", 1)
    calls = [("next", {}), ("claim", {"id": 1}), ("claim", {"id": 2}), ("add", {"title": "Mine"})]
    async with planned.client(remote=True) as client:
        for action, arguments in [*calls, ("split", {"id": 2, "parts": ["a", "b"]})]:
            assert "remote" in (text := (await step(client, action, **arguments))["text"]) or "held" in text
    assert statuses(planned) == ["active", "open"]
