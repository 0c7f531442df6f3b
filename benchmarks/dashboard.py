"""Each page of the dashboard, over HTTP, on a ledger of a million rows in turn with one of ten thousand."""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import quote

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
    "the costliest conversations": "?sort=cost",
    "one principal's conversations": "?principal=guest&sort=cost",
    "a search of conversations": "?q=task+351",
    **{f"spend by {split}": f"spend?by={split}" for split in ("tool", "document", "expert", "client", "principal")},
    "calls": "calls",
    "the middle of all calls": "calls?after={middle}",
    "the costliest calls": "calls?sort=cost",
    "the costliest calls of a cheap tool": "calls?sort=cost&tool=pointers",
    "the costliest calls of a part of a day": "calls?sort=cost&tool=page&since={day}&until={day}",
    "the costliest calls of a client": "calls?sort=cost&client=codex",
    "the costliest calls of a document": "calls?sort=cost&use=read&document={document}",
    "the costliest calls of the long window": "calls?sort=cost&principal=owner&conversation=long",
    "a conversation": "conversation?principal=owner&name=c7",
    "a tenth of the ledger in one window": _LONG,
    "the middle of that window": _LONG + "&before={middle}",
    "a call": "call?id={middle}",
    "tree": "tree",
    "a document": "document?id={document}",
    "documents": "documents",
    "documents never read": "documents?show=unread",
    "earlier misses": "misses?before={middle}",
    "earlier pointers": "pointers?before={middle}",
    "try a task": "try?task=how+to+run+the+tests",
    **{name: name for name in ("misses", "pointers", "drift", "plan", "nudges", "upkeep")},
    "the change mark": "mark?of=overview",
}


class _Fetched(NamedTuple):
    milliseconds: float
    is_summing: bool  # Whether the page only said that rows are being added up.


def dashboard_speed(suite: Suite, scratch: Path) -> Iterator[Figure]:
    root = suite.copy_into(scratch)
    paths = [(root / path).relative_to(root).as_posix() for path in document_paths(root)]
    with _serving(root, paths, scratch, _SMALL) as small, _serving(root, paths, scratch, _LARGE) as large:
        for name in ("conversations", "nudges"):
            (first, summed), (first_small, summed_small) = (_until_summed(one, _PAGES[name]) for one in (large, small))
            what = f"Dashboard, {name}, first after 1,000,000 unsummed rows"
            yield Figure(what, len(paths), "ms", first, first_small, "10,000 rows", 5)
            # Rows that no reader has summed yet are paid for once, in proportion to their number.
            yield Figure(
                f"{what}, until its figures", len(paths), "ms", summed, summed_small, "10,000 rows", _LARGE / _SMALL
            )
        for name, page in _PAGES.items():
            pairs = [(large(page).milliseconds, small(page).milliseconds) for _ in range(1 + _RUNS)]
            medians = map(median, zip(*pairs[1:], strict=True))
            yield Figure(f"Dashboard, {name}, 1,000,000 rows", len(paths), "ms", *medians, "10,000 rows", 5)


def _until_summed(fetch: Callable[[str], _Fetched], page: str) -> tuple[float, float]:
    """Return the milliseconds until a page first answers, and until it has its figures."""
    started = time.perf_counter()
    first = latest = fetch(page)
    while latest.is_summing:
        time.sleep(1.5)  # As often as a browser asks.
        latest = fetch(page)
    return first.milliseconds, 1000 * (time.perf_counter() - started)


@contextmanager
def _serving(root: Path, paths: list[str], scratch: Path, rows: int) -> Iterator[Callable[[str], _Fetched]]:
    """Give a function that fetches a page, from a dashboard on a ledger of so many rows."""
    environ = environment(scratch / f"home-{rows}")
    _fill(SqliteStore(Locations(root, environ).store), paths, rows)
    command = [sys.executable, "-m", "context_mcp", "dashboard", "--no-open"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    with subprocess.Popen(command, cwd=root, env=environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            base, _, token = server.stdout.readline().strip().partition("?")
            opener.open(f"{base}static/icon.svg?{token}").close()

            blanks = {"middle": rows // 2, "day": date.today() - timedelta(days=3), "document": quote(paths[1])}

            def fetch(page: str) -> _Fetched:
                started = time.perf_counter()
                with opener.open(base + page.format(**blanks)) as response:
                    is_summing = b'id="summing"' in response.read()
                return _Fetched(1000 * (time.perf_counter() - started), is_summing)

            yield fetch
        finally:
            server.terminate()


def _fill(store: SqliteStore, paths: list[str], rows: int) -> None:
    """Twenty days of calls. Every tenth belongs to one conversation that is never compacted."""
    start, pace = time.time() - 20 * 86_400, 20 * 86_400 / rows
    sections = [json.dumps([path]) for path in paths]

    def conversation(number: int) -> str:
        return f"c{number // _CALLS_A_CONVERSATION}" if number % 10 else "long"

    def call(number: int) -> tuple:
        tool, path = _TOOLS[number % len(_TOOLS)], paths[number % len(paths)]
        surface = {"read": "read", "pointers": "hook"}.get(tool, "tool")
        turn = number // _CALLS_A_CONVERSATION if number % 10 else 0
        who = "guest" if turn % 5 == 4 else "owner", conversation(number), ("claude", "codex", "cursor")[turn % 3]
        tokens = 40 + number * 7919 % (80 if tool == "pointers" else 1960)
        what = (
            surface,
            tool,
            f"expert{number % 11}",
            json.dumps([path]),
            json.dumps({} if tool == "read" else {path: 1}),
        )
        return number, f"{number:024x}", start + number * pace, *who, *what, tokens

    with store.transaction() as connection:
        connection.executemany(
            """INSERT INTO ledger (id, uid, at, principal, conversation, client, surface, tool, expert, sections, sent,
                 tokens, window_number, budget, exact, milliseconds, outcome)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, 2000, 1, 5, 'ok')""",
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
