"""Find what a person may expect to be served, and is not: files in other formats, and globs that leave the root."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from context_mcp.tree import conventions, formats, globs
from context_mcp.tree.listing import Listing


class Unread(NamedTuple):
    """The files of one kind that look like documentation and were not read."""

    kind: str
    paths: list[str]
    remedy: str


class OutsideGlob(NamedTuple):
    """A glob of `include` that can match nothing."""

    glob: str
    message: str
    fix: str


class _Kind(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    remedy: str
    only_among_documents: bool = False  # Elsewhere, such a file is more likely a part of a program.


_EXPORT = "Export each as Markdown, and keep that beside it."
_PANDOC = "Convert each to Markdown, as with `pandoc FILE -t gfm -o NAME.md`."
_INCLUDE = 'Add a glob such as "{glob}" to `include` in the configuration.'
_PANDOC_OR_INCLUDE = f'{_PANDOC} Or add "{{glob}}" to `include`, to serve them without sections.'
_KINDS = (
    _Kind("PDF", (".pdf",), "Keep the text of each beside it as Markdown, as with `pdftotext FILE NAME.md`."),
    _Kind("Word", (".docx", ".odt", ".rtf"), _PANDOC),
    _Kind("older word processor", (".doc", ".pages"), f"Save each as .docx. {_PANDOC}"),
    _Kind("slides", (".pptx", ".ppt", ".odp"), _EXPORT),
    _Kind("e-book", (".epub",), _PANDOC),
    _Kind("spreadsheet", (".xlsx", ".xls", ".ods"), "Export each as CSV, and list that in an index.", True),
    _Kind("HTML", (".html", ".htm"), _PANDOC_OR_INCLUDE, True),
    _Kind("LaTeX", (".tex",), _PANDOC_OR_INCLUDE),
    _Kind("wiki markup", (".textile", ".mediawiki", ".wiki", ".creole"), _PANDOC_OR_INCLUDE),
    _Kind("other markup", (".texi", ".texinfo", ".pod", ".rdoc", ".typ", ".dita", ".docbook", ".norg"), _INCLUDE),
    _Kind("Markdown by another suffix", formats.MARKDOWN.rare_suffixes, _INCLUDE),
    _Kind("plain text", formats.PLAIN_TEXT.suffixes, f"Move each into a folder such as docs/. Or a{_INCLUDE[1:]}"),
)
_BY_SUFFIX = {suffix: kind for kind in _KINDS for suffix in kind.suffixes}
_UNDECLARED = _Kind(
    "named like OpenAPI",
    (),
    "Give each a version at its top level, such as `openapi: 3.1.0`, and mend its first lines.",
)
_SPECIFICATION_NAME = re.compile(r"(?:^|[/.])(?:openapi|swagger)\.(?:json|ya?ml)$")
_DOCUMENT_FOLDER = re.compile(r"(?:^|/)(?:docs?|documentation|handbook|manuals?|guides?|wiki|book)/")
# Pictures, a site's templates, and the settings of tools.
_NO_DOCUMENTATION = re.compile(r"(?:^|/)(?:_*(?:images?|img|figures?|figs?|icons?|logos?)|\.[^/]+|[^/]+\.xcassets)/")
_SITE_MACHINERY = re.compile(r"(?:^|/)_*(?:layouts?|includes|overrides|partials|themes?|static|public|assets|src)/")


def unread_documentation(listing: Listing, known: Collection[str]) -> list[Unread]:
    """Return the files that look like documentation, by kind, other than the `known` ones: those served or skipped.

    A file with a document of the same name beside it is taken to be made from that, or converted to it.
    """
    stems = {path.rpartition(".")[0] for path in listing.documents}
    folders = set(map(conventions.folder_of, listing.documents))
    found: dict[_Kind, list[str]] = defaultdict(list)
    for path in listing.files:
        kind = _kind_of(path.lower())
        if path.lower().endswith(".txt") and path.count("/") > 1 and conventions.folder_of(path) not in folders:
            continue  # Deep within a project and beside no document, it is more likely a program's.
        if kind and path not in known and path.rpartition(".")[0] not in stems:
            found[kind].append(path)
    unread = []
    for kind, paths in found.items():
        paths.sort(key=conventions.natural_order)
        unread.append(Unread(kind.name, paths, kind.remedy.format(glob=_glob_for(paths[0]))))
    return sorted(unread, key=lambda one: (-len(one.paths), one.kind))


def _kind_of(path: str) -> _Kind | None:
    """Return the kind of documentation that a path in lower case suggests, or None."""
    kind = _BY_SUFFIX.get("." + path.rpartition(".")[2])
    if kind is None and _SPECIFICATION_NAME.search(path):
        kind = _UNDECLARED
    if kind is None or conventions.is_fixture(path) or conventions.is_test(path) or _NO_DOCUMENTATION.search(path):
        return None
    if path.endswith(".txt") and not formats.may_be_prose(path):
        return None
    if kind.only_among_documents and (not _DOCUMENT_FOLDER.search(path) or _SITE_MACHINERY.search(path)):
        return None
    return kind


def _glob_for(path: str) -> str:
    """Return a glob for the files that have the folder and the suffix of `path`."""
    return f"{conventions.folder_of(path) or '.'}/*.{path.rpartition('.')[2]}"


def globs_outside_root(include: Iterable[str], root: str) -> list[OutsideGlob]:
    """Return each glob of `include` that leads out of `root`, or that is a path from the top of the disk."""
    found = []
    for glob in include:
        written = glob.strip().replace("\\", "/")
        if written.startswith(f"{root}/"):
            message = f'include = "{glob}" matches nothing, because globs are written from the root.'
            found.append(OutsideGlob(glob, message, f'Write "{written.removeprefix(f"{root}/")}".'))
        elif _leaves(written, root):
            message = f'include = "{glob}" leads out of the root, and nothing outside the root is read.'
            fix = "Add that folder as a source, with `context-mcp source add NAME FOLDER`. Then remove the glob."
            found.append(OutsideGlob(glob, message, fix))
    return found


def _leaves(glob: str, root: str) -> bool:
    """Return whether a glob with forward slashes names a place outside `root`, by its spelling or through a link."""
    if re.match(r"~[\w-]*/|[A-Za-z]:/|\$\{?HOME\b", glob) or posixpath.normpath(glob).split("/")[0] == "..":
        return True
    top = globs.literal_prefix(glob).lstrip("/").partition("/")[0]
    if glob.startswith("/") and top and not os.path.lexists(f"{root}/{top}"):  # Else the slash means the root.
        return os.path.isdir(f"/{top}")
    folder = os.path.realpath(os.path.join(root, globs.literal_prefix(glob).lstrip("/").rpartition("/")[0]))
    return not f"{folder}/".startswith(os.path.join(root, ""))
