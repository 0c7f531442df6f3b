"""Every argument has a limit, and what is past it is refused and not kept."""

import json

import pytest
from mcp import MCPError, types
from server.wire import serving, text_of
from stored import all_state

from context_mcp import Repository
from context_mcp.base.errors import UsageError

LONG = "zq/" * 1400  # Just past the limit of a name.
HUGE = "zq/" * 34_000  # Just past that of prose.


@pytest.fixture
def pond(project):
    return project.write({"moss.md": "# Moss\nKeep it damp.\n"}).configure('tools = ["memory", "plan"]')


def kept(project):
    return json.dumps(project.json("spend"))


async def test_each_tool_refuses_each_oversize_argument(pond):
    cases = [
        ("route", {}, "task", HUGE),
        ("route", {"task": "moss"}, "within", LONG),
        ("route", {"task": "moss"}, "files", [LONG]),
        ("route", {"task": "moss"}, "files", ["zq/zq/"] * 10_001),
        ("route", {"task": "moss"}, "files", [LONG[:600]] * 2000),
        ("open_manifest", {}, "expert", LONG),
        ("page", {}, "section", LONG),
        ("page", {}, "section", f"boot:{LONG}"),
        ("remember", {}, "text", HUGE),
        *(("remember", {"text": "Moss is green."}, name, LONG) for name in ("kind", "supersedes")),
        ("step", {}, "action", LONG),
        ("step", {"action": "add"}, "title", HUGE),
        ("step", {"action": "add", "title": "Rake the moss"}, "requirement", HUGE),
        ("step", {"action": "add", "title": "Rake the moss"}, "checks", [LONG]),
        ("step", {"action": "split", "id": 1}, "parts", [HUGE]),
        ("step", {"action": "claim", "id": 1}, "summary", HUGE),
    ]
    usual = {"route": {"task": "moss"}, "open_manifest": {}, "page": {"section": "moss.md"}}
    usual |= {"remember": {"text": "Moss is green."}, "step": {"action": "add", "title": "Rake the moss"}}
    cases += [(tool, given, name, LONG) for tool, given in usual.items() for name in ("conversation", "workdir")]
    async with pond.client() as client:
        for tool, given, name, value in cases:
            result = await client.call_tool(tool, {**given, name: value})
            assert result.is_error and f"{name} is over the limit of" in text_of(result), (tool, name)
    assert "zq/zq/" not in kept(pond)
    assert not any(word in str(all_state(pond)) for word in ("zq/zq/", "moss is green", "rake the"))


async def test_resources_the_prompt_and_completion_refuse_without_repeating_the_value(pond):
    prompt = types.PromptReference(type="ref/prompt", name="context")
    async with pond.client() as client:
        for ask in (
            lambda: client.read_resource(f"context:///{LONG}"),
            lambda: client.read_resource(f"other:///{HUGE}"),
            lambda: client.list_resources(cursor=LONG),
            lambda: client.get_prompt("context", {"task": HUGE}),
            lambda: client.get_prompt("context", {"task": "moss", "within": LONG}),
            lambda: client.get_prompt("context", {"task": "moss", "workdir": LONG}),
            lambda: client.complete(prompt, {"name": "within", "value": LONG}),
        ):
            with pytest.raises(MCPError, match="over the limit of") as refused:
                await ask()
            assert "zq/" not in refused.value.error.model_dump_json()
    assert "zq/zq/" not in kept(pond)


def test_a_subscription_has_a_limit(pond):
    with serving(pond) as wire:
        wire.greet()
        wire.send("resources/subscribe", uri=f"context:///{HUGE}")
        assert "over the limit" in wire.reply_to(2)["error"]["message"]


def test_the_python_api_and_the_command_line_have_the_same_limits(pond):
    with Repository(pond.root, conversation=LONG) as api:
        assert isinstance(api.page("moss.md").error, UsageError)
    assert isinstance(pond.api.route("moss", [LONG]).error, UsageError)
    for words in (
        ["route", "moss", "--files", LONG],
        ["route", HUGE + " x", "damp moss", "--files", "a.py", "--conversation", LONG],
        ["manifest", "--conversation", LONG],
        ["page", LONG],
        ["rules", LONG],
    ):
        done = pond.cli(*words)
        assert done.returncode == 2 and "over the limit" in done.stderr
    assert "zq/zq/" not in kept(pond)


async def test_large_but_sensible_arguments_are_served(pond):
    files = [f"src/package{number % 50}/module{number}.py" for number in range(3000)]
    assert pond.api.route("damp moss", [*files, "a/" * 2000 + "b.py"]).error is None
    async with pond.client() as client:
        for ending in "ab":  # Long ids that differ only at the end are different conversations.
            result = await client.call_tool("page", {"section": "moss.md", "conversation": "c" * 2000 + ending})
            assert "Keep it damp." in text_of(result)
