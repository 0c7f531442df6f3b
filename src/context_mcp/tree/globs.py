"""Match paths against globs, in the spellings that people really write. All of the package's globs go through here."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

_EXPANSION_LIMIT = 1000
_LONGEST = 1000  # Characters. A longer one is pasted text, and would take seconds to compile.


def split(spelling: str) -> list[str]:
    """Return the globs in one string. Commas and line breaks separate them, except inside braces."""
    items = [""]
    depth = 0
    for character in spelling:
        if character == "{":
            depth += 1
        elif character == "}" and depth > 0:
            depth -= 1
        if character in ",\n" and depth == 0:
            items.append("")
        else:
            items[-1] += character
    globs = (item.strip().strip("\"'") for item in items)
    return [glob for glob in globs if glob]


def normalise(glob: str) -> str:
    """Return a glob as written from the root. As in `.gitignore`, one without a slash matches at any depth."""
    glob = glob.strip().replace("\\", "/")
    anchored = "/" in glob.rstrip("/")
    glob = re.sub(r"(?<![^/])\*\*+(?=[^/*])", "**/*", glob.removeprefix("./").strip("/"))
    return glob if anchored or glob.startswith("**") else f"**/{glob}"


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for paths from the root. A glob that names a folder covers all in it; `!glob` excludes."""
    return _matcher(tuple(globs))


@lru_cache(maxsize=512)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    if not globs:
        return lambda _path: False
    wanted = re.compile(expression(glob for glob in globs if not glob.startswith("!"))).match
    unwanted = re.compile(expression(glob[1:] for glob in globs if glob.startswith("!"))).match
    return lambda path: wanted(path) is not None and unwanted(path) is None


def expression(globs: Iterable[str]) -> str:
    """Return one regular expression for all of `globs`. A glob that cannot be compiled matches nothing."""
    from wcmatch import glob as wcglob  # Slow to import, and hooks on tool events use this module.
    from wcmatch._wcparse import PatternLimitException

    flags = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB | wcglob.CASE | wcglob.FORCEUNIX
    parts: list[str] = []
    for glob in (normalise(glob) for glob in dict.fromkeys(globs) if len(glob) <= _LONGEST):
        # `[id]` is a character class to some authors and a folder's name to others.
        spellings = {glob, glob.replace("[", "\\[").replace("]", "\\]")}
        if "*" not in glob.rpartition("/")[2]:
            spellings |= {f"{spelling}/**" for spelling in spellings}
        try:
            parts += wcglob.translate(sorted(spellings), flags=flags, limit=_EXPANSION_LIMIT)[0]
        except (PatternLimitException, RecursionError):
            continue
    return "|".join(f"(?:{part})" for part in parts) or "(?!)"


def literal_prefix(glob: str) -> str:
    """Return the part of a normalised glob before its first wildcard."""
    return re.split(r"[*?\[{]", glob, maxsplit=1)[0]
