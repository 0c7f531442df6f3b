"""Find candidates with tantivy. Queries are built from terms, so that no text is ever read as query syntax."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import tantivy
from tantivy import Occur, Query

from context_mcp.base.files import write_atomically
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.index.catalog import first_id
from context_mcp.tree.index.errors import reports_damage
from context_mcp.tree.index.records import Record

Field = Literal["section", "pointer"]

SEARCH_FOLDER = "search"  # Within the index's folder.

_HEAP_BYTES = 40_000_000


class Among(NamedTuple):
    """Narrows a search to some files, by id, and to those directly in some folders."""

    files: Sequence[int]
    folders: Sequence[str]


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("id", fast=True)
    builder.add_text_field("key", tokenizer_name="raw", index_option="basic")
    for field in ("section", "pointer"):
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="freq")
    return builder.build()


_SCHEMA = _schema()


def _key(value: str) -> Query:
    return Query.term_query(_SCHEMA, "key", value, "basic")


def new_mark() -> str:
    """Return a value by which the catalog and the search engine can both know one commit."""
    return os.urandom(8).hex()


@reports_damage
def copy_commit(source: str, target: str) -> None:
    """Make the latest commit of the tantivy index in the folder `source` that of `target`, which has no writer.

    A writer may be at work in `source`, since a segment's files never change. If it merges one away meanwhile, either
    this or opening the copy raises IndexCorruptError.
    """
    import shutil

    with open(os.path.join(source, "meta.json"), "rb") as file:
        meta = file.read()
    names = [name for name in os.listdir(source) if _is_in_commit(name, meta)]
    os.makedirs(target, exist_ok=True)
    for name in names:
        shutil.copyfile(os.path.join(source, name), os.path.join(target, name))
    # tantivy deletes only the files that this one lists.
    write_atomically(os.path.join(target, ".managed.json"), json.dumps(names).encode())
    write_atomically(os.path.join(target, "meta.json"), meta)


def _is_in_commit(name: str, meta: bytes) -> bool:
    """Return whether a file belongs to one of the segments that the content of a `meta.json` names."""
    segment = name.partition(".")[0]
    return len(segment) == 32 and segment.encode() in meta.replace(b"-", b"")


class Engine:
    """The tantivy index in one folder. It has a document for each section and each pointer."""

    @reports_damage
    def __init__(self, folder: str, *, create: bool = False) -> None:
        if create:
            os.makedirs(folder)
        self._index = tantivy.Index(_SCHEMA, folder) if create else tantivy.Index.open(folder)
        self._index.config_reader("manual")  # The default polls the disk from a thread.

    @reports_damage
    def searcher(self) -> "Searcher":
        """Return a searcher over the latest commit."""
        self._index.reload()
        return Searcher(self._index.searcher())

    @reports_damage
    def writer(self) -> "SearchWriter":
        """Return a writer. Only one can be open at a time."""
        return SearchWriter(self._index.writer(_HEAP_BYTES, 1))


class SearchWriter:
    """Changes the tantivy index. No change is seen before `commit`."""

    def __init__(self, writer: tantivy.IndexWriter) -> None:
        self._writer = writer

    @reports_damage
    def add(self, file_id: int, record: Record) -> None:
        """Add a file's sections and pointers, under the ids that the catalog gives them."""
        file_key = f"file:{file_id}"
        folder_key = f"in:{folder_of(record.entry.path)}"
        for row_id, section in enumerate(record.sections, first_id(file_id)):
            # The heading and the description are repeated, to count double.
            terms = f"{section.heading * 2}{section.context}{section.about * 2}{section.body}"
            vocabulary = record.vocabulary if row_id == first_id(file_id) else ()
            self._add(row_id, [file_key, folder_key, *vocabulary], "section", terms)
        for row_id, pointer in enumerate(record.pointers, first_id(file_id)):
            if terms := pointer[-1]:
                self._add(row_id, [file_key], "pointer", terms)

    def _add(self, row_id: int, keys: list[str], field: Field, terms: str) -> None:
        document = tantivy.Document()
        document.add_unsigned("id", row_id)
        document.add_text(field, terms)
        for key in keys:
            document.add_text("key", key)
        self._writer.add_document(document)

    @reports_damage
    def remove(self, file_id: int) -> None:
        """Delete a file's sections and pointers."""
        self._writer.delete_documents_by_term("key", f"file:{file_id}")

    @reports_damage
    def commit(self, old_mark: str, mark: str) -> None:
        """Commit under a new mark.

        The catalog commits separately and records the same mark. If the two differ, a writer died between the commits.
        """
        self._writer.delete_documents_by_term("key", f"mark:{old_mark}")
        self._writer.add_document(tantivy.Document(key=f"mark:{mark}"))
        self._writer.commit()

    @reports_damage
    def close(self) -> None:
        """Wait for background work to end, and release the writer."""
        self._writer.wait_merging_threads()


class Searcher:
    """Searches one commit of the tantivy index."""

    def __init__(self, searcher: tantivy.Searcher, filters: Sequence[tuple[Occur, Query]] = ()) -> None:
        self._searcher = searcher
        self._filters = filters

    def without(self, file_ids: Sequence[int]) -> "Searcher":
        """Return a searcher that neither finds nor counts the sections of these files."""
        return self._filtered(Occur.MustNot, file_ids) if file_ids else self

    def only(self, file_ids: Sequence[int]) -> "Searcher":
        """Return a searcher that finds and counts the sections of these files alone."""
        return self._filtered(Occur.Must, file_ids)

    def _filtered(self, occur: Occur, file_ids: Sequence[int]) -> "Searcher":
        files = Query.term_set_query(_SCHEMA, "key", [f"file:{file_id}" for file_id in file_ids])
        return Searcher(self._searcher, [*self._filters, (occur, Query.const_score_query(files, 0))])

    def has_mark(self, mark: str) -> bool:
        """Return whether this is the commit that the catalog knows by `mark`. A new, empty index has the mark ""."""
        return self._count(_key(f"mark:{mark}")) == 1 if mark else self._searcher.num_docs == 0

    def frequency(self, term: str) -> int:
        """How many sections hold the term. tantivy's own figure still counts deleted ones."""
        return self._count(Query.term_query(_SCHEMA, "section", term, "basic"))

    @reports_damage
    def known(self, terms: Iterable[str]) -> list[str]:
        """Return those of the terms that some section holds."""
        # tantivy's own figure is a quick sieve, but counts deleted and hidden sections too.
        return [term for term in terms if self._searcher.doc_freq("section", term) and self.frequency(term)]

    @reports_damage
    def keys_after(self, prefix: str) -> dict[str, int]:
        """Return the rest of each vocabulary key that starts with `prefix`, with the number of files that have it."""
        found = self._searcher.terms_with_prefix("key", prefix, self._visible(Query.all_query()))
        return {key[len(prefix) :]: count for key, count in found if count}

    @reports_damage
    def best(self, field: Field, terms: Mapping[str, float], limit: int, among: Among | None = None) -> list[int]:
        """Return the ids of up to `limit` sections or pointers that match the weighted terms, best first."""
        clauses = []
        for term, weight in terms.items():
            query = Query.term_query(_SCHEMA, field, term, "freq")
            clauses.append((Occur.Should, query if weight == 1 else Query.boost_query(query, weight)))
        query = Query.boolean_query(clauses)
        if among is not None:
            keys = [*(f"file:{file_id}" for file_id in among.files), *(f"in:{folder}" for folder in among.folders)]
            within = Query.term_set_query(_SCHEMA, "key", keys)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, Query.const_score_query(within, 0))])
        return self._ids(query, limit)

    @reports_damage
    def having_all(self, terms: Iterable[str], limit: int) -> list[int]:
        """Return the ids of up to `limit` sections that hold every one of the terms, best first."""
        clauses = [(Occur.Must, Query.term_query(_SCHEMA, "section", term, "freq")) for term in set(terms)]
        return self._ids(Query.boolean_query(clauses), limit)

    def _visible(self, query: Query) -> Query:
        return Query.boolean_query([(Occur.Must, query), *self._filters]) if self._filters else query

    def _ids(self, query: Query, limit: int) -> list[int]:
        addresses = [address for _, address in self._searcher.search(self._visible(query), limit, count=False).hits]
        return [int(value or 0) for value in self._searcher.fast_field_values("id", addresses)]

    @reports_damage
    def _count(self, query: Query) -> int:
        result: Any = self._searcher.search(self._visible(query), 1, count=True)
        return int(result.count)
