"""The page that every path and id leads to.

A document shows its text and its use, and a folder its treemap. Anything else says why it is not served, and what is
known of it, so that no link is a dead end.
"""

import difflib
from collections import defaultdict
from typing import Any, NamedTuple

from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.redaction import is_secret_file
from context_mcp.base.source_ids import qualified
from context_mcp.core.delivery.arguments import NAME_CHARACTERS
from context_mcp.core.document_use import UNUSED
from context_mcp.dashboard import call_list, tree_page
from context_mcp.dashboard.catalogue import Catalogue, DocumentRow, place_of
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.dashboard.document_text import stretch_of
from context_mcp.routing.locate import from_root, path_selector_pairs
from context_mcp.store import calls, usage
from context_mcp.store.shares import document_of
from context_mcp.tree.conventions import folders_above, name_of, natural_order
from context_mcp.tree.parsing.document import section_id
from context_mcp.tree.snapshot import Tree

_LATEST_CALLS = 10
_MOST_TWINS_ASKED = 20
_MOST_SIMILAR = 8
_MOST_COMPARED = 20_000
_ELSEWHERE = {
    "memory": "This is a memory, not a document. Its text is not shown here.",
    "rule": "This is the id of a rule. The calls that sent it name its file.",
    "boot": "This is a part of the boot bundle, which is put together for each conversation.",
    "map": "This is the project map, which is worked out from the repository.",
}


class _Use(NamedTuple):
    """What the ledger knows of some identical files."""

    total: usage.DocumentUse
    by_file: dict[str, usage.DocumentUse]
    used_files: list[str]
    by_anchor: dict[str, usage.SectionUse]
    calls: list[call_list.CallRow]  # The latest.


def state(data: DashboardData) -> object:
    """Return a value that changes with the documents, their use, or what is known of the code."""
    return tree_page.state(data), data.code.state()


def at_path(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the treemap of the folder at the query's `path`, or the page of the document there."""
    path = query.get("path", "").strip("/")
    row = next((row for row in data.catalogue().rows if path in (row.id, row.path)), None)
    return _document(data, row, "", query) if row else tree_page.tree(data, query)


def with_id(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the page of whatever the query's `id` names."""
    name = query.get("id", "").strip()
    if len(name) > NAME_CHARACTERS or "\0" in name:
        raise UsageError("id is not a path or an id. Follow a link from another page.")
    catalogue = data.catalogue()
    source, colon, rest = name.partition(":")
    if not (colon and source in catalogue.trees) or name in catalogue.by_id:
        source, rest = "", name
    tree = catalogue.trees[source]
    options = [(_real(tree, path), selector) for path, selector in path_selector_pairs(rest)]
    for path, selector in options:
        if row := catalogue.by_id.get(qualified(source, path)):
            return _document(data, row, selector, query)
    experts = tree.experts.named(rest)
    for path in (options[0][0], *(expert.scope for expert in experts if len(experts) == 1)):
        place = place_of(source, path)
        if not place or any(row.is_under(place) for row in catalogue.rows):
            return {"template": "tree", **at_path(data, {"path": place})}
    on_disk = (path for path, _ in options if path in tree.listing.files)
    return _unserved(data, source, next(on_disk, _real(tree, document_of(rest))))


def _real(tree: Tree, path: str) -> str:
    """Return a path from the root, past any symbolic link. One that leaves the root is returned as it is."""
    inner = from_root(tree.root, path)
    return path if inner is None else tree.listing.real(inner)


def _document(data: DashboardData, row: DocumentRow, selector: str, query: Query) -> dict[str, Any]:
    catalogue = data.catalogue()
    tree = catalogue.trees[row.source]
    path = row.id.removeprefix(qualified(row.source, ""))
    twins = catalogue.twins(row)
    use = _use_of(data, [twin.id for twin in twins])
    owner = tree.experts.owner(path)
    places = row.path.split("/")
    content = {
        "template": "document",
        "row": row,
        "trail": [(name, "/".join(places[: depth + 1])) for depth, name in enumerate(places[:-1])],
        "name": places[-1],
        "exact": data.workspace.counter().exact,
        "use": use,
        "twins": twins if len(twins) > 1 else [],
        "expert": owner and owner.scope and (qualified(row.source, owner.scope), owner.name),
        "linked_from": sorted(catalogue.linked_from.get(row.id, ()), key=natural_order),
        "editions": [(qualified(row.source, one.path), one) for one in tree.editions.of_same_page(path)],
        "current": qualified(row.source, tree.editions.current_path(path)),
        "demotion": tree.files[path].demotion_reason,
        "selector": selector,
        "section_id": section_id,
        "stretch": None,
        "problem": "",
        "links_to": [],
        "former": [],
        "code": {},
        "is_partial": False,
    }
    if row.private:
        return content
    try:
        document = tree.document(path)
    except ContextError as error:  # It has changed since the sweep.
        return content | {"problem": str(error)}
    targets = dict.fromkeys(qualified(row.source, target.path) for _, target in tree.targets(path))
    anchors = {section.anchor for section in document.sections}
    content |= {
        "stretch": stretch_of(document, selector, whole_number(query, "page"), data.workspace.counter()),
        "links_to": [target for target in targets if target],
        "former": sorted((anchor, one) for anchor, one in use.by_anchor.items() if anchor and anchor not in anchors),
    }
    if not row.source and not row.is_data:
        content |= {"code": data.code.code_in(tree, document), "is_partial": data.code.is_partial(tree)}
    return content


def _use_of(data: DashboardData, ids: list[str]) -> _Use:
    """Return the use of the files with these ids, which have the same text."""
    by_anchor: dict[str, list[usage.SectionUse]] = defaultdict(list)
    latest: dict[int, calls.FoundCall] = {}
    with usage.reading(data.workspace.store) as connection:
        every = usage.document_use(connection)
        used = [name for name in ids if name in every]
        for name in used:
            for section, one in usage.section_use(connection, name).items():
                by_anchor[section.removeprefix(name).removeprefix("#")].append(one)
        for name in used[:_MOST_TWINS_ASKED]:
            found = calls.find(connection, calls.Choice(document=name), by_cost=False, limit=_LATEST_CALLS)
            latest |= {one.call.id: one for one in found}
    by_id = {name: every.get(name, UNUSED) for name in ids}
    return _Use(
        usage.DocumentUse._make(map(sum, zip(*by_id.values(), strict=True))),
        by_id,
        used,
        {anchor: usage.SectionUse._make(map(sum, zip(*each, strict=True))) for anchor, each in by_anchor.items()},
        call_list.describe(data, [latest[number] for number in sorted(latest, reverse=True)[:_LATEST_CALLS]]),
    )


def _unserved(data: DashboardData, source: str, path: str) -> dict[str, Any]:
    """Return the page of a path that names no served file: code, a file that is left out, or one that is gone."""
    catalogue = data.catalogue()
    tree = catalogue.trees[source]
    name = qualified(source, path)
    use = _use_of(data, [name])
    reason = _why_unserved(data, tree, path)
    is_code = not source and path in tree.listing.files
    return {
        "template": "unserved",
        "name": name,
        "reason": reason,
        "use": use,
        "is_code": is_code,
        "is_partial": is_code and data.code.is_partial(tree),
        "described": data.code.sections_about(tree, path) if is_code else [],
        "linked_from": sorted(catalogue.linked_from.get(name, ()), key=natural_order),
        "similar": [] if reason else _similar(catalogue, source, path),
        "search": name_of(path).rpartition(".")[0] or name_of(path),
    }


def _why_unserved(data: DashboardData, tree: Tree, path: str) -> str:
    """Say why a path is not served, or return "" if there is nothing at it."""
    listing = tree.listing
    prefix, colon, _ = path.partition(":")
    chain = [path, *folders_above(path)]
    if (colon or path == prefix) and prefix in _ELSEWHERE:
        return _ELSEWHERE[prefix]
    if colon and (problem := data.sources()[1].get(prefix)):
        return f"The source {prefix} {problem}."
    if colon and path not in listing.files:
        return "It is in none of the repository's sources. A user's own sources are never shown here."
    if from_root(tree.root, path) is None:
        return "It lies outside the root, so it is not served."
    if is_secret_file(path):
        return "It is named like a secret, so it is never served."
    if skipped := tree.skipped.get(path):
        return f"It is not served: {skipped}."
    if not listing.ignored.isdisjoint(chain) or not listing.left_out.isdisjoint(chain):
        return "It is ignored by git or excluded, so it is not served."
    if path in listing.files:
        return "It is neither a document nor a data file that a manifest lists, so agents read it by themselves."
    if path in listing.folders:
        return "This folder holds no documents."
    return ""


def _similar(catalogue: Catalogue, source: str, path: str) -> list[str]:
    """Return the ids of the files that a path may have meant, or been moved to."""
    resolver = catalogue.trees[source].resolver
    found = resolver.ending_with(path.rpartition("../")[2]) or resolver.ending_with(name_of(path))
    if found:
        return [qualified(source, one) for one in found[:_MOST_SIMILAR]]
    by_name = defaultdict(list)
    for row in catalogue.rows[:_MOST_COMPARED]:
        by_name[name_of(row.path).lower()].append(row.id)
    near = difflib.get_close_matches(name_of(path).lower()[:200], by_name, 3, 0.7)
    return [one for name in near for one in by_name[name]][:_MOST_SIMILAR]
