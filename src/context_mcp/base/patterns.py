"""Regular expressions that are compiled when first used. A hook imports about a hundred, and uses few of them."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._source), name)
        setattr(self, name, value)  # From now on the compiled pattern's own method is found at once.
        return value


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use it through its methods: the functions of `re` will not take it."""
    return cast(re.Pattern[str], _Lazy(pattern, flags))
