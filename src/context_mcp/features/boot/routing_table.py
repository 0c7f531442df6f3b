"""The parts of the bundle that say how to find documents: the usage line, and the routing table."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from context_mcp.base.hidden_characters import one_line
from context_mcp.features.boot.parts import Line, Lines, Part, bullets
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.experts import MOST_NAMED, Expert, Route
from context_mcp.tree.main_folders import describe_folder, deserves_row, first_sentence, main_folders, unbroken
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.snapshot import Tree

_USAGE = "Before searching or reading this repository's documents, call route(task), then page(section) on a result."
_USAGE_WITHOUT_TOOLS = "You lack route, page and open_manifest. Where the paths below bear on your task, read them."
_HEADING = "Routing table; open_manifest(expert) browses one"
_SHARE = 0.3
_CHARACTERS = 90  # Of each row's description.
_LEAN_CHARACTERS = 40
_MOST_TARGETS = 3
_MOST_FOLDS = 4
_FOLDERS_KEPT = 3


def usage(*, opens: bool = False, has_tools: bool = True) -> Part:
    """Return the line on how to use the tools, or on how to do without them.

    If it `opens` the bundle, it starts with our name, as every bundle does.
    """
    advice = _USAGE if has_tools else _USAGE_WITHOUT_TOOLS
    text = f"context-mcp: {advice}" if opens else advice
    return Part("usage", Lines("", [Line(text)]), share=1)


def has_usage(text: str) -> bool:
    """Return whether `text` holds the line on how to use the tools."""
    return _USAGE in text


def has_routing_table(text: str) -> bool:
    """Return whether `text` holds a routing table."""
    return _HEADING in text


def routing_table(tree: Tree | None, loaded: Collection[str], *, lean: bool) -> Part:
    """Return the declared routes, then the top-level experts and the main folders that no route leads to.

    Rows from the files that the client has `loaded` are left out, since the model has seen them. `lean` shortens each
    row.
    """
    if not tree:
        return Part("routing", bullets(_HEADING, []), share=_SHARE)
    rows = _rows(tree, loaded, _LEAN_CHARACTERS if lean else _CHARACTERS)
    texts = [text for text, _ in rows]
    if len(rows) > MOST_NAMED:
        texts[MOST_NAMED:] = [_folded([path for _, path in rows[MOST_NAMED:]])]
    own = sorted({route.source for route in tree.experts.routes}.intersection(loaded))
    if own:
        # A client that we took for another may have loaded nothing, so it is told where to look.
        experts = shorten(", ".join(tree.experts.overview()), 160)
        pointer = f"see {', '.join(own[:_MOST_TARGETS])}"
        texts.append(f"{pointer}; experts: {experts}" if experts else pointer)
    return Part("routing", bullets(_HEADING, texts), share=_SHARE)


def _rows(tree: Tree, loaded: Collection[str], characters: int) -> list[tuple[str, str]]:
    """Return each row's text, with the path that it leads to."""
    experts = tree.experts
    routes = [route for route in experts.routes if not tree.files[route.source].private]
    seen = {(route.about, route.target) for route in routes if route.source in loaded}
    rows = []
    for _, group in groupby(routes, key=lambda route: (route.source, route.line)):
        if row := [route for route in group if (route.about, route.target) not in seen]:
            seen.update((route.about, route.target) for route in row)
            rows.append((_route_text(row, characters), row[0].target))
    reached = {route.target for route in routes}
    for expert in experts if experts.declared else ():
        is_new = reached.isdisjoint((expert.scope, expert.manifest)) and expert.manifest not in loaded
        if experts.parent(expert) is None and is_new and deserves_row(tree, expert):
            rows.append((_expert_text(tree, expert, characters), expert.scope))
    named = {target.path for path in loaded if path in tree.files for _, target in tree.targets(path)}
    folders = [
        (one_line(f"{folder.path}/: {describe_folder(tree, folder, characters)}"), folder.path)
        for folder in main_folders(tree)
        if folder.path not in named and not (named | reached).issuperset(folder.documents)
    ]
    # A long list of experts is folded, and must not take every folder with it.
    place = MOST_NAMED - min(len(folders), _FOLDERS_KEPT)
    return [*rows[:place], *folders, *rows[place:]]


def _route_text(row: list[Route], characters: int) -> str:
    targets = [f"{route.target}#{route.anchor}" if route.anchor else route.target for route in row[:_MOST_TARGETS]]
    more = f" and {len(row) - _MOST_TARGETS} more" if len(row) > _MOST_TARGETS else ""
    about = unbroken(one_line(row[0].about), characters) or shorten(row[0].about, characters)
    return f"{about} → {', '.join(targets)}{more}".lstrip()


def _expert_text(tree: Tree, expert: Expert, characters: int) -> str:
    summary = one_line(expert.summary)
    about = summary if len(summary) <= characters else unbroken(first_sentence(summary), characters)
    return tree.experts.handle(expert) + (f": {about}" if about else "")


def _folded(paths: list[str]) -> str:
    """Return one row that stands for all of `paths`, with a count for the largest top-level folders."""
    tops = Counter(folders_above(path)[-2] for path in paths if "/" in path)
    folds = ", ".join(f"{folder}/: {count:,}" for folder, count in tops.most_common(_MOST_FOLDS))
    where = f" ({folds})" if folds else ""
    return f"and {len(paths):,} more{where}: open_manifest() lists them"
