"""The tools' schemas and the server's instructions, and the checking of a call's arguments against them.

Every conversation pays for each word of the schemas and instructions, so keep them short.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.core.delivery.arguments import MORE_SECTIONS
from context_mcp.core.delivery.reply import Reply
from context_mcp.repository import ToolOperations
from context_mcp.store.memories import KINDS
from context_mcp.tokens.counter import estimate

_BUDGET = {"type": "integer", "description": "Most tokens to return"}
_STRINGS = {"type": "array", "items": {"type": "string"}}
_OVERVIEW_TOKENS = 80  # With these, the instructions and schemas are still under 550 tokens.

Tools = dict[str, dict[str, Any]]

READ_TOOLS: Tools = {
    "route": {
        "description": "Search this repository's docs. Call it first. Returns the best passages verbatim, with "
        "line numbers, under section ids (token cost of paging each).",
        "required": ["task"],
        "properties": {
            "task": {
                "type": "string",
                "description": "The task, in plain words. Add other words that the docs may use; quote exact strings",
            },
            "files": {**_STRINGS, "description": "Paths you will touch; enough with an empty task"},
            "within": {"type": "string", "description": "Only this expert or folder"},
            "budget": {"type": "integer", "description": "Most tokens to return; more buys more text"},
        },
    },
    "open_manifest": {
        "description": "Browse an expert or folder: its manifest, then the files really beneath it.",
        "required": [],
        "properties": {
            "expert": {"type": "string", "description": "Name or folder; omit for the root"},
            "budget": _BUDGET,
        },
    },
    "page": {
        "description": "Read sections or files of the docs, verbatim.",
        "required": ["section"],
        "properties": {
            "section": {"type": "string", "description": "An id from route, a path, path:10-40, or a Next value"},
            "more": {**_STRINGS, "description": f"Up to {MORE_SECTIONS} further sections, sharing the budget"},
            "budget": _BUDGET,
            "again": {"type": "boolean", "description": "Resend text that you no longer have"},
        },
    },
}

# Opt-in, by the names that `serve --tools` and the configuration take. Each tool is a method of `ToolOperations`.
TOOLSETS: dict[str, Tools] = {
    "memory": {
        "remember": {
            "description": "Keep one short item for later conversations. No secrets.",
            "required": ["text"],
            "properties": {
                "text": {"type": "string"},
                "kind": {"type": "string", "enum": list(KINDS)},
                "shared": {"type": "boolean", "description": "For everyone; default only for task, failure"},
                "supersedes": {"type": "string", "description": "Id of the memory it replaces"},
            },
        },
    },
    "plan": {
        "step": {
            "description": "Work through the plan. next: take a step, with its context. add: propose one. "
            "split: break up one that is too big. claim: have a finished one verified.",
            "required": ["action"],
            "properties": {
                "action": {"type": "string", "enum": ["next", "add", "split", "claim"]},
                "id": {"type": "integer", "description": "split, claim"},
                "title": {"type": "string", "description": "add"},
                "requirement": {"type": "string", "description": "add"},
                "checks": {**_STRINGS, "description": "add: names of configured checks"},
                "after": {"type": "integer", "description": "add: the step it waits for"},
                "parts": {**_STRINGS, "description": "split: each a title, then its requirement on a new line"},
                "summary": {"type": "string", "description": "claim: what you did"},
            },
        },
    },
}

_INSTRUCTIONS = (
    "This repository's documented knowledge: conventions, decisions, runbooks, domain rules. Before you plan, answer "
    "or edit, call route with the task, and page only if its passages are not enough. It costs less than searching. "
    'If no boot bundle (it starts "context-mcp") has arrived, first page "boot:".'
)


def served_tools(toolsets: Iterable[str]) -> Tools:
    """Return the reading tools and those of the named toolsets. Raises `UsageError` for an unknown toolset."""
    tools = dict(READ_TOOLS)
    for name in toolsets:
        if name not in TOOLSETS:
            raise UsageError(f"There is no toolset {name[:40]!r}. --tools takes {', '.join(TOOLSETS)}.")
        tools |= TOOLSETS[name]
    return tools


def instructions(overview: Sequence[str]) -> str:
    """Return the server's instructions, with as many of the top-level experts' names in `overview` as fit."""
    names: list[str] = []
    for name in overview:
        if estimate(", ".join([*names, name])) <= _OVERVIEW_TOKENS:
            names.append(name)
    if not names:
        return _INSTRUCTIONS
    more = ", and more" if len(names) < len(overview) else ""
    return f"{_INSTRUCTIONS} Experts: {', '.join(names)}{more}."


def as_shown(instructions: str, tools: Tools) -> str:
    """Return the instructions and schemas roughly as a client shows them to a model, for counting their tokens."""
    listed = [
        {"name": name, "description": tool["description"], "inputSchema": input_schema(tool)}
        for name, tool in tools.items()
    ]
    return f"{instructions}\n{json.dumps(listed)}"


def input_schema(tool: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON Schema of a tool's arguments."""
    schema = {"type": "object", "properties": tool["properties"]}
    if tool["required"]:
        schema["required"] = tool["required"]
    return schema


def call(operations: ToolOperations, tools: Tools, tool: str, given: Mapping[str, Any]) -> Reply:
    """Run the operation named `tool` with the `given` arguments. Bad arguments give a failed reply."""
    try:
        arguments = _checked_arguments(tools, tool, given)
    except UsageError as error:
        return refuse(operations, tools, tool, given, error)
    reply: Reply = getattr(operations, tool)(**arguments)
    return reply


def refuse(operations: ToolOperations, tools: Tools, tool: str, given: Mapping[str, Any], error: ContextError) -> Reply:
    """Return `error` as a failed reply, and record it.

    The arguments of an opt-in tool may be private, so they stay out of the ledger even when that tool is off.
    """
    is_opt_in = any(tool in toolset for toolset in TOOLSETS.values())
    return operations.refuse(tool if tool in tools else "unknown", {} if is_opt_in else given, error)


def _checked_arguments(tools: Tools, tool: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the tool's schema names, converted to its types, or raise `UsageError`."""
    if tool not in tools:
        raise UsageError(f"There is no tool {tool[:40]!r}. The tools are {', '.join(tools)}.")
    properties = tools[tool]["properties"]
    arguments = {}
    for name, schema in properties.items():
        value = given.get(name)
        is_left_out = value is None or (schema["type"] != "string" and value in ("", "null"))
        if not is_left_out:
            arguments[name] = _coerced(name, value, schema["type"])
    for name in tools[tool]["required"]:
        if name not in arguments:
            raise UsageError(f"{tool} needs the argument {name}. It takes {', '.join(properties)}.")
    return arguments


def _coerced(name: str, value: Any, kind: str) -> Any:
    """Convert `value` to the JSON type `kind`. Models send other types as strings, and one path instead of a list."""
    if isinstance(value, str) and kind != "string":
        text = value
        with suppress(ValueError, RecursionError):
            value = json.loads(text.lower() if kind == "boolean" else text)
        if kind == "array" and not isinstance(value, list):
            value = [text]
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    expected = {"string": str, "integer": int, "boolean": bool, "array": list}[kind]
    has_bad_item = isinstance(value, list) and not all(isinstance(item, str) for item in value)
    if type(value) is not expected or has_bad_item:
        wanted = "array (of strings)" if kind == "array" else kind
        raise UsageError(f"{name} must be of type {wanted}.")
    return value
