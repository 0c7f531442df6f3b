"""Read what a source's own configuration includes and excludes. Nothing else in that file is obeyed."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import CONFIG, folder_name
from context_mcp.config.loading import read_config
from context_mcp.config.tables import Config
from context_mcp.tree.listing import Scope

# With one of these tables, the folder has other documents as a root than as a source.
_CHANGE_A_ROOTS_SCOPE = frozenset({"boot", "rule_index", "snippets", "limits"})


class SourceScope(NamedTuple):
    """What to serve of a source, and where its index is. Neither depends on the repository that uses it."""

    scope: Scope
    index_folder: str


def scope_of(folder: str, cache: str) -> SourceScope:
    """Return the scope of the source in `folder`.

    Raises ConfigError if its configuration cannot be read, since that may be what keeps a file from being served.
    """
    values = _values(read_config(folder))
    # A private boot entry is one person's file, so it counts as excluded.
    boot = values.get("boot")
    entries = boot.get("entries") if isinstance(boot, dict) else None
    private = [entry for entry in entries or () if isinstance(entry, dict) and entry.get("private")]
    scope = replace(
        Scope.of(Config()),
        include=_globs(values, "include"),
        exclude=_globs(values, "exclude"),
        withheld=tuple(str(entry.get("section", "")) for entry in private),
    )
    owner = folder if _CHANGE_A_ROOTS_SCOPE.isdisjoint(values) else f"{folder} source"
    return SourceScope(scope, os.path.join(cache, "index", folder_name(owner)))


def _values(text: str) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib  # Slow to import for a hook, and most sources have no configuration.

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{CONFIG} is not valid TOML: {error}") from None


def _globs(values: dict[str, Any], key: str) -> tuple[str, ...]:
    globs = values.get(key, [])
    if not isinstance(globs, list) or not all(isinstance(glob, str) for glob in globs):
        raise ConfigError(f"{CONFIG}: {key} should be a list of strings.")
    return tuple(globs)
