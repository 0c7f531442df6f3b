"""The lists behind the Tree's figures. A figure is the length of its list, so the two cannot disagree."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError, UsageError
from context_mcp.core.document_use import UNUSED
from context_mcp.dashboard.catalogue import Catalogue, DocumentRow
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.store import usage
from context_mcp.tree.conventions import natural_order

_ROWS_A_PAGE = 250


class Listed(NamedTuple):
    """A file with its use, which includes that of its identical copies."""

    row: DocumentRow
    use: usage.DocumentUse

    @property
    def reads(self) -> int:
        """How often its text was sent, or an agent opened it."""
        return self.use.sent + self.use.opened


class Kind(NamedTuple):
    """One of the lists: its name, what it says of itself, and which files it holds."""

    label: str
    about: str
    holds: Callable[[Listed], bool]
    spans_sources: bool = False  # Whether, with no folder chosen, it goes beyond the repository's own files.


KINDS = {
    "all": Kind("All files", "Everything that can be served, sources included.", lambda _: True, spans_sources=True),
    "documents": Kind(
        "Documents", "Identical copies count as one, and data files are apart.", lambda one: one.row.is_document
    ),
    "read": Kind(
        "Read",
        "Documents whose text was sent to an agent, or that an agent opened by itself.",
        lambda one: one.row.is_document and one.reads > 0,
    ),
    "unread": Kind(
        "Never read",
        "The ledger shows no agent being sent or opening these, or a copy of them. It cannot see what people read.",
        lambda one: one.row.is_document and not one.reads,
    ),
    "unreachable": Kind(
        "Unreachable",
        "No chain of links from an entry file leads to these, so only a search finds them. Link each from an index.",
        lambda one: one.row.is_document and one.row.unreachable,
    ),
    "data": Kind("Data files", "Files that are served because a manifest lists them.", lambda one: one.row.is_data),
    "copies": Kind(
        "Copies",
        "Each is identical to another file, which is indexed in its place. They share their reads.",
        lambda one: bool(one.row.copy_of),
    ),
    "editions": Kind(
        "Other editions",
        "Old versions and translations. They are offered only to a task that asks for them.",
        lambda one: one.row.is_other_edition,
    ),
    "sources": Kind(
        "In sources", "The files of the repository's sources.", lambda one: bool(one.row.source), spans_sources=True
    ),
}
_GONE = Kind(
    "No longer served", "The ledger names these, but they have since been moved, deleted or left out.", lambda _: True
)
_SORTS: dict[str, Callable[[Listed], Any]] = {
    "path": lambda one: natural_order(one.row.id),
    "reads": lambda one: -one.reads,
    "listed": lambda one: -one.use.listed,
    "cost": lambda one: -one.use.tokens,
    "size": lambda one: -one.row.tokens,
}


def lists_of(rows: Sequence[DocumentRow], use: Mapping[str, usage.DocumentUse], under: str) -> dict[str, list[Listed]]:
    """Sort `rows`, which lie under the folder `under`, into each of `KINDS`."""
    everything = [Listed(row, use.get(row.id, UNUSED)) for row in rows]
    own = everything if under else [one for one in everything if not one.row.source]
    return {name: list(filter(kind.holds, everything if kind.spans_sources else own)) for name, kind in KINDS.items()}


def documents(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of the list `show`, narrowed to the folder `under` and the words `q`, in the order `sort`."""
    kinds = {**KINDS, "gone": _GONE}
    show = _one_of(query, "show", kinds, "all")
    sort = _one_of(query, "sort", _SORTS, "cost" if show in ("read", "gone") else "size")
    is_reversed = bool(whole_number(query, "reverse"))
    skip = whole_number(query, "skip")
    under = query.get("under", "").strip("/")
    search = query.get("q", "").strip()
    catalogue = data.catalogue()
    with usage.reading(data.workspace.store) as connection:
        use = catalogue.shared(usage.document_use(connection))
    rows = [row for row in catalogue.rows if row.is_under(under)]
    lists = lists_of(rows, use, under)
    lists["gone"] = [one for one in _gone(catalogue, use) if one.row.is_under(under)]
    if under and not rows and not lists["gone"]:
        raise NotFoundError(f"The tree has nothing at {under}. It may have moved.")
    if words := search.casefold().split():
        lists = {name: [one for one in found if _has_words(one.row, words)] for name, found in lists.items()}
    chosen = sorted(lists[show], key=_SORTS[sort], reverse=is_reversed)
    return {
        "kind": kinds[show],
        "kinds": [(name, kinds[name].label, len(found)) for name, found in lists.items() if found or name == show],
        "choice": {
            "show": show,
            "under": under,
            "q": search,
            "sort": query.get("sort", ""),
            "reverse": int(is_reversed),
        },
        "sort": sort,
        "rows": chosen[skip : skip + _ROWS_A_PAGE],
        "count": len(chosen),
        "tokens": sum(one.row.tokens for one in chosen if show == "copies" or not one.row.copy_of),
        "exact": data.workspace.counter().exact,
        "skip": skip,
        "earlier": max(0, skip - _ROWS_A_PAGE),
        "further": skip + _ROWS_A_PAGE if len(chosen) > skip + _ROWS_A_PAGE else 0,
    }


def _one_of(query: Query, name: str, choices: Mapping[str, object], default: str) -> str:
    value = query.get(name) or default
    if value not in choices:
        raise UsageError(f"{name} must be one of: {', '.join(choices)}.")
    return value


def _has_words(row: DocumentRow, words: list[str]) -> bool:
    text = f"{row.id} {row.title}".casefold()
    return all(word in text for word in words)


def _gone(catalogue: Catalogue, use: Mapping[str, usage.DocumentUse]) -> list[Listed]:
    """Return the files that the ledger names and the tree lacks, without memories and sources that are not shown."""
    gone = []
    for name in sorted(use.keys() - catalogue.by_id.keys()):
        source, colon, path = name.partition(":")
        if not colon and "." in name:
            gone.append(Listed(DocumentRow(name, name), use[name]))
        elif colon and source in catalogue.trees:
            gone.append(Listed(DocumentRow(name, f"{source}:/{path}", source), use[name]))
    return gone
