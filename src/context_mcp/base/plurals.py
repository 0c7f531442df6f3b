"""A number with its noun."""

_AGE_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a phrase such as "1 step" or "1,200 steps". Pass `plural` if it is not `noun` with an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def ago(seconds: float) -> str:
    """Return a phrase such as "3 hours ago" or "just now"."""
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"
