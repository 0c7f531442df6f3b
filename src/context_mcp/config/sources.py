"""The sources that a repository and its user declare, and the approval that each of the repository's needs."""

import json
import os
from collections.abc import Container
from typing import Literal, NamedTuple

from context_mcp.base.files import digest
from context_mcp.base.locations import Locations
from context_mcp.config.git_addresses import is_path, path_on_disk
from context_mcp.config.tables import Config, Source, UserConfig


class SourceEntry(NamedTuple):
    """One `[sources.NAME]` table, and whose it is."""

    name: str
    table: Source
    is_personal: bool  # Whether it is in the user's own configuration, and so is for the local user alone.
    base: str  # The folder from which a relative location starts.
    approval: str = ""  # The digest under which it is approved. A personal source needs none.
    trusted: bool = True

    @property
    def kind(self) -> Literal["folder", "git", "package"]:
        """Which of the three kinds of source it is."""
        return "git" if self.table.git else "package" if self.table.package else "folder"

    @property
    def written_folder(self) -> str:
        """The absolute path that `path` names, with no link followed."""
        return self._from_base(self.table.path)

    @property
    def location(self) -> str:
        """The folder, the address or the package, as it is written."""
        return self.table.path or self.table.git or self.table.package

    @property
    def address(self) -> str:
        """What `git` names, with a path made absolute."""
        return self._from_base(self.table.git) if is_path(self.table.git) else self.table.git

    @property
    def place_on_disk(self) -> str:
        """The absolute path of the folder, or of a git remote on disk. It is empty for any other source."""
        written = self.table.path or path_on_disk(self.table.git)
        return written and self._from_base(written)

    def _from_base(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.base, os.path.expanduser(path)))


def personal_entries(config: UserConfig, locations: Locations) -> list[SourceEntry]:
    """Return the sources of the user's own configuration."""
    base = os.path.dirname(locations.user_config)
    return [SourceEntry(name, table, is_personal=True, base=base) for name, table in config.sources.items()]


def repository_entries(config: Config, locations: Locations, approved: Container[str]) -> list[SourceEntry]:
    """Return the sources of the repository's configuration. `approved` has the digests that a person has approved."""
    entries = []
    for name, table in config.sources.items():
        # From the main checkout, since `../handbook` is not beside a worktree.
        entry = SourceEntry(name, table, is_personal=False, base=locations.main_root)
        approval = _approval_digest(entry)
        entries.append(entry._replace(approval=approval, trusted=approval in approved))
    return entries


def _approval_digest(entry: SourceEntry) -> str:
    """Return the digest of an entry. Keys at their defaults are left out, so that a new key withdraws no approval."""
    covered = {key: value for key, value in entry.table._asdict().items() if value != Source._field_defaults[key]}
    if entry.place_on_disk.startswith(os.path.join(entry.base, "")):
        # A later commit could turn a folder of the repository into a link to anywhere.
        real = os.path.realpath(entry.place_on_disk)
        try:
            covered["leads to"] = os.path.relpath(real, entry.base)
        except ValueError:  # It is on another of Windows's drives.
            covered["leads to"] = real
    return digest(json.dumps(["source", entry.name, covered], sort_keys=True))
