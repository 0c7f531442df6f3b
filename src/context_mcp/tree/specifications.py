"""Recognise an OpenAPI or Swagger specification by what it says, whatever its file is called.

The walk asks this of every JSON and YAML file, so most are ruled out by their first key. Hooks import this
module, so it loads no parser, and its patterns are compiled at their first use.
"""

import re

SUFFIXES = (".json", ".yaml", ".yml")
OPENING_CHARACTERS = 4096  # Enough for a licence in comments, and then the first key.

_FIRST_KEY = r"""(?:\s++|[#%].*+|---)*+\{?\s*+["']?([\w$-]+)["']?\s*:"""
# Generators that sort keys put the version last, so any key of the top level may come first.
_TOP_LEVEL_KEYS = frozenset(
    "openapi swagger info servers host basePath schemes consumes produces paths webhooks components definitions"
    " security securityDefinitions tags externalDocs jsonSchemaDialect $schema".split()
)
_VERSION_IN_JSON = r'"(?:openapi"\s*:\s*"?3|swagger"\s*:\s*"?2)\.\d'
_VERSION_IN_YAML = r"""(?m)^["']?(?:openapi["']? *:\s*["']?3|swagger["']? *:\s*["']?2)(?:\.\d|["']?$)"""


def may_open_specification(opening: str) -> bool:
    """Return whether a text that starts like this can be a specification. If so, `is_specification` decides."""
    first = re.match(_FIRST_KEY, opening[:OPENING_CHARACTERS])
    if first is None:
        return False
    if first[1] == "$schema":  # Many settings files start so.
        return "openapi" in opening or "swagger" in opening
    return first[1] in _TOP_LEVEL_KEYS or first[1].startswith("x-")


def is_specification(path: str, text: str) -> bool:
    """Return whether a JSON or YAML file declares a version of OpenAPI or Swagger. It need not be valid."""
    if not path.lower().endswith(SUFFIXES) or not may_open_specification(text[:OPENING_CHARACTERS]):
        return False
    return re.search(_VERSION_IN_JSON if is_json(text) else _VERSION_IN_YAML, text) is not None


def is_json(text: str) -> bool:
    """Return whether a specification is written in JSON, which a file with any of the suffixes may be."""
    return text[:OPENING_CHARACTERS].lstrip().startswith("{")
