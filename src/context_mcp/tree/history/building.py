"""Bring a root's history up to HEAD. As a program, this is the process that a hook or a command leaves behind.

What a commit changed never alters, so it is read from git once and kept for all worktrees. A root's database is those
commits replayed in order. It is extended while HEAD moves forward, and replayed anew after a rebase or a switch.
"""

import json
import marshal
import os
import sqlite3
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from filelock import FileLock, Timeout

from context_mcp.base.files import TOO_RECENT, fingerprint, write_atomically
from context_mcp.base.git import GitError, git, run_git
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.history.commits import Commit, read_commits
from context_mcp.tree.history.database import FORMAT, SCHEMA, TABLES, State
from context_mcp.tree.history.paths import LOCK_FILE, ROOT_FILE, HistoryPaths, git_fingerprint

MOST_COMMITS = 20_000  # The newest of HEAD's.
_MOST_REPLAYED = 2 * MOST_COMMITS  # A database that grows past this starts again.
_MOST_SHARED = 3 * MOST_COMMITS  # Rebases and other branches add commits that HEAD does not have.
_COMMITS_AT_ONCE = 2000
_LOCK_SECONDS = 120
_CLOCK_SKEW_SECONDS = 86_400
_DAMAGE = (sqlite3.DatabaseError, EOFError, ValueError, TypeError)


def catch_up(paths: HistoryPaths, wait_seconds: float = _LOCK_SECONDS) -> State:
    """Bring the database up to HEAD, and return its state. Any trouble is in the state's `problem`."""
    try:
        for folder, root in {paths.shared_folder: paths.main_root, paths.folder: paths.root}.items():
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if not os.path.exists(os.path.join(folder, ROOT_FILE)):
                write_atomically(os.path.join(folder, ROOT_FILE), os.fsencode(root))
        with FileLock(os.path.join(paths.folder, LOCK_FILE), timeout=wait_seconds):
            state = _catch_up_or_rebuild(paths)
            with suppress(FileNotFoundError):
                os.unlink(paths.failure)
            return state
    except Timeout:
        return State(problem="another process is reading it")
    except GitError as error:
        problem = f"git gave none: {error}. {error.remedy}"
        with suppress(OSError):
            _delete(paths.database)  # It may be that of another branch.
    except (OSError, *_DAMAGE) as error:
        problem = f"its cache cannot be written ({error})"
    # Not written atomically: on a full disk, an empty file still tells callers not to expect the history.
    with suppress(OSError), open(paths.failure, "w", encoding="utf-8", errors="replace") as file:
        file.write(problem)
    return State(problem=problem)


def _catch_up_or_rebuild(paths: HistoryPaths) -> State:
    try:
        return _catch_up(paths)
    except _DAMAGE as error:
        if isinstance(error, sqlite3.OperationalError) and "locked" in str(error):
            raise
        _delete(paths.database)  # One of the two files is damaged.
        _delete(_shared_file(paths))
        return _catch_up(paths)


def _catch_up(paths: HistoryPaths) -> State:
    with closing(_connect(paths.database, SCHEMA)) as database:
        known = State(**dict(database.execute("SELECT key, value FROM state")))
        current = _settled_fingerprint(paths.root)
        if current == known.git_fingerprint != TOO_RECENT:
            return known
        database.execute("BEGIN IMMEDIATE")
        state = _replay_new_commits(paths, database, known)._replace(git_fingerprint=current)
        database.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", state._asdict().items())
        database.execute("COMMIT")
        return state


def _settled_fingerprint(root: str) -> str:
    """Return git's fingerprint, waiting a moment if HEAD has only just moved, so that it can be relied on later."""
    for pause_seconds in (0.025, 0.1, 2):
        current = git_fingerprint(root)
        if current != TOO_RECENT:
            return current
        time.sleep(pause_seconds)
    return git_fingerprint(root)


def _replay_new_commits(paths: HistoryPaths, database: sqlite3.Connection, known: State) -> State:
    """Add the commits that HEAD has gained, or start again if it has lost any. Returns the new state."""
    root = paths.root
    shallow_file, *head = run_git(root, "rev-parse", "--git-path", "shallow", "--revs-only", "HEAD").splitlines()
    state = known._replace(head="".join(head), shallow=fingerprint(os.path.join(root, shallow_file)))
    ids = None
    if state.head and known.head and state.shallow == known.shallow:
        ids = _commits_since(root, known.head, state.head)
    if ids is None or len(ids) == MOST_COMMITS or known.commits + len(ids) > _MOST_REPLAYED:
        _clear(database)
        state = state._replace(time=0, commits=0)
        ids = _commit_ids(root, state.head) if state.head else []
    newest = state.time
    latest_plausible = time.time() + _CLOCK_SKEW_SECONDS
    for commit in _commits(paths, ids):
        _replay(database, commit)
        if commit.time <= latest_plausible:  # One wrong date would make every other commit look old.
            newest = max(newest, commit.time)
    return state._replace(time=newest, commits=state.commits + len(ids))


def _commit_ids(root: str, *revisions: str) -> list[str]:
    """Return the commits with one parent, oldest first.

    A merge repeats its branch's changes, and the first commit of a shallow clone seems to add every file.
    """
    options = "--topo-order", "--min-parents=1", "--max-parents=1", f"--max-count={MOST_COMMITS}"
    return run_git(root, "rev-list", *options, *revisions, "--").split()[::-1]


def _commits_since(root: str, old: str, new: str) -> list[str] | None:
    """Return the commits from `old` to `new`, or None if `old` is not in the history of `new`."""
    if git(root, "merge-base", "--is-ancestor", old, new) is None:
        return None
    return _commit_ids(root, new, f"^{old}")


def _commits(paths: HistoryPaths, ids: Sequence[str]) -> Iterator[Commit]:
    """Yield these commits in order: from the shared cache, or else from git."""
    schema = "CREATE TABLE IF NOT EXISTS commits (id TEXT PRIMARY KEY, facts BLOB)"
    drop_oldest = "DELETE FROM commits WHERE rowid <= (SELECT MAX(rowid) FROM commits) - ?"
    with closing(_connect(_shared_file(paths), schema)) as shared:
        for first in range(0, len(ids), _COMMITS_AT_ONCE):
            batch = ids[first : first + _COMMITS_AT_ONCE]
            rows = shared.execute(
                "SELECT * FROM commits WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(batch)]
            )
            commits = {commit_id: Commit(*marshal.loads(facts)) for commit_id, facts in rows}
            missing = [commit_id for commit_id in batch if commit_id not in commits]
            if missing:
                read = read_commits(paths.root, missing)
                packed = [(commit_id, marshal.dumps(tuple(commit))) for commit_id, commit in read.items()]
                shared.execute("BEGIN IMMEDIATE")
                shared.executemany("INSERT OR REPLACE INTO commits VALUES (?, ?)", packed)
                shared.execute(drop_oldest, [_MOST_SHARED])
                shared.execute("COMMIT")
                commits |= read
            yield from (commits[commit_id] for commit_id in batch if commit_id in commits)


def _replay(database: sqlite3.Connection, commit: Commit) -> None:
    """Apply one commit: first its renames, so that earlier commits are known by the new names, then its changes."""
    for old, new in commit.renames:
        database.execute("UPDATE OR REPLACE files SET path = ? WHERE path = ?", (new, old))
        database.execute("UPDATE OR REPLACE sections SET path = ? WHERE path = ?", (new, old))
    for old_name, new_name in commit.section_moves:
        moving = "UPDATE OR REPLACE sections SET path = ?, anchor = ? WHERE path = ? AND anchor = ?"
        database.execute(moving, (*new_name, *old_name))
    counting = "INSERT INTO files (path, changes) VALUES (?, 1) ON CONFLICT (path) DO UPDATE SET changes = changes + 1"
    database.executemany(counting, zip(commit.files))
    if not commit.sections:
        return
    terms = set(analyse(commit.subject).split())
    row = commit.time, len(commit.files), len(commit.sections), len(terms)
    number = database.execute("INSERT INTO commits VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    database.executemany("INSERT OR IGNORE INTO sections (path, anchor) VALUES (?, ?)", commit.sections)
    database.executemany(
        "INSERT INTO commit_sections SELECT ?, id FROM sections WHERE path = ? AND anchor = ?",
        [(number, *name) for name in commit.sections],
    )
    database.executemany(
        "INSERT INTO commit_files SELECT id, ? FROM files WHERE path = ?", [(number, path) for path in commit.files]
    )
    database.executemany("INSERT INTO commit_terms VALUES (?, ?)", [(term, number) for term in terms])


def _connect(path: str, schema: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, isolation_level=None)
    try:
        # Two connections that switch a new file to WAL at once do not wait for each other: one of them fails.
        with FileLock(f"{path}.lock", timeout=_LOCK_SECONDS):
            connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {schema}")
    except (sqlite3.Error, OSError):
        connection.close()
        raise
    return connection


def _clear(database: sqlite3.Connection) -> None:
    for table in TABLES:
        database.execute(f"DELETE FROM {table}")


def _shared_file(paths: HistoryPaths) -> str:
    return os.path.join(paths.shared_folder, f"commits-{FORMAT}.sqlite3")


def _delete(database: str) -> None:
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.unlink(database + suffix)


if __name__ == "__main__":
    # It does not wait for the lock: one builder is enough, however many hooks ask.
    catch_up(HistoryPaths(*sys.argv[1:]), wait_seconds=0)
