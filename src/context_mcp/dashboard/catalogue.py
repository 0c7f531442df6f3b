"""Every file of the root and of its sources, with what takes a pass over all of them to know."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from context_mcp.base.redaction import redact
from context_mcp.base.source_ids import qualified
from context_mcp.core.document_use import may_load_unseen, shared_with_copies
from context_mcp.features.drift.api import CheckContext, strict_indexes, unreachable_documents
from context_mcp.reports.tree import describe_documents
from context_mcp.store.usage import DocumentUse
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.snapshot import Tree


class DocumentRow(NamedTuple):
    """What the lists and the treemap need to know of one file."""

    id: str  # Its name in the ledger.
    path: str  # Its place in the treemap, where a source is a folder named `NAME:`.
    source: str = ""  # Empty for the root.
    title: str = ""  # Empty for a private file or a data file.
    tokens: int = 0
    private: bool = False
    unreachable: bool = False
    is_data: bool = False
    copy_of: str = ""  # The id of the identical file that is indexed in its place.
    is_other_edition: bool = False  # An old version or a translation.

    @property
    def is_document(self) -> bool:
        """Whether it is among `Tree.distinct_documents`, which is what every count of documents counts."""
        return not self.is_data and not self.copy_of

    @property
    def may_load_unseen(self) -> bool:
        """Whether it is an entry file, a skill or a rule, which a client may load with no trace in the ledger."""
        return not self.source and may_load_unseen(self.id)

    def is_under(self, place: str) -> bool:
        """Return whether it lies at or beneath a place of the treemap. Everything lies beneath ""."""
        return not place or f"{self.path}/".startswith(f"{place}/")


def place_of(source: str, path: str) -> str:
    """Return where a file or folder lies in the treemap."""
    return f"{source}:/{path}".rstrip("/") if source else path


class Catalogue:
    """The trees at one moment. `trees` has each by the name of its source, and the root's under ""."""

    def __init__(self, trees: Mapping[str, Tree], count: TokenCounter) -> None:
        self.trees = trees
        context = CheckContext(trees[""], count)
        unreachable = unreachable_documents(context, strict_indexes(context))
        self.by_id: dict[str, DocumentRow] = {}
        for source, tree in trees.items():
            for document in describe_documents(tree, count):
                path, original = document["path"], document["copy_of"]
                entry = tree.files[path]
                if source and entry.private:
                    continue
                self.by_id[qualified(source, path)] = DocumentRow(
                    id=qualified(source, path),
                    path=place_of(source, path),
                    source=source,
                    title="" if entry.private or entry.is_data else redact(entry.title),
                    tokens=document["tokens"],
                    private=bool(entry.private),
                    unreachable=not source and (original or path) in unreachable,
                    is_data=entry.is_data,
                    copy_of=qualified(source, original) if original else "",
                    is_other_edition=tree.editions.is_secondary(path),
                )
        self.rows = list(self.by_id.values())

    def twins(self, row: DocumentRow) -> list[DocumentRow]:
        """Return all the files with the same text as `row`, itself included. The original comes first."""
        original = self.by_id[row.copy_of] if row.copy_of else row
        return [original, *(other for other in self.rows if other.copy_of == original.id)]

    def shared(self, use: Mapping[str, DocumentUse]) -> dict[str, DocumentUse]:
        """Return the ledger's use of each file, with that of identical files added together."""
        return shared_with_copies(use, {row.id: row.copy_of for row in self.rows if row.copy_of})

    @cached_property
    def linked_from(self) -> dict[str, list[str]]:
        """The ids of the public documents that refer to each file, by its id."""
        found = defaultdict(list)
        for source, tree in self.trees.items():
            for path, entry in tree.files.items():
                if not entry.private and not entry.listed:
                    for target in {target.path for _, target in tree.targets(path)}:
                        found[qualified(source, target)].append(qualified(source, path))
        return dict(found)
