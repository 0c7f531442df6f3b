"""The comparison with a released contract tells a breaking change from a harmless one."""

import json

import pytest
from contract import test_contract
from contract.compatibility import COMPARISONS

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def table(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def referring(name, schema):
    return {"$defs": {name: schema}, **table(a={"$ref": f"#/$defs/{name}"})}


def command(*parameters):
    return {"route": list(parameters)}


def option(kind, default=None, **limits):
    return {"route --a": {"type": kind, "default": default, **limits}}


def api(*parameters, names=("Reply",), fields=("text", "meta")):
    return {"__all__": names, "Reply": fields, "Repository": {"page": list(parameters)}}


def server(arguments=("task",), templates=("context:///",), **tools):
    return {"tools": tools, "prompts": {"context": arguments}, "templates": templates}


def report(*lines):
    return {"status": list(lines)}


# Each of these is harmless, and undoing it is a break.
WIDENINGS = [
    ("configuration", table(a=TEXT), table(a=TEXT, b=TEXT)),
    ("configuration", table(["a"], a=TEXT), table(a=TEXT)),
    ("configuration", WHOLE, {"type": "number"}),
    ("configuration", WHOLE, {"type": ["integer", "null"]}),
    ("configuration", TEXT, {"anyOf": [TEXT, {"type": "array", "items": TEXT}]}),
    ("configuration", {"enum": ["a"]}, {"enum": ["a", "b"]}),
    ("configuration", {"const": "a"}, {"enum": ["a", "b"]}),
    ("configuration", TEXT | {"enum": ["a"]}, TEXT),
    ("configuration", {"minimum": 100}, {"minimum": 0}),
    ("configuration", {"exclusiveMinimum": 0}, {"minimum": 0}),
    ("configuration", {"maxLength": 200}, {}),
    ("configuration", {"pattern": "^a"}, {}),
    ("configuration", {"items": WHOLE}, {"items": {"type": "number"}}),
    ("configuration", {"additionalProperties": False}, {}),
    ("configuration", {"default": {"a": 1}}, {"default": {"a": 1, "b": 2}}),
    ("configuration", referring("Old", table(b=TEXT)), referring("New", table(b=TEXT, c=TEXT))),
    ("tools", server(), server(page=table())),
    ("tools", server(page=table(["a"], a=TEXT)), server(page=table(a=TEXT))),
    ("tools", server(), server(arguments=("task", "within"))),
    ("tools", server(templates=()), server()),
    ("commands", {}, command()),
    ("commands", command("--a"), command("--b", "--a -a")),
    ("commands", command("--a required"), command("--a")),
    ("commands", command("--a"), command("--a repeated")),
    ("commands", command("step required"), command("--a", "step repeated")),
    ("commands", command("step"), command("step", "title")),
    ("command_values", option("integer"), option("string")),
    ("command_values", option("integer", minimum=1), option("number", minimum=0)),
    ("command_values", option("string", "a"), option("string", ["a"])),
    ("python", api("a"), api("a=None")),
    ("python", api("a"), api("a", "b=1")),
    ("python_positions", {"page": ["a"]}, {"page": ["a", "b"]}),
    ("python", api(), api(names=("Reply", "Repository"))),
    ("json", report(".a: str"), report(".a: str", ".b: str")),
    ("json", report(".a: list"), report(".a[].b: str")),
    ("json", report(".a: NoneType"), report(".a.b: str")),
]
BREAKS = [
    ("configuration", table(), table(["a"], a=TEXT)),
    ("configuration", WHOLE, TEXT),
    ("configuration", TEXT, {"type": "array", "items": TEXT}),
    ("configuration", {"default": 30}, {"default": 7}),
    ("configuration", {"default": 30}, {}),
    ("configuration", {"pattern": "^a"}, {"pattern": "^b"}),
    ("configuration", WHOLE, WHOLE | {"multipleOf": 2}),
    ("commands", command("step", "title"), command("title", "step")),
    ("commands", command(), command("--a required")),
    ("commands", command("--a flag"), command("--a")),
    ("commands", command("--a"), command("--a flag")),
    ("command_values", option("integer", 8000), option("integer", 8080)),
    ("python_positions", {"page": ["a", "b"]}, {"page": ["b", "a"]}),
    ("python", api("a=1"), api("a=2")),
    ("python", api("a"), api("a", "b")),
    ("python", api(), api(fields=("text", "meta", "error"))),
    ("json", report(".a: number"), report(".a: str")),
    ("json", report(".a: NoneType"), report(".ab: str")),
]


@pytest.mark.parametrize(("name", "narrow", "wide"), WIDENINGS)
def test_a_contract_may_widen_but_not_narrow(name, narrow, wide):
    assert list(COMPARISONS[name](narrow, wide)) == []
    assert list(COMPARISONS[name](wide, narrow))


@pytest.mark.parametrize(("name", "old", "new"), BREAKS)
def test_a_breaking_change_is_found(name, old, new):
    assert list(COMPARISONS[name](old, new))


def test_updating_the_snapshots_cannot_erase_a_promise(monkeypatch, tmp_path):
    monkeypatch.setenv("UPDATE_SNAPSHOTS", "1")
    commands = json.loads((test_contract.HERE / "released/e702453/commands.json").read_text(encoding="utf-8"))
    commands["context-mcp route"].remove("--within")
    with pytest.raises(AssertionError, match="route --within: it is gone"):
        test_contract.pin("commands", commands, tmp_path)
    assert list(tmp_path.glob("*.json")) == []
