"""Helpers with which the dialects read an event's JSON, where any value may be missing or of the wrong type."""

import json
from collections.abc import Mapping
from itertools import product
from typing import Any

from context_mcp.base.clients.events import OUR_TOOLS, Event
from context_mcp.base.files import encodable

_PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "target_notebook")
_LIST_KEYS = ("files", "paths", "include", "replacements")
_SERVER_NAMES = ("context-mcp", "context_mcp")


def text_at(table: dict[str, Any], *keys: str) -> str:
    """Return the first text found under `keys`, or an empty one, without the lone surrogates that JSON allows."""
    for key in keys:
        value = table.get(key)
        if isinstance(value, str) and value:
            return encodable(value)
    return ""


def time_at(table: dict[str, Any], key: str) -> float:
    """Return the ISO time under `key` in seconds since the epoch, or 0 if there is none."""
    from datetime import datetime  # Most clients' hooks have no use for it.

    try:
        return datetime.fromisoformat(text_at(table, key)).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0


def actions(**tools: str) -> dict[str, str]:
    """Map each tool's name to its action. Each keyword is an action, and its value lists tools with spaces between."""
    return {tool: action for action, names in tools.items() for tool in names.split()}


def our_tool(name: str, *shapes: str) -> str:
    """Return the bare name of our tool that `name` spells, or an empty string if it is another tool.

    Each shape is a way in which the client names MCP tools, such as `mcp__{server}__{tool}`.
    """
    for shape, server, tool in product(shapes, _SERVER_NAMES, OUR_TOOLS):
        if shape.format(server=server, tool=tool) == name:
            return tool
    return ""


def arguments_of(payload: dict[str, Any]) -> dict[str, Any]:
    """Return a tool call's arguments. They may come as an object, as a JSON string, or as plain text."""
    given = payload.get("tool_input")
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return {"input": given}
    return given if isinstance(given, dict) else {}


def with_tool(event: Event, payload: dict[str, Any], known: Mapping[str, str], ours: str) -> Event:
    """Return `event` with the details of its tool call.

    `known` maps the client's tools to actions. `ours` is the tool's bare name if it is one of ours, and else empty.
    """
    tool, arguments = text_at(payload, "tool_name"), arguments_of(payload)
    if ours:
        return event._replace(tool=ours, action="ours", arguments=arguments)
    event = event._replace(tool=tool, action=known.get(tool, "other"), arguments=arguments, text="")
    if event.action == "dispatch":
        return event._replace(text=text_at(arguments, "prompt", "message", "objective", "request", "query"))
    if event.action == "shell":
        command = _command(arguments)
        if "apply_patch" in command and (patched := _patched(command)):
            return event._replace(action="write", files=patched)
        return event._replace(text=command)
    if event.action == "other":
        return event
    return event._replace(files=_files(arguments))


def _command(arguments: dict[str, Any]) -> str:
    """Return a shell tool's command, which may come as one string or as a list of words."""
    words = arguments.get("command")
    if not isinstance(words, list):
        return text_at(arguments, "command", "cmd")
    if len(words) == 3 and words[1] in ("-c", "-lc"):  # A shell and its script.
        words = words[2:]
    return encodable(" ".join(map(str, words)))


def _files(arguments: dict[str, Any]) -> list[str]:
    """Return the paths that a tool's arguments name: singly, in lists, or in a patch."""
    holders = [arguments]
    for key in _LIST_KEYS:
        if isinstance(arguments.get(key), list):
            holders += [item if isinstance(item, dict) else {"path": item} for item in arguments[key]]
    named = [text_at(holder, *_PATH_KEYS) for holder in holders]
    patched = _patched(text_at(arguments, "command", "input", "patch", "patchText"))
    return [file for file in dict.fromkeys([*named, *patched]) if file]


def _patched(patch: str) -> list[str]:
    """Return the paths that a patch in the `apply_patch` format changes."""
    lines = (line.strip() for line in patch.split("\n"))
    return [line.partition(":")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]
