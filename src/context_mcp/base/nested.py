"""Look into parsed JSON or TOML, which may have any shape."""

from typing import Any


def table_at(value: object, *keys: str) -> dict[str, Any]:
    """Follow `keys` into nested tables. Return the table there, or an empty one if the data has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
