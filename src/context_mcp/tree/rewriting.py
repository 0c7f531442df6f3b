"""Give a person's file new content, and keep its owner, mode and hard links."""

import os
import shutil
import stat

from context_mcp.base.files import write_atomically


def rewrite(path: str, data: bytes) -> None:
    """Make the file at `path` hold `data`, creating it if it is absent. Raises OSError.

    The file is replaced atomically where a new one can stand in for it. Where it has other names, or an owner that
    this process cannot give to a new file, it is written in place.
    """
    try:
        status = os.stat(path)
    except FileNotFoundError:
        write_atomically(path, data, 0o666)
        return
    if status.st_nlink > 1 or not _replace(path, data, status):
        _write_in_place(path, data)


def _replace(path: str, data: bytes, status: os.stat_result) -> bool:
    """Swap in a new file with the old one's owner and mode. Returns False if the owner cannot be given."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            created = os.fstat(file.fileno())
            if (created.st_uid, created.st_gid) != (status.st_uid, status.st_gid):
                try:
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                except OSError:
                    return False
            shutil.copystat(path, temporary)  # For extended attributes, which hold access control lists.
            file.write(data)
        os.chmod(temporary, stat.S_IMODE(status.st_mode))  # Writing clears the set-id bits.
        os.replace(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)
    return True


def _write_in_place(path: str, data: bytes) -> None:
    """Overwrite a file. It grows first, so that a full disk stops the write before any old byte is lost."""
    size = os.path.getsize(path)
    try:
        with open(path, "ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
