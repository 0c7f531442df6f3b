"""The index's records, in SQLite.

A section's or pointer's id is its file's id followed by its position, so that one file's rows lie together. File ids
are never reused: an id from an older search finds the same text or nothing.
"""

import json
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from context_mcp.tree.index.errors import reports_damage
from context_mcp.tree.index.mentions import POSITION_BITS
from context_mcp.tree.index.records import IndexedFile, Record, SectionRecord
from context_mcp.tree.parsing.references import Reference

# The columns of `files`, in the order of IndexedFile's fields. Spelled out, so that renaming a field changes no file.
_ENTRY = (
    "path, stamp, listed, private, digest, skipped, problem, name, title, summary, standing, language, sections, "
    "length, requires, identities, id, indexed"
)
_SCHEMA = f"""
    CREATE TABLE meta (key TEXT PRIMARY KEY, value);
    CREATE TABLE files ({_ENTRY.replace(" id,", " id INTEGER PRIMARY KEY AUTOINCREMENT,")}, generation);
    CREATE UNIQUE INDEX files_path ON files (path);
    CREATE INDEX files_digest ON files (digest, indexed);
    CREATE INDEX files_generation ON files (generation);
    CREATE TABLE sections (id INTEGER PRIMARY KEY, {", ".join(f'"{name}"' for name in SectionRecord._fields)});
    CREATE TABLE pointers (id INTEGER PRIMARY KEY, {", ".join(Reference._fields)}, terms);
    CREATE INDEX declared_reading ON pointers (id) WHERE occasion != '';
    CREATE TABLE labels (id INTEGER PRIMARY KEY, label, anchor);
    CREATE INDEX labels_label ON labels (label);
    CREATE TABLE names (id INTEGER PRIMARY KEY, key, written, anchor, together);
    CREATE INDEX names_key ON names (key);
    CREATE TABLE vocabulary (id INTEGER PRIMARY KEY, keys);
"""
_TABLES_BY_FILE = ("sections", "pointers", "labels", "names", "vocabulary")
_WRITER_CACHE_KILOBYTES = 16_000
LENDER = "lender"  # The name under which another index's catalog is attached. See `borrowing`.
_MOST_DECLARED_READING = 500  # Every task is compared with each.
_IN = "IN (SELECT value FROM json_each(?))"


def first_id(file_id: int) -> int:
    """Return the id of a file's first section or pointer."""
    return file_id << POSITION_BITS


def id_range(file_id: int) -> tuple[int, int]:
    """Return the lowest and highest ids that a file's rows can have."""
    return first_id(file_id), first_id(file_id + 1) - 1


def file_of(row_id: int) -> int:
    """Return the id of the file that a section or pointer belongs to."""
    return row_id >> POSITION_BITS


class Catalog:
    """One connection to the index's SQLite file. Readers share one between threads, and a writer opens its own.

    A generation counts commits. Each file's row notes the last that changed it, so a reader loads only what is new.
    """

    @reports_damage
    def __init__(self, path: str, *, read_only: bool = False) -> None:
        self._connection = sqlite3.connect(
            _read_only_address(path) if read_only else path,
            timeout=0.05 if read_only else 30,  # Another root's catalog is not worth waiting for.
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        self._lock = threading.Lock()
        self._run("PRAGMA synchronous = NORMAL")

    def __del__(self) -> None:
        if hasattr(self, "_connection"):  # Views of an older generation may outlive the index that opened it.
            self._connection.close()

    @reports_damage
    def _run(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(query, parameters).fetchall()

    def meta(self, schema: str = "main") -> dict[str, Any]:
        """Return the index's format, its generation, and the mark that ties it to the search engine's commit."""
        return dict(self._run(f"SELECT key, value FROM {schema}.meta"))

    def entries(self, after_generation: int, schema: str = "main") -> list[IndexedFile]:
        """Return the files that changed after this generation."""
        rows = self._run(f"SELECT {_ENTRY} FROM {schema}.files WHERE generation > ?", after_generation)
        return list(map(IndexedFile._make, rows))

    def file_count(self) -> int:
        """Return the number of files, copies and skipped ones included."""
        return int(self._run("SELECT COUNT(*) FROM files")[0][0])

    def paths(self) -> set[str]:
        """Return the path of every file."""
        return {path for (path,) in self._run("SELECT path FROM files")}

    def entry(self, path: str) -> IndexedFile | None:
        """Return the file at `path`, or None."""
        return next(map(IndexedFile._make, self._run(f"SELECT {_ENTRY} FROM files WHERE path = ?", path)), None)

    def copies(self, digest: str) -> list[IndexedFile]:
        """The public documents with this content."""
        rows = self._run(f"SELECT {_ENTRY} FROM files WHERE digest = ? AND NOT listed AND NOT private", digest)
        return list(map(IndexedFile._make, rows))

    def indexed_copy(self, digest: str) -> IndexedFile | None:
        """Return the public document with this content that holds the sections for all of its copies."""
        query = f"SELECT {_ENTRY} FROM files WHERE digest = ? AND indexed = 1 AND NOT listed AND NOT private"
        return next(map(IndexedFile._make, self._run(query, digest)), None)

    def sections(self, ids: Iterable[int]) -> dict[int, SectionRecord]:
        """Return the sections with these ids. An id that no longer exists is left out."""
        rows = self._run(f"SELECT * FROM sections WHERE id {_IN}", json.dumps(list(ids)))
        return {row[0]: SectionRecord._make(row[1:]) for row in rows}

    def record(self, entry: IndexedFile) -> Record:
        """Return as much of a file's record as the search engine needs: it has no labels or names."""
        sections, pointers, vocabulary = (
            [row[1:] for row in self._run(f"SELECT * FROM {table} WHERE id BETWEEN ? AND ?", *id_range(entry.id))]
            for table in ("sections", "pointers", "vocabulary")
        )
        keys = json.loads(vocabulary[0][0]) if vocabulary else ()
        return Record(entry, list(map(SectionRecord._make, sections)), pointers, {}, vocabulary=keys)

    def having_run(self, ids: Iterable[int], terms: str) -> set[int]:
        """Return those of the sections whose heading or text has these terms side by side."""
        query = f"SELECT id FROM sections WHERE id {_IN} AND instr(' ' || heading || body, ?)"
        return {row_id for (row_id,) in self._run(query, json.dumps(list(ids)), f" {terms}")}

    def linking_to(self, target: str, limit: int) -> list[int]:
        """Return the ids of up to `limit` sections with a link whose target holds this text."""
        query = f"""SELECT DISTINCT sections.id FROM pointers CROSS JOIN sections
                    WHERE instr(target, ?) AND line BETWEEN first_line AND last_line AND sections.id
                    BETWEEN pointers.id >> {POSITION_BITS} << {POSITION_BITS}
                    AND pointers.id | {first_id(1) - 1} LIMIT ?"""
        return [row_id for (row_id,) in self._run(query, target, limit)]

    def terms_between(self, first: int, last: int) -> str:
        """Return the terms of all sections from id `first` to id `last`, as one string."""
        query = "SELECT group_concat(heading || about || body, '') FROM sections WHERE id BETWEEN ? AND ?"
        return self._run(query, first, last)[0][0] or ""

    def section_id(self, file_id: int, anchor: str) -> int | None:
        """Return the id of a file's section with this anchor, or None."""
        rows = self._run("SELECT id FROM sections WHERE id BETWEEN ? AND ? AND anchor = ?", *id_range(file_id), anchor)
        return int(rows[0][0]) if rows else None

    def part_ids(self, file_id: int, anchor: str) -> list[int]:
        """Return the ids of a file's section with this anchor, and of its next few parts."""
        query = """SELECT id FROM sections WHERE id BETWEEN ?1 AND ?2
                   AND (anchor = ?3 OR substr(anchor, 1, length(?3) + 1) = ?3 || '~') LIMIT 8"""
        return [row_id for (row_id,) in self._run(query, *id_range(file_id), anchor)]

    def anchors(self, file_id: int) -> list[str]:
        """Return the anchors of a file's sections."""
        return [row[0] for row in self._run("SELECT anchor FROM sections WHERE id BETWEEN ? AND ?", *id_range(file_id))]

    def named(self, anchor: str, heading: str, limit: int) -> list[tuple[int, str]]:
        """The file id and anchor of each section with this anchor or this heading."""
        query = """SELECT id, anchor FROM sections WHERE anchor = ?1
                   OR (substr(' > ' || trail, -length(?2)) = ?2 COLLATE NOCASE AND NOT instr(anchor, '~')) LIMIT ?3"""
        return [(file_of(row_id), found) for row_id, found in self._run(query, anchor, f" > {heading}", limit)]

    def pointers(self, ids: Iterable[int]) -> dict[int, tuple[Reference, str]]:
        """Return the references with these ids, each with the terms that describe its target."""
        rows = self._run(f"SELECT * FROM pointers WHERE id {_IN}", json.dumps(list(ids)))
        return {row[0]: (Reference._make(row[1:-1]), row[-1]) for row in rows}

    def declared_reading(self) -> list[tuple[int, Reference]]:
        """Return the references that have an occasion, each with the id of its file."""
        rows = self._run("SELECT * FROM pointers WHERE occasion != '' LIMIT ?", _MOST_DECLARED_READING)
        return [(file_of(row[0]), Reference._make(row[1:-1])) for row in rows]

    def references(self, file_id: int) -> list[Reference]:
        """Return a file's references."""
        rows = self._run("SELECT * FROM pointers WHERE id BETWEEN ? AND ?", *id_range(file_id))
        return [Reference._make(row[1:-1]) for row in rows]

    def labelled(self, label: str) -> list[tuple[int, str]]:
        """Return the file id and anchor of each section that a reStructuredText label names."""
        rows = self._run("SELECT id, anchor FROM labels WHERE label = ?", label)
        return [(file_of(row_id), anchor) for row_id, anchor in rows]

    def labels_starting(self, prefix: str) -> list[tuple[int, str]]:
        """Return the file id and the text of each label that starts with `prefix`."""
        rows = self._run("SELECT id, label FROM labels WHERE label >= ?1 AND label < ?1 || char(1114111)", prefix)
        return [(file_of(row_id), label) for row_id, label in rows]

    @reports_damage
    def create(self, **meta: object) -> None:
        """Create the tables in an empty database, with these values for `meta`."""
        self._run("PRAGMA page_size = 16384")
        self._run("PRAGMA journal_mode = WAL")
        self._connection.executescript(f"BEGIN; {_SCHEMA}")
        self.commit(**meta)

    def begin(self) -> None:
        """Start a transaction for writing."""
        self._run(f"PRAGMA cache_size = -{_WRITER_CACHE_KILOBYTES}")
        self._run("BEGIN IMMEDIATE")

    def begin_borrowing(self, lender: str) -> None:
        """Start a transaction for writing, in which `LENDER` is one commit of the catalog at the path `lender`."""
        self._run(f"ATTACH ? AS {LENDER}", _read_only_address(lender))
        self.begin()

    @reports_damage
    def copy_from_lender(self, entries: Sequence[IndexedFile], generation: int) -> None:
        """Add these files of the lender, under the same ids and with all of their rows. The catalog must be empty."""
        rows = [(*entry, generation) for entry in entries]
        self._connection.executemany(f"INSERT INTO files VALUES ({_placeholders(len(IndexedFile._fields) + 1)})", rows)
        for table in _TABLES_BY_FILE:
            self._run(
                f"""INSERT INTO main.{table} SELECT lent.* FROM main.files CROSS JOIN {LENDER}.{table} AS lent
                    WHERE lent.id BETWEEN files.id << {POSITION_BITS} AND ((files.id + 1) << {POSITION_BITS}) - 1"""
            )

    @reports_damage
    def commit(self, **meta: object) -> None:
        """Store these values for `meta`, and commit the transaction."""
        self._connection.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", meta.items())
        self._run("COMMIT")

    def close(self) -> None:
        """Close the connection, dropping whatever is not committed."""
        self._connection.close()

    @reports_damage
    def add(self, record: Record, generation: int, *, indexed: bool) -> int:
        """Add a file, with its sections and pointers if `indexed`, and return its id."""
        row: list[object] = [*record.entry._replace(indexed=indexed), generation]
        row[IndexedFile._fields.index("id")] = None  # SQLite chooses it.
        file_id = self._connection.execute(f"INSERT INTO files VALUES ({_placeholders(len(row))})", row).lastrowid
        assert file_id is not None
        if indexed:
            self._insert("sections", file_id, list(record.sections))
            self._insert("pointers", file_id, record.pointers)
            self._insert("labels", file_id, list(record.labels.items()))
            self._insert("names", file_id, list(record.names))
            self._insert("vocabulary", file_id, [(json.dumps(record.vocabulary),)] if record.vocabulary else [])
        if record.entry.private:
            self._run("INSERT OR IGNORE INTO meta VALUES ('held_private', 1)")
        return file_id

    def update_fingerprint(self, entry: IndexedFile, generation: int) -> None:
        """Record the new fingerprint of a file whose text is the same."""
        self._run(
            "UPDATE files SET stamp = ?, generation = ? WHERE path = ?", entry.fingerprint, generation, entry.path
        )

    def make_copy(self, file_id: int, generation: int) -> None:
        """Drop a file's sections and pointers, because an identical file now holds them."""
        self._run("UPDATE files SET indexed = 0, generation = ? WHERE id = ?", generation, file_id)
        self._clear(file_id)

    def remove(self, file_id: int) -> None:
        """Delete a file and all of its rows."""
        self._run("DELETE FROM files WHERE id = ?", file_id)
        self._clear(file_id)

    def _clear(self, file_id: int) -> None:
        for table in _TABLES_BY_FILE:
            self._run(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", *id_range(file_id))

    def _insert(self, table: str, file_id: int, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            numbered = [(row_id, *row) for row_id, row in enumerate(rows, first_id(file_id))]
            self._connection.executemany(f"INSERT INTO {table} VALUES ({_placeholders(len(numbered[0]))})", numbered)


def _read_only_address(path: str) -> str:
    from pathlib import Path  # A hook seldom needs it.

    return f"{Path(path).absolute().as_uri()}?mode=ro"


def _placeholders(count: int) -> str:
    return ", ".join("?" * count)
