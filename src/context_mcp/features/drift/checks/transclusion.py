"""Find the documents whose text a page includes when it is built, since their anchors are then the page's own."""

import re
from collections.abc import Iterator
from functools import cached_property

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.tree.conventions import is_document, names_document
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing.references import Reference

_FILE = r"""["']?(?P<file>[^\s"'<>{}:!*%]++)"""
# Each names a file: MDX, PyMdown's snippets, mdBook, MyST, VitePress, Liquid and Jinja, and markdown-include.
_INCLUDES = tuple(
    re.compile(opening + _FILE, re.M)
    for opening in (
        r"^import [^\n\"']*+",
        r"^[ \t]*+-+8<-+[ \t]++",
        r"\{\{[ \t]*+#include[ \t]++",
        r"^[ \t]*+(?:`{3,}+|:{3,}+)\{include\}[ \t]++",
        r"<!--[ \t]*+@include:[ \t]*+",
        r"^[ \t]*+\{%-?[ \t]*+include(?:_relative|-markdown)?\s++",
        r"^[ \t]*+\{!>?[ \t]*+",
    )
)
# Markup that a build replaces with text from code, such as a reference to an API.
_GENERATED = re.compile(
    r"^(?:::: ?\w++(?:\.\w|[ \t]*+\n[ \t]++(?:options|handler):)|-+8<-+$"
    r"|(?:```|:::)+\{(?:eval-rst|auto\w++|glossary)|\{\.glossary)"
    r"|\A---\n(?:.*+\n){0,20}?(?:openapi|asyncapi|openapi-schema):",
    re.M,
)
# A tag alone on its line may stand for any text, unless it wraps some or is known to show a picture or code.
_LONE_TAG = re.compile(r"^(?:\{\{[<%]?|\{%)-?[ \t]*+([\w./-]++)[^\n]*+(?<=\})$|^<([A-Z]\w*+)[^<>\n]*+(?<=/)>$", re.M)
_WITHOUT_HEADINGS = re.compile(
    r"(?i)^(?:/|end|include|if|else|elsif|for|assign|raw|set)|fig|im(?:age|g)|video|youtube|vimeo|gist|tweet|code|ref$"
    r"|highlight|note|alert|warn|tip|badge|button|icon|card|tab|toc|link|callout"
)
_MOST_PARTS = 200


class Transclusion:
    """Knows which documents of one tree include which."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._resolver = context.tree.resolver

    def page(self, path: str) -> tuple[list[str], bool]:
        """Return `path` and the documents that it includes at any depth, and whether the page holds no more."""
        paths = [path]
        is_whole = True
        is_on_site = self._resolver.sites.of(path) is not None
        for including in paths:
            for part in self._parts(including):
                if part is None or len(paths) >= _MOST_PARTS:
                    is_whole = False
                elif part not in paths:
                    paths.append(part)
            if is_on_site and syntax_of(including) == "markdown" and self._has_generated_text(including):
                is_whole = False
        return paths, is_whole

    def is_included(self, path: str) -> bool:
        """Whether another document includes this one."""
        return path in self._included

    @cached_property
    def _included(self) -> set[str | None]:
        return {part for path in self._context.paths for part in self._parts(path)}

    def _parts(self, path: str) -> Iterator[str | None]:
        """Yield each document that `path` includes directly, or None for one that we cannot read."""
        context = self._context
        if syntax_of(path) != "markdown":
            if re.search(r"^include::[^\[\n]*\{", context.text(path), re.M):
                yield None  # The build supplies a part of its name.
            included = [(one.target, target) for one, target in context.links(path) if one.form == "document"]
        else:
            site = self._resolver.sites.of(path)
            text = context.text(path) if site else ""
            names = [match["file"] for pattern in _INCLUDES for match in pattern.finditer(text)]
            # Generators differ in the folder from which they read the name, so it is resolved as loosely as a mention.
            included = [
                (name, self._resolver.resolve(path, Reference(name, "document" if name[0] in "@/" else "plain", 1)))
                for name in names
            ]
        for name, target in included:
            entry = context.tree.files.get(target.path) if target else None
            if entry is not None and not entry.private and is_document(entry.path):
                yield entry.path
            elif names_document(name) or name.endswith(".html"):
                yield None

    def _has_generated_text(self, path: str) -> bool:
        text = self._context.text(path)
        if _GENERATED.search(text):
            return True
        names = {"".join(groups) for groups in _LONE_TAG.findall(text)}
        closed = {name.removeprefix("/").removeprefix("end") for name in names if name.startswith(("/", "end"))}
        snippets = set(re.findall(r"^import (\w++) from [^\n]*\.mdx?\b", text, re.M))
        return any(not _WITHOUT_HEADINGS.search(name) for name in names - closed - snippets)
