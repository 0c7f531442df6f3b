"""Read the arguments of a plain `route`, `manifest` or `page` without Typer's parser.

Agents run these many times in a conversation, and that parser loads pydantic, which takes longer than the answer.
Whatever is unusual or wrong is left to Typer, so help and errors have one source.
"""

from collections.abc import Sequence
from typing import Any

_SHARED_OPTIONS = ("--root", "--conversation", "--budget", "--json")
_OPTIONS = {
    "route": (*_SHARED_OPTIONS, "--within", "--files", "--explain"),
    "manifest": _SHARED_OPTIONS,
    "page": (*_SHARED_OPTIONS, "--more", "--again"),
}
_SWITCHES = {"--json": "as_json", "--explain": "explain", "--again": "again"}
_REPEATABLE = ("--files", "--more")


def plain_arguments(command: str, arguments: Sequence[str]) -> dict[str, Any] | None:
    """Return the keyword arguments for the function of `command`, or None if Typer must parse them."""
    if command not in _OPTIONS:
        return None
    found: dict[str, Any] = {}
    words = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("-"):
            words.append(argument)
        elif argument not in _OPTIONS[command]:
            return None
        elif argument in _SWITCHES:
            found[_SWITCHES[argument]] = True
        elif (value := next(remaining, "-")).startswith("-"):
            return None
        elif argument in _REPEATABLE:
            found.setdefault(argument.removeprefix("--"), []).append(value)
        elif argument != "--budget":
            found[argument.removeprefix("--")] = value
        elif value.isascii() and value.isdigit() and len(value) < 10:
            found["budget"] = int(value)
        else:
            return None
    match command, words:
        case "route", _:
            return found | {"words": words}
        case "manifest", [] | [_]:
            return found | {"expert": "".join(words)}
        case "page", [section, *further]:
            return found | {"section": section, "further": further}
    return None
