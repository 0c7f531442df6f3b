"""The document formats, one `Format` record each.

Code that depends on a file's format asks `format_of(path)` instead of testing suffixes. To add a format, write a module
in `tree/parsing/` with a `Scanner`, and add a record to `FORMATS`. Hooks import this module, so a record only names its
scanner, which is imported at the first scan.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from context_mcp.tree.outline import Outline

# Takes a file's whole text and the offset at which its body starts, after any front matter.
Scanner = Callable[[str, int], "Outline"]


class Format(NamedTuple):
    """How one kind of document is recognised, scanned and written."""

    name: str
    suffixes: tuple[str, ...]  # In lower case. The first is the usual one.
    scanner: str  # "module:function", where the module is in `tree/parsing/`.
    mime_type: str
    syntax: str  # The family of markup, "markdown" or "rst". Code that edits a document must know the family.
    comment: tuple[str, str]  # What opens and what closes a comment of one line.
    link: str  # A link, with the fields {label} and {target}.
    has_front_matter: bool = True  # Whether it is usual, so that we may add some. It is read in any format.
    has_overlines: bool = False  # Whether a first line of four or more dashes is part of a title, not front matter.
    file_names: tuple[str, ...] = ()  # Whole names, in lower case, that have this format whatever their suffix.
    index_page: str = ""  # The file that a link to its folder means, on a site written in this format.

    def scan(self, text: str, body_start: int) -> "Outline":
        """Return the headings, links and code blocks that `text` has from the offset `body_start` on."""
        module, _, function = self.scanner.partition(":")
        scanner: Scanner = getattr(import_module(f"context_mcp.tree.parsing.{module}"), function)
        return scanner(text, body_start)


MARKDOWN = Format(
    name="Markdown",
    suffixes=(".md", ".markdown"),
    scanner="markdown:scan",
    mime_type="text/markdown",
    syntax="markdown",
    comment=("<!-- ", " -->"),
    link="[{label}]({target})",
    file_names=("llms.txt", ".clinerules"),
    index_page="index.md",
)
MDX = MARKDOWN._replace(
    name="MDX",
    suffixes=(".mdx",),
    scanner="markdown:scan_mdx",
    comment=("{/* ", " */}"),
    file_names=(),
    index_page="index.mdx",
)
CURSOR_RULE = MARKDOWN._replace(name="Cursor rule", suffixes=(".mdc",), file_names=(), index_page="")
RST = Format(
    name="reStructuredText",
    suffixes=(".rst",),
    scanner="rst:scan",
    mime_type="text/x-rst",
    syntax="rst",
    comment=(".. ", ""),
    link="`{label} <{target}>`_",
    has_front_matter=False,
    has_overlines=True,
    index_page="index.rst",
)

# A link that leaves out its target's suffix is tried with each suffix in this order.
FORMATS = (MARKDOWN, MDX, CURSOR_RULE, RST)

DOCUMENT_SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)
INDEX_PAGES = tuple(known.index_page for known in FORMATS if known.index_page)
_BY_SUFFIX = {suffix: known for known in FORMATS for suffix in known.suffixes}
_BY_FILE_NAME = {name: known for known in FORMATS for name in known.file_names}


def format_of(path: str) -> Format | None:
    """Return the format that the file's name declares, or None if it names no document. Letter case does not matter."""
    name = path.rpartition("/")[2].lower()
    _, dot, extension = name.rpartition(".")
    return _BY_SUFFIX.get(dot + extension) or _BY_FILE_NAME.get(name)


def syntax_of(path: str) -> str:
    """Return the file's family of markup, such as "markdown" or "rst", or "" if it is not a document."""
    found = format_of(path)
    return found.syntax if found else ""
