"""Read what a source's own configuration includes and excludes. Nothing else in that file is obeyed."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import CONFIG, folder_name
from context_mcp.config.loading import read_config
from context_mcp.config.tables import Config
from context_mcp.tree.globs import matcher, normalise
from context_mcp.tree.listing import Scope

# With one of these tables, the folder has other documents as a root than as a source.
_CHANGE_A_ROOTS_SCOPE = frozenset({"boot", "rule_index", "snippets", "limits"})
_MOST_SPELLINGS = 1000  # Of one glob with braces.
_LONGEST_GLOB = 1000  # A longer one matches nothing in the root either.


class SourceScope(NamedTuple):
    """What to serve of a source, and where its index is. Neither depends on the repository that uses it."""

    scope: Scope
    index_folder: str


def scope_of(folder: str, cache: str, top: str = "") -> SourceScope:
    """Return the scope of the source in `folder`. If that is a part of `top`, the configuration there counts too.

    Raises ConfigError if its configuration cannot be read, since that may be what keeps a file from being served.
    """
    values = _values(read_config(folder))
    own = scope = _scope_in(values)
    if top:
        whole = _scope_in(_values(read_config(top)))
        way_down = os.path.relpath(folder, top).replace(os.sep, "/")
        paths = (section.strip().removeprefix("./").removeprefix(f"{way_down}/") for section in whole.withheld)
        scope = replace(
            own,
            include=(*own.include, *_beneath(whole.include, way_down)),
            exclude=(*own.exclude, *_beneath(whole.exclude, way_down)),
            withheld=(*own.withheld, *paths),
        )
    owner = folder if _CHANGE_A_ROOTS_SCOPE.isdisjoint(values) else f"{folder} source"
    if scope != own:
        owner = f"{folder} in {top}"
    return SourceScope(scope, os.path.join(cache, "index", folder_name(owner)))


def _scope_in(values: dict[str, Any]) -> Scope:
    # A private boot entry is one person's file, so it counts as excluded.
    boot = values.get("boot")
    entries = boot.get("entries") if isinstance(boot, dict) else None
    private = [entry for entry in entries or () if isinstance(entry, dict) and entry.get("private")]
    return replace(
        Scope.of(Config()),
        include=_globs(values, "include"),
        exclude=_globs(values, "exclude"),
        withheld=tuple(str(entry.get("section", "")) for entry in private),
    )


def _beneath(written: Iterable[str], folder: str) -> Iterator[str]:
    """Yield globs that match the same files from `folder` as the `written` ones do from the top."""
    for glob in (glob for glob in written if len(glob) <= _LONGEST_GLOB):
        sign = "!" if glob.startswith("!") else ""
        rests = set(islice(_without_slashes_in_braces(normalise(glob.removeprefix("!"))), _MOST_SPELLINGS))
        for name in folder.split("/"):
            rests = {after for rest in rests for after in _after(rest, name)}
        yield from (f"{sign}/{rest}" for rest in sorted(rests))


def _after(glob: str, name: str) -> Iterator[str]:
    """Yield what is left of a glob to match within the folder `name`. A glob that ends there covers all of it."""
    first, _, rest = glob.partition("/")
    while first == "**":
        yield f"**/{rest}" if rest else "**"
        first, _, rest = rest.partition("/")
    if first and matcher([f"/{first}"])(name):
        yield rest or "**"


def _without_slashes_in_braces(glob: str) -> Iterator[str]:
    """Spell out each choice such as `{a/b,c}`, so that the glob can be split at its slashes."""
    choice = re.search(r"\{([^{}]*)\}", glob) if re.search(r"\{.*/.*\}", glob) else None
    if choice is None:
        yield glob
        return
    for option in choice[1].split(","):
        yield from _without_slashes_in_braces(glob[: choice.start()] + option + glob[choice.end() :])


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
