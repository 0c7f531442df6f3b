"""Find a program on the PATH, and nowhere else."""

import os
import sys


def find_program(name: str, path: str | None = None) -> str | None:
    """Return the file that the command `name` runs, or None. `path` stands in for this process's PATH.

    On Windows, both the system and `shutil.which` look first in the working folder, where a repository could keep a
    program of that name. This does not.
    """
    if sys.platform != "win32":
        import shutil  # Slow to import, and hooks load this module.

        return shutil.which(name, path=path)
    suffixes = os.environ.get("PATHEXT", ".com;.exe;.bat;.cmd").lower().split(os.pathsep)
    names = [name] if os.path.splitext(name)[1].lower() in filter(None, suffixes) else [name + end for end in suffixes]
    if not os.path.dirname(name):
        listed = (os.environ.get("PATH", "") if path is None else path).replace('"', "").split(os.pathsep)
        names = [os.path.join(folder, file) for folder in listed if os.path.isabs(folder) for file in names]
    return next(filter(os.path.isfile, names), None)
