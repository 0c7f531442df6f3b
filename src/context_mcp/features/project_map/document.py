"""Make the project map, serve it as the `map:` page, and write or check its copy on disk."""

import os
import re
from dataclasses import replace
from typing import Literal

from context_mcp.base.errors import ContextError, NotFoundError, RefusedError
from context_mcp.base.files import inside
from context_mcp.base.locations import FOLDER
from context_mcp.base.redaction import redact
from context_mcp.features.project_map.facts import facts
from context_mcp.features.project_map.project_files import ProjectFiles
from context_mcp.features.project_map.rendering import render
from context_mcp.routing.locate import Span, select
from context_mcp.tree.editing import rewrite
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import parse
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

MAP_PATH = f"{FOLDER}/PROJECT.md"
MAP_PAGE = re.compile(r"map:(#.*|@\d{1,12}-\d{1,12}\.[0-9a-f]{4}|:?\d{1,12}(?:-\d{1,12})?|)")

_LARGEST_BYTES = 100_000

Status = Literal["current", "stale", "absent"]


def render_map(tree: Tree) -> str:
    """Return the Markdown text of a tree's map."""
    return map_of(tree.listing)


def map_of(listing: Listing) -> str:
    """Return the Markdown text of the map. It needs only the list of files, and not the index."""
    return redact(render(list(facts(ProjectFiles(listing)))))


def map_span(listing: Listing, selector: str) -> Span:
    """Return the part of the current map that `selector` names.

    Its path is `map:`, so that section ids and `next` values lead back here and not to the written copy.
    """
    document = parse(MAP_PATH, map_of(listing), listing.scope.front_matter_bytes)
    selector = f":{selector}" if selector[:1].isdigit() else selector
    return select(replace(document, path="map:"), selector, private=False)


def map_status(root: str, text: str) -> Status:
    """Compare the written copy with `text`, which is the map as it would be now."""
    try:
        return "current" if read_text(root, _real_path(root), _LARGEST_BYTES) == text else "stale"
    except NotFoundError:
        return "absent"
    except ContextError:
        return "stale"


def write_map(root: str, text: str) -> None:
    """Write `text` to `MAP_PATH`. Raises a `ContextError` if that is a link or cannot be written."""
    path = os.path.join(root, _real_path(root))
    try:
        rewrite(path, text.encode())
    except OSError as error:
        raise ContextError(f"{MAP_PATH} cannot be written: {error.strerror}. `map --show` prints it.") from None


def _real_path(root: str) -> str:
    # A link within the root is refused too: it could aim the write at any of the project's files.
    if inside(root, MAP_PATH) != MAP_PATH:
        raise RefusedError(f"{MAP_PATH} is reached through a link, and is not written. Remove the link.")
    return MAP_PATH
