"""Tools, resources, completion, the prompt and notifications, as the SDK's client sees them."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from mcp import MCPError, types
from server.wire import DEADLINE_SECONDS, eventually, meta_of, text_of

from context_mcp.tokens.vocabulary import Vocabulary

SNAPSHOT = Path(__file__).with_name("tools.snapshot.json")
REFUNDS = "experts/billing/refunds.md"
PARTIAL = f"{REFUNDS}#partial-refunds"
TASK = "Do we get the card fee back on a partial refund?"

every_revision = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def standing_cost(project):
    async with project.client() as client:
        fields = {"name", "description", "input_schema"}
        tools = [tool.model_dump(include=fields, by_alias=True) for tool in (await client.list_tools()).tools]
        count = Vocabulary("o200k_base", "", file=os.environ["CONTEXT_MCP_VOCABULARY"]).exact_count()
        tokens = count(f"{client.instructions}\n{json.dumps(tools)}")
        return {"tokens": tokens, "instructions": client.instructions, "tools": tools}


@every_revision
async def test_an_agent_routes_browses_and_pages(harbour, mode):
    async with harbour.client(mode=mode) as client:
        assert (client.protocol_version >= "2026") == (mode == "auto")
        route = await client.call_tool("route", {"task": TASK})
        manifest = await client.call_tool("open_manifest", {"expert": "billing"})
        page = await client.call_tool("page", {"section": meta_of(route)["sections"][0]["id"]})
    assert "fees.yaml" in text_of(manifest)
    assert "A partial refund keeps the original card fee." in text_of(page)
    for result, budget in ((route, 600), (manifest, 900), (page, 1800)):
        assert not result.is_error and result.structured_content is None and len(result.content) == 1
        assert 0 < meta_of(result)["tokens"] <= meta_of(result)["budget"] == budget


async def test_instructions_and_schemas_match_the_snapshot(project):
    """After a deliberate change, run with UPDATE_SNAPSHOTS=1."""
    shown = await standing_cost(project)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(json.dumps(shown, indent=2) + "\n", encoding="utf-8")
    assert shown == json.loads(SNAPSHOT.read_text(encoding="utf-8"))
    assert shown["tokens"] < 550


async def test_instructions_name_the_experts_once_an_index_is_cached(harbour):
    assert "billing" not in (await standing_cost(harbour))["instructions"]
    harbour.api.route(TASK)
    instructions = (await standing_cost(harbour))["instructions"]
    assert all(name in instructions for name in ("billing", "inventory", "shipping", "support"))


@pytest.mark.parametrize(
    "name", ["quarterly-reconciliation-of-harbour-dues-and-pilotage", "港灣費用與領航季度對帳" * 3]
)
async def test_many_long_named_experts_stay_within_700_tokens(project, name):
    project.write({f"{name}-{n}/EXPERT.md": f"# Expert {n}\n" for n in range(120)}).api.route("dues")
    shown = await standing_cost(project)
    assert shown["tokens"] < 550 and len(shown["instructions"]) < 2048


async def test_the_schemas_are_recorded_as_spend(harbour):
    shown = await standing_cost(harbour)
    # In a thread, since the recording is started by a timer on this loop.
    schemas = await asyncio.to_thread(eventually, lambda: (it := harbour.json("spend")["schemas"])["listings"] and it)
    assert schemas == {"listings": 1, "tokens": shown["tokens"], "exact": True}


async def test_malformed_arguments_are_tool_errors_that_name_the_cause(harbour):
    cases = [
        ("route", {"query": "fees"}, "needs the argument task"),
        ("route", {"task": 7}, "task must be of type string"),
        ("route", {"task": "fees", "files": [1]}, "files must be of type array"),
        ("route", {"task": "x" * 70_000}, "65,536"),
        ("route", {"task": "fees", "within": "biling"}, "billing"),
        ("page", {"section": ""}, "empty"),
        ("page", {"section": "a\0b"}, "NUL"),
        ("page", {"section": PARTIAL, "budget": True}, "budget must be"),
        ("page", {"section": PARTIAL, "budget": 150.5}, "budget must be"),
        ("page", {"section": PARTIAL, "again": "perhaps"}, "again must be"),
        ("open_manifest", {"expert": {"name": "billing"}}, "expert must be"),
        ("search", {}, "route, open_manifest, page"),
    ]
    async with harbour.client() as client:
        for tool, arguments, cause in cases:
            result = await client.call_tool(tool, arguments)
            assert result.is_error and cause in text_of(result) and meta_of(result)["tokens"] > 0


async def test_arguments_are_taken_as_models_send_them(harbour):
    async with harbour.client() as client:
        for extra, budget in [
            ({"budget": "300", "files": '["src/billing/refund.ts"]'}, 300),
            ({"budget": 300.0, "files": "src/billing/refund.ts"}, 300),
            ({"budget": "", "files": "2026", "within": None, "unknown": 1}, 600),
        ]:
            result = await client.call_tool("route", {"task": TASK, **extra})
            assert not result.is_error and meta_of(result)["budget"] == budget


@every_revision
async def test_documents_and_sections_are_resources(harbour, mode):
    harbour.write({"docs/tide tables é#1.md": "# Tides\nHigh water at noon.\n"})
    async with harbour.client(mode=mode) as client:
        uris = {one.name: str(one.uri) for one in (await client.list_resources()).resources}

        async def read(uri):
            return (await client.read_resource(uri)).contents[0].text

        assert harbour.read(REFUNDS) in await read(uris[REFUNDS])
        assert "High water at noon." in await read(uris["docs/tide tables é#1.md"])
        template = (await client.list_resource_templates()).resource_templates[0].uri_template
        section = await read(template.replace("{+section}", PARTIAL))
        assert "original card fee" in section and "## Approval limits" not in section
        for uri in ("context:///nowhere.md", "context:///../outside.md", "other:///README.md"):
            with pytest.raises(MCPError):
                await read(uri)


async def test_a_long_list_of_resources_comes_in_pages(project):
    names = {f"notes/{n}.md": f"# Note {n}\n" for n in range(520)}
    async with project.write(names).client() as client:
        first = await client.list_resources()
        rest = await client.list_resources(cursor=first.next_cursor)
    assert rest.next_cursor is None
    assert [one.name for one in first.resources + rest.resources] == sorted(names)


@every_revision
async def test_paths_sections_and_experts_complete(harbour, mode):
    template = types.ResourceTemplateReference(type="ref/resource", uri="context:///{+section}")
    prompt = types.PromptReference(type="ref/prompt", name="context")
    async with harbour.client(mode=mode) as client:
        for reference, name, typed, expected in [
            (template, "section", "refunds", [REFUNDS]),
            (template, "section", f"{REFUNDS}#part", [PARTIAL]),
            (prompt, "within", "Bil", ["billing"]),
            (prompt, "task", "Bil", []),
        ]:
            assert (await client.complete(reference, {"name": name, "value": typed})).completion.values == expected


@every_revision
async def test_the_prompt_loads_the_text_for_a_task(harbour, mode):
    async with harbour.client(mode=mode) as client:
        (prompt,) = (await client.list_prompts()).prompts
        loaded = await client.get_prompt(prompt.name, {"task": TASK})
        assert "A partial refund keeps the original card fee." in loaded.messages[0].content.text
        with pytest.raises(MCPError, match="needs a task"):
            await client.get_prompt(prompt.name, {})


async def keep_changing(project, heard):
    """The watcher starts after the handshake, and a change before that is no news."""
    async with asyncio.timeout(DEADLINE_SECONDS):
        number = 0
        while len(heard) < 2:
            number += 1
            project.write({"moss.md": f"# Moss\nVersion {number}.\n", f"new-{number}.md": f"# New {number}\n"})
            await asyncio.sleep(0.2)


async def test_a_listening_client_hears_of_changes(project):
    heard, uri = set(), "context:///moss.md#moss"

    async def listen(events):
        async for event in events:
            heard.add(getattr(event, "uri", "list"))

    async with (
        project.write({"moss.md": "# Moss\n", "fern.md": "# Fern\n"}).client(watch=True) as client,
        client.listen(resources_list_changed=True, resource_subscriptions=[uri, "context:///fern.md"]) as events,
    ):
        listening = asyncio.create_task(listen(events))
        await keep_changing(project, heard)
        listening.cancel()
    assert heard == {"list", uri}


@pytest.mark.filterwarnings("ignore:.*subscribe")
async def test_an_older_client_hears_of_changes(project):
    heard, uri = set(), "context:///moss.md"

    async def hear(message):
        heard.add(str(getattr(message.params, "uri", message.method)))

    async with project.write({"moss.md": "# Moss\n"}).client(watch=True, mode="legacy", message_handler=hear) as client:
        await client.subscribe_resource(uri)
        await keep_changing(project, heard)
    assert heard == {"notifications/resources/list_changed", uri}


@every_revision
@pytest.mark.parametrize(
    ("name", "line", "most_bytes", "most_lines"),
    [("Visual Studio Code", "understanding " * 9, 8000, 9999), ("opencode", "a", 50_000, 2000)]
    + [(name, "=" * 200, size, 9999) for name, size in (("claude-code", 50_000), ("other", 40_000))],
    ids=["vscode", "opencode", "claude-code", "other"],
)
async def test_replies_respect_the_clients_size_limits(project, mode, name, line, most_bytes, most_lines):
    project.write({"long.md": "# Long\n\n" + f"{line}\n" * 4000})
    async with project.client(mode=mode, client_info=types.Implementation(name=name, version="1")) as client:
        result = await client.call_tool("page", {"section": "long.md", "budget": 8000})
    size, lines = len(text_of(result).encode()), len(text_of(result).splitlines())
    assert size <= most_bytes and lines <= most_lines and meta_of(result)["next"]
    assert size > most_bytes / 2 or lines > most_lines / 2


async def test_workdir_counts_only_inside_a_listed_worktree(project, tmp_path):
    project.write({"docs/port.md": "# Port\nListen on port 11.\n"}).commit()
    project.git("worktree", "add", str(tmp_path / "branch"))
    project.git("clone", ".", str(tmp_path / "clone"))
    for folder in ("branch", "clone"):
        (tmp_path / folder / "docs/port.md").write_text("# Port\nListen on port 22.\n")
    for remote, workdir, port in [
        (False, "branch/docs", 22),
        (False, "clone", 11),
        (False, "gone", 11),
        (True, "branch", 11),
    ]:
        async with project.client(remote=remote) as client:
            for tool, arguments in (("route", {"task": "listen port"}), ("page", {"section": "docs/port.md"})):
                result = await client.call_tool(tool, {**arguments, "workdir": str(tmp_path / workdir)})
                assert f"port {port}" in text_of(result)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("route", {"task": "salary bands", "budget": 3000}),
        ("open_manifest", {}),
        ("page", {"section": "notes.md"}),
        ("page", {"section": "notes.md#zebr"}),
        ("page", {"section": "notes.md:900-999"}),
        ("page", {"section": "bands"}),
        ("page", {"section": "Salary"}),
    ],
)
async def test_a_remote_caller_learns_nothing_of_a_private_file(project, tool, arguments):
    project.configure('include = ["notes.md"]').write({".gitignore": "notes.md\n", "open.md": "# Salary\nMonthly.\n"})
    project.write({"notes.md": "# Salary\n\n## Zebra bands\nSalary bands follow the zebra scale.\n"})
    assert "zebra scale" in project.api.page("notes.md").text
    async with project.client(remote=True) as client:
        assert "zebra" not in (await client.call_tool(tool, arguments)).model_dump_json().lower()
        assert [one.name for one in (await client.list_resources()).resources] == ["open.md"]


async def test_a_resources_type_does_not_depend_on_the_case_of_its_suffix(project):
    project.write({"GUIDE.RST": "Guide\n=====\n\nRead on.\n"})
    async with project.client() as client:
        assert [one.mime_type for one in (await client.list_resources()).resources] == ["text/x-rst"]


async def test_instructions_and_schemas_stay_small_with_many_experts(project):
    project.write({f"area{n}/EXPERT.md": f"# Area {n}\n" for n in range(90)}).api.route("area")
    shown = await standing_cost(project)
    assert "area0" in shown["instructions"]
    assert shown["tokens"] < 550
