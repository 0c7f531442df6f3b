"""Add or delete one `[sources.NAME]` table in a `config.toml`, and leave the rest of the file as it was written."""

import os
import re
import stat
from collections.abc import Callable
from typing import Any

import tomlkit
from filelock import FileLock

from context_mcp.base import toml
from context_mcp.base.errors import ConfigError, UsageError
from context_mcp.base.files import decode, digest, encodable, encoding_of, inside, write_atomically
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.config.git_addresses import without_credentials
from context_mcp.config.tables import Source
from context_mcp.config.validation import parse


class ConfigFile:
    """The repository's configuration file, or with `is_personal` the user's. It need not exist.

    Its methods raise ConfigError if it cannot be read or written, or is not TOML.
    """

    def __init__(self, locations: Locations, *, is_personal: bool) -> None:
        self.is_personal = is_personal
        self.shown = locations.user_config if is_personal else CONFIG
        if not is_personal and inside(locations.root, CONFIG) is None:
            raise ConfigError(f"{CONFIG} must be a file inside the root, not a link that leaves it.")
        self._path = os.path.realpath(os.path.join(locations.root, self.shown))  # The user's is often a link.
        self._lock = os.path.join(locations.cache, "config", f"{digest(ascii(self._path))}.lock")

    def has(self, name: str) -> bool:
        """Return whether the file declares this source, validly or not."""
        return name in self._sources_in(decode(self._read()))

    def add(self, name: str, table: Source) -> None:
        """Write a source, whose name the file does not have yet."""

        def with_source(text: str) -> str:
            if name in self._sources_in(text):
                raise UsageError(f"{self.shown} has just gained another source named {name}. Choose another name.")
            return toml.put(text, ("sources", name), _changed_keys(table))

        self._edit(with_source)

    def delete(self, name: str) -> None:
        """Delete a source, if the file has it."""
        self._edit(lambda text: toml.delete(text, ("sources", name)) if name in self._sources_in(text) else text)

    def _sources_in(self, text: str) -> dict[str, Any]:
        try:
            sources = toml.loads(text).get("sources")
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{self.shown} is not valid TOML: {error}") from None
        return sources if isinstance(sources, dict) else {}

    def _read(self) -> bytes:
        try:
            with open(self._path, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise ConfigError(f"{self.shown} cannot be read: {error.strerror}.") from None

    def _edit(self, change: Callable[[str], str]) -> None:
        """Replace the text with what `change` makes of it, keeping the file's encoding, line ends and permissions."""
        try:
            os.makedirs(os.path.dirname(self._lock), exist_ok=True)
            with FileLock(self._lock):
                data = self._read()
                encoding = encoding_of(data)
                before, text = data.decode(encoding, "replace"), decode(data)
                text = change(text if text.endswith("\n") or not text else f"{text}\n")
                if "\r\n" in before:
                    text = text.replace("\n", "\r\n")
                if before.startswith("\ufeff"):
                    text = f"\ufeff{text}"
                mode = stat.S_IMODE(os.stat(self._path).st_mode) if os.path.exists(self._path) else 0o666
                write_atomically(self._path, text.encode(encoding), mode)
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"{self.shown} cannot be written: {error}.") from None


def check_entry(name: str, table: Source) -> None:
    """Raise UsageError if a configuration with this entry would be invalid."""
    text = tomlkit.dumps({"sources": {name: _changed_keys(table)}})
    if encodable(text) != text:
        raise UsageError("The source's name and location must be text in UTF-8.")
    try:
        parse(text)
    except ConfigError as error:
        problem = re.sub(rf"(?m)^{re.escape(CONFIG)}:\d+: (?:sources: )?", "", str(error))
        raise UsageError(f"The source is refused: {without_credentials(problem)}.") from None


def _changed_keys(table: Source) -> dict[str, Any]:
    return {key: value for key, value in table._asdict().items() if value != Source._field_defaults[key]}
