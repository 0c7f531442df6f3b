"""A number with its noun."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a phrase such as "1 step" or "1,200 steps". Pass `plural` if it is not `noun` with an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
