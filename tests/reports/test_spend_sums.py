"""Parts sum to the total, and running sums agree with the rows, on seeded ledgers."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from context_mcp.base.locations import Locations
from context_mcp.store import calls, days, ledger, usage
from context_mcp.store.database import open_store

START = time.time() - 5 * 86_400
SECTIONS = ["a.md#x", "a.md#y~2", "c#/b.md#", "c#/b.md", "d.yaml"]
KINDS = [
    ("tool", "page"),
    ("tool", "route"),
    ("hook", "boot"),
    ("hook", "nudge"),
    ("read", "read"),
    ("schemas", "schemas"),
]


@pytest.fixture
def store(project):
    with closing(open_store(Locations(project.root))) as opened:
        yield opened


def fill(store, seed, count):
    draw = random.Random(seed)
    rows = [
        ledger.LedgerRow(
            f"{seed}-{number}",
            START + draw.randrange(100) * 3000,
            draw.choice(["", "owner", "other"]),
            draw.choice(["", "a", "a/sub", "b"]),
            draw.randint(1, 3),
            *draw.choice(KINDS),
            draw.choice(["", "billing"]),
            draw.sample(SECTIONS, draw.randint(0, 4)),
            draw.choice([0, 1, 2, draw.randrange(2000)]),
            2000,
            draw.random() < 0.9,
            1.0,
            "ok",
            {},
            "text",
        )
        for number in range(count)
    ]
    with store.transaction() as connection:
        for row in rows:
            ledger.record(connection, row)
    return rows


def served(rows):
    return [row for row in rows if row.surface not in ("read", "schemas")]


@pytest.mark.parametrize(
    ("seed", "by"),
    list(enumerate(["day", "hour", "conversation", "principal", "tool", "expert", "document", "document,day,tool"])),
)
def test_parts_sum_to_the_total(project, store, seed, by):
    rows = served(fill(store, seed, 300))
    chosen = [row for row in rows if (row.principal, row.expert) == ("other", "billing")]
    for options, expected in (((), rows), (("--principal", "other", "--expert", "billing"), chosen)):
        report = project.json("spend", "--by", by, *options)
        assert sum(one["tokens"] for one in report["groups"]) == report["total_tokens"]
        assert report["total_tokens"] == sum(row.tokens for row in expected)
        assert sum(one["calls"] for one in report["groups"]) == report["total_calls"] == len(expected)
        if by == "document":
            assert {one["document"] for one in report["groups"]} == {None, "a.md", "c#/b.md", "d.yaml"}


def test_a_long_listing_has_each_call_once_in_order_of_time(project, store):
    rows = enumerate(fill(store, 1, 6000), 1)
    expected = [number for _, number in sorted((row.at, number) for number, row in rows if row.surface != "schemas")]
    assert [call["id"] for call in project.json("spend")["calls"]] == expected


def assert_sums_match(store, rows):
    with usage.reading(store) as connection:
        assert usage.totals(connection).served[:2] == (len(served(rows)), sum(row.tokens for row in served(rows)))
        owners = {(row.principal, row.conversation) for row in rows if row.surface != "schemas"}
        families = usage.conversations(connection)
        for one in families:
            own = [row for row in served(rows) if (row.principal, row.conversation.partition("/")[0]) == one[:2]]
            assert (one.calls, one.tokens) == (len(own), sum(row.tokens for row in own))
        for split in days.SPLITS:
            parts = days.parts(connection, split, 0, calls.END_OF_TIME).values()
            assert days.added(parts).tokens == sum(row.tokens for row in served(rows))
        listed = [usage.conversation(connection, *one[:2]) for one in families]
        listed = [*filter(None, listed), *(sub for one in families for sub in usage.subagents(connection, *one[:2]))]
        assert {one[:2] for one in listed} == owners
        for one in listed:
            own = [row for row in rows if row[2:4] == one[:2] and row.surface != "schemas"]
            assert (one.first_at, one.last_at) == (min(row.at for row in own), max(row.at for row in own))
            assert (one.tokens, one.calls + one.reads) == (sum(row.tokens for row in served(own)), len(own))
            first = usage.calls_of(connection, *one[:2], 3)
            assert len(first + usage.calls_of(connection, *one[:2], len(rows), first[-1].id)) == len(own)
        tools = [row.tool for row in rows if "d.yaml" in row.sections]
        use = usage.document_use(connection).get("d.yaml", usage.DocumentUse(0, 0, 0, 0))
        assert (use.opened, use.listed) == (tools.count("read"), tools.count("nudge"))
        assert use.sent == len(tools) - use.opened - use.listed
        assert usage.section_use(connection, "d.yaml").get("d.yaml", (0, 0, 0)) == (use.sent, use.tokens, use.listed)
        assert len(calls.find(connection, calls.Choice(document="d.yaml"), limit=len(rows))) == len(tools)


@pytest.mark.both_engines
def test_running_sums_follow_parallel_readers_and_deletion(project, store):
    rows = fill(store, 1, 11_000)

    def read(_):
        with closing(open_store(Locations(project.root))) as own, usage.reading(own) as connection:
            return usage.totals(connection).served.calls

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(read, range(3))) == {len(served(rows))}
    assert_sums_match(store, rows)
    for seed, before in ((2, START + 200_000), (3, START + 10**6)):
        rows += fill(store, seed, 100)
        with store.transaction() as connection:
            assert usage.delete_before(connection, before) == sum(row.at < before for row in rows)
        rows = [row for row in rows if row.at >= before]
        assert_sums_match(store, rows)
    assert_sums_match(store, fill(store, 4, 50))
