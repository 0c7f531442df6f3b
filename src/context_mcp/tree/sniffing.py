"""Tell from its content whether a file is a document, where its name leaves that open.

A JSON or YAML file is one if it is an API's specification. A `.org` file is one unless it is a host's settings or a
backup of some program, which are often named so too. A `.asc` file is one if it has AsciiDoc's headings, which a
signature or a key has not.
"""

import re
from functools import lru_cache

from context_mcp.base.files import TOO_RECENT, cautious_opener, decode
from context_mcp.tree import specifications

SUFFIXES = (*specifications.SUFFIXES, ".org", ".asc")

_ASCIIDOC_MARKUP = r"(?m)^(?:={1,6} \S|include::)"
_ORG_MARKUP = r"(?mi)^(?:\*+ \S|#\+\w+:|#\+begin_|:properties:)|\[\[[^\[\] ]"
_PROGRAM_TEXT = (
    r"(?m)[{}][ \t]*$|^[ \t]*(?:#!|<[?/\w]|\$(?:TTL|ORIGIN)|-----BEGIN|[\w.-]+ ?= ?\S)|\sIN[ \t]+(?:SOA|A)\s"
)


def holds_document(root: str, path: str, max_bytes: int, known: str) -> bool:
    """Return whether a file with one of `SUFFIXES` is a document, given its fingerprint as `known`."""
    ask = _holds_document.__wrapped__ if known == TOO_RECENT else _holds_document
    return ask(f"{root}/{path}", max_bytes, known)


def may_be_org(text: str) -> bool:
    """Return whether the text of a `.org` file opens with Org's markup, or at least not like a program's."""
    opening = text[: specifications.OPENING_CHARACTERS]
    return bool(re.search(_ORG_MARKUP, opening)) or not re.search(_PROGRAM_TEXT, opening)


@lru_cache(maxsize=50_000)  # A server walks again whenever a folder changes.
def _holds_document(absolute: str, max_bytes: int, _fingerprint: str) -> bool:
    is_org = absolute.lower().endswith(".org")
    try:
        with open(absolute, "rb", buffering=0, opener=cautious_opener) as file:
            data = file.read(specifications.OPENING_CHARACTERS) or b""
            opening = decode(data)
            if is_org:
                return may_be_org(opening)
            if absolute.lower().endswith(".asc"):
                return bool(re.search(_ASCIIDOC_MARKUP, opening)) and "-----BEGIN" not in opening
            if not specifications.may_open_specification(opening):
                return False
            if specifications.is_specification(absolute, opening):
                return True
            return specifications.is_specification(absolute, decode(data + (file.read(max_bytes) or b"")))
    except OSError:
        return is_org  # So that indexing names the cause.
