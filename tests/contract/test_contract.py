"""What other programs are written against. A release may add to it; after that, run with UPDATE_SNAPSHOTS=1.

`snapshots/` holds today's contract, so that a change to it shows in review. `released/` holds a frozen copy for each
release, which is never edited: a copy of `snapshots/`, and what `details.py` wrote.
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from contract import scenario
from contract.compatibility import COMPARISONS
from contract.details import command_values, commands, python_positions, python_signatures

import context_mcp
from context_mcp.base.locations import Locations
from context_mcp.config.validation import ConfigModel
from context_mcp.store.migrations import MIGRATIONS

HERE = Path(__file__).parent


def assert_promises_kept(name, value):
    """Check that this part of the live contract accepts all that each release accepted."""
    releases = sorted(HERE.glob(f"released/*/{name}.json"))
    assert releases
    for path in releases:
        released = json.loads(path.read_text(encoding="utf-8"))
        breaks = list(COMPARISONS[name](released, json.loads(json.dumps(value))))
        assert not breaks, "\n".join([f"This breaks what {path.parent.name} promised:", *breaks])


def pin(name, value, folder=HERE / "snapshots"):
    assert_promises_kept(name, value)
    path, value = folder / f"{name}.json", json.loads(json.dumps(value))
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    assert value == json.loads(path.read_text(encoding="utf-8"))


async def test_the_tools(project):
    async with project.configure('tools = ["memory", "plan"]').client() as client:
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        prompts = {one.name: [each.name for each in one.arguments] for one in (await client.list_prompts()).prompts}
        templates = [one.uri_template for one in (await client.list_resource_templates()).resource_templates]
    pin("tools", without_prose({"tools": tools, "prompts": prompts, "templates": templates}))


def test_the_command_line():
    def described(parameter):
        traits = {"required": parameter.required, "repeated": parameter.multiple or parameter.nargs == -1}
        traits["flag"] = getattr(parameter, "is_flag", False)
        return " ".join([*parameter.opts, *parameter.secondary_opts, *(name for name in traits if traits[name])])

    pin("commands", {name: [described(parameter) for parameter in command.params] for name, command in commands()})


def test_the_types_and_defaults_of_options():
    assert_promises_kept("command_values", command_values())


def test_the_configuration():
    pin("configuration", without_prose(ConfigModel.model_json_schema()))


def test_the_python_api():
    methods = {
        name: [str(one.replace(annotation=one.empty)) for one in signature.parameters.values()]
        for name, signature in python_signatures().items()
    }
    assert_promises_kept("python_positions", python_positions())
    pin("python", {"__all__": context_mcp.__all__, "Repository": methods, "Reply": context_mcp.Reply._fields})


@pytest.mark.slow
def test_the_shapes_of_json(configured_harbour):
    pin("json", {name: sorted(set(paths(report))) for name, report in scenario.live(configured_harbour).items()})


@pytest.mark.embedded
@pytest.mark.parametrize("file", sorted(HERE.glob("stores/*.sql")), ids=lambda file: file.stem)
def test_a_released_store_opens_whole(file, harbour, monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")
    path = Path(Locations(harbour.root).store)
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as store:
        store.executescript(file.read_text(encoding="utf-8"))
        tables = [name for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: store.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in tables}
    assert harbour.cli("store", "status").returncode == 0
    with closing(sqlite3.connect(path)) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        assert {name: store.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in tables} == rows
    assert scenario.FACT in harbour.cli("memory", "list").stdout
    statuses = [step["status"] for step in harbour.json("plan", "show")["steps"]]
    assert statuses == ["done", "open", "split", "done", "open"]
    assert "other" in harbour.cli("token", "list").stdout
    assert [scenario.SECTION] in [call["sections"][:1] for call in harbour.json("spend")["calls"]]


def test_the_current_format_has_a_stored_example():
    assert (HERE / f"stores/{len(MIGRATIONS)}.sql").exists(), "Write it with: python tests/contract/scenario.py FILE"


def without_prose(schema):
    if isinstance(schema, dict):
        kept = (key for key in schema if key not in ("title", "description") or not isinstance(schema[key], str))
        return {key: without_prose(schema[key]) for key in kept}
    return list(map(without_prose, schema)) if isinstance(schema, list) else schema


def paths(value, path=""):
    """Every key's path, with the kind of its value."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from paths(inner, f"{path}.{key}")
    elif isinstance(value, list) and any(isinstance(inner, dict) for inner in value):
        for inner in value:
            yield from paths(inner, f"{path}[]")
    else:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
