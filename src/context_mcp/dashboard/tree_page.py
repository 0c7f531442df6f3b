"""The tree as a treemap. Folders open up while there is room, so the number of tiles does not grow with the tree."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.dashboard.data import DashboardData, DocumentRow, Query, whole_number
from context_mcp.store import usage

_CANVASES = {"wide": Box(0, 0, 1080, 520), "narrow": Box(0, 0, 330, 460)}  # In pixels, but widths stretch.
_ENTRIES_A_PAGE = 100
_HEADING = 23
_MARGIN = 4
_ROOM_FOR_A_TILE = 1500  # In square pixels, on average.
_HOTTEST = 4


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


def squarify(weights: Sequence[float], box: Box) -> Iterator[Box]:
    """One box for each weight, in order. Weights must be positive, and give the best shapes largest first."""
    scale = box.width * box.height / (sum(weights) or 1)
    areas, start = [weight * scale for weight in weights], 0
    x, y, width, height = box
    while start < len(areas):
        side, end = max(min(width, height), 1e-9), start + 1
        while end < len(areas) and _worst(areas[start : end + 1], side) <= _worst(areas[start:end], side):
            end += 1
        depth, along, is_column = sum(areas[start:end]) / side, 0.0, width >= height
        for area in areas[start:end]:
            length = area / depth
            yield Box(x, y + along, depth, length) if is_column else Box(x + along, y, length, depth)
            along += length
        x, y, width, height = (
            (x + depth, y, width - depth, height) if is_column else (x, y + depth, width, height - depth)
        )
        start = end


def _worst(row: Sequence[float], side: float) -> float:
    """The most lopsided aspect ratio in a row laid along `side`."""
    depth_squared = (sum(row) / side) ** 2
    return max(max(row) / depth_squared, depth_squared / min(row))


class Node(NamedTuple):
    """A document, or a folder with all that lies beneath it."""

    path: str
    name: str
    documents: Sequence[DocumentRow]
    tokens: int
    reads: int
    unread: int
    unreachable: int
    heat: int

    @property
    def is_folder(self) -> bool:
        return self.path != self.documents[0].path


class Tile(NamedTuple):
    node: Node
    box: Box
    is_frame: bool  # A folder whose entries are drawn on top of it.


class _Atlas:
    def __init__(self, documents: Sequence[DocumentRow], use: Mapping[str, usage.DocumentUse]) -> None:
        self._reads = {one.path: use[one.path].sent + use[one.path].opened for one in documents if one.path in use}
        self._most = max(self._reads.values(), default=0)

    def node(self, path: str, name: str, documents: Sequence[DocumentRow]) -> Node:
        reads = [self._reads.get(one.path, 0) for one in documents]
        tokens, unreachable = sum(one.tokens for one in documents), sum(one.unreachable for one in documents)
        # A folder is as hot as its hottest document, which would otherwise be lost among the cold ones.
        return Node(path, name, documents, tokens, sum(reads), reads.count(0), unreachable, self._heat(max(reads)))

    def _heat(self, reads: int) -> int:
        """Logarithmic, since a few documents take most of the reads."""
        return reads and 1 + round((_HOTTEST - 1) * math.log(reads) / math.log(max(self._most, _HOTTEST)))

    def entries(self, folder: Node) -> list[Node]:
        """Largest first."""
        prefix, groups = f"{folder.path}/" if folder.path else "", defaultdict(list)
        for one in folder.documents:
            groups[one.path[len(prefix) :].partition("/")[0]].append(one)
        return sorted((self.node(prefix + name, name, some) for name, some in groups.items()), key=lambda n: -n.tokens)

    def tiles(self, nodes: Sequence[Node], box: Box) -> Iterator[Tile]:
        for node, place in zip(nodes, squarify([max(one.tokens, 1) for one in nodes], box), strict=True):
            inner = Box(
                place.x + _MARGIN, place.y + _HEADING, place.width - 2 * _MARGIN, place.height - _HEADING - _MARGIN
            )
            is_roomy = node.is_folder and inner.width > 60 and inner.height > 30
            entries = self.entries(node) if is_roomy else []
            is_frame = 0 < len(entries) <= min(_ENTRIES_A_PAGE, inner.width * inner.height / _ROOM_FOR_A_TILE)
            yield Tile(node, place, is_frame)
            if is_frame:
                yield from self.tiles(entries, inner)


def tree(sources: DashboardData, query: Query) -> dict[str, Any]:
    path, skip, everything = query.get("path", "").strip("/"), whole_number(query, "skip"), sources.documents()
    if not everything:
        return {"node": None}
    documents = [one for one in everything if not path or one.path == path or one.path.startswith(f"{path}/")]
    if not documents:
        raise NotFoundError(f"The tree has nothing at {path}. It may have moved.")
    with usage.reading(sources.workspace.store) as connection:
        use = usage.document_use(connection)
    atlas, names = _Atlas(everything, use), path.split("/") if path else []
    node = atlas.node(path, names[-1] if names else "Tree", documents)
    entries = atlas.entries(node) if node.is_folder else []
    shown = entries[skip : skip + _ENTRIES_A_PAGE]
    return {
        "node": node,
        "trail": [(name, "/".join(names[: depth + 1])) for depth, name in enumerate(names[:-1])],
        "exact": sources.workspace.counter().exact,
        "use": use.get(path, usage.DocumentUse(0, 0, 0, 0)),
        "entries": shown,
        "entry_count": len(entries),
        "maps": [(name, canvas, list(atlas.tiles(shown, canvas))) for name, canvas in _CANVASES.items()],
        "skip": skip,
        "further": skip + _ENTRIES_A_PAGE if len(entries) > skip + _ENTRIES_A_PAGE else 0,
    }
