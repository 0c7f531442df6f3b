"""The page that draws the tree as a treemap.

A folder shows its entries only if they fit in its tile, so the number of tiles does not grow with the tree.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.dashboard.catalogue import DocumentRow
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.dashboard.document_list import lists_of
from context_mcp.store import usage

_ENTRIES_A_PAGE = 100
_HEADING = 23
_MARGIN = 4
_AREA_FOR_A_TILE = 1500  # In square pixels, on average.
_HOTTEST = 4


class Box(NamedTuple):
    """A rectangle, in pixels from the top left corner."""

    x: float
    y: float
    width: float
    height: float


_CANVASES = {"wide": Box(0, 0, 1080, 520), "narrow": Box(0, 0, 330, 460)}  # In pixels, but widths stretch.


def squarify(weights: Sequence[float], box: Box) -> Iterator[Box]:
    """Divide `box` into one nearly square box for each weight, in order (Bruls, Huizing and van Wijk's method).

    Weights must be positive, and give the best shapes when the largest comes first.
    """
    scale = box.width * box.height / (sum(weights) or 1)
    areas = [weight * scale for weight in weights]
    x, y, width, height = box  # The part that is still free.
    start = 0
    while start < len(areas):
        # Fill a strip along the shorter side, for as long as one more box improves its worst shape.
        side = max(min(width, height), 1e-9)
        end = start + 1
        while end < len(areas) and _worst_ratio(areas[start : end + 1], side) <= _worst_ratio(areas[start:end], side):
            end += 1
        depth = sum(areas[start:end]) / side
        is_column = width >= height
        along = 0.0
        for area in areas[start:end]:
            length = area / depth
            if is_column:
                yield Box(x, y + along, depth, length)
            else:
                yield Box(x + along, y, length, depth)
            along += length
        if is_column:
            x += depth
            width -= depth
        else:
            y += depth
            height -= depth
        start = end


def _worst_ratio(row: Sequence[float], side: float) -> float:
    """The most lopsided aspect ratio in a row laid along `side`."""
    depth_squared = (sum(row) / side) ** 2
    return max(max(row) / depth_squared, depth_squared / min(row))


class Node(NamedTuple):
    """A document, or a folder with all that lies beneath it."""

    path: str
    name: str
    files: Sequence[DocumentRow]
    documents: int  # Among its files. The rest are copies and data files.
    tokens: int  # Without those of copies.
    reads: int
    unread: int
    unreachable: int
    heat: int

    @property
    def label(self) -> str:
        """Its name, with a slash after that of a folder. That of a source ends in a colon."""
        return f"{self.name}/" if self.is_folder and not self.name.endswith(":") else self.name

    @property
    def is_folder(self) -> bool:
        """Whether this is a folder rather than a single document."""
        return self.path != self.files[0].path

    @property
    def copies(self) -> int:
        """How many of its files are identical copies of others."""
        return sum(bool(row.copy_of) for row in self.files)


class Tile(NamedTuple):
    """A node, and where it is drawn."""

    node: Node
    box: Box
    is_frame: bool  # A folder whose entries are drawn on top of it.


class _Treemap:
    """Builds nodes and tiles, coloured by how often each is read compared with the most read document."""

    def __init__(self, documents: Sequence[DocumentRow], use: Mapping[str, usage.DocumentUse]) -> None:
        self._reads = {row.path: use[row.id].sent + use[row.id].opened for row in documents if row.id in use}
        self._most_reads = max(self._reads.values(), default=0)

    def node(self, path: str, name: str, files: Sequence[DocumentRow]) -> Node:
        """Sum up `files` as one node."""
        # Identical files share their reads, which must be added only once.
        reads = {row.copy_of or row.id: self._reads.get(row.path, 0) for row in files}
        documents = [row for row in files if row.is_document]
        return Node(
            path,
            name,
            files,
            documents=len(documents),
            tokens=sum(row.tokens for row in files if not row.copy_of),
            reads=sum(reads.values()),
            unread=sum(not reads[row.id] for row in documents),
            unreachable=sum(row.unreachable for row in documents),
            # A folder is as hot as its hottest document, which would otherwise be lost among the cold ones.
            heat=self._heat(max(reads.values())),
        )

    def _heat(self, reads: int) -> int:
        """Return a colour from 0 to `_HOTTEST`. The scale is logarithmic, since a few documents take most reads."""
        if not reads:
            return 0
        return 1 + round((_HOTTEST - 1) * math.log(reads) / math.log(max(self._most_reads, _HOTTEST)))

    def entries(self, folder: Node) -> list[Node]:
        """Return the files and folders directly in `folder`, largest first."""
        prefix = f"{folder.path}/" if folder.path else ""
        groups = defaultdict(list)
        for document in folder.files:
            name = document.path.removeprefix(prefix).partition("/")[0]
            groups[name].append(document)
        nodes = [self.node(prefix + name, name, documents) for name, documents in groups.items()]
        return sorted(nodes, key=lambda node: -node.tokens)

    def tiles(self, nodes: Sequence[Node], box: Box) -> Iterator[Tile]:
        """Lay `nodes` out in `box`. A folder whose entries fit is followed by their tiles. Copies get none."""
        nodes = [node for node in nodes if node.copies < len(node.files)]
        weights = [max(node.tokens, 1) for node in nodes]
        for node, tile_box in zip(nodes, squarify(weights, box), strict=True):
            inner = Box(
                tile_box.x + _MARGIN,
                tile_box.y + _HEADING,
                tile_box.width - 2 * _MARGIN,
                tile_box.height - _HEADING - _MARGIN,
            )
            can_open = node.is_folder and inner.width > 60 and inner.height > 30
            entries = self.entries(node) if can_open else []
            is_frame = 0 < len(entries) <= min(_ENTRIES_A_PAGE, inner.width * inner.height / _AREA_FOR_A_TILE)
            yield Tile(node, tile_box, is_frame)
            if is_frame:
                yield from self.tiles(entries, inner)


def tree(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the treemap, the figures and the entries of the folder at the query's `path`."""
    path = query.get("path", "").strip("/")
    skip = whole_number(query, "skip")
    catalogue = data.catalogue()
    everything = catalogue.rows
    unread_sources = {} if path else data.sources()[1]
    if not everything:
        return {"node": None, "unread_sources": unread_sources}
    documents = [row for row in everything if row.is_under(path)]
    if not documents:
        raise NotFoundError(f"The tree has nothing at {path}. It may have moved.")
    with usage.reading(data.workspace.store) as connection:
        use = catalogue.shared(usage.document_use(connection))
    treemap = _Treemap(everything, use)
    names = path.split("/")
    node = treemap.node(path, names[-1] or "Tree", documents)
    entries = treemap.entries(node)
    shown = entries[skip : skip + _ENTRIES_A_PAGE]
    return {
        "node": node,
        "unread_sources": unread_sources,
        "trail": [(name, "/".join(names[: depth + 1])) for depth, name in enumerate(names[:-1])],
        "exact": data.workspace.counter().exact,
        "counts": {name: len(found) for name, found in lists_of(documents, use, path).items()},
        "entries": shown,
        "entry_count": len(entries),
        "maps": [(name, canvas, list(treemap.tiles(shown, canvas))) for name, canvas in _CANVASES.items()],
        "skip": skip,
        "further": skip + _ENTRIES_A_PAGE if len(entries) > skip + _ENTRIES_A_PAGE else 0,
    }


def state(data: DashboardData) -> object:
    """Return a value that changes with the documents or their use."""
    return data.ledger_state(), data.tree_state()
