"""Say what a page keeps in every translation, even one whose file name is translated too."""

import re

from context_mcp.base.files import digest
from context_mcp.tree.parsing.document import Document

_KEYS = ("translationKey", "translationkey", "translation_key", "lang-ref", "ref", "permalink", "id", "slug")
_LANGUAGE_PREFIX = re.compile(r"^/[a-z]{2}(?:-\w{2,4})?/")
_LEAST_MARKS = 3  # Fewer headings, blocks of code and addresses than this agree by chance.


def identities(document: Document) -> str:
    """Return two digests with a space between: of the key in the front matter, and of the page's skeleton.

    Either may be empty. The skeleton is the levels of the headings, the languages of the code, and the web addresses.
    """
    outline = document.outline
    declared = _LANGUAGE_PREFIX.sub("", document.front.text(*_KEYS)).strip("/")
    marks = [str(heading.level) for heading in outline.headings]
    marks += [f"`{block.language}" for block in outline.verbatim]
    marks += [link.target for link in outline.links if "://" in link.target]
    skeleton = " ".join(marks) if len(marks) >= _LEAST_MARKS else ""
    return " ".join(digest(text)[:12] if text else "" for text in (declared, skeleton))
