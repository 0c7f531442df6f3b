"""The ways into the tree that the model has not been shown by its client."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from context_mcp.features.boot.parts import Line, Lines, Part, bullets
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.experts import MOST_NAMED, Expert, Route
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.snapshot import Tree

_USAGE = "Before searching or reading this repository's documents, call route(task), then page(section) on a result."
_MOST_TARGETS = 3
_MOST_FOLDS = 4


def usage(*, opens: bool = False) -> Part:
    """A model knows a bundle by its first word."""
    return Part("usage", Lines("", [Line("context-mcp: " * opens + _USAGE)]), 1)


def routing_table(tree: Tree | None, loaded: Collection[str], *, lean: bool) -> Part:
    """Declared routes first, then the top-level experts that none of them leads to."""
    rows = _rows(tree, loaded, 40 if lean else 90) if tree else []
    texts = [text for text, _ in rows]
    if len(rows) > MOST_NAMED:
        texts[MOST_NAMED:] = [_folded([path for _, path in rows[MOST_NAMED:]])]
    if tree and (own := sorted({one.source for one in tree.experts.routes}.intersection(loaded))):
        # A client that we took for another may have loaded nothing, so it is told where to look.
        experts = shorten(", ".join(tree.experts.overview()), 160)
        texts.append(f"see {', '.join(own[:_MOST_TARGETS])}" + f"; experts: {experts}" * bool(experts))
    return Part("routing", bullets("Routing table; open_manifest(expert) browses one", texts), 0.3)


def _rows(tree: Tree, loaded: Collection[str], characters: int) -> list[tuple[str, str]]:
    """Each row's text, and the path that it leads to."""
    experts = tree.experts
    routes = [one for one in experts.routes if not tree.files[one.source].private]
    seen = {(one.about, one.target) for one in routes if one.source in loaded}
    rows = []
    for _, group in groupby(routes, key=lambda one: (one.source, one.line)):
        if row := [one for one in group if (one.about, one.target) not in seen]:
            seen.update((one.about, one.target) for one in row)
            rows.append((_route_text(row, characters), row[0].target))
    reached = {one.target for one in routes}
    top = (one for one in experts if experts.parent(one) is None)
    unrouted = (one for one in top if reached.isdisjoint((one.scope, one.manifest)) and one.manifest not in loaded)
    return rows + [(_expert_text(tree, one, characters), one.scope) for one in unrouted]


def _route_text(row: list[Route], characters: int) -> str:
    targets = [one.target + f"#{one.anchor}" * bool(one.anchor) for one in row[:_MOST_TARGETS]]
    more = f" and {len(row) - _MOST_TARGETS} more" if len(row) > _MOST_TARGETS else ""
    return f"{shorten(row[0].about, characters)} → {', '.join(targets)}{more}".lstrip()


def _expert_text(tree: Tree, expert: Expert, characters: int) -> str:
    return tree.experts.handle(expert) + (f": {shorten(expert.summary, characters)}" if expert.summary else "")


def _folded(paths: list[str]) -> str:
    tops = Counter(folders_above(path)[-2] for path in paths if "/" in path)
    folds = ", ".join(f"{folder}/: {count:,}" for folder, count in tops.most_common(_MOST_FOLDS))
    return f"and {len(paths):,} more{f' ({folds})' if folds else ''}: open_manifest() lists them"
