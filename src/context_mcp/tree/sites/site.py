"""`Site`: one docs site of the repository."""

from dataclasses import dataclass
from typing import NamedTuple

from context_mcp.tree.conventions import is_within
from context_mcp.tree.sites.generators import Generator
from context_mcp.tree.sites.settings import Settings


class Mount(NamedTuple):
    """A folder of pages, and the address at which the site serves it. A version or a language has its own."""

    folder: str
    prefix: str = ""  # Without slashes at its ends.
    fallback: str | None = None  # For a translation, the folder that supplies the files which it lacks.


@dataclass(frozen=True, eq=False)
class Site:
    """A generator with its configuration, and the folders that it builds. Folders are paths from the root."""

    generator: Generator
    folder: str
    settings: Settings
    mounts: tuple[Mount, ...]  # The main one first. A folder that has several addresses is listed once for each.
    static: tuple[str, ...]

    @property
    def content(self) -> str:
        """The main folder of pages."""
        return self.mounts[0].folder

    def mount_of(self, path: str) -> Mount:
        """Return the innermost mount that holds `path`, or else the main one."""
        holding = (mount for mount in self.mounts if is_within(path, mount.folder))
        return max(holding, key=lambda mount: len(mount.folder), default=self.mounts[0])
