"""The scenarios that hold for every real client, after nothing but `install`.

Starting a client is slow, so `play` runs it twice, and each scenario judges a part of what the model was sent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from real_clients.harness import Run
from real_clients.steps import labelled, say, script

PROMPT = "Does a partial refund keep the original card fee?"
LATER_PROMPT = "Xyzzy, plugh."
BRIEF = "Look the fee up."
SECTION = "experts/billing/refunds.md#partial-refunds"
TEXT = "### Discounted orders"  # A page of the section has it, and a pointer, which quotes one passage, does not.
REMINDER = "already sent"
BUNDLE = "Every amount in this shop is in euros"  # A standing rule, which only the bundle carries.
ON_READ = "Round a fee half up."
BINDING = "Never drop a column."

# The rules are Cursor's, which none of these clients loads by itself.
FILES = {
    ".context-mcp/config.toml": '[rule_index]\nsection = "docs/standing-rules.md"\n',
    "docs/standing-rules.md": f"1. {BUNDLE}: experts/billing/invoices.md\n",
    ".cursor/rules/fees.mdc": f"---\nglobs: lib/*.py\n---\n{ON_READ}\n",
    ".cursor/rules/schema.mdc": f"---\nglobs: db/*.sql\nbinding: true\n---\n{BINDING}\n",
    "lib/pay.py": "FEE = 30\n",
    "db/first.sql": "SELECT 0;\n",
}


@dataclass
class Seen:
    """What came of playing the scenarios."""

    our_tools: set[str]  # Under the client's names.
    first: Run
    second: Run  # It resumes the first.
    ledger: list[dict]  # The calls of the first run, oldest first.
    written: set[str]  # The names in db/ after the first run.


def play(client, harbour):
    """Install `client` in a copy of the example tree, run it twice, and return what was `Seen`."""
    installed = harbour.write(FILES).commit().cli("install", client.name)
    assert installed.returncode == 0, installed.stderr
    driver, root = client.driver, harbour.root.resolve()

    def page(label):
        return labelled(label, driver.ours("page", section=SECTION))

    def write(label):
        return labelled(label, driver.write(str(root / f"db/{label}.sql"), "SELECT 1;\n"))

    first = client.ask(
        harbour,
        PROMPT,
        page("page"),
        page("repeat"),
        labelled("read", driver.read(str(root / "lib/pay.py"))),
        write("blind"),
        write("informed"),
        driver.delegate(BRIEF),
        say("It does."),
        subagents=[script(BRIEF, page("page"), write("delegated"), say("It is kept."))],
    )
    ledger = sorted(harbour.json("spend")["calls"], key=lambda row: row["id"])
    written = {path.stem for path in (root / "db").iterdir()}
    steps = page("resumed"), driver.compact(), page("compacted"), say("It still does.")
    second = client.ask(harbour, LATER_PROMPT, *steps, resume=first)
    return Seen({driver.tool_name(tool) for tool in ("route", "open_manifest", "page")}, first, second, ledger, written)


def tools(seen):
    assert seen.our_tools <= set(seen.first.main.requests[0].tools)


def tools_work_later(seen):
    assert TEXT in seen.first.main.after("page").result


def bundle(seen):
    requests = seen.first.main.requests
    assert [request.whole.count(BUNDLE) for request in requests] == [1] * len(requests)


def pointer(seen):
    opening = seen.first.main.requests[0]
    assert SECTION in opening.new and TEXT not in opening.whole
    assert PROMPT in opening.new


def stamping(seen):
    main = seen.first.main
    assert TEXT in main.after("page").result
    assert REMINDER in main.after("repeat").result and TEXT not in main.after("repeat").new
    boots, pages = ([row["conversation"] for row in seen.ledger if row["tool"] == tool] for tool in ("boot", "page"))
    assert boots[0] and pages[:2] == [boots[0]] * 2


def rule_on_read(seen):
    main = seen.first.main
    assert ON_READ not in main.after("repeat").whole
    assert main.after("read").new.count(ON_READ) == 1
    assert main.requests[-1].whole.count(ON_READ) == 1


def deny_on_write(seen):
    main = seen.first.main
    assert BINDING not in main.after("read").whole
    assert BINDING in main.after("blind").result
    assert "blind" not in seen.written and "informed" in seen.written


def subagent(seen):
    subagent_lacks_nothing(seen)
    assert seen.first.subagents[0].requests[0].whole.count(BUNDLE) == 1


def subagent_lacks_nothing(seen):
    """A forked subagent inherits its parent's history, so what counts is that it has a text, not who sent it."""
    (child,) = seen.first.subagents
    assert TEXT in child.after("page").whole
    if BINDING not in child.after("page").whole:
        assert BINDING in child.after("delegated").result and "delegated" not in seen.written


def compaction(seen):
    lost_text_is_sent_again(seen)
    assert _first_after_compaction(seen).whole.count(BUNDLE) == 1


def lost_text_is_sent_again(seen):
    assert TEXT not in _first_after_compaction(seen).whole
    paged = seen.second.main.after("compacted")
    assert TEXT in paged.result and paged.whole.count(BUNDLE) == 1


def _first_after_compaction(seen):
    compacted = [request for request in seen.second.main.requests if request.compacted]
    assert compacted, "The client did not compact."
    return compacted[0]


def resume(seen):
    resuming_loses_nothing(seen)
    main = seen.second.main
    assert main.requests[0].whole.count(BUNDLE) == 1
    assert REMINDER in main.after("resumed").result and TEXT not in main.after("resumed").new


def resuming_loses_nothing(seen):
    main = seen.second.main
    assert PROMPT in main.requests[0].whole and BUNDLE in main.requests[0].whole
    assert TEXT in main.after("resumed").whole


class Scenario(NamedTuple):
    title: str  # Its row in the manual.
    check: Callable[[Seen], None]
    fallback: Callable[[Seen], None] | None = None  # What must hold where a driver's LIMITS name the scenario.


SCENARIOS = {
    "tools": Scenario("Our tools are in the first request", tools, tools_work_later),
    "bundle": Scenario("The bundle arrives at the start, once", bundle),
    "pointer": Scenario("A prompt gets a pointer", pointer),
    "stamping": Scenario("Calls are tagged with their conversation", stamping),
    "rule_on_read": Scenario("Reading a file brings its rule", rule_on_read),
    "deny_on_write": Scenario("A binding rule denies a blind write", deny_on_write),
    "subagent": Scenario("A subagent starts with the bundle, in its own window", subagent, subagent_lacks_nothing),
    "compaction": Scenario(
        "After compaction, the bundle and lost text come again", compaction, lost_text_is_sent_again
    ),
    "resume": Scenario("Resuming loses nothing and repeats nothing", resume, resuming_loses_nothing),
}
