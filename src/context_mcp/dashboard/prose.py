"""Show on a page a sentence that was written for a terminal."""

import posixpath
import re
from typing import Any

from jinja2 import Environment, pass_environment
from markupsafe import Markup, escape

from context_mcp.dashboard.names import names_in
from context_mcp.tree.snapshot import Tree

_MARKED = re.compile(r"`(?P<code>[^`\n]+)`|(?<=\()spend show (?P<call>\d+)(?=\))")


@pass_environment
def prose(environment: Environment, text: str, tree: Tree | None = None, about: str = "") -> Markup:
    """Return `text` as HTML, with code in place of backticks, and links for paths and for "(spend show N)".

    Everything else is escaped. If the text is `about` a file of `tree`, it may spell paths as that file does.
    """
    parts: Any = environment.get_template("parts.html").module
    link: Any = environment.globals["link"]

    def linked(words: str) -> Markup:
        return Markup("").join(
            parts.path(_from_root(piece, tree, about), piece) if is_name else escape(piece)
            for piece, is_name in names_in(words)
        )

    pieces = []
    done = 0
    for found in _MARKED.finditer(text):
        pieces.append(linked(text[done : found.start()]))
        if code := found["code"]:
            pieces.append(Markup("<code>{}</code>").format(code if " " in code else linked(code)))
        else:
            pieces.append(Markup('<a href="{}">call {}</a>').format(link("call", id=found["call"]), found["call"]))
        done = found.end()
    return Markup("").join([*pieces, linked(text[done:])])


def _from_root(name: str, tree: Tree | None, about: str) -> str:
    """Return a path from the root, given one that is either that already or relative to the file `about`."""
    if tree is None or re.match(r"[\w-]+:(?!\d)", name):  # The second is a path in a source.
        return name
    path = re.split("[#:]", name)[0]
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(about), path))
    listing = tree.listing
    starts_at_root = path.partition("/")[0] in listing.folders and beside not in listing.files
    is_from_root = beside != about and (path in listing.files or starts_at_root)
    if is_from_root or beside.startswith("../"):
        return name
    return beside + name.removeprefix(path)
