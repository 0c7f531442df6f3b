"""`Copy`, a source's documents as they lie on this machine."""

from typing import NamedTuple


class Copy(NamedTuple):
    """The folder that is served for a source, and which version of the source it holds."""

    folder: str  # A real, absolute path.
    version: str = ""  # A commit or a package's version. Empty for a folder, which is always as it is now.
    updated: float | None = None  # When it was fetched or installed, by `time.time`.
    top: str = ""  # The whole source, if `folder` is only a part of it.
