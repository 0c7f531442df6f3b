"""Keep copies of packages' documents in the cache, so that no call has to walk a package's code.

`packages/copies/` has a folder for each distinct set of documents, named by their digest. So projects with the same
version share one copy and one index, and installing it again indexes nothing. `packages/installations/` has a record
for each installed package, which names its copy and tells whether that is still current.
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

from context_mcp.base.files import fingerprint, read_cache, rename, unchanged, write_cache
from context_mcp.base.locations import CONFIG, folder_name
from context_mcp.tree.sources.copy import Copy
from context_mcp.tree.sources.packages_project import Installation

_FORMAT = 1  # Raise it when `packages_documents` chooses other files.
_INSTALL_SECONDS = 60  # A copy made sooner than this after an install began is checked once more, after that time.
_LOCK_SECONDS = 60


class _Record(NamedTuple):
    format: int
    installed_in: str
    fingerprints: dict[str, str]
    copy_name: str
    version: str
    installed_at: float
    copied_at: float


def cached_copy(package: Installation, cache: str, version_of: Callable[[Installation], str]) -> Copy:
    """Return the copy of a package's documents, making it if the package has changed. Raises OSError or SourceError."""
    top = os.path.join(os.path.realpath(cache), "packages")
    file = os.path.join(top, "installations", folder_name(package.folder))
    if copy := _current_copy(top, _read(file)):
        return copy

    from filelock import FileLock  # These two are slow to import for a hook.

    from context_mcp.tree.sources.packages_documents import documents_of

    os.makedirs(top, mode=0o700, exist_ok=True)
    with FileLock(os.path.join(top, "lock"), timeout=_LOCK_SECONDS):
        if copy := _current_copy(top, _read(file)):
            return copy
        # Before reading, so that a change meanwhile shows.
        fingerprints = {path: fingerprint(path) for path in package.watched}
        started, installed_at, version = time.time(), installed_time(package), version_of(package)
        name = _store(top, package.name, documents_of(package, cache))
        record = _Record(_FORMAT, package.folder, fingerprints, name, version, installed_at, started)
        write_cache(file, json.dumps(record).encode())
        _remove_unused(top, keep=name)
    return Copy(os.path.join(top, "copies", name), version, installed_at)


def installed_time(package: Installation) -> float:
    """Return when the package was installed. Its files may have the archive's dates, but its folder is new."""
    return os.stat(package.folder).st_mtime


def _read(file: str) -> _Record | None:
    try:
        record = _Record(*json.loads(read_cache(file) or b"[]"))
    except (ValueError, TypeError):
        return None
    return record if record.format == _FORMAT else None


def _current_copy(top: str, record: _Record | None) -> Copy | None:
    if record is None or record.copied_at < record.installed_at + _INSTALL_SECONDS < time.time():
        return None
    folder = os.path.join(top, "copies", record.copy_name)
    is_current = all(unchanged(path, known) for path, known in record.fingerprints.items())
    return Copy(folder, record.version, record.installed_at) if is_current and _is_whole(folder) else None


def _is_whole(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, CONFIG))


def _store(top: str, package_name: str, contents: dict[str, bytes]) -> str:
    """Write a copy unless an identical one exists, and return its name. It appears whole or not at all."""
    import shutil

    digest = blake2b(digest_size=12)
    for path, data in sorted(contents.items()):
        digest.update(f"{path!a} {len(data)} ".encode() + data)
    name = f"{package_name.rpartition('/')[2][:40]}-{digest.hexdigest()}"
    folder, unfinished = os.path.join(top, "copies", name), os.path.join(top, "unfinished")
    if _is_whole(folder):
        return name
    for leftover in (folder, unfinished):
        shutil.rmtree(leftover, ignore_errors=True)
    for path, data in contents.items():
        os.makedirs(os.path.dirname(os.path.join(unfinished, path)), exist_ok=True)
        with open(os.path.join(unfinished, path), "wb") as file:
            file.write(data)
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    rename(unfinished, folder)
    return name


def _remove_unused(top: str, keep: str) -> None:
    """Remove the records of packages that are gone, and each copy but `keep` that no record names."""
    import shutil

    used = {keep}
    with suppress(OSError):
        for entry in list(os.scandir(os.path.join(top, "installations"))):
            record = _read(entry.path)
            if record and os.path.isdir(record.installed_in):
                used.add(record.copy_name)
            else:
                os.unlink(entry.path)
        for name in set(os.listdir(os.path.join(top, "copies"))) - used:
            # Moved away first, so that an interrupted removal leaves nothing that looks whole.
            discarded = os.path.join(top, "unfinished")
            shutil.rmtree(discarded, ignore_errors=True)
            rename(os.path.join(top, "copies", name), discarded)
            shutil.rmtree(discarded)
