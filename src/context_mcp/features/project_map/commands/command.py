"""A command, and what a task's name says that it is for."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# In the order shown.
_NAMES = {
    "setup": "setup bootstrap deps",
    "build": "build compile",
    "test": "test tests unit pytest coverage e2e",
    "check": "check checks verify validate ci precommit cibuild qa",
    "lint": "lint vet clippy",
    "types": "typecheck types typing mypy tsc pyright",
    "format": "format fmt",
    "run": "dev start serve run",
}
PURPOSES = tuple(_NAMES)
_PURPOSE_OF = {name: purpose for purpose, names in _NAMES.items() for name in names.split()}
_PLAIN_NAME = re.compile(r"\w[\w:./-]{0,60}")
# These never end, or do more than verify.
_UNWANTED = re.compile(r"(?:^|[\W_])(?:watch|ui|debug|deploy|publish|release|push|clean)(?:$|[\W_])")


class Command(NamedTuple):
    purpose: str
    text: str
    source: str
    is_variant: bool = False  # Such as `test:e2e` beside `test`.
    body: str = ""  # What it runs, where its name hides that.


def purpose_of(name: str) -> tuple[str, bool]:
    """The purpose, empty for none, and whether the name is only a variant of it."""
    plain = re.sub(r"type[-_:]check|check[-_:]types", "typecheck", name.lower()).replace("pre-commit", "precommit")
    if not _PLAIN_NAME.fullmatch(name) or _UNWANTED.search(plain):
        return "", False
    if plain in _PURPOSE_OF:
        return _PURPOSE_OF[plain], plain in ("coverage", "e2e")
    words = re.split(r"[-_:./]", plain)
    ends = (_PURPOSE_OF.get(word) for word in (words[0], words[-1]))
    return next((one for one in ends if one and one not in ("run", "setup")), ""), True


def tasks(prefix: str, declared: Mapping[str, object], source: str) -> Iterator[Command]:
    """The named tasks whose purpose is plain, each run as `prefix NAME`."""
    for name, body in declared.items():
        purpose, is_variant = purpose_of(name)
        if purpose:
            yield Command(purpose, f"{prefix} {name}", source, is_variant, body if isinstance(body, str) else "")
