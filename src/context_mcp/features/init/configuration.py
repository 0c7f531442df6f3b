"""Generate a configuration file that shows every setting at its default, commented out."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from context_mcp.config.validation import ConfigModel

_OPENING = """\
## context-mcp needs none of this. Every setting is below at its default: to change one, remove the # before it.
## Some are off until you fill them in. Each has an example, and a command that shows its effect:
##
##   sources     a handbook, or a package's documentation      context-mcp source list
##   boot        what every conversation starts with           context-mcp boot
##   tools       memory and plans as tools for the agent       context-mcp memory list
##   checks      commands that verify the steps of a plan      context-mcp plan show
##   rule_index  a short list of standing rules                context-mcp boot
##   snippets    words that a subagent's brief must carry      context-mcp brief "a task"
##   actions     text to add, or calls to block, by hooks      context-mcp actions
##   nudges      reminders during long work                    context-mcp spend --nudges
##
## Settings that run a command take effect after `context-mcp trust`."""
# Each stands in place of a default that is empty, and so shows nothing of its shape.
_EXAMPLES: dict[str, Any] = {
    "exclude": ["drafts/"],
    "sources": {"handbook": {"path": "../handbook"}},
    "tools": ["memory", "plan"],
    "checks": {"tests": "pytest -q"},
    "plan.default_checks": ["tests"],
    "boot.entries": [{"section": "docs/team.md#how-we-work"}],
    "boot.sources": [{"name": "commits", "command": "git log --oneline -5"}],
    "rule_index.section": "AGENTS.md#standing-rules",
    "snippets": [{"name": "no-push", "text": "Never push."}],
    "actions": [{"on": "before_tool", "pattern": "git push.*--force", "block": True, "reason": "Never force a push."}],
    "nudges.facets": [{"name": "tests", "section": "docs/testing.md", "text": "Each fix comes with a test."}],
}


def commented_configuration() -> list[str]:
    """Return the lines of the `config.toml` that `init` creates."""
    return [*_OPENING.split("\n"), *_settings(ConfigModel(), "")]


def _settings(table: BaseModel, prefix: str) -> Iterator[str]:
    """Yield the commented lines of every setting in a table, and in the tables within it.

    Keys are dotted, since a key beneath a commented table header would be wrong once uncommented alone.
    """
    values = table.model_dump(mode="json")
    for name, field in type(table).model_fields.items():
        key = prefix + (field.alias or name)
        inner = getattr(table, name)
        if isinstance(inner, BaseModel):
            yield from _settings(inner, f"{key}.")
        elif inner is not None:  # TOML has no null.
            yield ""
            if field.description:
                yield f"## {' '.join(field.description.split())}"
            if key in _EXAMPLES:
                yield f"## For example: {key} = {_toml(_EXAMPLES[key])}"
            yield f"# {key} = {_toml(values[name])}"


def _toml(value: Any) -> str:
    """Return a JSON value as inline TOML."""
    if isinstance(value, dict):
        pairs = (f"{key} = {_toml(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
