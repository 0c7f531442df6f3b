"""Hints: the lines of a reply that say which call to make next.

A hint is written with the names of the tools, as in `Next: page("a.md")`. `as_commands` rewords it for a reader at a
shell. Only our own lines go through that, and never a document's text.
"""

import json
import re

_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_HINT = rf"""(?mx)(?<!\S)(?:
        (?P<tool>page|open_manifest|route)
        \( (?P<argument>section|task|{_STRING})? (?:,\ within=(?P<within>{_STRING}))? (?P<again>,\ again=true)? \)
        | (?P<option>budget=\d+|again=true|(?<=[Rr]aise\ )budget)
    )
    # A hint is in the last sentence of its line. What stands before that may repeat the caller's own words.
    (?=(?P<rest>(?:,\ or\ use\ .*|[^"'`.\n]*\.?))$)"""
_COMMANDS = {"page": "page", "open_manifest": "manifest", "route": "route"}


def literal(value: str) -> str:
    """Return `value` in quotes, as it stands for an argument in a hint."""
    return json.dumps(value, ensure_ascii=False)


def page_call(section: str, *, again: bool = False) -> str:
    """Return the call of `page` that reads `section`."""
    return f"page({literal(section)}{', again=true' if again else ''})"


def as_commands(hint: str) -> str:
    """Return `hint` with commands and options in place of tools and arguments.

    A command is quoted for a POSIX shell. It stands between backticks unless it ends its line.
    """
    return re.sub(_HINT, _command_or_option, hint)


def _command_or_option(found: re.Match[str]) -> str:
    if found["option"]:
        return "--" + found["option"].removesuffix("=true").replace("=", " ")
    options = ["--again"] if found["again"] else []
    if found["within"]:
        options += ["--within", _shell_word(found["within"])]
    arguments = [_shell_word(found["argument"])] if found["argument"] else []
    looks_like_option = bool(arguments) and arguments[0].startswith("'-")
    words = [*options, "--", *arguments] if looks_like_option else [*arguments, *options]
    command = " ".join(["context-mcp", _COMMANDS[found["tool"]], *words])
    return f"`{command}`" if found["rest"] else command


def _shell_word(argument: str) -> str:
    """Return a literal in single quotes, or a placeholder such as `task` in capitals."""
    if not argument.startswith('"'):
        return argument.upper()
    value: str = json.loads(argument)
    return "'" + value.replace("'", "'\\''") + "'"
