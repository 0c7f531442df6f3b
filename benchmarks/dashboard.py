"""Each page of the dashboard, over HTTP, on a ledger of a million rows in turn with one of ten thousand."""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.client import environment
from benchmarks.documents import document_paths
from benchmarks.speed import Figure
from benchmarks.suites import Suite
from context_mcp.base.locations import Locations
from context_mcp.store.sqlite import SqliteStore

_SMALL, _LARGE = 10_000, 1_000_000
_RUNS = 15
_CALLS_A_CONVERSATION = 50
_CALLS_A_NUDGE = 25
_TOOLS = ("route", "page", "page", "open_manifest", "pointers", "read", "page")
_LONG = "conversation?principal=owner&name=long"
_PAGES = {
    "conversations": "",
    "a conversation": "conversation?principal=owner&name=c7",
    "a tenth of the ledger in one window": _LONG,
    "the middle of that window": _LONG + "&before={middle}",
    "a call": "call?id={middle}",
    "tree": "tree",
    "try a task": "try?task=how+to+run+the+tests",
    **{name: name for name in ("drift", "plan", "nudges", "upkeep")},
    "the change mark": "mark?of=overview",
}


def dashboard_speed(suite: Suite, scratch: Path) -> Iterator[Figure]:
    root = suite.copy_into(scratch)
    paths = [(root / path).relative_to(root).as_posix() for path in document_paths(root)]
    with _serving(root, paths, scratch, _SMALL) as small, _serving(root, paths, scratch, _LARGE) as large:
        # Rows that no reader has summed yet are paid for once, in proportion to their number.
        for name in ("conversations", "nudges"):
            first = large(_PAGES[name]), small(_PAGES[name])
            what = f"Dashboard, {name}, first after 1,000,000 unread rows"
            yield Figure(what, len(paths), "ms", *first, "10,000 rows", _LARGE / _SMALL)
        for name, page in _PAGES.items():
            pairs = [(large(page), small(page)) for _ in range(1 + _RUNS)]
            medians = map(median, zip(*pairs[1:], strict=True))
            yield Figure(f"Dashboard, {name}, 1,000,000 rows", len(paths), "ms", *medians, "10,000 rows", 5)


@contextmanager
def _serving(root: Path, paths: list[str], scratch: Path, rows: int) -> Iterator[Callable[[str], float]]:
    """Give a function that fetches a page, and returns the milliseconds that it took."""
    environ = environment(scratch / f"home-{rows}")
    _fill(SqliteStore(Locations(root, environ).store), paths, rows)
    command = [sys.executable, "-m", "context_mcp", "dashboard", "--no-open"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    with subprocess.Popen(command, cwd=root, env=environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            base, _, token = server.stdout.readline().strip().partition("?")
            opener.open(f"{base}static/icon.svg?{token}").close()

            def milliseconds(page: str) -> float:
                started = time.perf_counter()
                with opener.open(base + page.format(middle=rows // 2)) as response:
                    response.read()
                return 1000 * (time.perf_counter() - started)

            yield milliseconds
        finally:
            server.terminate()


def _fill(store: SqliteStore, paths: list[str], rows: int) -> None:
    """Twenty days of calls. Every tenth belongs to one conversation that is never compacted."""
    start, pace = time.time() - 20 * 86_400, 20 * 86_400 / rows
    sections = [json.dumps([path]) for path in paths]

    def conversation(number: int) -> str:
        return f"c{number // _CALLS_A_CONVERSATION}" if number % 10 else "long"

    def call(number: int) -> tuple:
        tool, named = _TOOLS[number % len(_TOOLS)], sections[number % len(paths)]
        surface = {"read": "read", "pointers": "hook"}.get(tool, "tool")
        return number, f"{number:024x}", start + number * pace, conversation(number), surface, tool, named

    with store.transaction() as connection:
        connection.executemany(
            """INSERT INTO ledger (id, uid, at, conversation, surface, tool, sections,
                 principal, window_number, expert, tokens, budget, exact, milliseconds, outcome)
               VALUES (?, ?, ?, ?, ?, ?, ?, 'owner', 1, '', 300, 600, 1, 5, 'ok')""",
            map(call, range(1, rows + 1)),
        )
        connection.executemany(
            "INSERT INTO payloads (id, arguments, text) VALUES (?, ?, ?)",
            ((number, json.dumps({"task": f"task {number}"}), "A reply. " * 10) for number in range(1, rows + 1)),
        )
        connection.executemany(
            """INSERT INTO nudges (uid, at, conversation, facet, path, sections, principal, delivered)
               VALUES (?, ?, ?, ?, ?, ?, 'owner', 1)""",
            (
                (str(n), start + n * pace, conversation(n), f"facet{n % 3}", paths[n % 3], sections[n % 3])
                for n in range(_CALLS_A_NUDGE, rows, _CALLS_A_NUDGE)
            ),
        )
    store.close()
