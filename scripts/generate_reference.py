"""Write docs/commands.md and docs/configuration.md from the code, and a table in docs/clients.md from the tests."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_origin

import typer.main
from pydantic import BaseModel

from context_mcp.cli import build
from context_mcp.config.validation import ConfigModel, UserConfigModel

DOCS = Path(__file__).resolve().parent.parent / "docs"

# Not a comment that opens the page: routing would demote it as a generated copy, and it is the only reference.
NOTICE = "Written by `scripts/generate_reference.py`; change the code or that script, not this page."

ENVIRONMENT = {
    "CONTEXT_MCP_HOME": "One folder for the cache, the state and your own `config.toml`.",
    "CONTEXT_MCP_DATABASE_URL": "A PostgreSQL database to hold the store. Needs the `postgres` extra.",
    "CONTEXT_MCP_SPOOL_ROWS": "How many ledger rows are kept while that database is down. Default: 50000.",
    "CONTEXT_MCP_OFFLINE": "`1` forbids all downloads. A git source on disk is still fetched.",
    "CONTEXT_MCP_VOCABULARY": "A vocabulary file. Overrides `vocabulary`.",
    "CONTEXT_MCP_PROBE_SECONDS": "How long an MCP server has to answer the device check: 3, and 30 at most.",
    "CONTEXT_MCP_PROBING": "Set for what a probe starts, which then probes nothing and counts no drift.",
    "CONTEXT_MCP_SEMANTIC": "An embedding model's name or folder. Overrides `semantic`, and needs no trust.",
    "CONTEXT_MCP_SCHEDULED": "`1` marks a run that nobody watches. It has no principal, and gets nothing private.",
    "CONTEXT_MCP_TOKEN": "The bearer token for a team's server, which the client and `hook --url` send.",
    "CONTEXT_MCP_ALLOW_HTTP": "`1` lets `--url` send that token over plain HTTP to another machine.",
    "CONTEXT_MCP_HOST, CONTEXT_MCP_PORT, CONTEXT_MCP_AUTH, CONTEXT_MCP_ALLOW_HOST, CONTEXT_MCP_ALLOW_ORIGIN, "
    "CONTEXT_MCP_MAX_REQUEST_BYTES, CONTEXT_MCP_CALLS_PER_MINUTE, CONTEXT_MCP_DAILY_TOKENS, "
    "CONTEXT_MCP_DRAIN_SECONDS, CONTEXT_MCP_DASHBOARD, CONTEXT_MCP_LOG_FORMAT": (
        "The options of `serve --http` with these names. An option overrides its variable."
    ),
    "CONTEXT_MCP_AGENT": "The agent whose boot entries and memories apply.",
    "CONTEXT_MCP_STEP": "The step of the plan that this agent works on. `plan run` sets it.",
    "CONTEXT_MCP_EVENT, CONTEXT_MCP_TOOL, CONTEXT_MCP_FILES, CONTEXT_MCP_COMMAND, CONTEXT_MCP_CONVERSATION": (
        "Given to an action's command: the event, the tool, its files (one a line), its command, the conversation."
    ),
    "CONTEXT_MCP_BRIEF, CONTEXT_MCP_ROLE": "Given to `plan.agent`: a file with its brief, and `work` or `review`.",
    "CONTEXT_MCP_ISOLATED": "Set by `plan run` for a client that loads no rule by itself, so that hooks send them.",
    "CONTEXT_MCP_LOG": "The level of the log on stderr, such as `debug`. Default: `warning`, and `info` over HTTP.",
    "CLAUDE_PROJECT_DIR": "Where the search for the root starts, instead of the working directory.",
    "VIRTUAL_ENV, UV_PROJECT_ENVIRONMENT, CONDA_PREFIX": "Python environments in which to look for a package source.",
    "XDG_CACHE_HOME, XDG_STATE_HOME, XDG_CONFIG_HOME": (
        "On Linux, the parents of the cache, state and configuration folders."
    ),
    "HOME": "The base of those folders otherwise: `.cache`, `.local/state` and `.config`, or `Library` on macOS.",
    "LOCALAPPDATA": "On Windows, the parent of those folders.",
    "LOGNAME, USER, USERNAME": "The first that is set names the local user in the ledger.",
}

_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}


def commands() -> str:
    """Return the text of docs/commands.md: the help of every command."""
    group = typer.main.get_command(build())
    blocks = [
        "# Commands",
        NOTICE,
        "Exit 0 is success, 1 a finding or a refusal, and 2 misuse. Data goes to stdout; progress and diagnostics go "
        "to stderr. `context-mcp --version` prints the version. `--root` may also come before a command's name.",
    ]
    return "\n\n".join([*blocks, *_help_blocks(group)]) + "\n"


def _help_blocks(group, prefix: str = "") -> Iterator[str]:
    """Yield a heading and a block of help for each command in `group`, and for their subcommands."""
    for name in group.list_commands(None):
        command = group.commands[name]
        subcommands = getattr(command, "commands", None)
        if not subcommands or command.invoke_without_command:
            context = command.context_class(command, info_name=f"context-mcp {prefix}{name}", terminal_width=100)
            yield from (f"## {prefix}{name}", f"```text\n{command.get_help(context)}\n```")
        if subcommands:
            yield from _help_blocks(command, f"{prefix}{name} ")


def configuration() -> str:
    """Return the text of docs/configuration.md: every key and environment variable."""
    blocks = [
        "# Configuration",
        NOTICE,
        "Configuration is optional, and lives in `.context-mcp/config.toml` under the root. A running server follows "
        "changes to it. An unknown key or a bad value is an error that names the key and the line. Some keys need "
        "[trust](trust.md).",
        '```toml\nexclude = ["drafts/"]\n\n[budget]\npage = 2400\n```',
        "## Keys",
        "\n".join(["|Key|Values|Default|Meaning|", "|-|-|-|-|", *_key_rows(ConfigModel)]),
        "## Your own configuration",
        "A second `config.toml` is yours alone. It applies in every repository, and needs no trust. "
        "[Sources](sources.md#your-own-sources) says where it is. A relative `path` starts from that file's folder.",
        "\n".join(["|Key|Meaning|", "|-|-|", *_user_key_rows()]),
        "Each takes the same keys as above.",
        "## Environment variables",
        "\n".join(["|Variable|Meaning|", "|-|-|", *_variable_rows()]),
        "The semantic extra downloads through `huggingface_hub`, which reads its own variables, such as `HF_HOME`.",
    ]
    return "\n\n".join(blocks) + "\n"


def _key_rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """Yield a table row for each key of `model`, and of the tables within it."""
    schemas = model.model_json_schema()["properties"]
    for name, field in model.model_fields.items():
        key = prefix + name
        if isinstance(field.default, BaseModel):
            yield from _key_rows(type(field.default), f"{key}.")
            continue
        default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
        yield f"|`{key}`|{_values(schemas[name])}|{default}|{' '.join(field.description.split())}|"
        for inner in get_args(field.annotation):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                is_by_name = get_origin(field.annotation) is dict
                yield from _key_rows(inner, f"{key}.NAME." if is_by_name else f"{key}[].")


def _user_key_rows(model: type[BaseModel] = UserConfigModel, prefix: str = "") -> Iterator[str]:
    """Yield a table row for each key of the user's own configuration, without the keys of its entries."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _user_key_rows(type(field.default), f"{prefix}{name}.")
        else:
            yield f"|`{prefix}{name}`|{' '.join(field.description.split())}|"


def _values(schema: dict) -> str:
    """Describe in words the values that a key's JSON schema allows."""
    items = schema.get("items", {})
    if "enum" in items:
        return f"array of {_values(items)}"
    if "anyOf" in schema:
        return " or ".join(_values(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
    if "enum" in schema:
        return " or ".join(f"`{json.dumps(value)}`" for value in schema["enum"])
    bounds = (f"{words} {schema[bound]:g}" for bound, words in _BOUNDS.items() if bound in schema)
    return ", ".join([schema["type"], *bounds])


def _variable_rows() -> Iterator[str]:
    for names, meaning in ENVIRONMENT.items():
        yield f"|`{names.replace(', ', '`, `')}`|{meaning}|"


def clients() -> str:
    """Return the text of docs/clients.md, with the table between its two markers written anew."""
    sys.path.insert(0, str(DOCS.parent / "tests"))
    from real_clients.table import table

    start, end = "<!-- scenarios: written by scripts/generate_reference.py -->", "<!-- end of scenarios -->"
    before, rest = (DOCS / "clients.md").read_text(encoding="utf-8").split(start)
    return f"{before}{start}\n\n{table()}\n\n{end}{rest.split(end)[1]}"


def pages() -> dict[str, str]:
    """Return the text of each generated page, by file name."""
    return {"commands.md": commands(), "configuration.md": configuration(), "clients.md": clients()}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8", newline="\n")
