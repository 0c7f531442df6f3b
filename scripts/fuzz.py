"""Feed our own parsers mutations of the example tree: `python scripts/fuzz.py SECONDS [TARGET...]`.

It reports a crash, a broken invariant, and time that grows faster than the input. Each target gets SECONDS. POSIX only.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from context_mcp import Repository
from context_mcp.base import jsonc
from context_mcp.base.errors import ContextError
from context_mcp.config.tables import Config
from context_mcp.features.plans import checklist, transcripts
from context_mcp.hooks.shell import our_runs
from context_mcp.tree import globs, rules
from context_mcp.tree.discovery import discover
from context_mcp.tree.listing import Scope
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.references import phrases, references
from context_mcp.tree.resolver import Resolver

HARBOUR = Path(__file__).resolve().parent.parent / "fixtures/harbour"
PIECES = [
    *"\n\r\t\0\f\x85\u2028 !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~01aZé٣²İ灯→├",
    *"** **/ ../ [[ ]] ]( ``` --- +++ === <!-- --> :: {a,b} {1..9} [z-a] [[:alpha:]] %00 &a *a $( .md a/ :1 ~2".split(),
    *["\n\n", "\n  ", "\n- ", "\n# ", "\n|-|\n", "\n.. a:: ", ":ref:`", "\nglobs: ", "9" * 30, "mdc:", "https://"],
]
USAGE = '{"timestamp": "2025-01-01T00:00:00Z", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}\n'
TOML = '+++\nname = "a"\nn = [1, 0x1, 2025-01-01]\n[metadata]\nrequires = {a = 1}\n+++\n'
Target = tuple[Callable[[str], object], list[str]]


def targets(root: Path) -> dict[str, Target]:
    """Each parser, with its seeds."""
    texts = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in root.rglob("*") if path.is_file()}
    listing = discover(str(root), Scope.of(Config()))
    resolver, repository, transcript = Resolver(listing), Repository(root), root.parent / "transcript.jsonl"

    def document(path: str, text: str) -> Document:
        parsed = parse(path, text.replace("\r", "\n"), 65_536)  # The decoder lets no carriage return through.
        assert "".join(map(parsed.source, parsed.sections)) == parsed.text, "sections do not cover the text once"
        assert len({one.anchor for one in parsed.sections}) == len(parsed.sections), "two sections share an id"
        for reference in references(parsed, thorough=True):
            phrases(reference.about)
            found = resolver.resolve(path, reference)
            assert found is None or found.path in {path, *listing.folders, *texts}, "resolved to no file"
        return parsed

    def front(text: str) -> object:
        parsed = document("a.mdc", text)
        return rules.declared_globs(parsed.front), parsed.title, parsed.summary, parsed.triggers

    def glob(text: str) -> object:
        return list(map(globs.matcher(globs.split(text)), ["src/billing/ledger.sql", "a/" * 20 + "a" * 60]))

    def page(text: str) -> None:
        reply = repository.page(text)
        assert reply.meta["tokens"] <= reply.meta["budget"], "over budget"

    def read_transcript(text: str) -> object:
        transcript.write_bytes(text.encode())
        return transcripts.read_span(str(transcript), 0, 2e9), transcripts.current_tokens(str(transcript))

    def edit_json(text: str) -> None:
        try:
            before = jsonc.loads(text)
        except ValueError:
            return
        if isinstance(before, dict) and "new" not in before:
            after = jsonc.delete(jsonc.put(text, ["new"], [1]), ["new"])
            assert repr(jsonc.loads(after)) == repr(before), "an edit is not undone"

    ids = [f"{path}{end}" for path in texts for end in ("", "#partial-refunds~2", ":1-5", "@0-9.abcd")]
    return {
        "references": (lambda text: document("docs/a.md", text), [texts[one] for one in texts if ".md" in one]),
        "globs": (glob, ["src/billing/**/*.sql", "*.{ts,tsx}, !docs/", "app/[id]/**", "**/a?[a-c]*"]),
        "front": (front, [TOML, TOML, *(text[:400] for text in texts.values() if text.startswith("---"))]),
        "rst": (lambda text: document("docs/a.rst", text), [texts[one] for one in texts if one.endswith(".rst")]),
        "ids": (page, [*ids, *["Partial refunds", "rule:1", "memory:1", "boot:usage", "map:"] * 20]),
        "transcripts": (read_transcript, [USAGE * 2 + '{"subtype": "compact_boundary", "isApiErrorMessage": true}']),
        "jsonc": (edit_json, ['{\n  // one\n  "a": [1, {"b": null},], /* two */\n  "c": "d"\n}\n', "{}"]),
        "checklist": (lambda text: checklist.read(text, "a.md"), ["- [ ] One\n  Checks: a\n  ```\n  b\n  ```\n1. Two"]),
        "shell": (lambda text: list(our_runs(text)), ["A=1 context-mcp plan 'a' \"$(b `c`)\" | sh -c 'd' <<E\ne\nE"]),
    }


def mutate(text: str, grow: bool) -> list[str]:
    """One mutation; if `grow`, with a piece of it repeated to two sizes."""
    for _ in range(random.randint(1, 6)):
        at = random.randint(0, len(text))
        piece = random.choice([*random.choices(PIECES, k=4), "", text[random.randint(0, at) : at][:80]])
        text = text[:at] + piece + text[at + random.choice([0, 0, 1, 8]) :]
    if not grow:
        return [text]
    at = random.randint(0, len(text))
    piece = random.choice(["".join(random.choices(PIECES, k=random.randint(1, 3))), text[at : at + 30] or " "])
    return [text[:at] + piece * (size // len(piece)) + text[at:] for size in (4000, 16_000)]


def seconds(run: Callable[[str], object], text: str) -> float:
    """Processor time, so that a busy machine raises no alarm."""
    started = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 2)
    try:
        with suppress(ContextError):
            run(text)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - started


def fuzz(name: str, target: Target, limit_seconds: float, kept: Path) -> int:
    (run, seeds), started, used, runs = target, time.monotonic(), time.process_time(), 0
    findings: set[str] = set()
    while time.monotonic() < started + limit_seconds:
        inputs = mutate(random.choice(seeds), grow=random.random() < 0.1)
        runs += len(inputs)
        try:
            taken = [seconds(run, text) for text in inputs]
            is_steep = taken[-1] > max(0.15, taken[0] * 10)
            finding = f"steep growth, mostly of {max(set(inputs[-1]), key=inputs[-1].count)!r}" if is_steep else ""
        except Exception as error:
            frame = [one for one in traceback.extract_tb(error.__traceback__) if "context_mcp" in one.filename][-1:]
            finding = f"{type(error).__name__} {[(one.name, one.lineno) for one in frame] or error}"
        if finding and finding not in findings:
            findings.add(finding)
            (path := kept / f"{name}-{len(findings)}").write_bytes(inputs[-1].encode())
            print(f"{path}: {finding}", flush=True)
    print(f"{name}: {runs} runs, {time.process_time() - used:.0f} s of processor, {len(findings)} findings", flush=True)
    return len(findings)


def _time_out(*_: object) -> None:
    raise RuntimeError("too slow")


def main(limit_seconds: str, *names: str) -> int:
    signal.signal(signal.SIGPROF, _time_out)
    kept = Path(tempfile.mkdtemp(prefix="fuzz-"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(CONTEXT_MCP_HOME=f"{scratch}/home", CONTEXT_MCP_OFFLINE="1")
        every = targets(shutil.copytree(HARBOUR, Path(scratch, "harbour")))
        return int(sum(fuzz(name, every[name], float(limit_seconds), kept) for name in names or every) > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
