"""Find the part of a person's file that is ours to rewrite."""

from context_mcp.base.errors import RefusedError


def between(path: str, begins: list[int], ends: list[int]) -> range | None:
    """The lines from the one begin marker to the one end marker. Anything else could cost someone their text."""
    if not begins and not ends:
        return None
    if len(begins) == len(ends) == 1 and begins[0] < ends[0]:
        return range(begins[0], ends[0] + 1)
    found = sorted([*((line, "begin") for line in begins), *((line, "end") for line in ends)])
    where = ", ".join(f"{kind} at line {line}" for line, kind in found[:8])
    raise RefusedError(
        f"{path}:{found[0][0]}: the context-mcp markers do not make one pair ({where}). Nothing was written. "
        "Leave one begin marker with one end marker below it, or remove them all, and run this again."
    )
