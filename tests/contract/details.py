"""What the snapshots leave out: the values that options take, and which Python parameters are positional.

Run as a script with a folder, it writes both there, for a release's frozen contract.
"""

import inspect
import json
import sys
from pathlib import Path

import typer.main
from pydantic import TypeAdapter

from context_mcp import Repository
from context_mcp.cli import build


def commands(command=None, name="context-mcp"):
    """Yield the full name and the object of every command."""
    command = command or typer.main.get_command(build())
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def command_values():
    """Return a JSON schema for each spelling of each option, and for each argument by its position."""
    values = {}
    for name, command in commands():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for parameter in command.params:
            spellings = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
            for spelling in spellings:
                values[f"{name} {spelling}"] = _schema(parameter)
    return values


def _schema(parameter):
    schema = TypeAdapter(parameter.type_descriptor.annotation).json_schema()
    schema = schema.get("items", schema)  # The snapshot says whether it may be repeated.
    described = {key: schema[key] for key in ("type", "enum") if key in schema}
    for keyword, attribute in (("minimum", "min"), ("maximum", "max")):
        if getattr(parameter, attribute, None) is not None:
            described[keyword] = getattr(parameter, attribute)
    return described | {"default": parameter.default}


def python_signatures():
    """Return the signature of each public method of `Repository`."""
    methods = {name: getattr(Repository, name) for name in dir(Repository) if not name.startswith("_")}
    return {name: inspect.signature(method) for name, method in (methods | {"__init__": Repository}).items()}


def python_positions():
    """Return, for each method, the parameters that may be given by position as well as by name."""
    return {
        name: [one.name for one in signature.parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
        for name, signature in python_signatures().items()
    }


if __name__ == "__main__":
    for describe in (command_values, python_positions):
        text = json.dumps(describe(), indent=1, sort_keys=True) + "\n"
        Path(sys.argv[1], f"{describe.__name__}.json").write_text(text, encoding="utf-8")
