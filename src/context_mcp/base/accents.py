"""Compare names whatever their Unicode form. `è` may be one character, or `e` and an accent, and looks the same."""

import os
import unicodedata


def composed(text: str) -> str:
    """Return the form of `text` in which to compare it."""
    return unicodedata.normalize("NFC", text)


def both_forms(text: str) -> list[str]:
    """Return `text`, then its composed and decomposed forms where they differ from it."""
    return list(dict.fromkeys((text, composed(text), unicodedata.normalize("NFD", text))))


def as_on_disk(root: str, path: str) -> str:
    """Return a path, absolute or from `root`, with each name that exists in the form that its folder lists."""
    if path.isascii():
        return path
    names: list[str] = []
    for name in path.split("/"):
        listed = [] if name.isascii() else _names_in(os.path.join(root, "/".join([*names, ""])))
        same = (other for other in sorted(listed) if composed(other) == composed(name))
        names.append(name if name in listed else next(same, name))
    return "/".join(names)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []
