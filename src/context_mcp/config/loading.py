"""Load the configuration that is in force: read the file, validate it, and hold back what awaits trust.

Validated values are cached by the file's content, so pydantic is imported only after a change.
"""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import decode, digest, fingerprint, inside, read_cache, write_cache
from context_mcp.base.locations import CONFIG, FOLDER, Locations
from context_mcp.config.tables import Config, UserConfig, from_values, user_from_values
from context_mcp.store.protocols import Store
from context_mcp.store.sqlite import SqliteStore
from context_mcp.store.trust import approved_lifetimes, is_trusted

Values = dict[str, Any]  # A validated configuration as JSON has it: nested dicts and lists.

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
# Stored approvals cover these fields even at their defaults. Never add to this: any other field counts only once a
# file sets it to something else than its default, which is what keeps approvals valid across releases.
_ALWAYS_COVERED = {
    "actions[].command": "on name tools files pattern subagents block reason text section command timeout_seconds "
    "repeat",
    "boot.sources": "name command timeout_seconds agents private",
    "plan": "default_checks check_timeout_seconds max_attempts max_depth window_share window_tokens "
    "require_known_window release_minutes agent allowed_tools project_settings review review_tokens agent_minutes "
    "run_steps run_attempts run_minutes",
}
# Each key that says when something expires. Expiry cannot be undone, so a key in doubt takes its longest value.
_LIFETIMES = ("retention_days", "upkeep.event_days", "upkeep.ledger_days", "plan.release_minutes")
_FOREVER = 1e9  # Days or minutes. Finite, since reports print it as JSON.
# Taken once: a server that outlives an upgrade must not cache its old schema's values under the new one's name.
_HERE = os.path.dirname(__file__)
_SCHEMA_FINGERPRINT = " ".join(fingerprint(f"{_HERE}/{name}") for name in ("tables.py", "validation.py", "loading.py"))


class LoadedConfig(NamedTuple):
    """The configuration in force, with what `status` and `trust` need to know about the file."""

    config: Config
    needs_trust: dict[str, Any]  # The keys, with their values as written, that apply only once trusted.
    trusted: bool
    text: str = ""  # The file as written.
    trust_digest: str = ""  # Names `needs_trust` in an approval.


def load(locations: Locations, store: Store | None = None) -> LoadedConfig:
    """Read the root's configuration, and return what is in force.

    Until a person has approved them, the settings that need trust keep their defaults, except that no lifetime is
    shortened. The approval is looked up in `store`, or else in the repository's SQLite store.

    Raises:
        ConfigError: The file is invalid or cannot be read.
    """
    text = read_config(locations.root)
    values, changed = _validated(text, locations.cache)
    defaults = _validated("", locations.cache)[0] if text else values
    asked = _needing_trust(values, defaults, locations.root)
    if not asked:
        return LoadedConfig(from_values(values), asked, trusted=True, text=text)

    trust_digest = _approval_digest(asked, changed)
    store = store or SqliteStore(locations.store)
    approved = None
    with suppress(StoreError):
        if is_trusted(store, trust_digest):
            return LoadedConfig(from_values(values), asked, trusted=True, text=text, trust_digest=trust_digest)
        approved = approved_lifetimes(store)
    _suspend(values, asked, defaults, approved)
    return LoadedConfig(from_values(values), asked, trusted=False, text=text, trust_digest=trust_digest)


def load_user(locations: Locations) -> UserConfig:
    """Read the user's own configuration, which need not exist. Raises ConfigError if it cannot be used."""
    try:
        text = _text_of(locations.user_config, locations.user_config)
    except FileNotFoundError:
        return UserConfig()
    return user_from_values(_validated(text, locations.cache, locations.user_config)[0])


def written_lifetimes(loaded: LoadedConfig) -> dict[str, float]:
    """Return the lifetimes that approving this configuration would put in force, by key. Some defaults are left out."""
    asked = loaded.needs_trust
    lifetimes = {}
    for key in _LIFETIMES:
        table = key.partition(".")[0]
        if key in asked:
            lifetimes[key] = asked[key]
        elif table in asked:
            lifetimes[key] = _at(asked, key)
    return lifetimes


def why_trust(key: str) -> str:
    """Return what a key of `LoadedConfig.needs_trust` can do, such as "runs commands"."""
    return _NEEDING_TRUST[key]


def fallback(locations: Locations) -> LoadedConfig:
    """Return the configuration to use while the file is invalid.

    It records no text and lets nothing expire, since the file may be asking for either.
    """
    values = _validated("record_text = false", locations.cache)[0]
    for key in _LIFETIMES:
        _put(values, key, _FOREVER)
    return LoadedConfig(from_values(values), {}, trusted=True)


def _suspend(values: Values, asked: dict[str, Any], defaults: Values, approved: dict[str, float] | None) -> None:
    """Change `values` so that none of the `asked` settings applies, and nothing expires sooner for that."""
    lifetimes = {key: _longest(key, values, defaults, approved) for key in _LIFETIMES}
    for key, value in asked.items():
        path, is_list, _ = key.partition("[].")
        if is_list:
            _put(values, path, [table for table in _at(values, path) if table not in value])
        else:
            _put(values, path, _at(defaults, path))
    for key, lifetime in lifetimes.items():
        _put(values, key, lifetime)


def _longest(key: str, values: Values, defaults: Values, approved: dict[str, float] | None) -> float:
    """Return a lifetime to use while trust is awaited. `approved` is None if what was last approved is not known."""
    written: float = _at(values, key)
    default: float = _at(defaults, key)
    if approved is None and written != default:
        return _FOREVER
    return max(written, default, (approved or {}).get(key, 0))


def _approval_digest(asked: dict[str, Any], changed: Values) -> str:
    """Return the digest under which the `asked` settings are approved. It must not change when a key is added.

    `changed` is the configuration without the keys that are at their defaults.
    """
    covered = {}
    for key, value in asked.items():
        covered[key] = _covered(value, _setting(changed, key), _ALWAYS_COVERED.get(key, "").split())
    return digest(json.dumps(covered, sort_keys=True))


def _covered(whole: Any, changed: Any, always: list[str]) -> Any:
    """Return the part of a setting that an approval covers: its changed fields, and those named in `always`."""
    if isinstance(whole, list):
        return [_covered(item, changes, always) for item, changes in zip(whole, changed, strict=True)]
    if isinstance(whole, dict):
        return changed | {field: whole[field] for field in always}
    return whole


def _needing_trust(values: Values, defaults: Values, root: str) -> dict[str, Any]:
    """Return the settings that need trust and differ from their defaults, by key."""
    asked: dict[str, Any] = {}
    for key in _NEEDING_TRUST:
        value = _setting(values, key)
        if value != _setting(defaults, key):
            asked[key] = value
    if "vocabulary" in asked and inside(root, os.path.expanduser(asked["vocabulary"])) is not None:
        del asked["vocabulary"]
    return asked


def _setting(values: Values, key: str) -> Any:
    """Return the value of a key of `_NEEDING_TRUST`. Of a list of tables, only those that set the key's field."""
    path, _, field = key.partition("[].")
    if field:
        return [table for table in _at(values, path) if table.get(field)]
    return _at(values, path)


def _put(values: Values, key: str, value: Any) -> None:
    """Set the value at a dotted key."""
    table, _, name = key.rpartition(".")
    _at(values, table)[name] = value


def _at(values: Any, key: str) -> Any:
    """Return the value at a dotted key. The empty key gives `values` itself."""
    for name in filter(None, key.split(".")):
        values = values[name]
    return values


def read_config(root: str) -> str:
    """Return the text of the root's configuration file, which is empty if there is none."""
    path = os.path.join(root, CONFIG)
    if _is_absent(root):
        return ""
    if inside(root, CONFIG) is None or not os.path.isfile(path):
        raise ConfigError(f"{CONFIG} must be a file inside the root, not a folder or a link that leaves it.")
    try:
        return _text_of(path, CONFIG)
    except FileNotFoundError as error:
        raise ConfigError(f"{CONFIG} cannot be read: {error.strerror}.") from None


def _text_of(path: str, shown: str) -> str:
    """Return a file's text. Raises FileNotFoundError, or a ConfigError that calls the file `shown`."""
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise ConfigError(f"{shown} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_BYTES:
        raise ConfigError(f"{shown} is over {_LARGEST_BYTES:,} bytes.")
    return decode(data)


def _is_absent(root: str) -> bool:
    """Return whether there is no file. Raises ConfigError if unsure, since defaults could delete records early."""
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


def _validated(text: str, cache: str, user_file: str = "") -> tuple[Values, Values]:
    """Return every value of `text`, and then only those that differ from their defaults. See `validation.parse`."""
    path = os.path.join(cache, "config", f"{digest(user_file + _SCHEMA_FINGERPRINT + text)}.bin")
    data = read_cache(path)
    if not data:
        from context_mcp.config.validation import parse  # It imports pydantic, which a hook must not pay for.

        config = parse(text, user_file)
        dumps = [config.model_dump(mode="json"), config.model_dump(mode="json", exclude_defaults=True)]
        data = json.dumps(dumps).encode()
        write_cache(path, data)
    values, changed = json.loads(data)
    return values, changed
