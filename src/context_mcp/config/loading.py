"""Load the configuration. Validated values are cached by content, so that only a change pays for pydantic."""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import decode, digest, fingerprint, inside, read_cache, write_cache
from context_mcp.base.locations import CONFIG, FOLDER, Locations
from context_mcp.config.approval import approval_digest

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.store.database import Store
else:
    Config = Any  # A quoted type in a named tuple would start the compiler in every hook.

_LARGEST_BYTES = 1_000_000
# Each key, and what it can do. `key[].field` is a list of tables, of which only those that set the field need trust.
_NEEDING_TRUST = {
    "actions[].command": "runs commands",
    "boot.sources": "runs commands",
    "checks": "runs commands",
    "plan": "decides how steps are verified and run",
    "semantic": "downloads and runs a model",
    "vocabulary": "reads a file outside the root",
    "retention_days": "changes how long your records last",
    "upkeep.event_days": "changes how long your records last",
    "upkeep.ledger_days": "changes how long your records last",
    "upkeep.delegate": "runs an agent unattended",
}
# Each key that says when something expires. Expiry cannot be undone, so a key in doubt takes its longest value.
_LIFETIMES = ("retention_days", "upkeep.event_days", "upkeep.ledger_days", "plan.release_minutes")
_FOREVER = 1e9  # Days or minutes. Finite, since reports print it as JSON.
# Taken once: a server that outlives an upgrade must not cache its old schema's values under the new one's name.
_HERE = os.path.dirname(__file__)
_SCHEMA_STAMP = " ".join(fingerprint(f"{_HERE}/{name}") for name in ("schema.py", "loading.py", "tables.py"))


class LoadedConfig(NamedTuple):
    config: Config
    needs_trust: dict[str, Any]  # The keys, with their values as written, that apply only once trusted.
    trusted: bool
    text: str = ""  # The file as written.
    trust_digest: str = ""  # Names `needs_trust` in an approval.


class _Values(dict[str, Any]):
    """Validated data that reads like the schema's models."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


def load(locations: Locations, store: "Store | None" = None) -> LoadedConfig:
    """The configuration in force. Raises ConfigError if the file is invalid or cannot be read.

    Defaults stand in for whatever is not trusted, except that no lifetime is shortened by the wait.
    """
    text = _read(locations.root)
    values, changed = _validated(text, locations.cache)
    defaults = _validated("", locations.cache)[0] if text else values
    asked = _needing_trust(values, defaults, locations.root)
    if not asked:
        return LoadedConfig(cast(Config, values), asked, True, text)
    from context_mcp.store.database import Store  # Most tool hooks get by without SQLite.
    from context_mcp.store.trust import approved_lifetimes, is_trusted

    trust_digest = approval_digest(asked, {key: _setting(changed, key) for key in asked})
    loaded = LoadedConfig(cast(Config, values), asked, True, text, trust_digest)
    store, approved = store or Store(locations.store), None
    with suppress(StoreError):
        if is_trusted(store, trust_digest):
            return loaded
        approved = approved_lifetimes(store)
    lifetimes = {key: _longest(key, values, defaults, approved) for key in _LIFETIMES}
    for key, value in asked.items():
        path, is_list, _ = key.partition("[].")
        safe = [table for table in _at(values, path) if table not in value] if is_list else _at(defaults, path)
        _put(values, path, safe)
    for key, lifetime in lifetimes.items():
        _put(values, key, lifetime)
    return loaded._replace(trusted=False)


def written_lifetimes(loaded: LoadedConfig) -> dict[str, float]:
    """The lifetimes that approving this configuration would put in force, by key. Some defaults are left out."""
    asked = loaded.needs_trust
    return {
        key: asked[key] if key in asked else _at(asked, key)
        for key in _LIFETIMES
        if key in asked or key.partition(".")[0] in asked
    }


def _longest(key: str, values: _Values, defaults: _Values, approved: dict[str, float] | None) -> float:
    """The lifetime while trust is awaited. `approved` is None if what was last approved is not known."""
    written, default = _at(values, key), _at(defaults, key)
    if approved is None and written != default:
        return _FOREVER
    return cast(float, max(written, default, (approved or {}).get(key, 0)))


def why_trust(key: str) -> str:
    return _NEEDING_TRUST[key]


def fallback(locations: Locations) -> LoadedConfig:
    """What stands in while the file is invalid. It records no text and expires nothing, as the file may ask."""
    values = _validated("record_text = false", locations.cache)[0]
    for key in _LIFETIMES:
        _put(values, key, _FOREVER)
    return LoadedConfig(cast(Config, values), {}, True)


def _needing_trust(values: _Values, defaults: _Values, root: str) -> dict[str, Any]:
    asked: dict[str, Any] = {}
    for key in _NEEDING_TRUST:
        if (value := _setting(values, key)) != _setting(defaults, key):
            asked[key] = value
    if "vocabulary" in asked and inside(root, os.path.expanduser(asked["vocabulary"])) is not None:
        del asked["vocabulary"]
    return asked


def _setting(values: _Values, key: str) -> Any:
    """The value of a key of `_NEEDING_TRUST`. Of a list of tables, only those that set the key's field."""
    path, _, field = key.partition("[].")
    return [table for table in _at(values, path) if table.get(field)] if field else _at(values, path)


def _put(values: _Values, key: str, value: Any) -> None:
    table, _, name = key.rpartition(".")
    _at(values, table)[name] = value


def _at(values: Any, key: str) -> Any:
    for name in filter(None, key.split(".")):
        values = values[name]
    return values


def _read(root: str) -> str:
    path = os.path.join(root, CONFIG)
    if _is_absent(root):
        return ""
    if inside(root, CONFIG) is None or not os.path.isfile(path):
        raise ConfigError(f"{CONFIG} must be a file inside the root, not a folder or a link that leaves it.")
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{CONFIG} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_BYTES:
        raise ConfigError(f"{CONFIG} is over {_LARGEST_BYTES:,} bytes.")
    return decode(data)


def _is_absent(root: str) -> bool:
    """Whether there is no file. Raises if that cannot be told, since the file may ask to keep records for longer."""
    try:
        os.lstat(os.path.join(root, CONFIG))
    except (FileNotFoundError, NotADirectoryError):
        folder = os.path.join(root, FOLDER)
        if not os.path.isdir(root):
            raise ConfigError("The root is gone. If it has moved, start context-mcp in its new place.") from None
        if os.path.islink(folder) and not os.path.exists(folder):
            raise ConfigError(f"{CONFIG} cannot be read: {FOLDER} is a broken link.") from None
        return True
    except OSError as error:
        raise ConfigError(f"{CONFIG} cannot be read: {error.strerror}.") from None
    return False


def _validated(text: str, cache: str) -> list[_Values]:
    """Every value, and then only those that differ from their defaults."""
    path = os.path.join(cache, "config", f"{digest(_SCHEMA_STAMP + text)}.bin")
    if not (data := read_cache(path)):
        from context_mcp.config.validation import parse

        config = parse(text)
        dumps = [config.model_dump(mode="json"), config.model_dump(mode="json", exclude_defaults=True)]
        write_cache(path, data := json.dumps(dumps).encode())
    return cast(list[_Values], json.loads(data, object_hook=_Values))
