"""The document formats, one `Format` record each.

Code that depends on a file's format asks `format_of(path)` instead of testing suffixes, or `format_in(path, text)`
once it has read the file. To add a format, write a module in `tree/parsing/` with a `Scanner`, and add a record to
`FORMATS`. Hooks import this module, so a record only names its scanner, which is imported at the first scan.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.clients import RULE_FOLDERS
from context_mcp.tree.specifications import is_specification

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
    syntax: str  # The family of markup: markdown, rst, asciidoc, org, text or openapi.
    comment: tuple[str, str]  # What opens and what closes a comment of one line.
    link: str  # A link, with the fields {label} and {target}.
    has_front_matter: bool = True  # Whether it is usual, so that we may add some. It is read in any format.
    has_overlines: bool = False  # Whether a first line of four or more dashes is part of a title, not front matter.
    file_names: tuple[str, ...] = ()  # Whole names, in lower case, that have this format whatever their suffix.
    index_page: str = ""  # The file that a link to its folder means, on a site written in this format.
    rare_suffixes: tuple[str, ...] = ()  # These make no file a document, but say how to read one that is served.
    is_editable: bool = False  # Whether `init`, `check --fix` and `upkeep` know how to write it.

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
    rare_suffixes=(".qmd", ".rmd", ".mdown", ".mkd", ".mkdn", ".mdwn", ".mdoc", ".markdoc", ".livemd"),
    is_editable=True,
)
MDX = MARKDOWN._replace(
    name="MDX",
    suffixes=(".mdx",),
    scanner="markdown:scan_mdx",
    comment=("{/* ", " */}"),
    file_names=(),
    index_page="index.mdx",
    rare_suffixes=(),
)
CURSOR_RULE = MARKDOWN._replace(name="Cursor rule", suffixes=(".mdc",), file_names=(), index_page="", rare_suffixes=())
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
    rare_suffixes=(".rest",),
    is_editable=True,
)
ASCIIDOC = Format(
    name="AsciiDoc",
    suffixes=(".adoc", ".asciidoc"),
    scanner="asciidoc:scan",
    mime_type="text/asciidoc",
    syntax="asciidoc",
    comment=("// ", ""),
    link="link:{target}[{label}]",
    has_front_matter=False,
    has_overlines=True,
    index_page="index.adoc",
    rare_suffixes=(".asc", ".ad"),
)
# `reading` gives a notebook's text as Markdown, which is not what its file holds.
NOTEBOOK = Format(
    name="Jupyter notebook",
    suffixes=(".ipynb",),
    scanner="notebook:scan",
    mime_type=MARKDOWN.mime_type,
    syntax=MARKDOWN.syntax,
    comment=MARKDOWN.comment,
    link=MARKDOWN.link,
    has_front_matter=False,
)
ORG = Format(
    name="Org",
    suffixes=(".org",),
    scanner="org:scan",
    mime_type="text/org",
    syntax="org",
    comment=("# ", ""),
    link="[[file:{target}][{label}]]",
    has_front_matter=False,
)
# Known by its place.
PLAIN_TEXT = Format(
    name="plain text",
    suffixes=(".txt",),
    scanner="plain_text:scan",
    mime_type="text/plain",
    syntax="text",
    comment=("# ", ""),
    link=MARKDOWN.link,
    has_front_matter=False,
    has_overlines=True,
)
# Known by its content, so `format_of` never gives it. Whatever goes by names treats it as it does a data file.
OPENAPI = Format(
    name="OpenAPI",
    suffixes=(),
    scanner="openapi:scan",
    mime_type="text/plain",
    syntax="openapi",
    comment=("# ", ""),
    link='$ref: "{target}"',
    has_front_matter=False,
)

FORMATS = (MARKDOWN, MDX, CURSOR_RULE, RST, ASCIIDOC, NOTEBOOK, ORG, PLAIN_TEXT, OPENAPI)

# The suffixes that mean a document wherever they are written, which `python.org` and `requirements.txt` do not.
# A link that leaves out its target's suffix is tried with each in this order.
DOCUMENT_SUFFIXES = tuple(suffix for known in FORMATS if known not in (ORG, PLAIN_TEXT) for suffix in known.suffixes)
INDEX_PAGES = tuple(known.index_page for known in FORMATS if known.index_page)
_BY_SUFFIX = {suffix: known for known in FORMATS for suffix in known.suffixes}
_BY_RARE_SUFFIX = {suffix: known for known in FORMATS for suffix in known.rare_suffixes}
_BY_FILE_NAME = {name: known for known in FORMATS for name in known.file_names}

_TEXT_FOLDERS = frozenset(
    "doc docs documentation documents guide guides handbook manual manuals wiki notes howto howtos runbooks playbooks"
    " tutorials policies procedures knowledge faq decisions rfcs rules".split()
)
# Under these, even within a folder of documents, a text file is an input, an output or an attachment.
_NO_PROSE_FOLDER = (
    r"_*(?:static|assets|public|sources|data|datasets?|logs?|outputs?|examples?|samples?|snippets|includes?|licen[cs]es"
    r"|tests?|test[-_]?data|fixtures?|templates?|snapshots)_*|\.well-known|.*\.(?:egg|dist)-info"
)
_NO_PROSE_NAME = (
    r"(?:.*[-_.])?(?:(?:requirements|constraints)[-_.](?:dev|docs?|tests?|ci|lock|base|prod|build|rtd|lint|min|extras?)"
    r"|requirements|constraints|reqs|(?:un)?licen[cs]es?|wordlist|spelling|stopwords|(?:sha\d*|md5|check)sums?)"
    r"|(?:licen[cs]e|copying|llms|third.?party|cmake)(?:[-_.].*|lists|cache|notices)?|requirements[-_.][a-z]*\d[\w.]*"
    r"|notices?|copyright|patents|authors|contributors|ofl|robots|humans|ads|app-ads|runtime|version|apt"
    r"|packages|conanfile|meson_options|compile_flags|sitemap|redirects|words|dictionary|accept|reject|.*\.(?:rst|md)"
)


def format_of(path: str) -> Format | None:
    """Return the format that the file's path declares, or None if it names no document. Letter case does not matter."""
    name = path.rpartition("/")[2].lower()
    _, dot, extension = name.rpartition(".")
    found = _BY_FILE_NAME.get(name) or _BY_SUFFIX.get(dot + extension)
    return None if found is PLAIN_TEXT and not _is_among_documents(path.lower()) else found


def format_in(path: str, text: str) -> Format | None:
    """Return the format in which to read a file that is served, given its text. None means that it has no structure."""
    if known := format_of(path):
        return known
    if is_specification(path, text):
        return OPENAPI
    return PLAIN_TEXT if may_be_prose(path) else _BY_RARE_SUFFIX.get("." + path.rpartition(".")[2].lower())


def syntax_of(path: str) -> str:
    """Return the file's family of markup, such as "markdown" or "rst", or "" if it is not a document."""
    found = format_of(path)
    return found.syntax if found else ""


def is_editable(path: str) -> bool:
    """Return whether the file is a document whose markup this program knows how to write."""
    found = format_of(path)
    return found is not None and found.is_editable


def may_be_prose(path: str) -> bool:
    """Return whether this is a `.txt` file, other than one that programs read, a licence, or an example's input."""
    *folders, name = path.lower().split("/")
    if not name.endswith(".txt") or re.fullmatch(_NO_PROSE_NAME, name.removesuffix(".txt")):
        return False
    return not any(folder == "requirements" or re.fullmatch(_NO_PROSE_FOLDER, folder) for folder in folders)


def _is_among_documents(path: str) -> bool:
    """Return whether a text file, given in lower case, is prose in a folder of documents or of rules."""
    if any(f"/{folder}/" in f"/{path}" for folder in RULE_FOLDERS):  # `licences.txt` may well be a rule.
        return True
    return not _TEXT_FOLDERS.isdisjoint(path.split("/")) and may_be_prose(path)
