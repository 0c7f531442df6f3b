"""The history of one root's HEAD, in SQLite: which files and sections each commit changed, under today's names.

Hooks read it on a tool event, so this module imports nothing heavy.
"""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple

FORMAT = 4  # Raise it with any change to the tables, or to what is kept of a commit.

SCHEMA = """
    CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value);
    -- `changes` counts every commit that changed the file, whether or not it changed a section too.
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, changes INTEGER);
    CREATE TABLE IF NOT EXISTS sections (id INTEGER PRIMARY KEY AUTOINCREMENT, path, anchor, UNIQUE (path, anchor));
    -- Only the commits that changed a section.
    CREATE TABLE IF NOT EXISTS commits (id INTEGER PRIMARY KEY, time, files, sections, terms);
    -- SQLite joins an id through an index only if the indexed column is declared as an integer too.
    CREATE TABLE IF NOT EXISTS commit_files (file INT, commit_id INT, PRIMARY KEY (file, commit_id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS commit_sections (
        commit_id INT, section INT, PRIMARY KEY (commit_id, section)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS commit_terms (term, commit_id, PRIMARY KEY (term, commit_id)) WITHOUT ROWID;
"""
TABLES = ("state", "files", "sections", "commits", "commit_files", "commit_sections", "commit_terms")

_MOST_ROWS = 4000
_EDIT = "commits.id, commits.time, commits.files, commits.sections, sections.path, sections.anchor"
_TO_SECTIONS = """CROSS JOIN commit_sections ON commit_sections.commit_id = commits.id
                  CROSS JOIN sections ON sections.id = commit_sections.section"""


class State(NamedTuple):
    """How far the database has come."""

    head: str = ""  # Empty if there is no commit, or no git.
    shallow: str = ""  # The fingerprint of git's list of shallow commits; empty for a whole clone.
    git_fingerprint: str = ""  # Of the files that say what HEAD is. While it holds, git need not be asked.
    time: int = 0  # Of the newest commit.
    commits: int = 0  # All that were read.
    problem: str = ""  # Why the history could not be read. Such a state is not stored.


class SectionEdit(NamedTuple):
    """One commit's change to one section."""

    commit: int
    time: int
    files: int  # How many files the commit changed, other than documents.
    sections: int
    path: str
    anchor: str


class HistoryDatabase:
    """A read-only connection. Its methods raise `sqlite3.Error` if the file is missing or damaged."""

    def __init__(self, path: str) -> None:
        self.is_damaged = False  # Whether a query has found the file corrupt.
        self._connection = sqlite3.connect(path, timeout=0.05, isolation_level=None)
        self._connection.execute("PRAGMA query_only = ON")

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def state(self) -> State:
        """Return how far the database has come."""
        return State(**dict(self._run("SELECT key, value FROM state")))

    def times_changed(self, path: str) -> int:
        """Return how many commits changed a file, sweeps aside."""
        return int(self._run("SELECT TOTAL(changes) FROM files WHERE path = ?", path)[0][0])

    def edits_with(self, path: str) -> list[SectionEdit]:
        """Return the changes to sections that were committed together with a change to this file."""
        return self._edits("files.path = ?", path)

    def edits_beside(self, path: str) -> list[SectionEdit]:
        """Return those that were committed together with a change to another file in this one's folder."""
        folder = path[: path.rfind("/") + 1]
        where = "files.path BETWEEN ? AND ? AND NOT instr(substr(files.path, ?), '/') AND files.path != ?"
        return self._edits(where, folder, f"{folder}\U0010ffff", len(folder) + 1, path)

    def files_changed_with(self, document: str, most: int) -> dict[str, int]:
        """Return the `most` files that changed most often with a document's sections, each with how often."""
        query = """SELECT files.path, COUNT(*) FROM commit_files CROSS JOIN files ON files.id = file
                   WHERE commit_id IN (
                       SELECT commit_id FROM commit_sections WHERE section IN (SELECT id FROM sections WHERE path = ?)
                   ) GROUP BY file ORDER BY 2 DESC, 1 LIMIT ?"""
        return dict(self._run(query, document, most))

    def subjects_with(self, terms: Iterable[str]) -> list[tuple[str, int]]:
        """Return each of the terms with each commit whose subject has it."""
        query = "SELECT term, commit_id FROM commit_terms WHERE term IN (SELECT value FROM json_each(?))"
        return self._run(query, json.dumps(list(terms)))

    def subject_count(self) -> int:
        """Return the number of commits that changed a section."""
        return int(self._run("SELECT MAX(id) FROM commits")[0][0] or 0)

    def edits_in(self, commits: Iterable[int]) -> list[tuple[SectionEdit, int]]:
        """Return the changes that these commits made to sections, each with the number of terms in its subject."""
        query = f"""SELECT {_EDIT}, commits.terms FROM commits {_TO_SECTIONS}
                    WHERE commits.id IN (SELECT value FROM json_each(?))"""
        return [(SectionEdit(*edit), terms) for *edit, terms in self._run(query, json.dumps(list(commits)))]

    def _edits(self, where: str, *parameters: object) -> list[SectionEdit]:
        query = f"""SELECT {_EDIT} FROM commits {_TO_SECTIONS} WHERE commits.id IN (
                        SELECT commit_id FROM files CROSS JOIN commit_files ON file = files.id WHERE {where}
                    ) ORDER BY commits.id DESC LIMIT {_MOST_ROWS}"""
        return list(map(SectionEdit._make, self._run(query, *parameters)))

    def _run(self, query: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(query, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            self.is_damaged |= type(error) is sqlite3.DatabaseError  # A lock or a bad argument raises a subclass.
            raise
